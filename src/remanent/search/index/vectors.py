"""Embedding passages after their write commits, with processes sharing the work through leases on a queue.

Only leasing is serialised between processes, since inserting into an HNSW index is slow. Indexers change the queue's
rows in passage order, so two that work on the same rows cannot deadlock.
"""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from remanent.background.supervisor import Job, Supervisor
from remanent.errors import ModelUnavailable
from remanent.model import times
from remanent.search.embedding.loader import Loader
from remanent.search.embedding.models import Model
from remanent.search.text.passages import with_context
from remanent.store.arrays import Vector
from remanent.store.database import PASSAGE_BITS, Database, Transaction, Where, to_float16_bytes
from remanent.store.locks import Lock
from remanent.store.sqlite import sketches

log = logging.getLogger("remanent")

Progress = Callable[[str, int, int | None], None]
"""A callback that takes the task's name, the amount done, and the total if that is known."""

_BACKGROUND_BATCH = 32
"""Passages per batch on the background thread. It is small so that closing is quick."""
_FOREGROUND_BATCH = 128
"""Passages per batch when a caller is waiting."""
_LEASE = 60 * times.SECOND
_POLL_SECONDS = 5.0
_EVERYTHING = Where(("/",), "1 = 1", ())


@dataclass(frozen=True)
class _Batch:
    epoch: str
    passages: list[int]
    texts: list[str]


def backlog(tx: Transaction, model: Model, where: Where, limit: int = 2**62) -> int:
    """Return how many passages this model has yet to embed, counting no further than `limit`."""
    queued = f"backlog b CROSS JOIN {tx.records} r WHERE b.model = ? AND"
    queue, params = (queued, [model.id]) if is_known(tx, model) else (f"passages b CROSS JOIN {tx.records} r WHERE", [])
    return int(
        tx.value(
            f"SELECT count(*) FROM (SELECT 1 FROM {queue} r.n = b.record AND {where.probe} LIMIT ?) AS waiting",
            [*params, *where.params, limit],
        )
    )


def is_known(tx: Transaction, model: Model) -> bool:
    return bool(tx.value("SELECT 1 FROM models WHERE id = ?", [model.id]))


def first_of(tx: Transaction, model: Model, records: list[int]) -> dict[int, Vector]:
    """Return the vector of each record's first passage, for the records that have one."""
    found = tx.rows("SELECT record, passage, vector FROM vectors WHERE record IN ? AND +model = ?", [records, model.id])
    return {
        record: np.frombuffer(tx.unpack(vector), "<f2").astype(np.float32)
        for record, passage, vector in found
        if passage == record << PASSAGE_BITS
    }


def store_first(tx: Transaction, model: Model, record: int, vector: Vector) -> None:
    """Store the vector of a new record that is one passage, for a writer that has embedded its text already."""
    _store(tx, model, {record << PASSAGE_BITS: vector})


def _store(tx: Transaction, model: Model, vectors: Mapping[int, Vector]) -> None:
    """Store vectors by passage, unless another process has taken the passage off the queue first."""
    claim = "DELETE FROM backlog WHERE model = ? AND passage = ? RETURNING passage, record"
    claimed = [row for passage in sorted(vectors) for row in tx.rows(claim, [model.id, passage])]
    tx.many(
        "INSERT INTO vectors (chain, space, record, is_turn, model, passage, sketch, vector)"
        " SELECT chain, space, n, CAST(kind = 'turn' AS INTEGER), ?, ?, ?, ? FROM records WHERE n = ?",
        [
            (
                model.id,
                n,
                sketches.stored(record, vectors[n], model.centre),
                tx.pack(to_float16_bytes(vectors[n])),
                record,
            )
            for n, record in claimed
        ],
    )


