"""The search operations: `recall` for a question, and `brief` for the start of a conversation."""

from typing import Unpack

from remanent.core.briefing.composing import BUDGET, BriefRequest, Moment, compose
from remanent.core.operation import Operations, operation
from remanent.core.recall import SearchRequest, search
from remanent.core.results.reading import BriefResult, Mode, RecallResult
from remanent.errors import InvalidArgument, NotFound
from remanent.model import cards, times
from remanent.model.arguments import Count, EndTime, Filters, Limit, Line, Name, Names, Query, Spaces, Time, Words
from remanent.model.text import quoted

_BRIEF_BUDGET = 1500


class Searching(Operations, family="searching"):
    @operation(
        "read",
        example={"query": "which database is staging on?"},
        default_budget=4000,
        phrasings=("what do we have on this subject?", "find my notes about a topic", "did we ever talk about this?"),
    )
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
    ) -> RecallResult:
        """Search memory for anything about a question or topic, by meaning and keywords, best first.

        No hits means that nothing relevant is stored.

        Args:
            query: A question or topic, in plain words.
            path: Only records that apply to this file.
            limit: Maximum hits.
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
        if not filters.get("effort"):
            self._call.caller.scope(filters.get("space"))  # refuse before the model is loaded
        request = SearchRequest(
            query or "", filters, limit, mode, path, budget, times.micros(as_of), history, rerank, explain
        )
        found = search(self._call, request)
        return RecallResult(
            hits=found.hits,
            recall_id=found.id,
            mode=found.mode,
            tokens=sum(map(cards.cost, found.hits)),
            truncated=found.truncated,
        )

    @operation(
        "read",
        example={"budget": 800},
        phrasings=("catch me up on the project", "get the context at the start of a session"),
    )
    def brief(
        self,
        effort: Name | None = None,
        *,
        space: Spaces | None = None,
        budget: Count | None = None,
        query: Words | None = None,
        moment: Moment = "start",
        given: Names = (),
        session: Name | None = None,
        compacted_at: Time | None = None,
    ) -> BriefResult:
        """What to know before starting: the user's rules, decisions, open work, and what bears on a prompt.

        Args:
            effort: Give this effort's summary and what changed since.
            space: Spaces, with their descendants.
            budget: Most tokens: by default 1,500, or with a query 1,750.
            query: The prompt at hand.
            moment: At `start`, the standing part comes first. Otherwise `query` is a later prompt, a tool's command or
                file, or the error of a failure.
            given: Names that the conversation has been given, to leave out.
            session: The conversation at hand, whose own turns are left out.
            compacted_at: When it was last compacted. Its earlier turns may then be shown.
        """
        budget = (_BRIEF_BUDGET if query is None else BUDGET) if budget is None else budget
        if not effort:
            request = BriefRequest(space, budget, query, moment, given, session, times.micros(compacted_at))
            return compose(self._call, request)
        with self._call.read() as r:
            for found in filter(None, (c.brief_on(r, effort, space, budget) for c in r.capabilities)):
                return found
        raise NotFound(f"There is no effort {quoted(effort)}.", "Give a prompt as `query`.")
