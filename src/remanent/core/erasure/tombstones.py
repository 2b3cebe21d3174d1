"""Tombstones: keyed hashes, called marks, that identify erased content if it arrives again."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from remanent.model import times
from remanent.store.database import Transaction
from remanent.store.rows import RecordRow, TombstoneRow

if TYPE_CHECKING:
    from remanent.core.writing.writer import Writer


def marks_of(tx: Transaction, row: RecordRow) -> list[str]:
    """Return the marks of a record whose id and time are known.

    A derived record needs only the mark of its id, because that id is computed from its content.
    """
    if row.origin == "derived":
        return [id_mark(tx, row.id)]
    return [
        id_mark(tx, row.id),
        *content_marks(tx, row),
        *([file_mark(tx, row.space, row.name)] if row.in_effort else []),
    ]


def all_marks(tx: Transaction, row: RecordRow) -> list[str]:
    """Return every mark that erasing a record leaves, including those that match a copy with no time."""
    undated = content_marks(tx, row, dated=False) if row.origin != "derived" else []
    return marks_of(tx, row) + undated + ([text_mark(tx, row)] if row.role and not row.ref else [])


def text_mark(tx: Transaction, turn: RecordRow) -> str:
    """Return the mark by which a turn is known on any day, when it comes again in its conversation's history."""
    return tx.keyed_hash("erased", str(turn.fingerprint)).hex()


def content_marks(tx: Transaction, row: RecordRow, *, dated: bool = True) -> list[str]:
    """Return the marks of a record's content. Unless `dated`, they use the record's day instead of its exact time."""
    when = f"at {row.at}" if dated else f"day {row.at // times.DAY}"
    marks = [tx.keyed_hash("erased", str(row.fingerprint), f"ref {row.ref}" if row.ref else when).hex()]
    if row.role and row.ref:  # a forked conversation repeats its turns under another session
        marks.append(tx.keyed_hash("erased turn", row.space, row.ref, row.text).hex())
    return marks


def id_mark(tx: Transaction, id: str) -> str:
    return tx.keyed_hash("erased id", id).hex()


def existing(tx: Transaction, marks: Sequence[str]) -> set[str]:
    """Return those of the marks that have a tombstone."""
    return set(tx.column("SELECT id FROM tombstones WHERE id IN ?", [list(marks)]))


def file_mark(tx: Transaction, space: str, name: str) -> str:
    return tx.keyed_hash("erased file", space, name).hex()


def alone_mark(tx: Transaction, line: str) -> str:
    """Return the mark which says that a record's first version was erased while later ones were kept."""
    return tx.keyed_hash("erased alone", line).hex()


def principal_mark(tx: Transaction, name: str) -> str:
    return tx.keyed_hash("erased principal", name).hex()


def dated(mark: str, at: int) -> str:
    """A removed user's name or space may be used again, so its tombstone says up to when it holds."""
    return f"{mark} until {at}"


def space_mark(tx: Transaction, space: str, *, with_settings: bool = False) -> str:
    return tx.keyed_hash("erased space", space, "with settings" * with_settings).hex()


def add(w: "Writer", marks: Mapping[str, int]) -> None:
    """Add the tombstones that are missing. `marks` gives each one's chain."""
    for chain in sorted(set(marks.values())):
        w.changes.lock(chain)
    known = existing(w.tx, list(marks))
    w.changes.insert([TombstoneRow(chain=chain, id=mark) for mark, chain in marks.items() if mark not in known])
