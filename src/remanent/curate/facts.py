"""Fitting an admitted fact into what is known: conflicts first, so that an update is never taken for a repeat."""

from collections import Counter
from dataclasses import replace
from typing import Any, Literal

from remanent.curate.answers import FactClaim
from remanent.curate.deriving import derive
from remanent.curate.grounding import Grounds, negated
from remanent.kernel import standing
from remanent.kernel.writer import Writer
from remanent.model.callers import RECALLED
from remanent.model.ids import contradiction_id
from remanent.model.kinds import TURN
from remanent.search.cues import CHANGE, cues_of
from remanent.search.likeness import Wording
from remanent.search.terms import content_terms
from remanent.store import selection
from remanent.store.rows import RecordRow, pack
from remanent.store.work import Queue

Verdict = Literal["same", "replacement", "contradiction", "compatible"]

_STATED, _INFERRED = 0.8, 0.6
_DOUBT_LEFT = 0.6
"""Each repetition leaves this share of the remaining doubt."""
_RECENT = 50
_KINDS = ("fact", "preference", "decision", "constraint")


def store(w: Writer, claim: FactClaim, grounds: Grounds, method: str, counts: Counter[str]) -> None:
    space, speaker = grounds.sources[0].space, grounds.sources[0].speaker
    triple = (
        {name: _plain(getattr(claim, name)) for name in ("entity", "property")}
        if claim.entity and claim.property and claim.value
        else {}
    )
    data: dict[str, Any] = triple | {
        "value": claim.value if triple else None,
        "exclusive": claim.exclusive,
        "change": claim.change,
        "label": "stated" if grounds.stated else "inferred",
        "grounds": "user" if grounds.from_user else "agent",
        "method": method,
        "evidence": grounds.quotes,
    }
    at = max(source.at for source in grounds.sources)
    draft = RecordRow(
        space=space, kind=claim.kind, origin="derived", author="", text=claim.text, at=at, valid_from=at,
        created_at=w.now, data=pack(data), speaker=speaker, n=2**62,
    )  # fmt: skip
    known = selection.live(w.where({"space": [space], "where": triple, "origins": RECALLED}), w.now)
    known = known.also(f"r.space = ? AND r.kind <> '{TURN}' AND r.kind IN ?", space, list(_KINDS))
    others = RecordRow.select(w.tx, f"{known.sql} ORDER BY r.at DESC, r.n DESC LIMIT {_RECENT}", known.params)
    verdicts = [
        (other, judge(other, draft, only=len(others) == 1 and triple.get("entity") not in ("we", _plain(speaker))))
        for other in others
    ]

    row = next((other for other, verdict in verdicts if verdict == "same" and _says_no_more(other, draft)), None)
    if row:
        counts["reinforced"] += _reinforce(w, row, grounds)
    else:
        decided = {"state": "accepted"} if claim.kind == "decision" and grounds.from_user else {}
        confidence = _STATED if grounds.stated else _INFERRED
        row = derive(
            w, claim.kind, claim.text, grounds.sources, data, speaker=speaker, confidence=confidence, **decided
        )
        counts["added"] += bool(row)
    for other, verdict in verdicts:
        if row and verdict in ("replacement", "contradiction"):
            earlier, later = (other, row) if _order(other) < _order(draft) else (row, other)
            counts[settle(w, earlier, later, verdict, method)] += 1


def judge(a: RecordRow, b: RecordRow, *, only: bool = False) -> Verdict | None:
    """How two records stand, as far as their fields and words show. None where that takes judgement.

    `only`: nothing else is known of this property, so a change of it can mean nothing else.
    """
    earlier, later = sorted((a, b), key=_order)
    old, new = earlier.fields, later.fields
    if not all(old.get(name) and _plain(old[name]) == _plain(new.get(name)) for name in ("entity", "property")):
        alike = Wording(replace(a, data=None, state=None)).repeats(Wording(replace(b, data=None, state=None)))
        return "same" if alike and {a.speaker, b.speaker} - {None, "user"} <= ({a.speaker} & {b.speaker}) else None
    same_value = _plain(old.get("value")) == _plain(new.get("value"))
    changed = bool(new.get("change") or cues_of(later.text) & CHANGE)
    if _denies(earlier) or _denies(later):
        conflict = same_value and _denies(earlier) != _denies(later)
    else:
        names_old = set(content_terms(str(old.get("value")))) <= set(content_terms(later.text))
        swaps = changed and " also " not in later.text and (names_old or (only and new["property"] == "uses"))
        conflict = not same_value and (new.get("exclusive", True) or swaps)
    if conflict:
        return "replacement" if changed else "contradiction"
    return "same" if same_value else "compatible"


def settle(w: Writer, earlier: RecordRow, later: RecordRow, verdict: Verdict, method: str) -> str:
    """Act on a conflict, and say what was done. An agent's words never overrule the user's; they contradict them."""
    earlier, later = w.again(earlier), w.again(later)
    if verdict == "replacement" and (_is_users(later) or not _is_users(earlier)):
        if earlier.standing == "live":
            standing.connect(w, later, "supersedes", earlier)
        for dispute in w.rows([link.source for link in w.links("target", [earlier.id], ["derives_from"])]):
            if dispute.kind == "contradiction" and dispute.state == "open":  # events have overtaken it
                w.changes.update(dispute, expires_at=w.now)
        return "superseded"
    data = {"old": earlier.id, "new": later.id, "method": method}
    text = f"“{earlier.text[:400]}” conflicts with “{later.text[:400]}”"
    if derive(w, "contradiction", text, [earlier, later], data, id=contradiction_id(earlier.id, later.id)):
        standing.connect(w, later, "contradicts", earlier)
    return "contradictions"


def _reinforce(w: Writer, row: RecordRow, grounds: Grounds) -> bool:
    """Said again, a derived fact gains a source and confidence, and its decay starts afresh."""
    cited = {link.target for link in w.links("source", [row.id], ["derives_from"])}
    new = [source.id for source in grounds.sources if source.id not in cited]
    if not new or row.origin != "derived":
        return False
    standing.rest_on(w, row, new, waiving=False)
    w.changes.update(row, confidence=round(1 - (1 - max(row.confidence, _INFERRED)) * _DOUBT_LEFT, 4))
    if row.kind == "fact":
        Queue(w.tx, row.space).put("decay", [row], w.now)
    return True


def _denies(row: RecordRow) -> bool:
    """Only a negation before the value counts: "I live in Oslo, not Bergen" denies nothing of Oslo."""
    before = row.text.casefold().partition(str(row.fields.get("value") or "\0").casefold())[0]
    return negated(before) or " hate " in before or " dislike " in before


def _says_no_more(a: RecordRow, b: RecordRow) -> bool:
    """A repeat may change a verb. If it differs by more, each turn needs its own fact to be forgotten with."""
    one, other = (set(content_terms(row.text)) for row in (a, b))
    alike = all(len(extra) <= 1 and all(map(str.isalpha, extra)) for extra in (one - other, other - one))
    return alike and a.text.count(" and ") == b.text.count(" and ")


def _is_users(row: RecordRow) -> bool:
    return row.origin == "user" or (row.origin == "derived" and row.fields.get("grounds") == "user")


def _order(row: RecordRow) -> tuple[int, int]:
    return row.at, row.n


def _plain(value: object) -> str:
    return " ".join(str(value or "").casefold().replace("_", " ").split()).removeprefix("the ").rstrip(".")
