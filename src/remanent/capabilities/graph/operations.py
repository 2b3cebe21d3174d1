"""Following links from a record."""

from typing import Annotated, Literal

from pydantic import Field

from remanent.capabilities.graph import traversal
from remanent.capabilities.graph.results import GraphResult, Hop
from remanent.core.operation import Operations, operation
from remanent.core.paging import page_of
from remanent.core.reader import Reader, show_link
from remanent.errors import InvalidArgument
from remanent.model import times
from remanent.model.arguments import EndTime, Limit, Name, Relations
from remanent.model.callers import CONSOLIDATION
from remanent.model.ids import cause_id
from remanent.model.records import Record
from remanent.model.spaces import ROOT
from remanent.store import conditions, graph
from remanent.store.database import Where

_ENDS = {"out": ("source",), "in": ("target",), "both": ("source", "target")}
_MOST_LINKS = 10_000
_MOST_PATHS = 10


class Graph(Operations, family="graphs"):
    @operation(
        "read",
        example={"id": "ID", "relations": ["causes"], "direction": "in"},
        phrasings=("what is connected to this?", "find the connection between two things", "what led to this?"),
    )
    def graph(
        self,
        id: Name,
        *,
        to: Name | None = None,
        timeline: bool = False,
        as_of: EndTime | None = None,
        relations: Relations = (),
        direction: Literal["out", "in", "both"] = "both",
        depth: Annotated[int, Field(ge=1, le=10)] | None = None,
        history: bool = False,
        limit: Limit = 25,
        cursor: Name | None = None,
    ) -> GraphResult:
        """Walk the links from a record, now or in the past; list them as a timeline; or find the paths to another.

        Use it to trace causes and effects, or to see how two things are connected. A path does not prove a cause.

        Args:
            id: The record's id or ref.
            to: Find the ten shortest paths to this record.
            timeline: List only the record's own links, including ended ones, oldest first.
            as_of: Follow only the links and records that were valid at this time.
            relations: Follow only these relations.
            direction: out follows links from the record (to effects); in follows links to it (to causes).
            depth: Most hops; default 3, or 4 with `to`.
            history: Also pass through records that are no longer live.
            limit: Most links on a page.
            cursor: The `next_cursor` of the page before.
        """
        if timeline and (to or depth):
            raise InvalidArgument("A timeline holds one record's own links.", "Leave out `to` and `depth`.")
        depth, ends, moment = depth or (1 if timeline else 4 if to else 3), _ENDS[direction], times.micros(as_of)
        with self._call.read() as r:
            start, goal = r.find(id), r.find(to) if to else None
            links, records = _walk_conditions(r, relations, moment, ended=timeline, history=history or timeline)
            found, complete = graph.neighbourhood(r.tx, start.id, ends, depth, links, records, _MOST_LINKS)
            leaving = traversal.adjacency(found, ends)
            paths, found_all_paths = (
                traversal.between(start.id, goal.id, leaving, depth, _MOST_PATHS) if goal else ([], True)
            )
            on_paths = {step.link.id: step for path in reversed(paths) for step in reversed(path)}
            steps = (
                sorted(on_paths.values(), key=lambda s: len(s.path))
                if goal
                else traversal.outwards(start.id, leaving, depth)
            )
            page, next_cursor = page_of(steps, [step.link.id for step in steps], limit, cursor)
            causes = {s.link.id: cause_id(s.link.source, s.link.target) for s in page if s.link.relation == "causes"}
            rows = r.rows([start.id, *(step.path[-1] for step in page), *causes.values()])
            shown = {record.id: record for record in r.records(list(filter(r.sees, rows)), Record)}
        if not complete:
            self._call.degraded.append(
                f"The walk stopped at {_MOST_LINKS:,} links. Name `relations`, or a lower `depth`."
            )
        hops = [
            Hop(
                link=show_link(link),
                record=shown[path[-1]],
                path=path,
                method="extracted" if link.author.partition(":")[0] == CONSOLIDATION else "asserted",
                evidence=why.data.get("evidence", [])
                if (why := shown.get(causes.get(link.id, ""))) and why.standing == "live"
                else [],
            )
            for link, path in page
        ]
        return GraphResult(
            record=shown[start.id],
            hops=hops,
            paths=[path[-1].path for path in paths],
            total=len(steps),
            next_cursor=next_cursor,
            truncated=bool(next_cursor) or not (complete and found_all_paths),
        )


def _walk_conditions(
    r: Reader, relations: Relations, moment: int | None, *, ended: bool, history: bool
) -> tuple[Where, Where]:
    """Return the SQL conditions that links and records must meet for the walk to pass through them."""
    links, records = Where((), "1 = 1", ()), r.where({"space": [ROOT]})
    links = links.also("r.relation IN ?", list(relations)) if relations else links
    if moment is None:
        links = links if ended else links.also("r.valid_until IS NULL")
        return links, records if history else conditions.live(records, r.now)
    links = links.also("r.valid_from <= ?", moment)
    links = links if ended else links.also("(r.valid_until IS NULL OR r.valid_until > ?)", moment)
    return links, records if history else conditions.valid_at(records, moment)
