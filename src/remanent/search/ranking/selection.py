"""Selecting the records that answer a query: rank, follow supersession, merge duplicates, and pick passages."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from remanent.search.embedding.models import Reranker
from remanent.search.ranking.candidates import Pool, gather, query_indexes
from remanent.search.ranking.match import Match
from remanent.search.ranking.query import Query
from remanent.search.ranking.ranker import Ranker
from remanent.search.ranking.relevance import closeness, relevant
from remanent.search.text import cues
from remanent.search.text.duplicates import normalised
from remanent.search.text.passages import with_context
from remanent.search.text.terms import token
from remanent.store import graph
from remanent.store.arrays import Floats
from remanent.store.database import Transaction, Where
from remanent.store.rows import RecordRow

_MAX_DEPTH = 2560
_RERANKED = 30
_RERANK_WEIGHT = 0.1


_SPARE = 3
_BEHIND = 8
"""Score lost for each unit of closeness."""
_AS_CLOSE = 0.06
"""A statement stands in for its turn unless it is further from the query by more than this."""


class Scored(NamedTuple):
    record: int
    score: float
    retrievers: int


Adjustments = Callable[[Pool], dict[str, Floats]]
"""Returns amounts to add to each candidate's score, keyed by the name under which `explain` shows them."""


@dataclass
class Ranking:
    chosen: list[Match] = field(default_factory=list)
    """The records to show, best first."""
    scored: list[Scored] = field(default_factory=list)
    """Every candidate, best first."""
    pool: Pool | None = None


def rank(
    tx: Transaction, ranker: Ranker, adjust: Adjustments, query: Query, where: Where, heads: Where | None, limit: int
) -> Ranking:
    """Return the best records under `where`, and a few more than `limit`, since later stages drop some.

    With `heads`, a superseded record gives way to its successor that meets that condition.
    """
    if not query.terms or not where.scope:
        return Ranking()
    limit = max(limit + _SPARE, _RERANKED if query.reranker else 0)
    depth = max(query.depth, limit)
    lookup, vectors = query_indexes(tx, query, where, depth)
    while True:
        pool = gather(tx, query, where, lookup, vectors, depth)
        if not len(pool.records):
            return Ranking()
        scored, ranked = _ranked(tx, ranker, query, pool, adjust(pool), limit, current=heads is not None)
        chosen, dropped = _choose(tx, ranked, heads, limit)
        # Old versions and duplicates may have filled the pool and kept other answers out. If so, search deeper.
        if len(chosen) == limit or dropped < depth // 2 or pool.exhaustive or depth >= _MAX_DEPTH:
            return Ranking(chosen, scored, pool)
        depth *= 4


def pick_passages(tx: Transaction, query: Query, ranking: Ranking) -> None:
    if not (pool := ranking.pool):
        return
    chosen = ranking.chosen
    weights = pool.matches.topical / max(pool.matches.topical.sum(), 1e-9)
    wanted = list(zip(map(token, query.terms), weights.tolist(), strict=True))
    best: dict[int, tuple[float, int, int]] = {}
    for passage, record, start, stop, tokens in tx.rows(
        "SELECT n, record, start, stop, terms FROM passages WHERE record IN ? ORDER BY n", [[f.row.n for f in chosen]]
    ):
        score = pool.passage_cosines.get(passage, 0.0) + sum(weight for term, weight in wanted if term in tokens)
        if record not in best or score > best[record][0]:
            best[record] = score, start, stop
    for found in chosen:
        found.span = best[found.row.n][1:] if found.row.n in best else (0, len(found.row.text))


def rerank(reranker: Reranker, query: str, ranking: Ranking) -> None:
    best = ranking.chosen[:_RERANKED]
    texts = [with_context(found.row.role, found.row.speaker, found.row.title, found.passage) for found in best]
    scores = reranker.scores(query, texts) if best else []
    for found, score in zip(best, scores, strict=True):
        found.reranked = _RERANK_WEIGHT * (score - min(scores))  # never negative, so the rest stay behind
        found.score += found.reranked
    ranking.chosen[:_RERANKED] = sorted(best, key=lambda found: -found.score)


def fold_repeats(tx: Transaction, ranking: Ranking) -> None:
    """Of records that consolidation has linked as saying the same, keep the first, and list the others in it."""
    rows = {found.row.id: found.row for found in ranking.chosen}
    sql = f"SELECT source, target FROM {tx.links} l WHERE source IN ? AND relation = 'repeats' AND valid_until IS NULL"
    links = [(rows[source], target) for source, target in tx.rows(sql, [list(rows)])] if rows else []
    # A turn that says much besides keeps its own place.
    said = {
        row.id: target
        for row, target in links
        if target in rows and (not row.role or row.words <= 2 * rows[target].words + 6)
    }
    kept: dict[str, Match] = {}
    for found in ranking.chosen:
        first = kept.setdefault(said.get(found.row.id, found.row.id), found)
        if first is not found:
            if found.row.words > first.row.words if not (first.row.role or found.row.role) else bool(first.row.role):
                first.row, found.row, first.via, first.quotes = found.row, first.row, found.via, found.quotes
            first.duplicates += [found.row.id, *found.duplicates]
    ranking.chosen = list(kept.values())


