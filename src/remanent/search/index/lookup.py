"""Reading the keyword index for one query.

Which records hold a term is cheap to learn. Whether one meets the condition is not, so in a large
store that is asked only of those that hold the most, and then of the turns around the candidates.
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
from remanent.store.conditions import in_spaces
from remanent.store.database import PASSAGE_BITS, PLACE, Transaction, Where

_ALL = 40
"""With no more matching records than this for each candidate that is wanted, every one is read."""
_PER_CANDIDATE = 8
_SESSION_REACH = 40


@dataclass(frozen=True)
class Synonyms:
    """A name in a query, and what counts as holding its terms."""

    terms: list[str]
    names: list[list[str]]
    """The terms of its entity's other names."""
    linked: list[int]
    """The records that are linked to its entity."""


class Lookup:
    def __init__(self, tx: Transaction, terms: list[str], where: Where, synonyms: Sequence[Synonyms] = ()) -> None:
        self._tx, self._terms, self._where = tx, terms, where
        scope = in_spaces(tx, where.scope)
        total, words = tx.rows(f"SELECT sum(r.records), sum(r.words) FROM totals r WHERE {scope.sql}", scope.params)[0]
        self._total, self._words = int(total or 0), int(words or 0)
        self._postings = [self._holding(term) for term in terms]
        """For each term, a record's number for each of its passages that holds it."""
        for synonym in synonyms:
            named = (reduce(np.intersect1d, map(self._holding, name)) for name in synonym.names)
            others = np.concatenate([np.array(synonym.linked, np.int64), *named])
            self._postings = [
                np.sort(np.append(held, np.setdiff1d(others, held))) if term in synonym.terms else held
                for term, held in zip(terms, self._postings, strict=True)
            ]
        self._holders = [held[arrays.firsts(held)] for held in self._postings]
        self._unread = np.ones(len(self._merits[0]), bool)
        self._rows: list[tuple[Any, ...]] = []
        self._matches: Matches | None = None

    def best(self, depth: int) -> Matches:
        """Enough of the matches to hold the best `depth`."""
        merits = self._merits[1]
        step = wanted = depth * (_PER_CANDIDATE if len(merits) > depth * _ALL else _ALL)
        is_first = self._unread.all()
        while len(self._rows) < wanted // 2 and len(unread := np.flatnonzero(self._unread)):
            self._read(unread, step)
            step *= 3
        if is_first and self._where.turns and self._unread.any():  # a note must not lose a tie to any number of turns
            apart = self._where.without_turns()
            self._read_records(np.concatenate([self._holding(term, apart) for term in self._terms]), 2 * depth)
        return self.matches

    def around(self, candidates: dict[int, int], neighbours: Ints) -> Matches:
        """Those, and all that the neighbours and the sessions of these candidates hold. Each comes with its place."""
        if self._unread.any():
            # Turns are mostly numbered as they were said, so a range of numbers stands in for the session.
            turns = np.array([record for record, place in candidates.items() if place >= 0], np.int64)
            near = np.union1d(turns[:, None] + np.arange(-_SESSION_REACH, _SESSION_REACH + 1), neighbours)
            self._read_records(near, len(near))
        return self.matches

    def records(self, limit: int) -> list[int]:
        """Up to `limit` of the records that hold any term."""
        return [record for record, _ in self.best(limit).best(limit)]

    @property
    def matches(self) -> Matches:
        self._matches = self._matches or self._tabulate()
        return self._matches

    def _holding(self, term: str, where: Where | None = None) -> Ints:
        if not self._where.scope:
            return np.empty(0, np.int64)
        return self._tx.postings(token(term), keywords.within(where or self._where)) >> PASSAGE_BITS

    @cached_property
    def _merits(self) -> tuple[Ints, Floats]:
        """Every record that holds a term, and the summed rarity of its terms. Of equals, the newer is ahead."""
        sizes = np.array([len(held) for held in self._holders], np.int64)
        records = np.concatenate([np.empty(0, np.int64), *self._holders])
        order = np.argsort(records, kind="stable")
        records, worth = records[order], np.repeat(self._rarity(sizes), sizes)[order]
        starts = np.flatnonzero(arrays.firsts(records))
        return records[starts], np.add.reduceat(worth, starts) + np.linspace(0, 1e-3, len(starts))

    def _rarity(self, holders: Ints) -> Floats:
        holders = np.minimum(holders, self._total)
        return np.log1p((self._total - holders + 0.5) / (holders + 0.5))

    def _read_records(self, records: Ints, most: int) -> None:
        found = np.unique(arrays.positions(self._merits[0], records))
        self._read(found[(found >= 0) & self._unread[found]], most)

    def _read(self, positions: Ints, most: int) -> None:
        if len(positions) > most:
            positions = positions[np.argpartition(-self._merits[1][positions], most)[:most]]
        self._unread[positions] = False
        self._matches = None
        self._rows += self._tx.rows(
            f"SELECT {PLACE}, r.n, r.words, r.origin <> 'derived', r.speaker FROM {self._tx.records} r"
            f" WHERE r.n IN ? AND {self._where.probe}",
            [self._merits[0][positions].tolist(), *self._where.params],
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
            holders = np.array([len(held) for held in self._holders])
        named = frozenset[str]().union(*map(name_terms, set(speakers)))
        return Matches(
            total=self._total,
            records=np.append(records, 0),
            places=np.append(places, np.iinfo(np.int64).max),
            counts=counts,
            lengths=np.append(lengths, 0) * (self._total / max(self._words, 1)),
            rarity=self._rarity(holders),
            names=np.array([term in named for term in self._terms], bool),
        )
