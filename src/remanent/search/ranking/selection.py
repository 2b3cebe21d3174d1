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
from remanent.search.ranking.relevance import relevance, relevant
from remanent.search.ranking.updates import AS_RELEVANT, move_updates_up
from remanent.search.text import cues
from remanent.search.text.duplicates import Wording
from remanent.search.text.passages import with_context
from remanent.search.text.terms import token
from remanent.store import graph
from remanent.store.arrays import Floats
from remanent.store.database import Transaction, Where
from remanent.store.rows import RecordRow

_MAX_DEPTH = 2560
_MIN_COMPARED = 10
"""The fewest hits that are compared, whatever the limit, so that an update ranked below the limit can move up."""
_RERANKED = 30
_RERANK_WEIGHT = 0.1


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
    """Return the best records that meet `where`: as many as the later stages compare, even if `limit` is lower.

    If `heads` is given, a superseded record is replaced by its successor that meets `heads`, or dropped if none does.
    """
    if not query.terms or not where.scope:
        return Ranking()
    limit = max(limit, _RERANKED if query.reranker else _MIN_COMPARED)
    depth = max(query.depth, limit)
    lookup, vectors = query_indexes(tx, query, where, depth)
    while True:
        pool = gather(tx, query, where, lookup, vectors, depth)
        if not len(pool.records):
            return Ranking()
        names, shares = ranker.shares(query, pool, adjust(pool))
        scored, ranked = _ranked(tx, pool, names, shares, limit, current=heads is not None)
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


def put_updates_first(query: Query, ranking: Ranking, limit: int) -> None:
    """Move each update ahead of the hit that it outdates, then cut the ranking to `limit`."""
    del ranking.chosen[max(limit, _MIN_COMPARED) :]
    if ranking.pool:
        move_updates_up(ranking.chosen, query, ranking.pool.matches.topical)
    del ranking.chosen[limit:]


def _ranked(
    tx: Transaction, pool: Pool, names: list[str], shares: Floats, page: int, *, current: bool
) -> tuple[list[Scored], Iterator[Match]]:
    relevances = relevance(pool)
    has_term = pool.matches.counts[pool.matches.rows(pool.places)] > 0
    quoting = _promote_facts(tx, pool, shares, has_term, relevances)
    is_relevant = relevant(pool, relevances)
    quoting |= _promote_atoms(tx, pool, shares, is_relevant, current)
    scores = shares.sum(axis=0)
    order = np.lexsort((-pool.records, -pool.at, -scores))
    scored = list(map(Scored, *(column[order].tolist() for column in (pool.records, scores, pool.retrievers))))

    def pages(order: list[int]) -> Iterator[Match]:
        for start in range(0, len(order), page):
            batch = order[start : start + page]
            rows = {row.n: row for row in RecordRow.select(tx, "r.n IN ?", [pool.records[batch].tolist()])}
            for i in batch:
                yield Match(
                    Wording(rows[int(pool.records[i])]),
                    score=float(scores[i]),
                    relevance=float(relevances[i]),
                    features=names,
                    shares=shares[:, i],
                    terms=has_term[i].tobytes(),
                    quotes=quoting.get(int(pool.records[i]), set()),
                )

    return scored, pages(order[is_relevant[order]].tolist())


def _promote_facts(
    tx: Transaction, pool: Pool, shares: Floats, has_term: NDArray[np.bool_], relevances: Floats
) -> dict[int, set[int]]:
    """If a fact contains every query term that its source turn matched, rank it in that turn's place.

    The fact says the same in fewer words. This changes `shares`, and returns the turns that each distilled candidate
    quotes.
    """
    quoting: dict[int, set[int]] = defaultdict(set)
    if not (facts := pool.records[pool.cues & cues.DERIVED > 0].tolist()):
        return quoting
    row = {record: i for i, record in enumerate(pool.records.tolist())}
    topical = ~pool.matches.names
    for fact, turn in _source_pairs(tx, facts):
        quoting[fact].add(turn)
        f, t = row[fact], row.get(turn)
        if (
            t is not None
            and (has_term[f] >= has_term[t])[topical].all()
            and relevances[f] >= relevances[t] - AS_RELEVANT
            and shares[:, t].sum() > shares[:, f].sum()
        ):
            shares[:, f] = shares[:, t]
            shares[-1, f] = 1e-6  # enough to rank above the turn despite rounding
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
    """Choose up to `limit` matches. Also return how many were dropped or merged into another on the way."""
    chosen: list[Match] = []
    seen: dict[str, Match] = {}
    dropped = 0
    for found in ranked:
        dropped += 1
        if heads and found.row.standing == "superseded":
            successors = RecordRow.select(
                tx,
                f"r.id IN ? AND {heads.probe} ORDER BY r.at DESC LIMIT 1",
                [graph.successors(tx, found.row.id), *heads.params],
            )
            if not successors:
                continue
            found.via, found.wording = found.row.id, Wording(successors[0])
            found.quotes = (
                {turn for _, turn in _source_pairs(tx, [found.row.n])} if found.row.cues & cues.DERIVED else set()
            )
        if found.row.id in seen or any(found.row.n in other.quotes or other.row.n in found.quotes for other in chosen):
            continue
        seen[found.row.id] = found
        if kept := next((other for other in chosen if other.wording.repeats(found.wording)), None):
            if found.wording.stems > kept.wording.stems:  # show the one that says more
                kept.wording, found.wording, kept.via = found.wording, kept.wording, found.via
            kept.duplicates.append(found.row.id)
            continue
        dropped -= 1
        chosen.append(found)
        if len(chosen) == limit:
            break
    return chosen, dropped
