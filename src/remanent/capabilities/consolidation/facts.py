"""Storing an admitted fact: checking for conflicts before repeats, so that an update is never mistaken for a repeat."""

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

_STATED_CONFIDENCE, _INFERRED_CONFIDENCE = 0.8, 0.6
_DOUBT_LEFT = 0.6
"""Each repetition of a fact multiplies its doubt (1 - confidence) by this factor."""
_NEAREST = 50
"""How many earlier statements on its subject a claim is compared with, and how many later ones."""
_MOST_REPLACED = 5000
"""The most earlier statements that one announced change can supersede."""
_KINDS = ("fact", "preference", "decision", "constraint")


def store(w: Writer, claim: FactClaim, grounds: Grounds, method: str, counts: Counter[str]) -> None:
    """Add a claim as a new record or reinforce the one that it repeats, then resolve its conflicts with others."""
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
    # On each side in time, only the nearest repeat or contradiction counts. Anything past a contradiction is history,
    # and anything past a repeat has already been compared with that repeat.
    neighbours = [
        next((pair for pair in side if pair[1] in ("same", "contradiction")), None) for side in (before, after)
    ]
    repeats = [
        other
        for side in (before, after)
        for other, verdict in takewhile(lambda pair: pair[1] != "contradiction", side)
        if verdict == "same" and _nearly_same_words(other, draft)
    ]
    if row := next(iter(repeats), None):
        counts["reinforced"] += _reinforce(w, row, grounds, edited.get(row.id))
    else:
        decided = {"state": "accepted"} if claim.kind == "decision" and grounds.from_user else {}
        columns: dict[str, Any] = {
            "speaker": draft.speaker,
            "confidence": _STATED_CONFIDENCE if grounds.stated else _INFERRED_CONFIDENCE,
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
    """Build an unsaved record from the claim, to compare with stored records."""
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
    """Return live statements on the draft's subject: earlier ones, then later ones, each nearest in time first.

    If the draft has no subject, return the nearest statements on any subject, since any of them may be a repeat.
    """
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
    """Find the records that rest on superseded versions of these turns, and map each one's id to that link."""
    lines = [turn.line for turn in turns if turn.line != turn.id]
    old = [row.id for row in w.versions(lines) if row.standing == "superseded"] if lines else []
    return {link.source: link for link in w.links_to(old, ["derives_from"])} if old else {}


def judge(a: RecordRow, b: RecordRow, *, only: bool = False) -> Verdict | None:
    """Compare two records by their fields and words. Return None if rules cannot decide.

    `only` means that just one value of this property is stored, so an announced change must refer to that value.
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

    same_value = plain(old.get("value")) == plain(new.get("value")) or _mentions_value(a, b) or _mentions_value(b, a)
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
    """Supersede `earlier` or open a contradiction, and return the name of the counter to increment.

    `is_new` means that `later` was just written, so nothing supersedes or invalidates it yet.
    """
    earlier, later = w.reread(earlier), w.reread(later)
    if verdict == "replacement" and _may_replace(earlier, later):
        if earlier.standing == "live":
            linking.connect(w, later, "supersedes", earlier, new=is_new)
        return "superseded"
    if earlier.standing == later.standing == "live":
        contradictions.open_between(w, earlier, later, method)
    return "contradictions"


def _reinforce(w: Writer, row: RecordRow, grounds: Grounds, old_version_link: LinkRow | None) -> bool:
    """Add the repeating turns as sources of a distilled fact, raise its confidence and restart its fading.

    Return whether the fact gained a source.
    """
    ids = [source.id for source in grounds.sources]
    cited = {link.target for link in w.links_to(ids, ["derives_from"]) if link.source == row.id}
    if "grounds" not in row.fields or not (new := [id for id in ids if id not in cited]):
        return False
    linking.rest_on(w, row, new, waiving=False)
    if old_version_link:  # the edit left this statement as it was, so it is not stale
        linking.disconnect(w, old_version_link)
    elif row.origin == "derived":
        confidence = round(1 - (1 - max(row.confidence_at(w.now), _INFERRED_CONFIDENCE)) * _DOUBT_LEFT, 4)
        w.changes.update(row, **(row.fading(w.now, confidence) if row.fades else {"confidence": confidence}))
    return True


def _mentions_value(row: RecordRow, other: RecordRow) -> bool:
    """Return whether `row` has no value field, as after an edit, but its text contains the value of `other`."""
    wanted = set(content_terms(str(other.fields.get("value") or "")))
    return bool(wanted) and not row.fields.get("value") and wanted <= set(content_terms(row.text))


def _announces_change(row: RecordRow) -> bool:
    return bool(row.fields.get("change") or cues_of(row.text) & CHANGE)


def _denies(row: RecordRow) -> bool:
    """Return whether the text negates the record's value.

    Only a negation before the value counts: "I live in Oslo, not Bergen" does not deny Oslo.
    """
    before = row.text.casefold().partition(str(row.fields.get("value") or "\0").casefold())[0]
    return negated(before) or " hate " in before or " dislike " in before


def _nearly_same_words(a: RecordRow, b: RecordRow) -> bool:
    """Return whether two statements differ by at most one word each, such as a verb, and so can share one fact.

    If they differ by more, each turn needs its own fact, so that forgetting the turn also forgets what only it said.
    """
    one, other = (set(content_terms(row.text)) for row in (a, b))
    alike = all(len(extra) <= 1 and all(map(str.isalpha, extra)) for extra in (one - other, other - one))
    return alike and a.text.count(" and ") == b.text.count(" and ")


def _may_replace(earlier: RecordRow, later: RecordRow) -> bool:
    """Return whether `later` may supersede `earlier`. An agent's words can only contradict the user's."""
    return _is_from_user(later) or not _is_from_user(earlier)


def _is_from_user(row: RecordRow) -> bool:
    return row.origin == "user" or (row.origin == "derived" and row.fields.get("grounds") == "user")


def _order(row: RecordRow) -> tuple[int, int]:
    return row.at, row.n
