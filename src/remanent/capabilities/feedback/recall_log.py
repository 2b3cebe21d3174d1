"""The log of each recall's candidates, which is written in the background and kept for a week outside the journal."""

import json
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from remanent.background.supervisor import Job, Supervisor
from remanent.model import times
from remanent.store.database import Database, Transaction

KEPT = 7 * times.DAY
_MOST_WAITING = 10_000
_WRITE_INTERVAL_SECONDS = 1.0


@dataclass(frozen=True)
class LoggedRecall:
    """One recall's log entry. It holds no text from the query or from any record."""

    id: str
    at: int
    asker: str
    """A keyed hash of the caller's name."""
    scored: int
    candidates: list[tuple[int, int, float, int, bool]]
    """For each candidate: its record number, rank, score, retriever bits, and whether it was shown."""

    @classmethod
    def find(cls, tx: Transaction, id: str) -> Self | None:
        sql = "SELECT at, asker, scored, candidates FROM observations WHERE id = ? AND at > ?"
        for at, asker, scored, candidates in tx.rows(sql, [id, times.now() - KEPT]):
            return cls(id, at, asker, scored, json.loads(candidates))
        return None


class RecallLogWriter:
    """Queues log entries, and writes them when the database's write lock is free."""

    def __init__(self, database: Database, supervisor: Supervisor) -> None:
        self._database, self._supervisor = database, supervisor
        self._waiting: deque[LoggedRecall] = deque(maxlen=_MOST_WAITING)
        self._job = Job("recall_log", self._write, _WRITE_INTERVAL_SECONDS, at_stop=True)

    def add(self, observation: LoggedRecall) -> None:
        self._waiting.append(observation)
        self._supervisor.start(self._job)

    def find(self, id: str) -> LoggedRecall | None:
        """Return an entry that is still queued.

        Call this before opening a transaction to look in the store, or an entry written in between would be missed.
        """
        return next((found for found in list(self._waiting) if found.id == id), None)

    def _write(self) -> None:
        if not (batch := list(self._waiting)):
            return
        with self._database.write(wait=0.001) as tx:
            stored = _existing(tx, {candidate[0] for logged in batch for candidate in logged.candidates})
            tx.many(
                "INSERT INTO observations VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                [
                    (
                        logged.id,
                        logged.at,
                        logged.asker,
                        logged.scored,
                        _packed([c for c in logged.candidates if c[0] in stored]),
                    )
                    for logged in batch
                ],
            )
            tx.rows("DELETE FROM observations WHERE at <= ?", [times.now() - KEPT])
        for _ in batch:
            self._waiting.popleft()


def erase(tx: Transaction, records: Collection[int]) -> None:
    """Remove the records with these numbers from every logged recall."""
    after = ""
    while page := tx.rows("SELECT id, candidates FROM observations WHERE id > ? ORDER BY id LIMIT 500", [after]):
        kept = [(_packed([c for c in json.loads(packed) if c[0] not in records]), id, packed) for id, packed in page]
        tx.many("UPDATE observations SET candidates = ? WHERE id = ?", [row[:2] for row in kept if row[0] != row[2]])
        after = page[-1][0]


def _existing(tx: Transaction, records: set[int]) -> set[int]:
    return set(tx.column(f"SELECT n FROM {tx.records} r WHERE n IN ?", [list(records)]))


def _packed(candidates: object) -> str:
    return json.dumps(candidates, separators=(",", ":"))
