"""Keyword evidence: which records hold which of a query's terms, and what BM25 makes of that."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from remanent.search.keywords import space_tokens
from remanent.search.query import Synonyms
from remanent.search.terms import content_terms, token
from remanent.store.database import PLACE, POSITION_BITS, Transaction, Where
from remanent.store.selection import in_spaces

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

_POSTINGS = 2000
"""A term in more passages than this brings only its newest. It still counts for records that a rarer term finds."""
_PROBED = 300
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

    def best(self, count: int) -> list[tuple[int, int]]:
        """The number and place of the best records; of equals, the newest."""
        rows = np.lexsort((-self.records[:-1], -self.bm25[:-1]))[:count]
        return list(zip(self.records[rows].tolist(), self.places[rows].tolist(), strict=True))


def match(tx: Transaction, terms: list[str], where: Where, synonyms: Sequence[Synonyms] = ()) -> Matches:
    scope = in_spaces(tx, where.scope)
    total, words = tx.rows(f"SELECT sum(r.records), sum(r.words) FROM totals r WHERE {scope.sql}", scope.params)[0]
    total, words = int(total or 0), int(words or 0)
    within = space_tokens(where.scope)
    postings = [tx.postings(token(term), within, where, _POSTINGS) if where.scope else [] for term in terms]
    common = [column for column, rows in enumerate(postings) if len(rows) == _POSTINGS]
    for synonym in synonyms:
        others = _holding(tx, synonym, within, where)
        for rows in (rows for term, rows in zip(terms, postings, strict=True) if term in synonym.terms):
            rows += others.difference(rows)

    flat = [row for rows in postings for row in rows]
    records, places, lengths, speakers, origins = zip(*flat, strict=True) if flat else ((),) * 5
    unique, first, row_of = np.unique(np.array(places, np.int64), return_index=True, return_inverse=True)
    counts = np.zeros((len(unique) + 1, len(terms)))
    np.add.at(counts, (row_of, np.repeat(np.arange(len(terms)), [len(rows) for rows in postings])), 1)
    numbers = np.append(np.array(records, np.int64)[first], 0)

    # A derived record repeats its source's words. Counting it would make them look more common than they are.
    original = np.array([origins[row] != "derived" for row in first.tolist()], bool)
    holders = np.count_nonzero(counts[:-1][original], axis=0).astype(float)
    if common:
        for column in common:
            holders[column] *= tx.frequency(token(terms[column]), within) / _POSTINGS
        _complete(tx, counts, numbers, {column: token(terms[column]) for column in common})
    holders = np.minimum(holders, total)
    named = frozenset[str]().union(*map(name_terms, set(speakers)))
    return Matches(
        total=total,
        records=numbers,
        places=np.append(unique, np.iinfo(np.int64).max),
        counts=counts,
        lengths=np.append(np.array(lengths, float)[first], 0) * (total / max(words, 1)),
        rarity=np.log1p((total - holders + 0.5) / (holders + 0.5)),
        names=np.array([term in named for term in terms], bool),
    )


def _holding(tx: Transaction, synonym: Synonyms, within: list[str], where: Where) -> set[tuple[Any, ...]]:
    select = f"SELECT r.n, {PLACE}, r.words, r.speaker, r.origin FROM records r WHERE r.n IN ? AND {where.probe}"
    found = set(tx.rows(select, [synonym.linked, *where.params]))
    for name in synonym.names:
        found |= set.intersection(*(set(tx.postings(token(term), within, where, _POSTINGS)) for term in name))
    return found


def _complete(tx: Transaction, counts: Floats, records: Ints, common: dict[int, str]) -> None:
    """Look up the common terms in the records that did best on the others."""
    rare = np.delete(counts, list(common), axis=1) > 0
    merit = rare @ (1 / np.maximum(rare.sum(axis=0), 1))
    rows = {int(records[row]): row for row in np.argsort(-merit)[:_PROBED] if merit[row] > 0}
    counts[np.ix_(list(rows.values()), list(common))] = 0
    for record, held in tx.rows("SELECT record, terms FROM passages WHERE record IN ?", [list(rows)]):
        for column, wanted in common.items():
            counts[rows[record], column] += wanted in held
