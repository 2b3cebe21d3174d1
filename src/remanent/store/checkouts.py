"""Checkouts, and each one's *manifest*: the list of the file versions that it sees, with their status.

Neither is journalled: both are derived from the files, whose history Git keeps.
"""

import os
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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
_PLACE = ("source_uri", "source_span")
"""A followed passage keeps its record when it moves within its file, so the manifest also says where it is."""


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
    follows: str | None = None
    """For a worktree whose documents are followed: the paths that were imported, as JSON. None for a bound folder."""
    hidden: tuple[int, ...] = ()
    """The followed files that have changed and could not be read again. Not stored."""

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
    """The spaces that are bound to folders."""
    hidden: tuple[int, ...] = ()

    @classmethod
    def of(cls, chosen: Sequence[Checkout]) -> "View":
        hidden = tuple(file for checkout in chosen for file in checkout.hidden)
        return cls(tuple(c.id for c in chosen), tuple(c.space for c in chosen if not c.follows), hidden)

    def table(self, name: str) -> str:
        """Return the SQL to use in place of a table's name, so that a query reads through this view."""
        return _view_sql(name, self.checkouts, self.hidden) if JOURNALLED[name] in _OVERLAID else name

    def divert(self, tx: Transaction, row: Row, status: Mapping[str, Any]) -> dict[str, Any]:
        """Write a filed row's per-checkout status columns to the manifest, and return the other columns.

        No file can hold what is done to a followed record, so all of that is stored, and holds in every checkout.
        """
        filed = getattr(row, "filed", None)
        overlaid = _OVERLAID[type(row)] if filed is not None and filed >= 0 else {}
        for name in overlaid.keys() & status.keys():
            tx.rows(
                f"UPDATE manifest SET {overlaid[name]} = ? WHERE id = ? AND checkout IN ?",
                [status[name], row.id, list(self.checkouts)],
            )
        return {name: value for name, value in status.items() if name not in overlaid}


@lru_cache(maxsize=512)
def _view_sql(name: str, checkouts: tuple[int, ...], hidden: tuple[int, ...]) -> str:
    table = JOURNALLED[name]
    # Subqueries, not a join: both planners then flatten this away, and use the table's own indexes.
    entry = f"FROM manifest m WHERE m.id = b.id AND m.checkout IN ({', '.join(map(str, checkouts)) or 'NULL'})"
    shown = f"{entry} AND (m.file IS NULL OR m.file NOT IN ({', '.join(map(str, hidden))}))" if hidden else entry

    def column(name: str) -> str:
        if name in _PLACE and table is RecordRow:
            return (
                f"CASE WHEN b.filed < 0 THEN (SELECT COALESCE(m.{name}, b.{name}) {entry}) ELSE b.{name} END AS {name}"
            )
        if name not in _OVERLAID[table]:
            return f"b.{name}"
        is_ended = "b.valid_until IS NOT NULL" if table is LinkRow else "b.standing <> 'live'"
        own = "b.filed IS NULL" + f" OR (b.filed < 0 AND {is_ended})" * (name != "state")
        return f"CASE WHEN {own} THEN b.{name} ELSE (SELECT m.{_OVERLAID[table][name]} {entry}) END AS {name}"

    selected = list(map(column, columns(table)))
    return (
        f"(SELECT {', '.join(selected)} FROM {table.TABLE} b WHERE b.filed IS NULL OR (SELECT 1 {shown}) IS NOT NULL)"
    )


_STORED = [name for name in Checkout.__dataclass_fields__ if name != "hidden"]


def known(tx: Transaction, *, followed: bool = False) -> list[Checkout]:
    """Return the bound folders, or else the followed worktrees, the most recently bound first."""
    sql = (
        f"SELECT {', '.join(_STORED)} FROM checkouts WHERE follows IS {'NOT ' * followed}NULL ORDER BY bound_at"
        " DESC, id"
    )
    return [Checkout(*row) for row in tx.rows(sql)]


def register(tx: Transaction, checkout: Checkout) -> None:
    migrations.switch_on(tx, BOUND)
    tx.rows("DELETE FROM checkouts WHERE id = ?", [checkout.id])
    values = [getattr(checkout, name) for name in _STORED]
    tx.rows(f"INSERT INTO checkouts ({', '.join(_STORED)}) VALUES ({', '.join('?' * len(values))})", values)


def save(tx: Transaction, checkout: Checkout, entries: Mapping[str, Entry]) -> None:
    register(tx, checkout)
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
    for table in ("manifest", "followed"):
        tx.rows(f"DELETE FROM {table} WHERE checkout = ?", [checkout.id])
    tx.rows("DELETE FROM checkouts WHERE id = ?", [checkout.id])
