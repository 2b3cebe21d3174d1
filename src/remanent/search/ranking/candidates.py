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
BY_KEYWORD, BY_VECTOR = 1, 2


@dataclass(frozen=True)
class Pool:
    """Columns with one entry for each candidate, in order of place."""

    records: Ints
    places: Ints
    words: Ints
    cues: Ints
    at: Ints
    feedback: Ints
    retrievers: Ints
    named: NDArray[np.bool_]
    """The query names its speaker."""
    cosines: Floats
    """Of its closest passage, scaled so that unrelated texts score about 0; NaN while it has no vector."""
    openings: Floats
    """The same for its first passage."""
    passage_cosines: dict[int, float]
    contrasts: Floats
    """NaN for those that are in no crowd."""
    matches: Matches
    exhaustive: bool
    """Asking for more candidates would bring none."""

    @cached_property
    def alone(self) -> NDArray[np.bool_]:
        """Written to stand alone. What was distilled from a turn was not: it has its turn's context, or none."""
        return np.asarray((self.places < 0) & (self.cues & DERIVED == 0))

    @cached_property
    def neighbours(self) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """For each candidate and each step of `REACH`: where that neighbour is in the pool, and whether it is there."""
        around = self.places[:, None] + np.array(REACH)
        found = np.minimum(np.searchsorted(self.places, around), len(self.places) - 1)
        return found, self.places[found] == around


def query_indexes(tx: Transaction, query: Query, where: Where, depth: int) -> tuple[Lookup, VectorSearch | None]:
    """Put a query to both indexes. Keywords go first, because they show which of its words are speakers' names."""
    lookup = Lookup(tx, query.terms, where, query.synonyms)
    if query.model is None:
        return lookup, None
    names = [term for term, is_name in zip(query.terms, lookup.best(depth).names, strict=True) if is_name]
    (vector,) = query.model.embed([query.in_first_person(names)])
    return lookup, tx.vector_search(query.model.id, vector, query.model.centre, where)


def gather(
    tx: Transaction, query: Query, where: Where, lookup: Lookup, vectors: VectorSearch | None, depth: int
) -> Pool:
    """The first `depth` of each index that meet the condition, with their neighbours that do."""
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
