"""Exact vector search for SQLite: each subtree's vectors are held in memory, and topped up as they are written."""

import threading
from collections import OrderedDict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from remanent.store.database import PLACE, Transaction, Where
from remanent.store.selection import in_spaces

_CACHE_BYTES = 1 << 30


@dataclass(frozen=True)
class _Block:
    """The first `size` rows are filled. Rows are only ever appended, so a search can use them without a lock."""

    keys: NDArray[np.int64]
    """Record and passage."""
    matrix: NDArray[np.float32]
    size: int = 0
    seen: int = 0
    """The last row of `vectors` that has been considered."""

    def extended(self, rows: list[tuple[int, int, bytes]], seen: int) -> "_Block":
        keys, matrix, size = self.keys, self.matrix, self.size + len(rows)
        if size > len(keys):
            room = size + size // 4
            keys, matrix = np.empty((room, 2), np.int64), np.empty((room, matrix.shape[1]), np.float32)
            keys[: self.size], matrix[: self.size] = self.keys[: self.size], self.matrix[: self.size]
        if rows:
            keys[self.size : size] = [row[:2] for row in rows]
            matrix[self.size : size] = np.frombuffer(b"".join(row[2] for row in rows), "<f2").reshape(len(rows), -1)
        return _Block(keys, matrix, size, seen)


class VectorCache:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._epoch = ""
        self._blocks: OrderedDict[tuple[int, str], _Block] = OrderedDict()

    def search(self, tx: Transaction, model: int, query: NDArray[np.float32], where: Where) -> "Scan":
        newest = tx.value("SELECT max(n) FROM vectors") or 0
        with self._lock:
            if self._epoch != tx.meta["epoch"]:
                self._epoch = tx.meta["epoch"]
                self._blocks.clear()
            blocks = [self._block(tx, model, space, len(query), newest) for space in where.scope]
        keys = np.concatenate([block.keys[: block.size] for block in blocks])
        return Scan(tx, where, query, keys, np.concatenate([block.matrix[: block.size] @ query for block in blocks]))

    def _block(self, tx: Transaction, model: int, space: str, width: int, newest: int) -> _Block:
        block = self._blocks.pop((model, space), None) or _Block(np.empty((0, 2), np.int64), np.empty((0, width), "f4"))
        if block.seen < newest:
            subtree = in_spaces(tx, [space])
            rows = tx.rows(
                "SELECT r.record, r.passage, r.vector FROM vectors r"
                f" WHERE {subtree.probe if block.seen else subtree.sql} AND r.model = ? AND r.n > ?",
                [*subtree.params, model, block.seen],
            )
            block = block.extended(rows, newest)
            while rows and sum(other.matrix.nbytes for other in self._blocks.values()) > _CACHE_BYTES:
                self._blocks.popitem(last=False)
        self._blocks[model, space] = block
        return block


class Scan:
    def __init__(
        self,
        tx: Transaction,
        where: Where,
        query: NDArray[np.float32],
        keys: NDArray[np.int64],
        scores: NDArray[np.float32],
    ) -> None:
        self.query = query
        self._tx = tx
        self._where = where
        self._records, self._passages = keys[:, 0], keys[:, 1]
        self._scores = scores

    def nearest(self, count: int) -> list[tuple[int, int]]:
        where, total = self._where, len(self._scores)
        select = f"SELECT r.n, {PLACE} FROM records r WHERE"
        # Most conditions pass most records, so first ask only about the closest few.
        for depth in (count + count // 2, count * 16):
            closest = np.argpartition(-self._scores, depth)[:depth] if depth < total else np.arange(total)
            ranked = self._ranked(closest)
            places = dict(self._tx.rows(f"{select} r.n IN ? AND {where.probe}", [ranked, *where.params]))
            if len(places) >= count or depth >= total:
                break
        else:
            places = dict(self._tx.rows(f"{select} {where.sql}", where.params))
            ranked = self._ranked(np.flatnonzero(np.isin(self._records, list(places))))
        return [(record, places[record]) for record in ranked if record in places][:count]

    def cosines(self, records: list[int]) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float32]]:
        chosen = np.isin(self._records, np.array(records), kind="table")
        return self._records[chosen], self._passages[chosen], self._scores[chosen]

    def _ranked(self, rows: NDArray[np.intp]) -> list[int]:
        return list(dict.fromkeys(self._records[rows[np.argsort(-self._scores[rows], kind="stable")]].tolist()))
