"""Checkouts, and the manifest by which each selects the versions of files that it sees and says how they stand.

Both are outside the journal: they follow from the files, whose history is Git's.
"""

import os
import socket
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from remanent.store import migrations
from remanent.store.database import Transaction
from remanent.store.rows import JOURNALLED, LinkRow, RecordRow, Row, columns

BOUND = "bound"
"""In `meta` once any folder has been bound."""

Entry = tuple[str | None, str | None, str | None, int | None]
"""A row's standing, state, retraction and end. A link has only the last."""

_OVERLAID: dict[type[Row], dict[str, str]] = {
    RecordRow: {name: name for name in ("standing", "state", "retracted", "ended_at")},
    LinkRow: {"valid_until": "ended_at"},
}


@dataclass
class Checkout:
    id: int
    space: str
    path: str
    host: str
    project: str | None
    """The space of the Git project that the folder lies in, which all of its worktrees and clones share."""
    place: str | None
    """Where the folder lies in its worktree."""
    bound_at: int
    stamp: str = ""
    """Of the files, when the manifest was made from them."""
    faults: str = "[]"

    @property
    def is_here(self) -> bool:
        """A folder that is missing from a worktree that is still there is empty, as on a branch that predates it."""
        path = Path(self.path)
        holder = path.parents[len(Path(self.place).parts) - 1] if self.place not in (None, ".") and self.place else path
        return self.host in ("", socket.gethostname()) and os.path.isdir(holder)  # noqa: PTH112 - never raises


@dataclass(frozen=True)
class View:
    """What some checkouts see: the rows that are in no file, and the versions that their own files hold."""

    checkouts: tuple[int, ...]
    spaces: tuple[str, ...]

    def table(self, name: str) -> str:
        """SQL that stands in for a table in a query."""
        return _seen_from(name, self.checkouts) if JOURNALLED[name] in _OVERLAID else name

    def divert(self, tx: Transaction, row: Row, status: Mapping[str, Any]) -> dict[str, Any]:
        """Keep in the manifest whatever status of a filed row is its checkout's own. Returns the rest."""
        overlaid = _OVERLAID[type(row)] if getattr(row, "filed", None) is not None else {}
        for name in overlaid.keys() & status.keys():
            tx.rows(
                f"UPDATE manifest SET {overlaid[name]} = ? WHERE id = ? AND checkout IN ?",
                [status[name], row.id, list(self.checkouts)],
            )
        return {name: value for name, value in status.items() if name not in overlaid}


@lru_cache(maxsize=512)
def _seen_from(name: str, checkouts: tuple[int, ...]) -> str:
    table = JOURNALLED[name]
    # Subqueries, not a join: both planners then flatten this away, and use the table's own indexes.
    entry = f"FROM manifest m WHERE m.id = b.id AND m.checkout IN ({', '.join(map(str, checkouts)) or 'NULL'})"
    selected = [
        f"CASE WHEN b.filed IS NULL THEN b.{name} ELSE (SELECT m.{_OVERLAID[table][name]} {entry}) END AS {name}"
        if name in _OVERLAID[table]
        else f"b.{name}"
        for name in columns(table)
    ]
    return (
        f"(SELECT {', '.join(selected)} FROM {table.TABLE} b WHERE b.filed IS NULL OR (SELECT 1 {entry}) IS NOT NULL)"
    )


def known(tx: Transaction) -> list[Checkout]:
    """The one that was bound last comes first."""
    names = ", ".join(Checkout.__dataclass_fields__)
    return [Checkout(*row) for row in tx.rows(f"SELECT {names} FROM checkouts ORDER BY bound_at DESC, id")]


def save(tx: Transaction, checkout: Checkout, entries: Mapping[str, Entry]) -> None:
    migrations.switch_on(tx, BOUND)
    tx.rows("DELETE FROM checkouts WHERE id = ?", [checkout.id])
    names = Checkout.__dataclass_fields__
    tx.rows(f"INSERT INTO checkouts ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})", astuple(checkout))
    held = entries_of(tx, checkout)
    gone = [id for id, entry in held.items() if entries.get(id) != entry]
    tx.rows("DELETE FROM manifest WHERE checkout = ? AND id IN ?", [checkout.id, gone])
    tx.many(
        "INSERT INTO manifest (id, checkout, standing, state, retracted, ended_at) VALUES (?, ?, ?, ?, ?, ?)",
        [(id, checkout.id, *entry) for id, entry in entries.items() if held.get(id) != entry],
    )


def entries_of(tx: Transaction, checkout: Checkout) -> dict[str, Entry]:
    found = tx.rows("SELECT id, standing, state, retracted, ended_at FROM manifest WHERE checkout = ?", [checkout.id])
    return {id: (standing, state, retracted, end) for id, standing, state, retracted, end in found}


def drop(tx: Transaction, checkout: Checkout) -> None:
    tx.rows("DELETE FROM manifest WHERE checkout = ?", [checkout.id])
    tx.rows("DELETE FROM checkouts WHERE id = ?", [checkout.id])
