"""A model's statement taking the place of the classifier's for the same words. A *pick* is one of the classifier's.

The pick expires and does not end, so nothing turns stale or corrected. It is made to rest on the new statement, through
which whatever rests on it hears of a later, real correction.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from remanent.capabilities.consolidation import contradictions
from remanent.capabilities.consolidation.reasoning.grounding import Grounds
from remanent.core.provenance import aftermath, linking
from remanent.core.reader import Reader
from remanent.core.writing.writer import Writer
from remanent.model.callers import CONSOLIDATION
from remanent.search.text.terms import content_terms
from remanent.store.rows import RecordRow

_CLOSED = ("done", "dropped", "rejected")


@dataclass
class Earlier:
    """What was drawn before from the words that a claim quotes."""

    picks: list[RecordRow]
    """The newest version of each live pick."""
    ended: RecordRow | None
    """A statement that was forgotten, edited or replaced. The claim would bring it back, and so is left out."""

    def columns(self, kind: str) -> dict[str, Any]:
        """Return what the new statement inherits."""
        if not self.picks:
            return {}
        closed = [pick.state for pick in self.picks if pick.kind == kind and pick.state in _CLOSED]
        return {
            "pinned": max(int(pick.is_pinned) for pick in self.picks),
            "priority": max(pick.priority for pick in self.picks),
            "tags": next((pick.tags for pick in self.picks if pick.tags), None),
            "confidence": max(pick.confidence for pick in self.picks),
        } | ({"state": closed[0]} if closed else {})


def is_pick(row: RecordRow) -> bool:
    return "grounds" in row.fields and row.fields.get("method") == "rules"


def picks_of(r: Reader, turns: Sequence[RecordRow]) -> list[RecordRow]:
    """Return the live picks whose last quote is from one of these turns."""
    pairs = aftermath.statements_in(r, turns)
    drawn = {row.id: row for turn, row in pairs if any(quote["id"] == turn.id for quote in _quotes(row)[-1:])}
    return [row for row in drawn.values() if is_pick(row) and row.standing_at(r.now) == "live"]


def with_picks(r: Reader, turns: Sequence[RecordRow]) -> list[str]:
    return list(dict.fromkeys(_quotes(pick)[-1]["id"] for pick in picks_of(r, turns)))


def earlier(r: Reader, text: str, grounds: Grounds) -> Earlier:
    found = Earlier([], None)
    for turn, row in aftermath.statements_in(r, grounds.sources):
        quotes = [quote for quote in _quotes(row)[-1:] if quote["id"] == turn.id]
        is_repeat = all(quote["id"] != turn.id for quote in _quotes(row))
        if "grounds" not in row.fields or not (
            is_repeat or any(_overlap(a, b) for a in quotes for b in grounds.quotes)
        ):
            continue
        if quotes and not _is_about(text, quotes[0], grounds):
            continue
        head, is_last = r.head(row), all(turn.order >= source.order for source in grounds.sources)
        if head.standing != "live" or (head.line, head.text) != (row.line, row.text):
            # A claim may quote an outdated value beside the new one, and a turn may say much besides what it repeats.
            if head.retracted if is_repeat else is_last or head.retracted:
                found.ended = found.ended or row
        elif quotes and is_pick(row) and head.standing_at(r.now) == "live" and head not in found.picks:
            found.picks.append(head)
    return found


def may_drop(pick: RecordRow, *, has_claims: bool) -> bool:
    """A pinned or revised one stays.

    So does what the classifier seldom gets wrong, if the model has found nothing at all.
    """
    is_plain = pick.kind in ("fact", "preference") or pick.text.lower().startswith(("always", "never"))
    return pick.origin == "derived" and not pick.is_pinned and (has_claims or not is_plain)


def retire(w: Writer, pick: RecordRow) -> None:
    w.changes.update(w.reread(pick), expires_at=w.now)
    for contradiction in (row for row in w.contradictions_of([pick.id]) if row.state == "open"):
        contradictions.close(w, contradiction)


def hand_over(w: Writer, pick: RecordRow, new: RecordRow) -> None:
    """Give the new statement the retired pick's place in its subject's history, and the turns that repeated it."""
    versions = [row.id for row in w.versions([pick.line])] or [pick.id]
    for link in w.links_from(versions, ["supersedes"]):
        for target in w.rows([link.target] * (link.target not in versions and link.author == CONSOLIDATION)):
            linking.disconnect(w, link)
            linking.connect(w, new, "supersedes", w.reread(target))
    quoted = {quote["id"] for quote in _quotes(pick)} | {source.id for source in w.sources([new.id])}
    repeats = [turn for turn in w.sources(versions) if turn.role and turn.id not in quoted]
    for turn in (*repeats, *w.linking_to(versions, ["repeats"])):
        if turn.id != new.id:
            linking.connect(w, turn, "repeats", new)
    linking.connect(w, w.reread(pick), "derives_from", new)


def _quotes(row: RecordRow) -> list[Mapping[str, Any]]:
    evidence = row.fields.get("evidence") if "grounds" in row.fields else None
    listed = evidence if isinstance(evidence, list) else []
    return [quote for quote in listed if isinstance(quote, dict) and "id" in quote]


def _is_about(claim: str, quote: Mapping[str, Any], grounds: Grounds) -> bool:
    """Where a claim quotes more of a turn than a statement does, return whether it is about that statement's part."""
    ours, claimed = set(content_terms(str(quote.get("quote")))), set(content_terms(claim))
    rest = {
        term for one in grounds.quotes if one["id"] == quote["id"] for term in content_terms(str(one["quote"]))
    } - ours
    return len(claimed & ours) >= min(len(claimed & rest), len(ours) / 2)


def _overlap(a: Mapping[str, Any], b: Mapping[str, Any]) -> bool:
    return bool(a["id"] == b["id"] and a.get("start", 0) < b["end"] and b["start"] < a.get("end", 2**31))
