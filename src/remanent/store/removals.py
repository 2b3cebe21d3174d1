"""The removal list: a copy of the store's tombstones, kept outside it, so that no recovery undoes what they record.

Every erasure and revocation leaves tombstones. They hold opaque ids and keyed hashes, and never a word.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import apsw

from remanent.errors import Unavailable
from remanent.model import times
from remanent.model.ids import new_id
from remanent.store.connections import Connections
from remanent.store.database import Transaction
from remanent.store.rows import TokenRow
from remanent.store.sqlite.database import create_private, disown, use_wal

Marks = dict[str, int]
"""Tombstones' ids, each with its chain."""

STAMP = "removals"
"""The key in `meta` whose value changes with every removal, so that a server notices others' at no cost."""
LOST = "removals_lost"
"""The key in `meta` that says when a recovery last had to do without the list. Older backups cannot be trusted."""
RECOVERED = "recovered"
"""The key in `meta` of a store that has taken the place of an earlier one, and so inherits its removals."""


class Known(NamedTuple):
    """What a store, or a list, knows of removals."""

    marks: Marks
    since: int
    """It knows of every removal from this time on."""
    until: int


def token_mark(id: str, fate: str, at: int = 0) -> str:
    """Return the mark of a token that is `revoked`, that `expires` at a time, or that is `gone`."""
    return f"token {id} {fate} {at}"


def known_to(tx: Transaction) -> Known:
    """Return what a store knows. Format 1 left no tombstones for tokens, so those are read from the tokens."""
    marks = dict(tx.rows("SELECT id, chain FROM tombstones"))
    for token in TokenRow.select(tx, "r.revoked_at > 0 OR r.expires_at IS NOT NULL"):
        fate = ("revoked", 0) if token.revoked_at else ("expires", token.expires_at or 0)
        marks[token_mark(token.id, *fate)] = token.chain
    return Known(marks, int(tx.meta.get(LOST, 0)), times.now())


def lineage_of(tx: Transaction) -> str:
    """Return a name that a store shares with its backups and copies, and with no other store."""
    return tx.keyed_hash("removals").hex()


def set_meta(tx: Transaction, name: str, value: str | None = None) -> None:
    tx.meta[name] = value or new_id()
    tx.rows(
        "INSERT INTO meta VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value", [name, tx.meta[name]]
    )


class RemovalList:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._pool = Connections(self._connect, disown, file=path)

    def keep(self, tx: Transaction, marks: Mapping[str, int] = {}) -> None:
        """Put marks on disk. The first time, also copy all that the store has, so that the list is whole."""
        key = lineage_of(tx), tx.meta["store"]
        with self._writing() as connection:
            if not connection.execute("SELECT 1 FROM stores WHERE lineage = ? AND store = ?", key).fetchall():
                marks = {**known_to(tx).marks, **marks}
            connection.executemany(
                "INSERT OR IGNORE INTO marks VALUES (?, ?, ?, ?)", [(key[0], c, m, key[1]) for m, c in marks.items()]
            )
            connection.execute(
                "REPLACE INTO stores VALUES (?, ?, ?, ?)", [*key, int(tx.meta.get(LOST, 0)), times.now()]
            )

    def known(self, lineage: str) -> Known | None:
        """Return what is listed for a store and for those that it replaced, or None if no list was kept here."""
        if not self.path.exists():
            return None
        with self._connection() as connection:
            since, until = connection.execute(
                "SELECT max(since), max(until) FROM stores WHERE lineage = ?", [lineage]
            ).get
            marks = dict(connection.execute("SELECT mark, chain FROM marks WHERE lineage = ?", [lineage]))
        return None if since is None else Known(marks, since, until)

    def of_chains(self, tx: Transaction, chains: Iterable[int] | None) -> Marks:
        """Return the marks that this very store must have, on these chains or on all. A copy of it may diverge."""
        own = "SELECT mark, chain FROM marks WHERE lineage = ? AND (store = ? OR ?)"
        key = [lineage_of(tx), tx.meta["store"], RECOVERED in tx.meta]
        with self._connection() as connection:
            if chains is None:
                return dict(connection.execute(own, key))
            return {
                mark: chain for chain in chains for mark, _ in connection.execute(f"{own} AND chain = ?", [*key, chain])
            }

    def close(self) -> None:
        self._pool.close()

    @contextmanager
    def _writing(self) -> Iterator[apsw.Connection]:
        with self._connection() as connection, connection:
            connection.execute("DELETE FROM stores WHERE 0")  # takes the write lock before anything is read
            yield connection

    @contextmanager
    def _connection(self) -> Iterator[apsw.Connection]:
        try:
            with self._pool.lend() as connection:
                yield connection
        except (apsw.Error, OSError) as error:
            raise Unavailable(
                f"Cannot use the removal list in {self.path}: {error}.",
                "If the file is damaged, move it away. A new one is made from the store.",
            ) from error

    def _connect(self) -> apsw.Connection:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        create_private(self.path)
        connection = apsw.Connection(str(self.path))
        connection.set_busy_timeout(30_000)
        use_wal(connection)
        connection.execute(
            "PRAGMA synchronous=FULL; PRAGMA fullfsync=ON;"
            " CREATE TABLE IF NOT EXISTS stores (lineage, store, since, until, PRIMARY KEY (lineage, store));"
            " CREATE TABLE IF NOT EXISTS marks"
            " (lineage, chain, mark, store, PRIMARY KEY (lineage, chain, mark, store)) WITHOUT ROWID"
        )
        return connection
