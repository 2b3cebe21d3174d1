"""Consolidation's queue: a row for each record that a stage must process, and the claims on tasks in progress.

A row changes in the same transaction as its stage's output, so the rows record exactly how far each stage has got. They
hold no text that a caller wrote.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, cast

from remanent.store.database import Transaction
from remanent.store.rows import RecordRow

REREADING = "rereading"
"""The queue of turns that wait for a language model, whether or not the classifier has read them."""
ERASED = "a statement that was drawn from it has been erased"
MOST_ATTEMPTS = 3

Status = Literal["received", "distilled", "gated_out", "done", "set_aside"]


@dataclass(frozen=True)
class Lease:
    """A lease on a task that someone is answering. Once it expires, anyone may take the task's records."""

    id: str
    space: str
    stage: str
    holder: str
    until: int
    inputs: list[str]
    context: list[str]

    @classmethod
    def select(cls, tx: Transaction, condition: str, params: Sequence[object]) -> list["Lease"]:
        rows = tx.rows(f"SELECT id, space, stage, holder, until, inputs, context FROM claims WHERE {condition}", params)
        return [
            cls(id, space, stage, by, until, json.loads(a), json.loads(b)) for id, space, stage, by, until, a, b in rows
        ]


class Queue:
    """The queue of one space. Hold the lock of the space's chain to change it."""

    def __init__(self, tx: Transaction, space: str) -> None:
        self._tx = tx
        self._key = [tx.chain(space), space]

    def cursor(self) -> int:
        """Return the number `n` of the last record that was offered to the stages."""
        return int(self._tx.value("SELECT n FROM cursors WHERE chain = ? AND space = ?", self._key) or 0)

    def unoffered(self, limit: int) -> list[RecordRow]:
        """Return the first `limit` records after the cursor."""
        condition = "r.chain = ? AND r.space = ? AND r.n > ? ORDER BY r.n LIMIT ?"
        return RecordRow.select(self._tx, condition, [*self._key, self.cursor(), limit])

    def advance(self, n: int) -> None:
        self._tx.rows(
            "INSERT INTO cursors VALUES (?, ?, ?) ON CONFLICT (chain, space) DO UPDATE SET n = excluded.n",
            [*self._key, n],
        )

    def put(
        self, stage: str, rows: Sequence[RecordRow], now: int, status: Status = "received", reason: str | None = None
    ) -> None:
        self._tx.many(
            "INSERT INTO work VALUES (?, ?, ?, ?, ?, ?, ?, 0, ?) ON CONFLICT (record, stage)"
            " DO UPDATE SET status = excluded.status, reason = excluded.reason, attempts = 0, since = excluded.since",
            [(*self._key, row.id, stage, row.at, status, reason, now) for row in rows],
        )

    def waiting(self, stage: str, limit: int, *, before: int = 2**62) -> list[RecordRow]:
        """Return the records that wait for a stage, ordered by `at`. `before` keeps only those queued before then."""
        ids = self._tx.column(
            f"SELECT w.record FROM work w JOIN {self._tx.records} r ON r.id = w.record WHERE w.chain = ?"
            " AND w.space = ?"
            " AND w.stage = ? AND w.status = 'received' AND w.since < ? ORDER BY w.at, r.n LIMIT ?",
            [*self._key, stage, before, limit],
        )
        return RecordRow.select(self._tx, "r.id IN ? ORDER BY r.at, r.n", [ids]) if ids else []

    def among(self, stage: str, rows: Sequence[RecordRow]) -> list[RecordRow]:
        """Return those of the rows that wait for a stage."""
        sql = "SELECT record FROM work WHERE stage = ? AND status = 'received' AND record IN ?"
        waiting = set(self._tx.column(sql, [stage, [row.id for row in rows]]))
        return [row for row in rows if row.id in waiting]

    def put_last(self, stage: str, row: RecordRow, now: int) -> None:
        self._tx.rows("UPDATE work SET at = ? WHERE stage = ? AND record = ?", [now, stage, row.id])

    def remove(self, stage: str, rows: Sequence[RecordRow]) -> None:
        self._tx.rows("DELETE FROM work WHERE stage = ? AND record IN ?", [stage, [row.id for row in rows]])

    def count(self, status: Status) -> dict[str, int]:
        sql = "SELECT stage, count(*) FROM work WHERE chain = ? AND space = ? AND status = ? GROUP BY stage"
        return dict(self._tx.rows(sql, [*self._key, status]))

    def earliest(self, stage: str) -> int | None:
        """Return the earliest time at which one of the stage's waiting records was queued, or is due."""
        sql = "SELECT min(since) FROM work WHERE chain = ? AND space = ? AND status = 'received' AND stage = ?"
        return cast(int | None, self._tx.value(sql, [*self._key, stage]))

    def attempts(self, stage: str, id: str) -> int:
        return int(self._tx.value("SELECT attempts FROM work WHERE stage = ? AND record = ?", [stage, id]) or 0)

    def failed(self, stage: str, ids: list[str]) -> bool:
        """Count a bad answer against these records, and return whether they have reached `MOST_ATTEMPTS`.

        At that limit a single record is set aside, and the records of a larger task are retried one at a time.
        """
        sql = "UPDATE work SET attempts = attempts + 1 WHERE stage = ? AND status = 'received' AND record IN ?"
        self._tx.rows(sql, [stage, ids])
        enough = self.attempts(stage, ids[0]) >= MOST_ATTEMPTS
        if enough and len(ids) == 1:
            self._tx.rows(
                "UPDATE work SET status = 'set_aside', reason = 'its task kept failing' WHERE stage = ? AND record = ?",
                [stage, ids[0]],
            )
        return enough

    def retry_set_aside(self, now: int) -> None:
        self._tx.rows(
            "UPDATE work SET status = 'received', reason = NULL, attempts = 0, since = ?"
            " WHERE chain = ? AND space = ? AND status = 'set_aside'",
            [now, *self._key],
        )

    def claims(self) -> list[Lease]:
        return Lease.select(self._tx, "chain = ? AND space = ?", self._key)

    def hold(self, claim: Lease) -> None:
        self._tx.rows(
            "INSERT INTO claims VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [
                claim.id,
                *self._key,
                claim.stage,
                claim.holder,
                claim.until,
                json.dumps(claim.inputs),
                json.dumps(claim.context),
            ],
        )


def release(tx: Transaction, claim: Lease) -> bool:
    """Delete a claim, and return whether it still existed."""
    return bool(tx.rows("DELETE FROM claims WHERE id = ? RETURNING id", [claim.id]))


def renew(tx: Transaction, claim: Lease, until: int) -> None:
    tx.rows("UPDATE claims SET until = ? WHERE id = ?", [until, claim.id])


def statuses_of(tx: Transaction, id: str) -> dict[str, tuple[Status, str | None]]:
    """Return a record's status and reason in each stage that has queued it."""
    return {
        stage: (status, why)
        for stage, status, why in tx.rows("SELECT stage, status, reason FROM work WHERE record = ?", [id])
    }


def drop(tx: Transaction, rows: Sequence[RecordRow]) -> None:
    """Delete the queue rows of erased records, and the cursor, claims and agenda of any space that is now empty."""
    tx.rows("DELETE FROM work WHERE record IN ?", [[row.id for row in rows]])
    for table in ("cursors", "claims", "agenda"):
        tx.rows(
            f"DELETE FROM {table} WHERE space IN ? AND NOT EXISTS"
            f" (SELECT 1 FROM totals t WHERE t.chain = {table}.chain AND t.space = {table}.space)",
            [list({row.space for row in rows})],
        )
