"""What was said or done after a record, on its subject: corrections, later statements, and the whole history."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from remanent.model import times
from remanent.model.kinds import STRUCTURAL, TURN
from remanent.model.records import Correction, Later
from remanent.store.rows import RecordRow

if TYPE_CHECKING:
    from remanent.core.reader import Reader

SHOWN_CHARACTERS = 200
_MOST_LATER = 3
_MOST_IN_HISTORY = 50


class Aftermath(NamedTuple):
    """Each by a record's id."""

    corrections: dict[str, list[Correction]]
    later: dict[str, list[Later]]


def of(r: "Reader", rows: Sequence[RecordRow]) -> Aftermath:
    """A record shares the fate of the statements that were drawn from it, if it is a turn, and of those it repeats."""
    found = Aftermath(defaultdict(list), defaultdict(list))
    holders = {row.id: [row] for row in rows}
    for row, statement in statements_in(r, rows):
        if statement.standing_at(r.now) == "expired":
            continue
        if statement.standing == "live":
            holders.setdefault(statement.id, []).append(row)
        elif (fix := _correction(r, statement)) and all(
            fix.successor != other.successor or not fix.successor for other in found.corrections[row.id]
        ):
            found.corrections[row.id].append(fix.model_copy(update={"span": _span(statement, row)}))
    links = r.links_to(list(holders), ["updates"])
    heads = {row.id: r.head(row) for row in r.rows([link.source for link in links])}
    for link in sorted((k for k in links if k.source in heads), key=lambda k: heads[k.source].order, reverse=True):
        later = heads[link.source]
        for row in holders[link.target] if later.standing_at(r.now) == "live" and r.sees(later) else ():
            known = found.later[row.id]
            is_own = row in holders.get(later.id, ())
            if not is_own and len(known) < _MOST_LATER and all(later.id != other.id for other in known):
                known.append(Later(id=later.id, at=times.moment(later.at), text=later.text[:SHOWN_CHARACTERS]))
    return found


def history(r: "Reader", row: RecordRow) -> list[RecordRow]:
    """Return the other statements on a record's subject, the replaced ones too, newest first."""
    found = {row.id: row} | {statement.id: statement for _, statement in statements_in(r, [row])}
    start, fresh = set(found), list(found)
    while fresh and len(found) < _MOST_IN_HISTORY:
        links = r.links_of(fresh, ["supersedes", "updates", "repeats"])
        ends = list({end for link in links for end in (link.source, link.target)} - found.keys())
        reached = {other.id: other for other in r.rows(ends) if r.sees(other) and not other.retracted}
        found |= reached
        fresh = list(reached)
    kept = [other for other in found.values() if other is not row and other.kind != TURN and not other.retracted]
    return sorted(kept, key=lambda other: other.order, reverse=True)[:_MOST_IN_HISTORY] if found.keys() > start else []


def statements_in(r: "Reader", rows: Sequence[RecordRow]) -> list[tuple[RecordRow, RecordRow]]:
    by_id = {row.id: row for row in rows}
    pairs = r.tx.rows(
        f"SELECT l.target, l.source FROM {r.tx.links} l CROSS JOIN {r.tx.records} s WHERE l.target IN ?"
        " AND l.relation = 'derives_from' AND l.valid_until IS NULL AND s.id = l.source"
        " AND (s.origin <> 'derived' OR NOT s.kind IN ?)"
        f" UNION ALL SELECT source, target FROM {r.tx.links} l WHERE source IN ? AND relation = 'repeats'"
        " AND valid_until IS NULL",
        [[row.id for row in rows if row.kind == TURN], STRUCTURAL, list(by_id)],
    )
    holders = defaultdict(list)
    for holder, statement in pairs:
        holders[statement].append(by_id[holder])
    return [(row, found) for found in r.rows(list(holders)) if r.sees(found) for row in holders[found.id]]


def _span(statement: RecordRow, turn: RecordRow) -> tuple[int, int] | None:
    evidence = statement.fields.get("evidence")
    for quote in evidence if isinstance(evidence, list) else ():
        match quote:
            case {"id": turn.id, "start": int(start), "end": int(end)}:
                return start, end
    return None


def _correction(r: "Reader", ended: RecordRow) -> Correction | None:
    """Return None for a new version with the same words, such as one that was only pinned."""
    head = r.head(ended)
    if head is ended or head.standing != "live":
        return Correction(id=ended.id, why=head.standing)
    if (head.text, head.line) == (ended.text, ended.line):
        return None
    return Correction(id=ended.id, why=ended.standing, successor=head.id, text=head.text[:SHOWN_CHARACTERS])