def _ranked(
    tx: Transaction,
    ranker: Ranker,
    query: Query,
    pool: Pool,
    adjustments: dict[str, Floats],
    page: int,
    *,
    current: bool,
) -> tuple[list[Scored], Iterator[Match]]:
    """Return every candidate in order, and an iterator that reads the rows of the relevant ones a page at a time."""
    names, shares = ranker.shares(query, pool, adjustments)
    close, relevance = closeness(query, pool), ranker.relevance(query, pool)
    is_relevant = relevant(pool, relevance)
    quoting = _promote_statements(pool, shares, close, is_relevant)
    quoting |= _promote_atoms(tx, pool, shares, is_relevant, current)
    scores = shares.sum(axis=0)
    order = np.lexsort((-pool.records, -pool.at, -scores))
    scored = list(map(Scored, *(column[order].tolist() for column in (pool.records, scores, pool.retrievers))))

    def pages(order: list[int]) -> Iterator[Match]:
        for start in range(0, len(order), page):
            batch = order[start : start + page]
            rows = {row.n: row for row in RecordRow.select(tx, "r.n IN ?", [pool.records[batch].tolist()])}
            for i, n in zip(batch, pool.records[batch].tolist(), strict=True):
                figures = float(scores[i]), float(close[i]), float(relevance[i])
                yield Match(rows[n], *figures, names, shares[:, i], quoting.get(n, set()))

    return scored, pages(order[is_relevant[order]].tolist())


def _promote_statements(
    pool: Pool, shares: Floats, close: Floats, is_relevant: NDArray[np.bool_]
) -> dict[int, set[int]]:
    """If a statement matches as well as its turn does, rank it in that turn's place. If not, the turn stands for it.

    Return the numbers of the turns that each statement quotes.
    """
    quoting: dict[int, set[int]] = defaultdict(set)
    has_term = pool.matches.counts[pool.matches.rows(pool.places)][:, ~pool.matches.names] > 0
    scores, taken, standing_in = shares.sum(axis=0), set(), set()
    for s, t in sorted(pool.quotations.tolist(), key=lambda pair: (-close[pair[0]], -scores[pair[1]])):
        quoting[int(pool.records[s])].add(int(pool.records[t]))
        covers = close[s] >= close[t] - _AS_CLOSE and ((has_term[s] >= has_term[t]).all() or close[s] > close[t])
        if covers and s not in standing_in:
            shares[:, s], is_relevant[s] = shares[:, t], is_relevant[s] or is_relevant[t]
            # A turn's second statement is as far behind its first as it is further from the query.
            shares[-1, s] = 1e-6 if t not in taken else -_BEHIND * (pool.best_statement(close)[t] - close[s] + 0.1)
            standing_in.add(s)
            taken.add(t)
    return quoting


def _promote_atoms(
    tx: Transaction, pool: Pool, shares: Floats, is_relevant: NDArray[np.bool_], current: bool
) -> dict[int, set[int]]:
    """Rank a record's best relevant atom in the record's place. Return the record that each atom is part of.

    If `current` is set, the atoms of a record that is no longer live are marked as not relevant.
    """
    if not (atoms := pool.records[(pool.cues & cues.ATOM > 0) & is_relevant].tolist()):
        return {}
    row = {record: i for i, record in enumerate(pool.records.tolist())}
    wholes = dict(_source_pairs(tx, atoms))
    ended = (
        tx.column(f"SELECT n FROM {tx.records} r WHERE n IN ? AND standing <> 'live'", [list(wholes.values())])
        if current
        else []
    )
    for atom in [atom for atom, whole in wholes.items() if whole in ended]:
        is_relevant[row[atom]] = False
        del wholes[atom]
    best = {wholes[atom]: atom for atom in sorted(wholes, key=lambda atom: shares[:, row[atom]].sum())}
    for whole, atom in best.items():
        if whole in row:
            shares[-1, row[atom]] += max(shares[:, row[whole]].sum() - shares[:, row[atom]].sum() + 1e-6, 0)
    return {atom: {whole} for atom, whole in wholes.items()}


def _source_pairs(tx: Transaction, facts: list[int]) -> list[tuple[int, int]]:
    return tx.rows(
        f"SELECT f.n, t.n FROM {tx.records} f CROSS JOIN {tx.links} l CROSS JOIN {tx.records} t WHERE f.n IN ?"
        " AND l.source = f.id"
        " AND l.relation = 'derives_from' AND l.valid_until IS NULL AND t.id = l.target",
        [facts],
    )


def _choose(tx: Transaction, ranked: Iterator[Match], heads: Where | None, limit: int) -> tuple[list[Match], int]:
    """Return the matches that get a slot, and how many others were passed over."""
    chosen: dict[object, Match] = {}
    seen: set[str] = set()
    passed = 0
    for found in ranked:
        passed += 1
        if heads and found.row.standing == "superseded":
            successors = RecordRow.select(
                tx,
                f"r.id IN ? AND {heads.probe} ORDER BY r.at DESC LIMIT 1",
                [graph.successors(tx, found.row.id), *heads.params],
            )
            if not successors:
                continue
            found.via, found.row = found.row.id, successors[0]
            found.quotes = (
                {turn for _, turn in _source_pairs(tx, [found.row.n])} if found.row.cues & cues.DERIVED else set()
            )
        row = found.row
        if row.id in seen or any(row.n in other.quotes or other.row.n in found.quotes for other in chosen.values()):
            continue
        seen.add(row.id)
        typed = normalised(f"{row.title or ''} {row.text}") if len(row.text) < 1000 else (row.title, row.text)
        first = chosen.setdefault((typed, row.standing, row.state, row.data, row.role and row.speaker), found)
        if first is not found:
            first.duplicates.append(row.id)
            continue
        passed -= 1
        if len(chosen) == limit:
            break
    return list(chosen.values()), passed
