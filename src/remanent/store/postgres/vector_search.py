"""Vector search in PostgreSQL: exact in a small space, and by HNSW in a large one."""

import numpy as np
from numpy.typing import NDArray

from remanent.errors import ModelUnavailable
from remanent.store.conditions import size_of
from remanent.store.database import PLACE, Transaction, VectorSearch, Where, to_float16_bytes

_EXACT_RECORDS = 2000
"""Spaces with up to this many records in all are searched exactly, without the HNSW index."""
_MAX_WIDTH = 4000


def index_name(model: int) -> str:
    return f"vectors_{model:x}"


def create_index(tx: Transaction, model: int, width: int) -> None:
    """Create an HNSW index for one model. Each has its own, so that a search never meets another model's vectors."""
    if width > _MAX_WIDTH:
        raise ModelUnavailable(
            f"pgvector indexes at most {_MAX_WIDTH} dimensions, not {width}.", "Use a smaller model."
        )
    tx.rows(
        f"CREATE INDEX IF NOT EXISTS {index_name(model)} ON vectors"
        f" USING hnsw ((vector::halfvec({width:d})) halfvec_ip_ops) WHERE model = {model:d}"
    )


def drop_index(tx: Transaction, model: int) -> None:
    tx.rows(f"DROP INDEX IF EXISTS {index_name(model)}")


class Search(VectorSearch):
    def __init__(self, tx: Transaction, model: int, query: NDArray[np.float32], where: Where) -> None:
        self._tx = tx
        self._model = model
        self.query = query
        self._width = len(query)
        self._query = tx.pack(to_float16_bytes(query))
        self._where = where

    def nearest(self, count: int) -> list[tuple[int, int]]:
        records, _ = size_of(self._tx, self._where.scope)
        # With a narrow filter, an iterative scan can reach hnsw.max_scan_tuples too soon. The exact search then runs.
        if records > _EXACT_RECORDS and len(found := self._approximate(count)) == count:
            return found
        return self._tx.rows(
            f"SELECT r.n, {PLACE} FROM {self._tx.records} r CROSS JOIN LATERAL (SELECT min(v.vector <#> ?) AS distance"
            " FROM vectors v WHERE v.record = r.n AND v.model = ?) d"
            f" WHERE {self._where.sql} AND d.distance IS NOT NULL ORDER BY d.distance, r.n LIMIT ?",
            [self._query, self._model, *self._where.params, count],
        )

    def cosines(self, records: list[int]) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float32]]:
        rows = self._tx.rows(
            "SELECT record, passage, -(vector <#> ?) FROM vectors WHERE record IN ? AND model = ?",
            [self._query, records, self._model],
        )
        owners, passages, cosines = zip(*rows, strict=True) if rows else ((), (), ())
        return np.array(owners, np.int64), np.array(passages, np.int64), np.array(cosines, np.float32)

    def _approximate(self, count: int) -> list[tuple[int, int]]:
        """Search the HNSW index. The subquery has no filter or limit, so it is read lazily until enough rows pass."""
        self._tx.rows("SET LOCAL enable_sort = off")
        passages = self._tx.rows(
            f"SELECT r.n, {PLACE} FROM (SELECT record FROM vectors WHERE model = {self._model:d}"
            f" ORDER BY vector::halfvec({self._width}) <#> ? OFFSET 0) v CROSS JOIN LATERAL"
            f" (SELECT * FROM {self._tx.records} r WHERE r.n = v.record AND {self._where.probe} OFFSET 0) r LIMIT ?",
            [self._query, *self._where.params, count * 3],  # a long record has several passages
        )
        self._tx.rows("SET LOCAL enable_sort = on")
        return list(dict(passages).items())[:count]
