"""The stages of a search, from the query to the hits that a caller gets."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import cast

from remanent.core import entities, folderless_turns
from remanent.core.call import Call
from remanent.core.reader import Reader
from remanent.core.results.reading import Mode, ModeUsed
from remanent.errors import ModelUnavailable, Unavailable
from remanent.model import times
from remanent.model.arguments import Filters
from remanent.model.callers import RECALLED
from remanent.model.ids import new_id
from remanent.model.records import Hit
from remanent.search.index import vectors
from remanent.search.ranking import selection
from remanent.search.ranking.budget import within_budget
from remanent.search.ranking.candidates import Pool, gather, query_indexes
from remanent.search.ranking.query import Query
from remanent.search.ranking.selection import Ranking
from remanent.search.text import passages
from remanent.store import conditions
from remanent.store.arrays import Floats
from remanent.store.database import Where
from remanent.store.rows import RecordRow

_CATCH_UP_PASSAGES = 256
"""If at most this many passages lack vectors, a search embeds them first, so that it finds new records by meaning."""
_CATCH_UP_PASSAGES_FOR_SIMILAR = 32
_LOCK_WAIT_SECONDS = 0.25
_BACKLOG_WARNING = (
    "Some records still wait for their vectors, and were searched by keyword only. `index` finishes them."
)


_LEADING = 2
_MOST_LATER = 2
"""A hit brings at most this many later statements ahead of itself, each later than the one before."""


@dataclass(frozen=True)
class SearchRequest:
    """The arguments of `recall`."""

    text: str
    filters: Filters
    limit: int
    mode: Mode = "hybrid"
    path: str | None = None
    budget: int | None = None
    as_of: int | None = None
    history: bool = False
    rerank: bool = False
    explain: bool = False
    similar_to: RecordRow | None = None
    """If set, run a quick search for the live records, other than turns, that resemble this new one."""


@dataclass
class Search:
    """A request, and what its stages have found so far."""

    request: SearchRequest
    query: Query
    where: Where
    """The condition that candidates must meet."""
    successors: Where | None
    """If set, a superseded candidate is replaced by its successor, which must meet this condition."""
    id: str = field(default_factory=new_id)
    ranking: Ranking = field(default_factory=Ranking)
    hits: list[Hit] = field(default_factory=list)
    truncated: bool = False
    with_documents: Pool | None = None
    """See `candidates`."""

    @property
    def mode(self) -> ModeUsed:
        return cast(ModeUsed, ("hybrid" if self.query.model else "keyword") + "+rerank" * bool(self.query.reranker))


Stage = Callable[[Reader, Search], None]


def search(call: Call, request: SearchRequest) -> Search:
    return _search(call, request, STAGES, _CATCH_UP_PASSAGES_FOR_SIMILAR if request.similar_to else _CATCH_UP_PASSAGES)


def candidates(call: Call, request: SearchRequest, narrowed: Callable[[Reader, Where], Where]) -> Search:
    """Gather `limit` candidates from each index that also meet a further condition, and leave them unranked.

    If documents are among them, that pool is set aside and another gathered without them, so that they crowd out
    nothing.
    """

    def narrow(r: Reader, search: Search) -> None:
        search.where = narrowed(r, search.where)

    def pool(r: Reader, search: Search) -> None:
        query, where, depth = search.query, search.where, request.limit
        if query.terms and where.scope:
            lookup, nearest = query_indexes(r.tx, query, where, depth)
            found = gather(r.tx, query, where, lookup, nearest, depth)
            notes = found.records[found.places < 0].tolist()
            sql = f"SELECT 1 FROM {r.tx.records} r WHERE r.n IN ? AND {conditions.IS_DOCUMENT} LIMIT 1"
            if notes and r.tx.value(sql, [notes]):
                search.with_documents, said = found, where.also(f"NOT {conditions.IS_DOCUMENT}")
                indexes = query_indexes(r.tx, query, said, depth, nearest.query if nearest else None)
                found = gather(r.tx, query, said, *indexes, depth)
            search.ranking.pool = found if len(found.records) else None

    # A program's brief embeds nothing. A hook's or a command's does, since no background job may be there to do it.
    embeds = call.caller.is_hook or bool(call.caller.project and not call.engine.indexer.is_running)
    return _search(call, request, (narrow, expand_names, pool), _CATCH_UP_PASSAGES * embeds)


def _search(call: Call, request: SearchRequest, stages: Sequence[Stage], catch_up: int) -> Search:
    query = _read_query(call, request)
    try:
        return _run(call, request, query, stages, catch_up)
    except ModelUnavailable as error:
        call.degraded.append(f"Searched by keyword only. {error}")
        return _run(call, request, replace(query, model=None), stages, 0)


def expand_names(r: Reader, search: Search) -> None:
    search.query = entities.expand_aliases(r, search.query, search.where.scope, r.call.degraded)


def rank(r: Reader, search: Search) -> None:
    def adjustments(pool: Pool) -> dict[str, Floats]:
        return {name: change for c in r.capabilities for name, change in c.score_adjustments(r, pool).items()}

    search.ranking = selection.rank(
        r.tx, r.call.engine.ranker, adjustments, search.query, search.where, search.successors, search.request.limit
    )


def fold_repeats(r: Reader, search: Search) -> None:
    selection.fold_repeats(r.tx, search.ranking)


def pick_passages(r: Reader, search: Search) -> None:
    selection.pick_passages(r.tx, search.query, search.ranking)


def rerank(r: Reader, search: Search) -> None:
    if search.query.reranker:
        selection.rerank(search.query.reranker, search.query.text, search.ranking)


def make_hits(r: Reader, search: Search) -> None:
    chosen = search.ranking.chosen = search.ranking.chosen[: search.request.limit]
    search.hits = r.records([found.row for found in chosen], Hit)
    for hit, found in zip(search.hits, chosen, strict=True):
        _show_passage(hit, found.span)
        if not search.request.history:
            _hide_forgotten_words(hit)
        hit.score, hit.relevance = found.score, round(found.relevance, 3)
        hit.via, hit.duplicates = found.via, found.duplicates
        hit.explain = found.explain() if search.request.explain else None


def put_later_first(r: Reader, search: Search) -> None:
    """Put the later statement on a subject ahead of the earlier.

    One that was not found itself takes a slot only for the first two hits. Each card quotes its later one in any case.
    """
    if not search.successors or not any(hit.later or hit.corrections for hit in search.hits):
        return
    ordered: dict[str, Hit] = {}
    found = {hit.id: hit for hit in search.hits}
    places = {scored.record: place for place, scored in enumerate(search.ranking.scored)}

    by_id = {match.row.id: match.row for match in search.ranking.chosen}

    def rows_of(ids: list[str]) -> list[RecordRow]:
        """Return those that may be shown, newest first. Most are among the hits, and need not be read again."""
        rows = [by_id[id] for id in ids if id in by_id and by_id[id].standing == "live"]
        if search.successors and (others := [id for id in ids if id not in by_id]):
            rows += r.select(replace(where := search.successors.also("r.id IN ?", others), sql=where.probe))
        return sorted(rows, key=lambda row: row.order, reverse=True)

    def place(hit: Hit, steps: int, *, may_add: bool) -> None:
        wanted = [*(fix.successor for fix in hit.corrections), *(later.id for later in hit.later)] if steps else []
        wanted = [id for id in wanted if id and (may_add or id in found)]
        rows = rows_of(list(filter(None, wanted)))
        for row in sorted(rows, key=lambda row: places.get(row.n, len(places)))[:1]:  # the one that fits the query best
            later = found.get(row.id) or r.records([row], Hit)[0]
            if row.id not in ordered and ordered.keys().isdisjoint(later.sources):
                if row.id not in found:
                    _show_passage(later, passages.split(row.text)[0])
                    later.relevance = hit.relevance
                later.explain = hit.explain and (later.explain or {}) | {
                    "later_on_the_subject": hit.score - later.score
                }
                later.score = hit.score
                place(later, steps - 1, may_add=may_add)
        if not any(hit.id in other.sources for other in ordered.values() if other.origin == "derived"):
            ordered.setdefault(hit.id, hit)

    for number, hit in enumerate(search.hits):
        place(hit, _MOST_LATER, may_add=number < _LEADING)
    search.hits = list(ordered.values())[: search.request.limit]


def add_others_for_path(r: Reader, search: Search) -> None:
    """Append the other records that apply to `path`, since a rule applies to its file whatever the query.

    Constraints come first, then decisions, then the rest, each newest first.
    """
    if not search.request.path:
        return
    where, limit = search.successors or search.where, search.request.limit
    order = "r.kind = 'constraint' DESC, r.kind = 'decision' DESC, r.at DESC, r.n DESC"
    rows = r.select(replace(where, sql=where.probe), order, limit + 1)
    shown = {hit.id for hit in search.hits}
    others = r.records([row for row in rows[:limit] if row.id not in shown], Hit)
    for hit in others:
        _show_passage(hit, passages.split(hit.text)[0])
    search.hits, search.truncated = (search.hits + others)[:limit], len(rows) > limit


def fit_budget(r: Reader, search: Search) -> None:
    if search.request.budget is not None:
        search.hits, was_cut = within_budget(search.hits, search.request.budget)
        search.truncated |= was_cut


def tell_capabilities(r: Reader, search: Search) -> None:
    for capability in () if search.request.similar_to else r.capabilities:
        capability.after_recall(r, search)


STAGES = (
    expand_names,
    rank,
    fold_repeats,
    pick_passages,
    rerank,
    make_hits,
    put_later_first,
    add_others_for_path,
    fit_budget,
    tell_capabilities,
)


def _run(call: Call, request: SearchRequest, query: Query, stages: Sequence[Stage], catch_up: int) -> Search:
    """Run the stages. If at most `catch_up` passages still lack vectors, embed those first."""
    with call.read() as r:
        search = Search(request, query, *_conditions(r, request))
        waiting = vectors.backlog(r.tx, query.model, search.where, _CATCH_UP_PASSAGES + 1) if query.model else 0
        if not (query.model and 0 < waiting <= catch_up):
            for stage in stages:
                stage(r, search)
            is_moments_away = waiting <= _CATCH_UP_PASSAGES_FOR_SIMILAR and call.engine.indexer.is_running
            call.degraded += [_BACKLOG_WARNING] * bool(waiting and not is_moments_away)
            return search
    with suppress(Unavailable):  # a read does not wait for the write lock, and the second run reports the backlog
        call.engine.indexer.drain(query.model, search.where, wait=_LOCK_WAIT_SECONDS)
    return _run(call, request, query, stages, 0)


def _read_query(call: Call, request: SearchRequest) -> Query:
    """Parse the query, and load the models that the search needs. Add a warning for any that is unavailable."""
    engine, text, model = call.engine, request.text, None
    try:
        if request.mode == "hybrid" and text:
            model = engine.loader.get(0 if request.similar_to else engine.download_wait)
    except ModelUnavailable as error:
        if not (request.similar_to and engine.loader.awaits_first_use):
            call.degraded.append(f"Searched by keyword only. {error}")
    if request.similar_to:
        return replace(Query.read(text, request.similar_to.at, model), depth=2 * request.limit)
    query = Query.read(text, times.now() if request.as_of is None else request.as_of, model)
    if model and query.terms and not query.model:
        call.degraded.append(f"Searched by keyword only. {model.name} cannot read the query's script.")
    try:
        return replace(query, reranker=engine.reranker.get(engine.download_wait)) if request.rerank and text else query
    except ModelUnavailable as error:
        call.degraded.append(f"Not reranked. {error}")
        return query


def _conditions(r: Reader, request: SearchRequest) -> tuple[Where, Where | None]:
    """Return the `where` and `successors` conditions for the request's `Search`."""
    where = r.where(request.filters | {"origins": request.filters.get("origins") or RECALLED})
    where = where if request.filters.get("kinds") else conditions.recallable(where)
    if request.similar_to:
        return conditions.live(where, r.now).without_turns().also("r.n <> ?", request.similar_to.n), None
    if r.caller.is_hook:
        where = folderless_turns.exclude(r, where)
    if path := request.path:
        scope = r.where({"space": where.scope})
        where = where.also("r.id IN ?", [id for c in r.capabilities for id in c.records_for_path(r, scope, path)])
    if (moment := request.as_of) is not None:
        return where.also("r.valid_from <= ?", moment) if request.history else conditions.valid_at(where, moment), None
    if request.history:
        return where, None
    current = f"(r.standing = 'superseded' OR r.standing = 'live' AND {conditions.UNEXPIRED})"
    return where.also(current, r.now, r.now), conditions.live(where, r.now)


def _show_passage(hit: Hit, span: tuple[int, int]) -> None:
    hit.passage, hit.offset = hit.text[slice(*span)], span[0]
    hit.partial = len(hit.passage) < len(hit.text)


def _hide_forgotten_words(hit: Hit) -> None:
    """A turn stays when one of its sentences is forgotten. Its card then shows the others only."""
    spans = sorted((fix.span for fix in hit.corrections if fix.span and fix.why == "retracted"), reverse=True)
    for start, stop in ((start - hit.offset, stop - hit.offset) for start, stop in spans):
        if stop > 0 and start < len(hit.passage):
            hit.passage = f"{hit.passage[: max(start, 0)]}[forgotten]{hit.passage[stop:]}"
