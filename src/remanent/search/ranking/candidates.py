"""The candidates for a query: the best by keyword, the nearest by vector, and the turns around both."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from remanent.search.index.lookup import Lookup
from remanent.search.index.matches import Matches, name_terms
from remanent.search.ranking import clusters
from remanent.search.ranking.query import Query
from remanent.search.text.cues import DERIVED
from remanent.store.arrays import Floats, Ints, among
from remanent.store.conditions import size_of
from remanent.store.database import PASSAGE_BITS, PLACE, Transaction, VectorSearch, Where

REACH = (-2, -1, 0, 1, 2)
"""The positions, relative to a turn, of the turns that count as its neighbours. 0 is the turn itself."""
BY_KEYWORD, BY_VECTOR = 1, 2
_MOST_DATED = 400
"""Of a named period, only this many of the newest records are considered for their date alone."""
_MOST_QUOTED = 5
"""A statement brings at most this many of its turns into the pool, the newest."""
_NAMES_MET: set[str] = set()
_MOST_NAMES = 10_000
_MANY = 100_000


@dataclass(frozen=True)
class Pool:
    """The candidates for one query, as arrays with one entry for each candidate, sorted by `PLACE`."""

    records: Ints
    places: Ints
    words: Ints
    cues: Ints
    at: Ints
    feedback: Ints
    lasting: NDArray[np.bool_]
    """Whether it is a turn of which consolidation kept a statement."""
    quotations: NDArray[np.intp]
    """Pairs of positions in these columns: a distilled statement, and a turn that it quotes."""
    in_period: NDArray[np.bool_]
    """Whether it is from a period that the query names."""
    retrievers: Ints
    named: NDArray[np.bool_]
    """Whether the query names the candidate's speaker."""
    people: int
    """How many different people speak in the candidates, by name."""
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
        """Whether each is ranked without a conversation: a note, or a statement whose turn is no candidate."""
        alone = self.places < 0
        alone[self.quotations[:, 0]] = False
        return alone

    def best_statement(self, values: Floats) -> Floats:
        """Return, for each turn, the highest of these values among itself and its statements."""
        best = values.copy()
        np.fmax.at(best, self.quotations[:, 1], values[self.quotations[:, 0]])
        return best

    @cached_property
    def neighbours(self) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """For each candidate and offset in `REACH`: the neighbour's index in the pool, and whether it is there."""
        around = self.places[:, None] + np.array(REACH)
        found = np.minimum(np.searchsorted(self.places, around), len(self.places) - 1)
        return found, self.places[found] == around


def query_indexes(
    tx: Transaction, query: Query, where: Where, depth: int, vector: NDArray[np.float32] | None = None
) -> tuple[Lookup, VectorSearch | None]:
    """Query the keyword and vector indexes.

    The text to embed depends on which terms are speakers' names, which only the keyword matches show. In a large store
    both are slow. So the names are guessed from earlier searches, and the vectors are scanned meanwhile.
    """
    if (model := query.model) is None:
        return Lookup(tx, query.terms, where, query.synonyms), None

    @cache
    def search(text: str) -> VectorSearch:
        embedded = model.embed([text], as_queries=True)[0] if vector is None else vector
        return tx.vector_search(model.id, embedded, model.centre, where)

    with ExitStack() as stack:
        if (size := size_of(tx, where.scope))[0] > _MANY:
            guess = query.in_first_person([term for term in query.terms if term in _NAMES_MET])
            stack.enter_context(search(guess).looking_ahead(depth))
        lookup = Lookup(tx, query.terms, where, query.synonyms, size)
        names = [term for term, is_name in zip(query.terms, lookup.best(depth).names, strict=True) if is_name]
    if size[0] > _MANY:
        _NAMES_MET.difference_update(query.terms if len(_NAMES_MET) < _MOST_NAMES else list(_NAMES_MET))
        _NAMES_MET.update(names)
    return lookup, search(query.in_first_person(names))


