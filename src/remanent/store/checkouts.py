"""Checkouts, and each one's *manifest*: the list of the file versions that it sees, with their status.

Neither is journalled: both are derived from the files, whose history Git keeps.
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
"""The key that is set in `meta` once any folder has been bound."""

Entry = tuple[str | None, str | None, str | None, int | None]
"""A manifest entry: a row's `standing`, `state`, `retracted` and `ended_at`. A link has only the last."""

_OVERLAID: dict[type[Row], dict[str, str]] = {
    RecordRow: {name: name for name in ("standing", "state", "retracted", "ended_at")},
    LinkRow: {"valid_until": "ended_at"},
}
"""For each table, the columns whose value for a filed row comes from the manifest, and the manifest's column."""


@dataclass
class Checkout:
    id: int
    space: str
    path: str
    host: str
    project: str | None
    """The space of the Git project that contains the folder. All of the project's worktrees and clones share it."""
    place: str | None
    """The folder's path relative to its worktree."""
    bound_at: int
    stamp: str = ""
    """A hash of the folder's listing, taken when the manifest was built."""
    faults: str = "[]"

    @property
    def is_here(self) -> bool:
        """Whether the checkout is on this machine and still exists.

        If its worktree exists but the folder does not, as on a branch that predates the folder, it exists and is empty.
        """
        path = Path(self.path)
        holder = path.parents[len(Path(self.place).parts) - 1] if self.place not in (None, ".") and self.place else path
        return self.host in ("", socket.gethostname()) and os.path.isdir(holder)  # noqa: PTH112 - never raises


@dataclass(frozen=True)
class View:
    """The rows that some checkouts see: those that are in no file, and the versions in their own files."""

    checkouts: tuple[int, ...]
    spaces: tuple[str, ...]

    def table(self, name: str) -> str:
        """Return the SQL to use in place of a table's name, so that a query reads through this view."""
        return _view_sql(name, self.checkouts) if JOURNALLED[name] in _OVERLAID else name

    def divert(self, tx: Transaction, row: Row, status: Mapping[str, Any]) -> dict[str, Any]:
        """Write a filed row's per-checkout status columns to the manifest, and return the other columns."""
        overlaid = _OVERLAID[type(row)] if getattr(row, "filed", None) is not None else {}
        for name in overlaid.keys() & status.keys():
            tx.rows(
                f"UPDATE manifest SET {overlaid[name]} = ? WHERE id = ? AND checkout IN ?",
                [status[name], row.id, list(self.checkouts)],
            )
        return {name: value for name, value in status.items() if name not in overlaid}


@lru_cache(maxsize=512)
def _view_sql(name: str, checkouts: tuple[int, ...]) -> str:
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
    """Return every checkout, the most recently bound first."""
    names = ", ".join(Checkout.__dataclass_fields__)
    return [Checkout(*row) for row in tx.rows(f"SELECT {names} FROM checkouts ORDER BY bound_at DESC, id")]


def save(tx: Transaction, checkout: Checkout, entries: Mapping[str, Entry]) -> None:
    migrations.switch_on(tx, BOUND)
    tx.rows("DELETE FROM checkouts WHERE id = ?", [checkout.id])
    names = Checkout.__dataclass_fields__
    tx.rows(f"INSERT INTO checkouts ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})", astuple(checkout))
    stored = entries_of(tx, checkout)
    gone = [id for id, entry in stored.items() if entries.get(id) != entry]
    tx.rows("DELETE FROM manifest WHERE checkout = ? AND id IN ?", [checkout.id, gone])
    tx.many(
        "INSERT INTO manifest (id, checkout, standing, state, retracted, ended_at) VALUES (?, ?, ?, ?, ?, ?)",
        [(id, checkout.id, *entry) for id, entry in entries.items() if stored.get(id) != entry],
    )


def entries_of(tx: Transaction, checkout: Checkout) -> dict[str, Entry]:
    found = tx.rows("SELECT id, standing, state, retracted, ended_at FROM manifest WHERE checkout = ?", [checkout.id])
    return {id: (standing, state, retracted, end) for id, standing, state, retracted, end in found}


def drop(tx: Transaction, checkout: Checkout) -> None:
    tx.rows("DELETE FROM manifest WHERE checkout = ?", [checkout.id])
    tx.rows("DELETE FROM checkouts WHERE id = ?", [checkout.id])
