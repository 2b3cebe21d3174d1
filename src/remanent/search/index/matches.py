"""Keyword matches: which records contain which of a query's terms, and their BM25 scores."""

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
    """A row for each record that contains a term, sorted by `PLACE`, and a last row of zeros for all other records."""

    records: Ints
    places: Ints
    counts: Floats
    """For each record and term, how many of the record's passages contain the term."""
    lengths: Floats
    """Each record's length, divided by the mean length."""
    rarity: Floats
    """Each term's inverse document frequency (IDF)."""
    names: NDArray[np.bool_]
    """Which terms are speakers' names. In a conversation, a name says who is meant but little about the topic."""

    total: int
    """The number of records in the searched spaces, not counting derived ones."""

    def rows(self, places: Ints) -> NDArray[np.intp]:
        """Return the row for each place, or the last row if the record there contains no term."""
        found = np.searchsorted(self.places[:-1], places)
        return np.where(self.places[found] == places, found, len(self.places) - 1)

    @cached_property
    def topical(self) -> Floats:
        """Each term's IDF, reduced for speakers' names."""
        return np.where(self.names, _NAME_WEIGHT, 1.0) * self.rarity

    @cached_property
    def bm25(self) -> Floats:
        saturated = self.counts / (self.counts + _K1 * (1 - _B + _B * self.lengths[:, None]))
        return np.where(self.places >= 0, saturated @ self.topical, saturated @ self.rarity)

    @cached_property
    def coverage(self) -> Floats:
        """The weighted share of the query's terms that each record contains.

        Weights are capped: in a small store, a term that no record contains would outweigh all the others.
        """
        held = self.counts > 0
        cap = 2 * self.rarity[held.any(axis=0)].max(initial=0)
        topical, plain = np.minimum(self.topical, cap), np.minimum(self.rarity, cap)
        shares = held @ topical / (topical.sum() or 1), held @ plain / (plain.sum() or 1)
        return np.asarray(np.where(self.places >= 0, *shares))

    def together(self, rows: NDArray[np.intp]) -> Floats:
        """Return the BM25 score of each group of records, treated as one text. Each row of `rows` is a group."""
        counts = np.minimum(self.counts, 1)[rows].sum(axis=1)
        return np.asarray(counts / (counts + _K1) @ self.topical)

    def sessions(self, places: Ints) -> Floats:
        """Return the BM25 score of the whole session that contains each place."""
        sessions, starts = np.unique(self.places[:-1] >> POSITION_BITS, return_index=True)
        if not len(sessions):
            return np.zeros(len(places))
        counts = np.add.reduceat(np.minimum(self.counts[:-1], 1), starts)
        scores = counts / (counts + _SESSION_K1) @ self.topical
        found = np.minimum(np.searchsorted(sessions, places >> POSITION_BITS), len(sessions) - 1)
        return np.where((sessions[found] == places >> POSITION_BITS) & (places >= 0), scores[found], 0.0)

    @cached_property
    def raised(self) -> Floats:
        """For each turn, the weighted share of the query's terms that it is the first in its session to contain."""
        held, sessions = self.counts > 0, self.places >> POSITION_BITS
        so_far = np.cumsum(held, axis=0)
        before_session: Ints = (so_far - held)[np.searchsorted(sessions, sessions)]
        return np.asarray((held & (so_far - before_session == 1)) @ self.topical / (self.topical.sum() or 1))

    def best(self, count: int) -> list[tuple[int, int]]:
        """Return the number and place of the `count` records with the best BM25. Ties favour the newer record."""
        rows = np.lexsort((-self.records[:-1], -self.bm25[:-1]))[:count]
        return list(zip(self.records[rows].tolist(), self.places[rows].tolist(), strict=True))
