"""The last head seen of each chain, kept outside the database: a chain that ends before it has lost events."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import apsw

from remanent.errors import Unavailable
from remanent.store.connections import Connections
from remanent.store.sqlite.database import create_private, disown, use_wal


class Head(NamedTuple):
    seq: int
    hash: str


class HeadBounds:
    """The bounds, in a small SQLite file of their own, so that processes can advance them safely in any order."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._pool = Connections(self._connect, disown, file=path)

    def bound(self, store: str, chain: int) -> Head | None:
        found = self._run("SELECT seq, hash FROM heads WHERE store = ? AND chain = ?", [store, chain])
        return Head(*found[0]) if found else None

    def bounds(self, store: str) -> dict[int, Head]:
        found = self._run("SELECT chain, seq, hash FROM heads WHERE store = ?", [store]) if self.path.exists() else []
        return {chain: Head(seq, hash) for chain, seq, hash in found}

    def advance(self, store: str, chain: int, head: Head, *, rewound: bool) -> None:
        self._run(
            "INSERT INTO heads VALUES (?, ?, ?, ?)"
            " ON CONFLICT DO UPDATE SET seq = excluded.seq, hash = excluded.hash WHERE excluded.seq > seq OR ?",
            [store, chain, *head, rewound],
        )

    def others(self, store: str) -> int:
        """Return how many bounds in this file belong to other stores."""
        return int(self._run("SELECT count(*) FROM heads WHERE store <> ?", [store])[0][0]) if self.path.exists() else 0

    def drop_others(self, store: str) -> None:
        self._run("DELETE FROM heads WHERE store <> ?", [store])

    def close(self) -> None:
        self._pool.close()

    def _run(self, sql: str, params: Sequence[Any]) -> list[tuple[Any, ...]]:
        try:
            with self._pool.lend() as connection:
                return connection.execute(sql, params).fetchall()
        except (apsw.Error, OSError) as error:
            raise Unavailable(
                f"Cannot use the journal's lower bound in {self.path}: {error}.",
                "If the file is damaged, remove it; later writes start a new one.",
            ) from error

    def _connect(self) -> apsw.Connection:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        create_private(self.path)
        connection = apsw.Connection(str(self.path))
        connection.set_busy_timeout(10_000)
        use_wal(connection)
        # A bound that a power cut rolls back is still a valid lower bound, so commits need not wait for the disk.
        connection.execute(
            "PRAGMA synchronous=NORMAL; CREATE TABLE IF NOT EXISTS heads"
            " (store TEXT, chain INTEGER, seq INTEGER, hash TEXT, PRIMARY KEY (store, chain)) WITHOUT ROWID"
        )
        return connection
