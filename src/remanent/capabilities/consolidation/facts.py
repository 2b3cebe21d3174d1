"""Fitting an admitted fact into what is known: conflicts first, so that an update is never taken for a repeat."""

from collections import Counter
from dataclasses import replace
from itertools import takewhile
from typing import Any, Literal

from remanent.capabilities.consolidation import contradictions
from remanent.capabilities.consolidation.derived_records import derive
from remanent.capabilities.consolidation.reasoning.answers import FactClaim
from remanent.capabilities.consolidation.reasoning.grounding import Grounds, negated
from remanent.core.provenance import linking
from remanent.core.writing.writer import Writer
from remanent.model.callers import RECALLED
from remanent.model.subjects import plain, subject_of
from remanent.search.text.cues import CHANGE, cues_of
from remanent.search.text.duplicates import Wording
from remanent.search.text.terms import content_terms
from remanent.store import conditions
from remanent.store.rows import LinkRow, RecordRow, pack

Verdict = Literal["same", "replacement", "contradiction", "compatible"]
Judged = list[tuple[RecordRow, Verdict | None]]

_STATED, _INFERRED = 0.8, 0.6
_DOUBT_LEFT = 0.6
"""Each repetition leaves this share of the remaining doubt."""
_NEAREST = 50
"""A claim is compared with so many statements on its subject, on each side in time."""
_MOST_REPLACED = 5000
_KINDS = ("fact", "preference", "decision", "constraint")


def store(w: Writer, claim: FactClaim, grounds: Grounds, method: str, counts: Counter[str]) -> None:
    draft = _draft(w, claim, grounds, method)
    others = _on_the_same_subject(w, draft)
    only = len(others) == 1 and draft.fields.get("entity") not in ("we", plain(draft.speaker))
    edited = _drawn_from_earlier_versions(w, grounds.sources)
    before: Judged = []
    after: Judged = []
    for other in others:
        verdict = judge(other, draft, only=only)
        if verdict == "contradiction" and other.id in edited:
            verdict = "replacement"
        if verdict == "replacement" and not _may_replace(*sorted((other, draft), key=_order)):
            verdict = "contradiction"
        (before if _order(other) < _order(draft) else after).append((other, verdict))
    # A claim meets only its neighbours in time. Beyond a conflict lies history, and beyond a repeat, what that has met.
    neighbours = [
        next((pair for pair in side if pair[1] in ("same", "contradiction")), None) for side in (before, after)
    ]
    repeats = [
        other
        for side in (before, after)
        for other, verdict in takewhile(lambda pair: pair[1] != "contradiction", side)
        if verdict == "same" and _says_no_more(other, draft)
    ]
    if row := next(iter(repeats), None):
        counts["reinforced"] += _reinforce(w, row, grounds, edited.get(row.id))
    else:
        decided = {"state": "accepted"} if claim.kind == "decision" and grounds.from_user else {}
        columns: dict[str, Any] = {
            "speaker": draft.speaker,
            "confidence": _STATED if grounds.stated else _INFERRED,
            **decided,
        }
        row = derive(w, claim.kind, claim.text, grounds.sources, draft.fields, **columns)
        counts["added"] += bool(row)
    replaced = [pair for pair in (*before, *after) if pair[1] == "replacement"]
    for other, verdict in (*replaced, *filter(None, neighbours)):
        if row and verdict in ("replacement", "contradiction"):
            earlier, later = (other, row) if _order(other) < _order(draft) else (row, other)
            counts[settle(w, earlier, later, verdict, method, is_new=later is row and not repeats)] += 1


def _draft(w: Writer, claim: FactClaim, grounds: Grounds, method: str) -> RecordRow:
    """The claim as a record, to compare others with."""
    has_subject = plain(claim.entity) and plain(claim.property) and claim.value
    subject = {"entity": plain(claim.entity), "property": plain(claim.property), "value": claim.value}
    data: dict[str, Any] = (subject if has_subject else {}) | {
        "exclusive": claim.exclusive,
        "change": claim.change,
        "label": "stated" if grounds.stated else "inferred",
        "grounds": "user" if grounds.from_user else "agent",
        "method": method,
        "evidence": grounds.quotes,
    }
    first, at = grounds.sources[0], max(source.at for source in grounds.sources)
    return w.new(
        claim.kind, first.space, claim.text, origin="derived", at=at, data=pack(data), speaker=first.speaker, n=2**62
    )


def _on_the_same_subject(w: Writer, draft: RecordRow) -> list[RecordRow]:
    """Live statements, the nearest in time first on each side. With no subject, any of the nearest may be a repeat."""
    known = conditions.live(w.where({"space": [draft.space], "origins": RECALLED}), w.now)
    known = known.also("r.space = ? AND r.kind IN ?", draft.space, list(_KINDS))
    if subject := subject_of(draft.fields):
        known = replace(known, sql=known.probe).also("r.subject = ?", subject)
    else:
        known = known.without_turns()
    replaces_all = subject and draft.fields["exclusive"] and _announces_change(draft)
    return [
        row
        for side, order, most in (("<=", "DESC", _MOST_REPLACED if replaces_all else _NEAREST), (">", "ASC", _NEAREST))
        for row in RecordRow.select(
            w.tx,
            f"{known.sql} AND r.at {side} ? ORDER BY r.at {order}, r.n {order} LIMIT ?",
            [*known.params, draft.at, most],
        )
    ]


