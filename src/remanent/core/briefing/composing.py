"""The one function that builds what a model is shown."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from remanent.core import folderless_turns, recall
from remanent.core.briefing import documents, prompted, standing, tool_use
from remanent.core.briefing.lines import LineWriter
from remanent.core.briefing.page import Page
from remanent.core.call import Call
from remanent.core.reader import Reader
from remanent.core.results.reading import BriefResult
from remanent.model.callers import RECALLED
from remanent.store import conditions
from remanent.store.database import Where
from remanent.store.rows import RecordRow

Moment = Literal["start", "prompt", "tool", "failure"]
BUDGET, STANDING_BUDGET = 1750, 500
"""With a query, the standing part gets this share of the budget. A short one leaves more for the prompt."""


@dataclass(frozen=True)
class BriefRequest:
    """The arguments of `brief`."""

    space: Sequence[str] | None
    budget: int
    query: str | None
    moment: Moment
    given: Sequence[str]
    session: str | None
    compacted_at: int | None


def compose(call: Call, request: BriefRequest) -> BriefResult:
    standing_budget = request.budget if request.query is None else request.budget * STANDING_BUDGET // BUDGET
    subject = prompted.subject_of(request.query or "") if request.moment in ("start", "prompt") else ""
    wanted = recall.SearchRequest(subject, {"space": request.space}, prompted.DEPTH)
    search = recall.candidates(call, wanted, lambda r, where: _narrowed(r, where, request)) if subject else None
    with call.read() as r:
        anything = _narrowed(r, conditions.live(r.where({"space": request.space}), r.now), request)
        where = conditions.recallable(conditions.matching(anything, {"origins": RECALLED}))

        def may_show(ids: list[str]) -> list[RecordRow]:
            return r.select(replace(chosen := where.also("r.id IN ?", ids), sql=chosen.probe))

        said = where.also(f"NOT {conditions.IS_DOCUMENT}")
        page = Page(r, standing_budget if request.moment == "start" else request.budget)
        writer = LineWriter(r, page, request.given, may_show)
        if request.moment == "start":
            standing.write(r, page, writer, where)
            page.room = request.budget - standing_budget
            # Begin anew, so that the prompt gets just what a hook's second call would give it.
            writer = LineWriter(r, page, [*request.given, *page.done().ids], may_show)
        if search:
            sure, others = documents.lines(r, search)
            writer.write([*standing.where_we_stopped(r, where, subject), *sure, *prompted.lines(r, search), *others])
        elif request.moment == "tool":
            writer.write(tool_use.before(r, said, request.query or ""))
        elif request.moment == "failure":
            everywhen = conditions.live(r.where({"space": request.space}), r.now)
            writer.write(tool_use.after_failure(r, said, everywhen, request.query or ""))
        return page.done()


def _narrowed(r: Reader, where: Where, request: BriefRequest) -> Where:
    """Leave out what the conversation itself has said since it was last compacted, because it still holds that."""
    where = where if request.space else folderless_turns.exclude(r, where)
    if request.session is None:
        return where
    # A statement is written later than its turn, and may be after the compaction.
    since = request.compacted_at or 0
    return where.also(
        "(r.session IS NULL OR r.session <> ? OR r.created_at <= ? OR (r.origin = 'derived' AND r.at <= ?))",
        request.session,
        since,
        since,
    )
