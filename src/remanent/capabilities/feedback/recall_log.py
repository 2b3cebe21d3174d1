"""What each recall considered. It is kept for a week outside the journal, and written when the lock is free."""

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
_PAUSE = 1.0


@dataclass(frozen=True)
class LoggedRecall:
    """It holds no words: neither the query nor any record's."""

    id: str
    at: int
    asker: str
    """A keyed hash of their name."""
    scored: int
    candidates: list[tuple[int, int, float, int, bool]]
    """Each one's record number, rank, score and retrievers, and whether it was shown."""

    @classmethod
    def find(cls, tx: Transaction, id: str) -> Self | None:
        sql = "SELECT at, asker, scored, candidates FROM observations WHERE id = ? AND at > ?"
        for at, asker, scored, candidates in tx.rows(sql, [id, times.now() - KEPT]):
            return cls(id, at, asker, scored, json.loads(candidates))
        return None


class RecallLogWriter:
    def __init__(self, database: Database, supervisor: Supervisor) -> None:
        self._database, self._supervisor = database, supervisor
        self._waiting: deque[LoggedRecall] = deque(maxlen=_MOST_WAITING)
        self._job = Job("recall_log", self._write, _PAUSE, at_stop=True)

    def add(self, observation: LoggedRecall) -> None:
        self._waiting.append(observation)
        self._supervisor.start(self._job)

    def find(self, id: str) -> LoggedRecall | None:
        """One that this process has not written yet. Ask this before the store."""
        return next((found for found in list(self._waiting) if found.id == id), None)

    def _write(self) -> None:
        if not (batch := list(self._waiting)):
            return
        with self._database.write(wait=0.001) as tx:
            stored = _existing(tx, {candidate[0] for seen in batch for candidate in seen.candidates})
            tx.many(
                "INSERT INTO observations VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                [
                    (seen.id, seen.at, seen.asker, seen.scored, _packed([c for c in seen.candidates if c[0] in stored]))
                    for seen in batch
                ],
            )
            tx.rows("DELETE FROM observations WHERE at <= ?", [times.now() - KEPT])
        for _ in batch:
            self._waiting.popleft()


def erase(tx: Transaction, records: Collection[int]) -> None:
    after = ""
    while page := tx.rows("SELECT id, candidates FROM observations WHERE id > ? ORDER BY id LIMIT 500", [after]):
        kept = [(_packed([c for c in json.loads(packed) if c[0] not in records]), id, packed) for id, packed in page]
        tx.many("UPDATE observations SET candidates = ? WHERE id = ?", [row[:2] for row in kept if row[0] != row[2]])
        after = page[-1][0]


def _existing(tx: Transaction, records: set[int]) -> set[int]:
    return set(tx.column(f"SELECT n FROM {tx.records} r WHERE n IN ?", [list(records)]))


def _packed(candidates: object) -> str:
    return json.dumps(candidates, separators=(",", ":"))
