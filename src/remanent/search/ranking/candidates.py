"""The candidates for a query: the best by keyword, the nearest by vector, and the turns around both."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from remanent.search.index.lookup import Lookup
from remanent.search.index.matches import Matches, name_terms
from remanent.search.ranking import clusters
from remanent.search.ranking.query import Query
from remanent.search.text.cues import DERIVED
from remanent.store.arrays import Floats, Ints, among
from remanent.store.database import PASSAGE_BITS, PLACE, Transaction, VectorSearch, Where

REACH = (-2, -1, 0, 1, 2)
"""The positions, relative to a turn, of the turns that count as its neighbours. 0 is the turn itself."""
BY_KEYWORD, BY_VECTOR = 1, 2


@dataclass(frozen=True)
class Pool:
    """The candidates for one query, as arrays with one entry for each candidate, sorted by `PLACE`."""

    records: Ints
    places: Ints
    words: Ints
    cues: Ints
    at: Ints
    feedback: Ints
    retrievers: Ints
    named: NDArray[np.bool_]
    """Whether the query names the candidate's speaker."""
    cosines: Floats
    """The cosine of the closest passage, scaled so that unrelated texts score about 0. NaN if it has no vector yet."""
    openings: Floats
    """Like `cosines`, for the candidate's first passage."""
    passage_cosines: dict[int, float]
    contrasts: Floats
    """The scores from `clusters.contrasts`. NaN for candidates outside the crowd."""
    matches: Matches
    exhaustive: bool
    """Whether asking the indexes for more candidates would find no more."""

    @cached_property
    def alone(self) -> NDArray[np.bool_]:
        """Which candidates were written to stand alone: those that are neither turns nor distilled from a turn.

        A distilled record is scored with its turn's context, or with none.
        """
        return np.asarray((self.places < 0) & (self.cues & DERIVED == 0))

    @cached_property
    def neighbours(self) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """For each candidate and offset in `REACH`: the neighbour's index in the pool, and whether it is there."""
        around = self.places[:, None] + np.array(REACH)
        found = np.minimum(np.searchsorted(self.places, around), len(self.places) - 1)
        return found, self.places[found] == around


def query_indexes(tx: Transaction, query: Query, where: Where, depth: int) -> tuple[Lookup, VectorSearch | None]:
    """Query the keyword and vector indexes. Keywords go first, because they show which terms are speakers' names."""
    lookup = Lookup(tx, query.terms, where, query.synonyms)
    if query.model is None:
        return lookup, None
    names = [term for term, is_name in zip(query.terms, lookup.best(depth).names, strict=True) if is_name]
    (vector,) = query.model.embed([query.in_first_person(names)])
    return lookup, tx.vector_search(query.model.id, vector, query.model.centre, where)


def gather(
    tx: Transaction, query: Query, where: Where, lookup: Lookup, vectors: VectorSearch | None, depth: int
) -> Pool:
    """Return the pool: each index's best `depth` records that meet `where`, and their neighbours that also meet it."""
    matches = lookup.best(depth)
    best, nearest = matches.best(depth), vectors.nearest(depth) if vectors else []
    crowd = clusters.crowd_of(matches) if vectors else {}
    seeds = dict(best + nearest) | crowd
    slots = list({place + step for place in seeds.values() if place >= 0 for step in REACH})
    alone = [record for record, place in seeds.items() if place < 0]
    select = f"SELECT {PLACE}, r.n, r.words, r.cues, r.at, COALESCE(r.feedback, 0), r.speaker FROM {tx.records} r WHERE"
    rows = [
        row
        for column, keys in (("r.slot", slots), ("r.n", alone))
        if keys
        for row in tx.rows(f"{select} {column} IN ? AND {where.probe}", [keys, *where.params])
    ]
    rows.sort()
    places, records, words, cues, at, feedback = np.array([row[:6] for row in rows], np.int64).reshape(-1, 6).T
    named = {speaker: not name_terms(speaker).isdisjoint(query.terms) for speaker in {row[6] for row in rows}}

    cosines, openings = np.full((2, len(rows)), np.nan)
    passage_cosines, contrasts = {}, {}
    if vectors and query.model and rows:
        owners, passages, raw = vectors.cosines(records.tolist())
        scaled = (raw - query.model.baseline) / (1 - query.model.baseline)
        order = np.argsort(records)
        owned, first = order[np.searchsorted(records[order], owners)], passages == owners << PASSAGE_BITS
        np.fmax.at(cosines, owned, scaled)
        openings[owned[first]] = scaled[first]
        passage_cosines = dict(zip(passages.tolist(), scaled.tolist(), strict=True))
        contrasts = clusters.contrasts(tx, query.model.id, vectors.query, list(crowd))
    return Pool(
        records=records,
        places=places,
        words=words,
        cues=cues,
        at=at,
        feedback=feedback,
        retrievers=among(records, dict(best) | crowd) * BY_KEYWORD | among(records, dict(nearest)) * BY_VECTOR,
        named=np.array([named[row[6]] for row in rows], bool),
        cosines=cosines,
        openings=openings,
        passage_cosines=passage_cosines,
        contrasts=np.array([contrasts.get(record, np.nan) for record in records.tolist()]),
        matches=lookup.around(seeds, records),
        exhaustive=len(best) < depth and len(nearest) < depth,
    )
