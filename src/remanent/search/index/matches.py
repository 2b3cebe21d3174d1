"""Keyword evidence: which records hold which of a query's terms, and what BM25 makes of that."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from remanent.search.text.terms import content_terms
from remanent.store.arrays import Floats, Ints
from remanent.store.database import POSITION_BITS

_K1 = 1.2
_B = 0.5
_NAME_WEIGHT = 0.2
_SESSION_K1 = 3.0


@lru_cache(maxsize=4096)
def name_terms(speaker: str | None) -> frozenset[str]:
    return frozenset(() if speaker in (None, "user", "assistant", "tool", "system") else content_terms(speaker or ""))


@dataclass(frozen=True)
class Matches:
    """One row for each record that holds a term, in order of place, and a last row of zeros for all the others."""

    records: Ints
    places: Ints
    counts: Floats
    """For each record and term, how many of the record's passages hold the term."""
    lengths: Floats
    """Relative to the mean."""
    rarity: Floats
    names: NDArray[np.bool_]
    """Which terms are speakers' names. In a conversation these say who is meant, and little about the subject."""

    total: int
    """How many records the spaces hold."""

    def rows(self, places: Ints) -> NDArray[np.intp]:
        found = np.searchsorted(self.places[:-1], places)
        return np.where(self.places[found] == places, found, len(self.places) - 1)

    @cached_property
    def topical(self) -> Floats:
        return np.where(self.names, _NAME_WEIGHT, 1.0) * self.rarity

    @cached_property
    def bm25(self) -> Floats:
        saturated = self.counts / (self.counts + _K1 * (1 - _B + _B * self.lengths[:, None]))
        return np.where(self.places >= 0, saturated @ self.topical, saturated @ self.rarity)

    @cached_property
    def coverage(self) -> Floats:
        """The share of the query that each record holds. In a small store, a term that no record holds would
        outweigh all those that some do, so its weight is capped."""
        held = self.counts > 0
        cap = 2 * self.rarity[held.any(axis=0)].max(initial=0)
        topical, plain = np.minimum(self.topical, cap), np.minimum(self.rarity, cap)
        shares = held @ topical / (topical.sum() or 1), held @ plain / (plain.sum() or 1)
        return np.asarray(np.where(self.places >= 0, *shares))

    def together(self, rows: NDArray[np.intp]) -> Floats:
        """BM25 of several records read as one; `rows` has a column for each."""
        counts = np.minimum(self.counts, 1)[rows].sum(axis=1)
        return np.asarray(counts / (counts + _K1) @ self.topical)

    def sessions(self, places: Ints) -> Floats:
        """BM25 of the whole session around each place."""
        sessions, starts = np.unique(self.places[:-1] >> POSITION_BITS, return_index=True)
        if not len(sessions):
            return np.zeros(len(places))
        counts = np.add.reduceat(np.minimum(self.counts[:-1], 1), starts)
        scores = counts / (counts + _SESSION_K1) @ self.topical
        found = np.minimum(np.searchsorted(sessions, places >> POSITION_BITS), len(sessions) - 1)
        return np.where((sessions[found] == places >> POSITION_BITS) & (places >= 0), scores[found], 0.0)

    @cached_property
    def raised(self) -> Floats:
        """The share of the query that each turn is the first of its session to hold."""
        held, sessions = self.counts > 0, self.places >> POSITION_BITS
        so_far = np.cumsum(held, axis=0)
        before_session: Ints = (so_far - held)[np.searchsorted(sessions, sessions)]
        return np.asarray((held & (so_far - before_session == 1)) @ self.topical / (self.topical.sum() or 1))

    def best(self, count: int) -> list[tuple[int, int]]:
        """The number and place of the best records; of equals, the newest."""
        rows = np.lexsort((-self.records[:-1], -self.bm25[:-1]))[:count]
        return list(zip(self.records[rows].tolist(), self.places[rows].tolist(), strict=True))
