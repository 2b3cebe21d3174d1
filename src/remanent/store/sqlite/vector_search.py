"""Vector search for SQLite: a scan of the sketches, which are held in memory, then exact cosines for the best."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from remanent.background.overlap import meanwhile
from remanent.model import spaces
from remanent.store.arrays import Vector, among
from remanent.store.conditions import in_spaces, size_of
from remanent.store.database import PASSAGE_BITS, PLACE, Transaction, VectorSearch, Where
from remanent.store.sqlite import sketches
from remanent.store.sqlite.sketches import Words

Cosines = tuple[NDArray[np.int64], NDArray[np.int64], Vector]

_CACHE_BYTES = 1 << 29
_RESCORED = 10
"""The number of candidates whose full vectors are read, for each record that is wanted."""
_SMALL_SHARE = 16
_MOST_KEPT_WHOLE, _WHOLE_BYTES = 4096, 1 << 25
"""A block of up to this many passages also keeps their whole vectors, while all such together fit in these bytes."""
_STRIDE = 1 << 18
"""The most rows of `vectors` that one query covers when loading a space's sketches."""


@dataclass(frozen=True)
class _Block:
    """Cached sketches, in the first `size` columns. Columns are only appended, so a search needs no lock."""

    columns: Words
    """One column for each passage: its record's number, followed by the words of its sketch."""
    size: int = 0
    seen: int = 0
    """The number of the last row of `vectors` that has been read or skipped."""

    def extended(self, packed: bytes, seen: int) -> "_Block":
        added = np.frombuffer(packed, "<u8").reshape(-1, len(self.columns)).T
        columns, size = self.columns, self.size + added.shape[1]
        if size > columns.shape[1]:
            columns = np.empty((len(columns), size + size // 4), "<u8")
            columns[:, : self.size] = self.columns[:, : self.size]
        columns[:, self.size : size] = added
        return _Block(columns, size, seen)


@dataclass(frozen=True)
class _Whole:
    """The whole vectors of a block's first `covered` columns, in the first `size` rows. These too are only appended."""

    numbers: NDArray[np.int64]
    """The passages' numbers, which include their records'."""
    vectors: Vector
    size: int = 0
    covered: int = 0

    def extended(self, tx: Transaction, model: int, block: _Block) -> "_Whole":
        if block.size == self.covered:
            return self
        _, passages, added = _read(tx, model, list(set(block.columns[0, self.covered : block.size].tolist())))
        numbers, vectors, size = self.numbers, self.vectors, self.size + len(passages)
        if size > len(numbers):
            numbers = np.resize(numbers, size + size // 4)
            vectors = np.resize(vectors, (len(numbers), vectors.shape[1]))
        if len(passages):
            numbers[self.size : size], vectors[self.size : size] = passages, added
        return _Whole(numbers, vectors, size, block.size)


def _read(tx: Transaction, model: int, records: list[int]) -> Cosines:
    """Return arrays of record number, passage number and vector."""
    rows = tx.rows("SELECT record, passage, vector FROM vectors WHERE record IN ? AND +model = ?", [records, model])
    owners, passages, packed = zip(*rows, strict=True) if rows else ((), (), ())
    vectors = np.frombuffer(b"".join(packed), "<f2").reshape(len(rows) or 1, -1).astype(np.float32)
    return np.array(owners, np.int64), np.array(passages, np.int64), vectors


class VectorCache:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._epoch = ""
        self._blocks: OrderedDict[tuple[int, str, bool], _Block] = OrderedDict()
        self._wholes: OrderedDict[tuple[int, str, bool], _Whole] = OrderedDict()

    def search(self, tx: Transaction, model: int, query: Vector, centre: Vector, where: Where) -> VectorSearch:
        newest = tx.value("SELECT max(n) FROM vectors") or 0
        with self._lock:
            if self._epoch != tx.meta["epoch"]:
                self._epoch = tx.meta["epoch"]
                self._blocks.clear()
                self._wholes.clear()
            keys = [(model, space, where.turns) for space in where.scope]
            is_again = all(key in self._blocks for key in keys)  # a single search would gain nothing
            blocks = [self._block(tx, key, len(query), newest) for key in keys]
            # A snapshot that is older than the block would miss the vectors of its newest columns.
            keeps_whole = is_again and all(b.size <= _MOST_KEPT_WHOLE and b.seen == newest for b in blocks)
            wholes = [self._whole(tx, *pair, len(query)) for pair in zip(keys, blocks, strict=True) if keeps_whole]
        if wholes:
            return WholeScan(tx, query, where, wholes)
        return Scan(tx, model, query, centre, where, [block.columns[:, : block.size] for block in blocks])

    def _whole(self, tx: Transaction, key: tuple[int, str, bool], block: _Block, width: int) -> _Whole:
        before = self._wholes.pop(key, None) or _Whole(np.empty(0, np.int64), np.empty((0, width), np.float32))
        whole = before.extended(tx, key[0], block)
        if whole.vectors is not before.vectors:
            while (
                len(self._wholes) > 256 or sum(other.vectors.nbytes for other in self._wholes.values()) > _WHOLE_BYTES
            ):
                self._wholes.popitem(last=False)
        self._wholes[key] = whole
        return whole

    def _block(self, tx: Transaction, key: tuple[int, str, bool], width: int, newest: int) -> _Block:
        block = before = self._blocks.pop(key, None) or _Block(np.empty((1 + -(-width // 64), 0), "<u8"))
        model, space, turns = key
        subtree = in_spaces(tx, [space])
        # With no chain in the condition, the index cannot seek to a row's number, so new rows are read from the table.
        table = "vectors r NOT INDEXED" if space == spaces.ROOT and block.seen else "vectors r"
        if "/" in space and newest - block.seen > _SMALL_SHARE * (100 + size_of(tx, [space])[0]):
            # One of many users of a top-level space: go by their own records, and not by everyone's vectors.
            packed = tx.value(
                "SELECT CAST(group_concat(v.sketch, '') AS BLOB) FROM records r CROSS JOIN vectors v"
                f" WHERE {subtree.sql} AND v.record = r.n AND +v.model = ? AND +v.is_turn <= {turns:d} AND +v.n > ?",
                [*subtree.params, model, block.seen],
            )
            block = block.extended(packed or b"", newest)
        while block.seen < newest:
            until = newest if space == spaces.ROOT else min(block.seen + _STRIDE, newest)
            packed = tx.value(
                f"SELECT CAST(group_concat(r.sketch, '') AS BLOB) FROM {table} WHERE r.model = ? AND {subtree.sql}"
                f" AND r.is_turn IN (0, {turns:d}) AND r.n > ? AND r.n <= ?",
                [model, *subtree.params, block.seen, until],
            )
            block = block.extended(packed or b"", until)
        if block.columns is not before.columns:
            while sum(other.columns.nbytes for other in self._blocks.values()) > _CACHE_BYTES:
                self._wholes.pop(self._blocks.popitem(last=False)[0], None)
        self._blocks[key] = block
        return block


class WholeScan(VectorSearch):
    """A search of few enough vectors to compare the query with each."""

    def __init__(self, tx: Transaction, query: Vector, where: Where, wholes: list[_Whole]) -> None:
        self.query, self._tx, self._where = query, tx, where
        self._passages = np.concatenate([whole.numbers[: whole.size] for whole in wholes])
        self._owners = self._passages >> PASSAGE_BITS
        # One product of a matrix would start NumPy's threads, which costs more than it saves.
        self._scores = np.concatenate([np.einsum("ij,j->i", whole.vectors[: whole.size], query) for whole in wholes])

    def nearest(self, count: int) -> list[tuple[int, int]]:
        ranked = list(dict.fromkeys(self._owners[np.lexsort((self._owners, -self._scores))].tolist()))
        sql = f"SELECT r.n, {PLACE} FROM {self._tx.records} r WHERE r.n IN ? AND {self._where.probe}"
        places: dict[int, int] = {}
        start, step = 0, count + count // 2
        while len(places) < count and start < len(ranked):
            places.update(self._tx.rows(sql, [ranked[start : start + step], *self._where.params]))
            start, step = start + step, step * 4
        return [(record, places[record]) for record in ranked[:start] if record in places][:count]

    def cosines(self, records: list[int]) -> Cosines:
        chosen = among(self._owners, records)
        return self._owners[chosen], self._passages[chosen], self._scores[chosen]


class Scan(VectorSearch):
    def __init__(
        self, tx: Transaction, model: int, query: Vector, centre: Vector, where: Where, blocks: list[Words]
    ) -> None:
        self.query = query
        self._tx = tx
        self._model = model
        self._centre = centre
        self._where = where
        self._blocks = blocks
        self._asked: set[int] = set()
        self._known: Cosines = np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32)
        self._ahead: dict[int, Callable[[], list[int]]] = {}

    @contextmanager
    def looking_ahead(self, count: int) -> Iterator[None]:
        with meanwhile(lambda: self._closest(self._blocks, count * _RESCORED)) as self._ahead[count]:
            yield

    def nearest(self, count: int) -> list[tuple[int, int]]:
        where, wanted = self._where, count * _RESCORED
        select = f"SELECT r.n, {PLACE} FROM {self._tx.records} r WHERE"
        # Most conditions pass most records, so check only the closest few at first.
        ranked = self._ranked(self._ahead[count]() if count in self._ahead else self._closest(self._blocks, wanted))
        for asked in (ranked[: count + count // 2], ranked):
            places = dict(self._tx.rows(f"{select} r.n IN ? AND {where.probe}", [asked, *where.params]))
            if len(places) >= count:
                break
        else:
            if any(block.shape[1] > wanted for block in self._blocks):
                places = dict(self._tx.rows(*self._passing(count, wanted)))
                passing = np.array(list(places), "<u8")
                ranked = self._ranked(self._closest([b[:, np.isin(b[0], passing)] for b in self._blocks], wanted))
        return [(record, places[record]) for record in ranked if record in places][:count]

    def cosines(self, records: list[int]) -> Cosines:
        if unknown := [record for record in records if record not in self._asked]:
            self._asked.update(unknown)
            owners, passages, vectors = _read(self._tx, self._model, unknown)
            if len(owners):
                old, scores = self._known, vectors @ self.query
                self._known = np.append(old[0], owners), np.append(old[1], passages), np.append(old[2], scores)
        chosen = among(self._known[0], records)
        return self._known[0][chosen], self._known[1][chosen], self._known[2][chosen]

    def _passing(self, count: int, wanted: int) -> tuple[str, list[object]]:
        """Return SQL and parameters that select the records that meet the condition.

        The query covers a wider set of close records if enough of those pass, and otherwise all records.
        """
        where, closer = self._where, self._closest(self._blocks, wanted * 8)
        close, params = f"FROM {self._tx.records} r WHERE r.n IN ? AND {where.probe}", [closer, *where.params]
        if self._tx.value(f"SELECT count(*) {close}", params) >= 2 * count:
            return f"SELECT r.n, {PLACE} {close}", params
        return f"SELECT r.n, {PLACE} FROM {self._tx.records} r WHERE {where.sql}", list(where.params)

    def _closest(self, blocks: list[Words], count: int) -> list[int]:
        """Return the records of the closest `count` passages, or of more passages if a few long records dominate."""
        passages = count
        while True:
            found = (block[0, sketches.closest(block[1:], self.query, self._centre, passages)] for block in blocks)
            records = {record for records in found for record in records.tolist()}
            if len(records) >= count // 4 or all(block.shape[1] <= passages for block in blocks):
                return list(records)
            passages *= 4

    def _ranked(self, records: list[int]) -> list[int]:
        owners, _, scores = self.cosines(records)
        return list(dict.fromkeys(owners[np.lexsort((owners, -scores))].tolist()))
