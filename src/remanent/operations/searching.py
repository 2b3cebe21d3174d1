"""Finding what matters: recall for a question, brief for the start of a conversation."""

from dataclasses import replace
from typing import Unpack

from remanent.kernel import briefing, strays
from remanent.kernel.reader import Reader
from remanent.kernel.recalling import Conditions, model_for, observe, search
from remanent.model import cards, times
from remanent.model.arguments import Count, EndTime, Filters, Limit, Line, Name, Query, Spaces
from remanent.model.callers import RECALLED
from remanent.model.errors import InvalidArgument, ModelUnavailable
from remanent.model.ids import new_id
from remanent.model.records import Hit
from remanent.model.results import Briefing, Mode, Recalled
from remanent.operations.declaration import operation
from remanent.operations.family import Family
from remanent.search import passages
from remanent.search import query as queries
from remanent.search.budget import within_budget
from remanent.store import selection
from remanent.store.database import Where
from remanent.store.rows import RecordRow


class Searching(Family):
    @operation("read", example={"query": "which database is staging on?"})
    def recall(
        self,
        query: Query | None = None,
        *,
        path: Line | None = None,
        limit: Limit = 10,
        budget: Count | None = None,
        mode: Mode = "hybrid",
        as_of: EndTime | None = None,
        history: bool = False,
        rerank: bool = False,
        explain: bool = False,
        **filters: Unpack[Filters],
    ) -> Recalled:
        """Search memory for anything about a question or topic, by meaning and keywords, best first.

        No hits means that nothing relevant is stored.

        Args:
            query: A question or topic, in plain words.
            path: Only records that govern this file.
            limit: Most hits.
            budget: Most tokens.
            mode: keyword skips the embedding model.
            as_of: Answer as of this past time.
            history: Include replaced and forgotten records.
            rerank: Blend in a cross-encoder, which is slow.
            explain: Give each feature's share of the score.
            origins: Default: user, agent, derived.
        """
        if query is None and not path:
            raise InvalidArgument("`recall` needs `query`.", "Give a question or topic in plain words, or a `path`.")
        filters["origins"] = filters.get("origins") or RECALLED
        moment = times.micros(as_of)
        if not filters.get("effort"):
            self._call.caller.scope(filters.get("space"))  # refuse before the model is loaded

        def conditions(r: Reader) -> tuple[Where, Where | None]:
            where = r.where(filters) if filters.get("kinds") else selection.substantive(r.where(filters))
            where = strays.left_out(where, r.caller) if r.caller.unasked else where
            if path and r.anchors:
                scope = r.where({"space": where.scope})
                where = where.also("r.id IN ?", r.anchors.governing(r.tx, scope, path))
            if moment is not None:
                return (where.also("r.valid_from <= ?", moment) if history else selection.valid_at(where, moment)), None
            if history:
                return where, None
            current = f"(r.standing = 'superseded' OR r.standing = 'live' AND {selection.UNEXPIRED})"
            return where.also(current, r.now, r.now), selection.live(where, r.now)

        outcome = search(self._call, self._asked(query or "", moment, mode, rerank), conditions, limit, explain=explain)
        hits, truncated = outcome.hits, False
        if path:  # a rule holds for its file whether or not it answers the question
            others, truncated = self._governing(conditions, limit)
            hits = (hits + [hit for hit in others if hit.id not in {found.id for found in hits}])[:limit]
        if budget is not None:
            hits, cut = within_budget(hits, budget)
            truncated |= cut
        observe(self._call, recall_id := new_id(), outcome, min(len(hits), len(outcome.hits)))
        return Recalled(
            hits=hits,
            recall_id=recall_id,
            mode=outcome.mode,
            tokens=sum(map(cards.cost, hits)),
            truncated=truncated,
        )

    @operation("read", example={"budget": 800})
    def brief(self, effort: Name | None = None, *, space: Spaces | None = None, budget: Count = 1500) -> Briefing:
        """What to know before starting work: the focus, efforts, blockers, and important and recent records.

        Args:
            effort: Give this effort's summary and what changed since.
            space: Spaces, with their descendants.
            budget: Most tokens.
        """
        with self._call.read() as r:
            if effort:
                return briefing.of_effort(r, r.effort(effort, space), budget)
            where = r.where({"space": space})
            return briefing.of_space(r, where if space else strays.left_out(where, r.caller), budget)

    def _asked(self, query: str, moment: int | None, mode: Mode, rerank: bool) -> queries.Query:
        call = self._call
        model = model_for(call, call.engine.patience) if mode == "hybrid" and query else None
        asked = queries.Query.read(query, times.now() if moment is None else moment, model)
        if model and asked.terms and not asked.model:
            call.degraded.append(f"Searched by keyword only. {model.name} cannot read the query's script.")
        try:
            return (
                replace(asked, reranker=call.engine.reranker.get(call.engine.patience)) if rerank and query else asked
            )
        except ModelUnavailable as error:
            call.degraded.append(f"Not reranked. {error}")
            return asked

    def _governing(self, conditions: Conditions, limit: int) -> tuple[list[Hit], bool]:
        """With no question to rank by: rules first, then the newest."""
        with self._call.read() as r:
            where, heads = conditions(r)
            where = heads or where
            order = "r.kind = 'constraint' DESC, r.kind = 'decision' DESC, r.at DESC, r.n DESC"
            rows = RecordRow.select(r.tx, f"{where.probe} ORDER BY {order} LIMIT ?", [*where.params, limit + 1])
            hits = r.records(rows[:limit], Hit)
        for hit in hits:
            hit.passage = hit.text[slice(*passages.split(hit.text)[0])]
            hit.partial = hit.passage != hit.text
        return hits, len(rows) > limit
