"""What each recall considered. It is kept for a week outside the journal, and written when the lock is free."""

import json
import logging
import threading
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from remanent.model import times
from remanent.model.errors import RemanentError
from remanent.store.database import Database, Transaction

log = logging.getLogger("remanent")

KEPT = 7 * times.DAY
_MOST_WAITING = 10_000
_PAUSE = 1.0


@dataclass(frozen=True)
class Observation:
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


class Observations:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: deque[Observation] = deque(maxlen=_MOST_WAITING)
        self._writing = threading.Lock()
        self._started = threading.Lock()
        self._closed = threading.Event()

    def add(self, observation: Observation) -> None:
        self._waiting.append(observation)
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._work, name="remanent-observations", daemon=True).start()

    def find(self, id: str) -> Observation | None:
        """One that this process has not written yet. Ask this before the store."""
        return next((found for found in list(self._waiting) if found.id == id), None)

    def close(self) -> None:
        self._closed.set()
        if not threading.current_thread().name.startswith("remanent-observations"):  # a finaliser runs on any thread
            self._write()

    def _work(self) -> None:
        while not self._closed.wait(_PAUSE):
            self._write()

    def _write(self) -> None:
        with self._writing:
            if not (batch := list(self._waiting)):
                return
            try:
                with self._database.write(wait=0.001) as tx:
                    stored = _existing(tx, {candidate[0] for seen in batch for candidate in seen.candidates})
                    tx.many(
                        "INSERT INTO observations VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                        [
                            (
                                seen.id,
                                seen.at,
                                seen.asker,
                                seen.scored,
                                _packed([c for c in seen.candidates if c[0] in stored]),
                            )
                            for seen in batch
                        ],
                    )
                    tx.rows("DELETE FROM observations WHERE at <= ?", [times.now() - KEPT])
            except RemanentError as error:  # `recall_log` tells whoever asks for one of these
                log.debug("%d recalls have not been noted: %s", len(batch), error)
                return
            for _ in batch:
                self._waiting.popleft()


def erase(tx: Transaction, records: Collection[int]) -> None:
    after = ""
    while page := tx.rows("SELECT id, candidates FROM observations WHERE id > ? ORDER BY id LIMIT 500", [after]):
        kept = [(_packed([c for c in json.loads(packed) if c[0] not in records]), id, packed) for id, packed in page]
        tx.many("UPDATE observations SET candidates = ? WHERE id = ?", [row[:2] for row in kept if row[0] != row[2]])
        after = page[-1][0]


def _existing(tx: Transaction, records: set[int]) -> set[int]:
    return set(tx.column("SELECT n FROM records WHERE n IN ?", [list(records)]))


def _packed(candidates: object) -> str:
    return json.dumps(candidates, separators=(",", ":"))