class Indexer:
    def __init__(self, database: Database, loader: Loader[Model], supervisor: Supervisor) -> None:
        self._database, self._loader, self._supervisor = database, loader, supervisor
        self._job = Job("vectors", self._embed_a_batch, _POLL_SECONDS, at_once=True)
        self._reported = ""
        self._failure: ModelUnavailable | None = None

    def start(self) -> None:
        """Start embedding in the background, unless that has already started."""
        self._loader.prepare()
        self._supervisor.start(self._job)

    @property
    def is_running(self) -> bool:
        return self._supervisor.is_running(self._job) and not self._failure

    def notify(self) -> None:
        self._supervisor.wake(self._job)

    def stop(self) -> None:
        self._supervisor.stop(self._job)

    def enrol(self, model: Model, wait: float | None = None) -> None:
        """Queue every passage for a model that the store has not used before."""
        with self._database.read() as tx:
            if is_known(tx, model):
                return
        with self._database.write(wait=wait, alone=True) as tx:
            if not is_known(tx, model):
                tx.rows("INSERT INTO models VALUES (?, ?, ?, ?)", [model.id, model.name, model.revision, model.width])
                tx.index_vectors(model.id, model.width)
                tx.rows("INSERT INTO backlog SELECT ?, n, record, 0 FROM passages", [model.id])

    def drain(self, model: Model, where: Where, *, wait: float | None = None, progress: Progress | None = None) -> int:
        """Embed every queued passage whose record meets `where`, and return how many there were.

        Passages that another process has leased are embedded last, without waiting for the lease: that process may have
        died, and embedding a passage twice is harmless.
        """
        self.enrol(model, wait)
        with self._database.read() as tx:
            total = backlog(tx, model, where)
        done = 0
        for leased_before in (times.now(), 2**62):
            while batch := self._lease_batch(model, where, leased_before, _FOREGROUND_BATCH, wait):
                self._embed_and_store(model, batch, wait)
                done += len(batch.passages)
                if progress:
                    progress("Embedding", done, max(total, done))
        return done

    def _embed_a_batch(self) -> None:
        with self._database.read() as tx:
            if not tx.value("SELECT 1 FROM passages LIMIT 1"):
                return
        try:
            model = self._loader.get(download_wait=0.01)
        except ModelUnavailable as error:  # a store may run without a model; `recall` and `doctor` say so
            if self._reported != str(error):
                log.info("Vectors are waiting: %s", error)
            self._reported = str(error)
            return
        self.enrol(model, wait=1)
        if batch := self._lease_batch(model, _EVERYTHING, times.now(), _BACKGROUND_BATCH, wait=1):
            try:
                self._embed_and_store(model, batch, wait=5)
                self.notify()
            except ModelUnavailable as error:  # the batch is retried when its lease expires
                self._failure = error
        if self._failure:
            with self._database.read() as tx:
                if backlog(tx, model, _EVERYTHING, 1):
                    raise self._failure.with_traceback(None)
            self._failure = None

    def _lease_batch(
        self, model: Model, where: Where, leased_before: int, size: int, wait: float | None
    ) -> _Batch | None:
        find = (
            f"SELECT b.passage FROM backlog b CROSS JOIN records r WHERE b.model = ? AND b.leased_until <= ?"
            f" AND r.n = b.record AND {where.probe} ORDER BY b.passage DESC LIMIT ?"
        )
        params = [model.id, leased_before, *where.params]
        with self._database.read() as tx:
            if not tx.rows(find, [*params, 1]):
                return None
        with self._database.write(wait=wait) as tx:
            tx.lock(Lock.EMBEDDING_QUEUE)
            passages = tx.column(find, [*params, size])
            until = times.now() + _LEASE
            tx.many(
                "UPDATE backlog SET leased_until = ? WHERE model = ? AND passage = ?",
                [(until, model.id, passage) for passage in sorted(passages)],
            )
            found = tx.rows(
                "SELECT p.n, r.role, CASE WHEN r.origin <> 'derived' THEN r.speaker END, r.title,"
                " substr(r.text, p.start + 1, p.stop - p.start)"
                f" FROM passages p JOIN {tx.records} r ON r.n = p.record WHERE p.n IN ?",
                [passages],
            )
            return (
                _Batch(tx.meta["epoch"], [n for n, *_ in found], [with_context(*rest) for _, *rest in found])
                if found
                else None
            )

    def _embed_and_store(self, model: Model, batch: _Batch, wait: float | None) -> None:
        try:
            vectors = dict(zip(batch.passages, model.embed(batch.texts), strict=True))
        except ModelUnavailable:
            if len(batch.passages) == 1:
                raise
            model.embed(["Is it the model that fails, or one of the passages?"])
            self._embed_one_by_one(model, batch, wait)
            return
        with self._database.write(wait=wait) as tx:
            if tx.meta["epoch"] != batch.epoch:  # the index was rebuilt, so passage numbers may have changed
                return
            _store(tx, model, vectors)

    def _embed_one_by_one(self, model: Model, batch: _Batch, wait: float | None) -> None:
        """Embed each passage separately.

        A passage that the model rejects must not block the others, which may belong to another tenant.
        """
        failure = None
        for passage, text in zip(batch.passages, batch.texts, strict=True):
            try:
                self._embed_and_store(model, _Batch(batch.epoch, [passage], [text]), wait)
            except ModelUnavailable as error:
                failure = error
        if failure:
            raise failure
