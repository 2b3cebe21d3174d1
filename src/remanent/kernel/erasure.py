"""Erasing: rows, index and vectors go; the chain keeps only hashes, and tombstones keep the content from returning."""

from collections.abc import Sequence

from remanent.kernel import quotas
from remanent.kernel.approvals import Stored, drop_naming
from remanent.kernel.reader import Reader
from remanent.kernel.writer import Writer
from remanent.model import spaces, times
from remanent.model.policy import DECISIONS
from remanent.model.relations import ENDING
from remanent.search import keywords
from remanent.search.terms import words
from remanent.store import letters, observations, selection, work
from remanent.store.database import Transaction
from remanent.store.rows import ActRow, LinkRow, RecordRow, TombstoneRow

_QUOTATION_WORDS = 8


def with_copies(w: Writer, rows: list[RecordRow]) -> tuple[list[RecordRow], int]:
    """These records, their other versions and whatever quotes them; and how many lie beyond the caller's rights."""
    doomed: dict[str, RecordRow] = {}
    beyond: set[str] = set()
    while rows:
        lines = list({row.line for row in rows})
        versions = w.rows(lines) + RecordRow.select(w.tx, "r.line IN ? AND r.line <> r.id", [lines])
        beyond |= {row.id for row in versions if not w.caller.may("admin", row.space)}
        found = {row.id: row for row in w.hold(versions) if row.id not in doomed and row.id not in beyond}
        doomed |= found
        links = LinkRow.select(w.tx, "r.target IN ? AND r.relation = 'derives_from'", [list(found)])
        dependants = {row.id: row for row in w.rows([link.source for link in links if link.source not in doomed])}
        rows = [
            row
            for link in links
            if (row := dependants.get(link.source)) and (row.origin == "derived" or _quotes(row, found[link.target]))
        ]
    return list(doomed.values()), len(beyond)


def erase(w: Writer, rows: list[RecordRow]) -> None:
    ids = [row.id for row in rows]
    gone = set(ids)
    links = LinkRow.select(w.tx, "r.source IN ? OR r.target IN ?", [ids, ids])
    surviving = {row.id for row in w.rows([end for link in links for end in (link.source, link.target)])} - gone

    def holds_up_a_survivor(link: LinkRow) -> bool:
        """These links hold only opaque ids, and say why another record is stale or has ended."""
        return (
            link.source in surviving
            if link.relation == "derives_from"
            else link.relation in ENDING and link.target in surviving
        )

    w.changes.delete([link for link in links if not holds_up_a_survivor(link)])
    for link in filter(holds_up_a_survivor, links):
        w.changes.update(link, filed=None)  # no file will name the erased record, so the store keeps the link
    w.changes.delete(ActRow.select(w.tx, "r.record IN ?", [ids]))
    keywords.remove(w.tx, rows)
    work.drop(w.tx, rows)
    quotas.refund(w.tx, rows)
    letters.erase(w.tx, gone)
    drop_naming(w.tx, gone | {row.ref for row in rows if row.ref})
    observations.erase(w.tx, {row.n for row in rows})
    w.changes.delete(rows)
    marks = {mark: row.chain for row in rows for dated in (True, False) for mark in marks_of(w.tx, row, dated=dated)}
    standing = buried(w, list(marks))
    w.changes.insert([TombstoneRow(chain=chain, id=mark) for mark, chain in marks.items() if mark not in standing])


def clear_decisions(w: Writer, scope: Sequence[str]) -> None:
    """When whole spaces are erased, so are the commands that were checked there and the requests that wait there."""
    where = selection.in_spaces(w.tx, scope).also("r.record IS NULL AND r.action IN ?", list(DECISIONS))
    w.changes.delete(ActRow.select(w.tx, where.sql, where.params))
    held = [request.id for request in Stored.select(w.tx, "1 = 1") if spaces.overlap(request.spaces, scope)]
    w.tx.rows("DELETE FROM requests WHERE id IN ?", [held])


def marks_of(tx: Transaction, row: RecordRow, *, dated: bool = True) -> list[str]:
    """Keyed hashes by which a record is known again. One that comes without a time is known by its day."""
    when = f"at {row.at}" if dated else f"day {row.at // times.DAY}"
    marks = [id_mark(tx, row.id), tx.keyed("erased", str(row.fingerprint), f"ref {row.ref}" if row.ref else when).hex()]
    return marks + ([tx.keyed("erased file", row.space, row.name).hex()] if row.is_part else [])


def id_mark(tx: Transaction, id: str) -> str:
    return tx.keyed("erased id", id).hex()


def buried(r: Reader, marks: Sequence[str]) -> set[str]:
    return set(r.tx.column("SELECT id FROM tombstones WHERE id IN ?", [list(marks)]))


def _quotes(row: RecordRow, source: RecordRow) -> bool:
    """It has a run of the source's words; or one of the two, if short, is wholly within the other."""
    own, theirs = (words(text.casefold()) for text in (f"{row.title or ''} {row.text}", source.text))
    length = min(_QUOTATION_WORDS, len(own), len(theirs))

    def runs(found: list[str]) -> set[tuple[str, ...]]:
        return {tuple(found[i : i + length]) for i in range(len(found) - length + 1)}

    return length > 0 and not runs(own).isdisjoint(runs(theirs))
