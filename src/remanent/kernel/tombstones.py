"""Tombstones: keyed hashes, called marks, by which what was erased is known if it comes again."""

from collections.abc import Sequence

from remanent.model import times
from remanent.store.database import Transaction
from remanent.store.rows import RecordRow, pack


def marks_of(tx: Transaction, row: RecordRow) -> list[str]:
    """All the marks of a record that has its id and time. A derived record's id follows from its content."""
    if row.origin == "derived":
        return [id_mark(tx, row.id)]
    return [
        id_mark(tx, row.id),
        *content_marks(tx, row),
        *([_file_mark(tx, row.space, row.name)] if row.is_part else []),
    ]


def all_marks(tx: Transaction, row: RecordRow) -> list[str]:
    """What erasing a record leaves."""
    return marks_of(tx, row) + (content_marks(tx, row, dated=False) if row.origin != "derived" else [])


def content_marks(tx: Transaction, row: RecordRow, *, dated: bool = True) -> list[str]:
    """A record that comes without a time is known by its day."""
    when = f"at {row.at}" if dated else f"day {row.at // times.DAY}"
    marks = [tx.keyed("erased", str(row.fingerprint), f"ref {row.ref}" if row.ref else when).hex()]
    if row.role and row.ref:  # a forked conversation repeats its turns under another session
        marks.append(tx.keyed("erased turn", row.space, row.ref, row.text).hex())
    return marks


def id_mark(tx: Transaction, id: str) -> str:
    return tx.keyed("erased id", id).hex()


def buried(tx: Transaction, marks: Sequence[str]) -> set[str]:
    """Those of the marks that have a tombstone."""
    return set(tx.column("SELECT id FROM tombstones WHERE id IN ?", [list(marks)]))


def without_erased_covers(tx: Transaction, compaction: RecordRow) -> str | None:
    """A compaction's `data`, less the names of erased records. A name spells out its record's title."""
    covers = compaction.fields.get("covers")
    if not isinstance(covers, list):
        return compaction.data
    marks = [_file_mark(tx, compaction.space, str(item).rpartition("@")[0]) for item in covers]
    erased = buried(tx, marks)
    kept = [item for item, mark in zip(covers, marks, strict=True) if mark not in erased]
    return pack(compaction.fields | {"covers": kept}) if erased else compaction.data


def _file_mark(tx: Transaction, space: str, name: str) -> str:
    return tx.keyed("erased file", space, name).hex()
