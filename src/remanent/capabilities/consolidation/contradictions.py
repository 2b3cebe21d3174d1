"""Opening a contradiction between two records, and closing it when one of them is superseded or invalidated."""

from collections.abc import Container, Sequence
from itertools import permutations

from remanent.capabilities.consolidation.derived_records import derive
from remanent.core.provenance import linking
from remanent.core.writing.writer import Writer
from remanent.model.callers import CONSOLIDATION, SYNC
from remanent.model.ids import contradiction_id
from remanent.model.relations import ENDING
from remanent.model.subjects import plain
from remanent.store import conditions
from remanent.store.database import Where
from remanent.store.rows import RecordRow

OVERTAKEN = "overtaken"


def open_between(w: Writer, earlier: RecordRow, later: RecordRow, method: str) -> None:
    """Open a contradiction between two records, unless the pair has had one before."""
    data = {"old": earlier.id, "new": later.id, "method": method}
    text = f"“{earlier.text[:400]}” conflicts with “{later.text[:400]}”"
    if derive(w, "contradiction", text, [earlier, later], data, id=contradiction_id(earlier.id, later.id)):
        linking.connect(w, later, "contradicts", earlier)


def review(writer: Writer, contradictions: Sequence[RecordRow]) -> None:
    """Close each contradiction that has a superseded or invalidated side, and reopen it if that has been undone."""
    w = writer.acting_as(CONSOLIDATION)
    for contradiction in w.lock_rows([row for row in contradictions if row.author != SYNC]):  # peers review theirs
        sides = w.rows([str(contradiction.fields.get(side)) for side in ("old", "new")])
        ended = [side for side in sides if side.ended_at is not None]
        if contradiction.state == "open" and ended:
            close(w, contradiction)
            if len(sides) == 2 and len(ended) == 1:
                _transfer_to_successor(w, contradiction, ended[0], next(side for side in sides if side not in ended))
        elif contradiction.state == OVERTAKEN and not ended:
            w.changes.update(contradiction, state="open", expires_at=None)
        if contradiction.state in ("open", OVERTAKEN):
            close_gap(w, sides, [side.id for side in sides if side.standing != "live"])


def close_gap(w: Writer, sides: Sequence[RecordRow], gone: Container[str]) -> None:
    """If one side is in `gone`, compare the other with the next live value beyond it in time.

    A value is only compared with its neighbours in time, so removing one makes a new pair of neighbours. If their
    values differ, a contradiction opens.
    """
    for side, other in permutations(sides, 2):
        if other.id not in gone or side.id in gone or not side.subject or not side.fields.get("exclusive"):
            continue
        sign, order = (">", "ASC") if other.order > side.order else ("<", "DESC")
        where = conditions.before_or_after(
            conditions.live(Where((), "r.subject = ? AND r.space = ?", (side.subject, side.space)), w.now),
            sign,
            side.order,
        )
        for next_one in w.select(where.also("r.private = 0"), conditions.ordered(order), 1):
            if _differ(side, next_one):
                earlier, later = sorted((side, next_one), key=lambda row: row.order)
                open_between(w, earlier, later, "rules")


def _differ(one: RecordRow, other: RecordRow) -> bool:
    values = {plain(row.fields.get("value")) for row in (one, other)}
    return len(values) == 2 and all(values)


def close(w: Writer, contradiction: RecordRow) -> None:
    """Mark a contradiction as overtaken, and expire it so that it is no longer listed for review."""
    w.changes.update(contradiction, state=OVERTAKEN, expires_at=min(contradiction.expires_at or w.now, w.now))


def _transfer_to_successor(w: Writer, contradiction: RecordRow, ended: RecordRow, other: RecordRow) -> None:
    """Open a contradiction between `other` and the successor of `ended`, if those two still disagree."""
    for successor in w.linking_to([ended.id], ENDING):
        same_subject = successor.subject and (successor.subject, successor.space) == (other.subject, other.space)
        differs = _differ(successor, other) or successor.text == ended.text
        if same_subject and differs and successor.standing == other.standing == "live" and not successor.private:
            earlier, later = sorted((successor, other), key=lambda row: row.order)
            open_between(w, earlier, later, str(contradiction.fields.get("method")))
