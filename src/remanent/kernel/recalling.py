"""Searching on a caller's behalf: with vectors where there are any, and saying so where there are not."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import cast

from remanent.kernel import entities
from remanent.kernel.call import Call
from remanent.kernel.reader import Reader
from remanent.model import times
from remanent.model.errors import ModelUnavailable, Unavailable
from remanent.model.records import Hit
from remanent.model.results import Ran
from remanent.search import vectors
from remanent.search.finding import Scored, find
from remanent.search.found import Found
from remanent.search.models import Model
from remanent.search.query import Query
from remanent.store.database import Where
from remanent.store.observations import Observation

_CATCH_UP = 256
"""A search first embeds up to this many waiting passages, so that what was just written is found by meaning."""
_LOCK_WAIT = 0.25
_OBSERVED = 100
_WAITING = "Some records still wait for their vectors, and were searched by keyword only. `index` finishes them."

Conditions = Callable[[Reader], tuple[Where, Where | None]]
"""Gives the candidates' condition and, if superseded ones should give way, their successors'."""


def model_for(call: Call, patience: float | None) -> Model | None:
    try:
        return call.engine.loader.get(patience)
    except ModelUnavailable as error:
        call.degraded.append(f"Searched by keyword only. {error}")
        return None


@dataclass(frozen=True)
class Outcome:
    hits: list[Hit]
    mode: Ran
    numbers: list[int]
    """Of the hits' records."""
    scored: list[Scored]
    asker: str


def search(
    call: Call, query: Query, conditions: Conditions, limit: int, *, explain: bool = False, catch_up: int = _CATCH_UP
) -> Outcome:
    may_catch_up = True
    while True:
        try:
            with call.read() as r:
                where, heads = conditions(r)
                waiting = vectors.backlog(r.tx, query.model, where, catch_up + 1) if query.model else 0
                if not (may_catch_up and 0 < waiting <= catch_up):
                    widened = entities.widen(r, query, where.scope, call.degraded)
                    found, scored = find(r.tx, call.engine.ranker, widened, where, heads, limit)
                    if waiting:
                        call.degraded.append(_WAITING)
                    mode = cast(Ran, ("hybrid" if query.model else "keyword") + "+rerank" * bool(query.reranker))
                    asker = r.tx.keyed("actor", r.caller.name).hex()
                    return Outcome(_hits(r, found, explain), mode, [one.row.n for one in found], scored, asker)
            may_catch_up = False
            if query.model:
                # A read does not wait for the write lock; the next round reports the backlog.
                with suppress(Unavailable):
                    call.engine.indexer.drain(query.model, where, wait=_LOCK_WAIT)
        except ModelUnavailable as error:
            call.degraded.append(f"Searched by keyword only. {error}")
            query = replace(query, model=None)


def observe(call: Call, recall_id: str, outcome: Outcome, shown: int) -> None:
    """Note the hits in the order given, and then the best of the other candidates."""
    retrievers = {scored.record: scored.retrievers for scored in outcome.scored}
    ranked = [(n, hit.score) for n, hit in zip(outcome.numbers, outcome.hits, strict=True)]
    ranked += [scored[:2] for scored in outcome.scored[:_OBSERVED] if scored.record not in outcome.numbers]
    candidates = [
        (n, rank, round(score, 3), retrievers.get(n, 0), rank <= shown) for rank, (n, score) in enumerate(ranked, 1)
    ]
    call.engine.observations.add(Observation(recall_id, times.now(), outcome.asker, len(outcome.scored), candidates))


def _hits(r: Reader, chosen: list[Found], explain: bool) -> list[Hit]:
    hits = r.records([found.row for found in chosen], Hit)
    return [
        hit.model_copy(
            update={
                "score": found.score,
                "relevance": round(found.relevance, 3),
                "passage": (passage := hit.text[slice(*found.span)]),
                "offset": found.span[0],
                "partial": len(passage) < len(hit.text),
                "via": found.via,
                "duplicates": found.duplicates,
                "explain": found.explain() if explain else None,
            }
        )
        for hit, found in zip(hits, chosen, strict=True)
    ]