def gather(
    tx: Transaction, query: Query, where: Where, lookup: Lookup, vectors: VectorSearch | None, depth: int
) -> Pool:
    """Return the pool: each index's best `depth` records that meet `where`, and their neighbours that also meet it."""
    matches = lookup.best(depth)
    best, nearest = matches.best(depth), vectors.nearest(depth) if vectors else []
    crowd = clusters.crowd_of(matches) if vectors else {}
    seeds = dict(best + nearest + _of_named_dates(tx, query, where, vectors, depth // 2)) | crowd
    quoted = _quoted_turns(tx, [record for record, place in seeds.items() if place < 0])
    seeds |= {turn: place for _, turn, place in quoted}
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
    index = {record: i for i, record in enumerate(records.tolist())}
    return Pool(
        quotations=np.array([(index[s], index[t]) for s, t, _ in quoted if s in index and t in index], np.intp).reshape(
            -1, 2
        ),
        lasting=among(records, _with_statements(tx, records[places >= 0].tolist())),
        in_period=_in_periods(query, at),
        records=records,
        places=places,
        words=words,
        cues=cues,
        at=at,
        feedback=feedback,
        retrievers=among(records, dict(best) | crowd) * BY_KEYWORD | among(records, dict(nearest)) * BY_VECTOR,
        named=np.array([named[row[6]] for row in rows], bool),
        people=sum(bool(name_terms(speaker)) for speaker in named),
        cosines=cosines,
        openings=openings,
        passage_cosines=passage_cosines,
        contrasts=np.array([contrasts.get(record, np.nan) for record in records.tolist()]),
        matches=lookup.around(seeds, records),
        exhaustive=len(best) < depth and len(nearest) < depth,
    )


def _of_named_dates(
    tx: Transaction, query: Query, where: Where, vectors: VectorSearch | None, count: int
) -> list[tuple[int, int]]:
    """Return the number and place of records from the periods that a query names: the closest, or else the newest."""
    if not query.periods:
        return []
    either = " OR ".join(["r.at >= ? AND r.at < ?"] * len(query.periods))
    dated = where.also(f"({either})", *(bound for period in query.periods for bound in period))
    sql = f"SELECT r.n, {PLACE} FROM {tx.records} r WHERE {dated.sql} ORDER BY r.at DESC LIMIT {_MOST_DATED}"
    found = dict(tx.rows(sql, dated.params))
    if vectors and len(found) > count:
        owners, _, cosines = vectors.cosines(list(found))
        return [(record, found[record]) for record in dict.fromkeys(owners[np.argsort(-cosines)].tolist())][:count]
    return list(found.items())[:count]


def _in_periods(query: Query, at: Ints) -> NDArray[np.bool_]:
    starts, ends = np.array(query.periods, np.int64).reshape(-1, 2).T
    return np.asarray(((at[:, None] >= starts) & (at[:, None] < ends)).any(axis=1))


def _quoted_turns(tx: Transaction, records: list[int]) -> list[tuple[int, int, int]]:
    """Return the distilled statements among these records, each with a turn that it quotes and its place."""
    sql = (
        f"SELECT s.n, t.n, t.slot FROM {tx.records} s CROSS JOIN {tx.links} l CROSS JOIN {tx.records} t"
        f" WHERE s.n IN ? AND s.cues & {DERIVED} > 0 AND l.source = s.id AND l.relation = 'derives_from'"
        " AND l.valid_until IS NULL AND t.id = l.target AND t.slot IS NOT NULL ORDER BY t.n DESC"
    )
    seen: Counter[int] = Counter()
    found = []
    for statement, turn, place in tx.rows(sql, [records]) if records else ():
        seen[statement] += 1
        found += [(statement, turn, place)] * (seen[statement] <= _MOST_QUOTED)
    return found


def _with_statements(tx: Transaction, turns: list[int]) -> list[int]:
    sql = (
        f"SELECT t.n FROM {tx.records} t CROSS JOIN {tx.links} l CROSS JOIN {tx.records} s"
        " WHERE t.n IN ? AND l.target = t.id AND l.relation = 'derives_from' AND l.valid_until IS NULL"
        f" AND s.id = l.source AND s.cues & {DERIVED} > 0 AND s.standing <> 'retracted'"
    )
    return tx.column(sql, [turns]) if turns else []
