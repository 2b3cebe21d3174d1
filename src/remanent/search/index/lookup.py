"""Reading the keyword index for one query.

Finding the records that contain a term is cheap, but checking a record against the query's condition is not. So in a
large store, only the best-matching records are checked, and then the turns around the candidates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from remanent.search.index import keywords
from remanent.search.index.matches import Matches, name_terms
from remanent.search.text.terms import token
from remanent.store import arrays
from remanent.store.arrays import Floats, Ints
from remanent.store.conditions import size_of
from remanent.store.database import PASSAGE_BITS, PLACE, Transaction, Where

_ALL = 40
"""If no more than this many records match for each wanted candidate, all of them are read."""
_PER_CANDIDATE = 8
"""Otherwise, this many records are read at first for each wanted candidate."""
_DENSE = 30
"""If more than one record in this many matches, an array over all records is quicker than sorting the matches."""
_SESSION_REACH = 40
"""How many record numbers on each side of a turn are read as its session."""


@dataclass(frozen=True)
class Synonyms:
    """An entity's name in a query, and the other ways in which a record can match that name's terms."""

    terms: list[str]
    names: list[list[str]]
    """The terms of each of the entity's other names."""
    linked: list[int]
    """The numbers of the records that are linked to the entity."""


class Lookup:
    def __init__(
        self,
        tx: Transaction,
        terms: list[str],
        where: Where,
        synonyms: Sequence[Synonyms] = (),
        size: tuple[int, int] | None = None,
    ) -> None:
        self._tx, self._terms, self._where = tx, terms, where
        self._total, self._words = size or size_of(tx, where.scope)
        self._postings = [self._postings_of(term) for term in terms]
        """For each term, the numbers of the records that contain it, repeated once for each passage that does."""
        for synonym in synonyms:
            named = (reduce(np.intersect1d, map(self._postings_of, name)) for name in synonym.names)
            others = np.concatenate([np.array(synonym.linked, np.int64), *named])
            self._postings = [
                np.sort(np.append(held, np.setdiff1d(others, held))) if term in synonym.terms else held
                for term, held in zip(terms, self._postings, strict=True)
            ]
        self._records_by_term = [held[arrays.firsts(held)] for held in self._postings]
        self._unread = np.ones(len(self._rough_scores[0]), bool)
        self._rows: list[tuple[Any, ...]] = []
        self._matches: Matches | None = None

    def best(self, depth: int) -> Matches:
        """Read enough matches to include the best `depth`, and return all that have been read."""
        scores = self._rough_scores[1]
        step = wanted = depth * (_PER_CANDIDATE if len(scores) > depth * _ALL else _ALL)
        is_first = self._unread.all()
        while len(self._rows) < wanted // 2 and len(unread := np.flatnonzero(self._unread)):
            self._read(unread, step)
            step *= 3
        if is_first and self._where.turns and self._unread.any():  # many tied turns must not crowd out the notes
            without_turns = self._where.without_turns()
            self._read_records(
                np.concatenate([self._postings_of(term, without_turns) for term in self._terms]), 2 * depth
            )
        return self.matches

    def around(self, candidates: dict[int, int], neighbours: Ints) -> Matches:
        """Also read the matches among `neighbours` and in the candidates' sessions, and return all that have been read.

        `candidates` maps each record's number to its place.
        """
        if self._unread.any():
            # Turns are mostly numbered in the order they were said, so a range of numbers approximates the session.
            turns = np.array([record for record, place in candidates.items() if place >= 0], np.int64)
            near = arrays.distinct(
                np.append(turns[:, None] + np.arange(-_SESSION_REACH, _SESSION_REACH + 1), neighbours)
            )
            self._read_records(near, len(near))
        return self.matches

    def records(self, limit: int) -> list[int]:
        """Return the numbers of up to `limit` records that contain any term, best first."""
        return [record for record, _ in self.best(limit).best(limit)]

    @property
    def matches(self) -> Matches:
        self._matches = self._matches or self._tabulate()
        return self._matches

    def _postings_of(self, term: str, where: Where | None = None) -> Ints:
        if not self._where.scope:
            return np.empty(0, np.int64)
        return self._tx.postings(token(term), keywords.within(where or self._where)) >> PASSAGE_BITS

    @cached_property
    def _rough_scores(self) -> tuple[Ints, Floats]:
        """Every record that contains a term, and the sum of its terms' IDF. Ties favour the newer record."""
        sizes = np.array([len(held) for held in self._records_by_term], np.int64)
        last = max((int(held[-1]) for held in self._records_by_term if len(held)), default=0)
        if sizes.sum() * _DENSE > last > 0:
            sums = np.zeros(last + 1, np.float32)
            for held, weight in zip(self._records_by_term, self._idf(sizes), strict=True):
                sums[held] += weight
            found = np.flatnonzero(sums > 0)
            return found, sums[found] + np.linspace(0, 1e-3, len(found))
        records = np.concatenate([np.empty(0, np.int64), *self._records_by_term])
        order = np.argsort(records, kind="stable")
        records, idf = records[order], np.repeat(self._idf(sizes), sizes)[order]
        starts = np.flatnonzero(arrays.firsts(records))
        return records[starts], np.add.reduceat(idf, starts) + np.linspace(0, 1e-3, len(starts))

    def _idf(self, holders: Ints) -> Floats:
        holders = np.minimum(holders, self._total)
        return np.log1p((self._total - holders + 0.5) / (holders + 0.5))

    def _read_records(self, records: Ints, most: int) -> None:
        found = arrays.distinct(arrays.positions(self._rough_scores[0], records))
        self._read(found[(found >= 0) & self._unread[found]], most)

    def _read(self, positions: Ints, most: int) -> None:
        if len(positions) > most:
            positions = positions[np.argpartition(-self._rough_scores[1][positions], most)[:most]]
        self._unread[positions] = False
        self._matches = None
        self._rows += self._tx.rows(
            f"SELECT {PLACE}, r.n, r.words, r.origin <> 'derived', r.speaker FROM {self._tx.records} r"
            f" WHERE r.n IN ? AND {self._where.probe}",
            [self._rough_scores[0][positions].tolist(), *self._where.params],
        )
        self._rows.sort()

    def _tabulate(self) -> Matches:
        *columns, speakers = zip(*self._rows, strict=True) if self._rows else ((),) * 5
        places, records, lengths, original = np.array(columns, np.int64)
        counts = np.zeros((len(records) + 1, len(self._terms)))
        for column, held in enumerate(self._postings):
            counts[:-1, column] = np.searchsorted(held, records, "right") - np.searchsorted(held, records)
        # A derived record repeats its source's words. Counting it would make them look more common than they are.
        holders = np.count_nonzero(counts[:-1][original > 0], axis=0)
        if self._unread.any():
            holders = np.array([len(held) for held in self._records_by_term])
        named = frozenset[str]().union(*map(name_terms, set(speakers)))
        return Matches(
            total=self._total,
            records=np.append(records, 0),
            places=np.append(places, np.iinfo(np.int64).max),
            counts=counts,
            lengths=np.append(lengths, 0) * (self._total / max(self._words, 1)),
            rarity=self._idf(holders),
            names=np.array([term in named for term in self._terms], bool),
        )