def _drawn_from_earlier_versions(w: Writer, turns: list[RecordRow]) -> dict[str, LinkRow]:
    """For turns that were edited: each record that rests on their old words, with its link."""
    lines = [turn.line for turn in turns if turn.line != turn.id]
    old = [row.id for row in w.versions(lines) if row.standing == "superseded"] if lines else []
    return {link.source: link for link in w.links_to(old, ["derives_from"])} if old else {}


def judge(a: RecordRow, b: RecordRow, *, only: bool = False) -> Verdict | None:
    """How two records stand, as far as their fields and words show. None where that takes judgement.

    `only`: nothing else is known of this property, so a change of it can mean nothing else.
    """
    earlier, later = sorted((a, b), key=_order)
    old, new = earlier.fields, later.fields
    same_subject = subject_of(old) and subject_of(old) == subject_of(new)
    if not (same_subject and old.get("value") and new.get("value")):
        alike = Wording(replace(a, data=None, state=None)).repeats(Wording(replace(b, data=None, state=None)))
        if alike and (same_subject or {a.speaker, b.speaker} - {None, "user"} <= ({a.speaker} & {b.speaker})):
            return "same"
    if not same_subject:
        return None

    same_value = plain(old.get("value")) == plain(new.get("value")) or _names_value(a, b) or _names_value(b, a)
    changed = _announces_change(later)
    if _denies(earlier) or _denies(later):
        conflict = same_value and _denies(earlier) != _denies(later)
    else:
        names_old = changed and set(content_terms(str(old.get("value")))) <= set(content_terms(later.text))
        swaps = changed and " also " not in later.text and (names_old or (only and new["property"] == "uses"))
        conflict = not same_value and (new.get("exclusive", True) or swaps)
    if conflict:
        return "replacement" if changed else "contradiction"
    return "same" if same_value else "compatible"


def settle(
    w: Writer, earlier: RecordRow, later: RecordRow, verdict: Verdict, method: str, *, is_new: bool = False
) -> str:
    """Act on a conflict, and say what was done. `is_new`: the later has just been written, so nothing ends it yet."""
    earlier, later = w.reread(earlier), w.reread(later)
    if verdict == "replacement" and _may_replace(earlier, later):
        if earlier.standing == "live":
            linking.connect(w, later, "supersedes", earlier, new=is_new)
        return "superseded"
    if earlier.standing == later.standing == "live":
        contradictions.open_between(w, earlier, later, method)
    return "contradictions"


def _reinforce(w: Writer, row: RecordRow, grounds: Grounds, to_old_words: LinkRow | None) -> bool:
    """Said again, a distilled fact gains a source and confidence, and its fading starts afresh."""
    ids = [source.id for source in grounds.sources]
    cited = {link.target for link in w.links_to(ids, ["derives_from"]) if link.source == row.id}
    if "grounds" not in row.fields or not (new := [id for id in ids if id not in cited]):
        return False
    linking.rest_on(w, row, new, waiving=False)
    if to_old_words:  # the edit left this statement as it was, so it is not stale
        linking.disconnect(w, to_old_words)
    elif row.origin == "derived":
        confidence = round(1 - (1 - max(row.confidence_at(w.now), _INFERRED)) * _DOUBT_LEFT, 4)
        w.changes.update(row, **(row.fading(w.now, confidence) if row.fades else {"confidence": confidence}))
    return True


def _names_value(row: RecordRow, other: RecordRow) -> bool:
    """For a record that has no value of its own, as after an edit: whether its text has the other's."""
    wanted = set(content_terms(str(other.fields.get("value") or "")))
    return bool(wanted) and not row.fields.get("value") and wanted <= set(content_terms(row.text))


def _announces_change(row: RecordRow) -> bool:
    return bool(row.fields.get("change") or cues_of(row.text) & CHANGE)


def _denies(row: RecordRow) -> bool:
    """Only a negation before the value counts: "I live in Oslo, not Bergen" denies nothing of Oslo."""
    before = row.text.casefold().partition(str(row.fields.get("value") or "\0").casefold())[0]
    return negated(before) or " hate " in before or " dislike " in before


def _says_no_more(a: RecordRow, b: RecordRow) -> bool:
    """A repeat may change a verb. If it differs by more, each turn needs its own fact to be forgotten with."""
    one, other = (set(content_terms(row.text)) for row in (a, b))
    alike = all(len(extra) <= 1 and all(map(str.isalpha, extra)) for extra in (one - other, other - one))
    return alike and a.text.count(" and ") == b.text.count(" and ")


def _may_replace(earlier: RecordRow, later: RecordRow) -> bool:
    """An agent's words never overrule the user's; they contradict them."""
    return _is_users(later) or not _is_users(earlier)


def _is_users(row: RecordRow) -> bool:
    return row.origin == "user" or (row.origin == "derived" and row.fields.get("grounds") == "user")


def _order(row: RecordRow) -> tuple[int, int]:
    return row.at, row.n
