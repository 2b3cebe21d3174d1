"""Following links: from one record outwards, and through the tree of goals."""

from collections import Counter, defaultdict
from typing import Annotated, Literal

from pydantic import Field

from remanent.kernel import walking
from remanent.kernel.reader import Reader, show_link
from remanent.model import times
from remanent.model.arguments import EndTime, Limit, Name, Relations, Spaces
from remanent.model.callers import CONSOLIDATION
from remanent.model.errors import InvalidArgument
from remanent.model.ids import cause_id
from remanent.model.kinds import TURN
from remanent.model.records import Record
from remanent.model.results import Goal, GoalList, Hop, Walked
from remanent.model.spaces import ROOT
from remanent.operations.declaration import operation
from remanent.operations.family import Family
from remanent.operations.paging import page_of
from remanent.store import graph, selection
from remanent.store.database import Where
from remanent.store.rows import RecordRow

_ENDS = {"out": ("source",), "in": ("target",), "both": ("source", "target")}
_MOST_LINKS = 10_000
_PATHS = 10


class Graphs(Family):
    @operation("read", example={"id": "ID", "relations": ["causes"], "direction": "in"})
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
    ) -> Walked:
        """Walk the links from a record, now or in the past; list them as a timeline; or find the paths to another.

        Use it to trace causes and effects, or to see how two things are connected. A path shows a connection, no more.

        Args:
            id: The record's id or ref.
            to: Find the ten shortest paths to this record.
            timeline: Give its own links, ended ones too, in the order that they began.
            as_of: Follow only the links and records that held at this time.
            relations: Follow only these.
            direction: out follows links from it, as to its effects; in follows links to it, as to its causes.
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
            links, records = _passable(r, relations, moment, ended=timeline, history=history or timeline)
            found, complete = graph.neighbourhood(r.tx, start.id, ends, depth, links, records, _MOST_LINKS)
            leaving = walking.ways(found, ends)
            paths, all_paths = walking.between(start.id, goal.id, leaving, depth, _PATHS) if goal else ([], True)
            on_paths = {step.link.id: step for path in reversed(paths) for step in reversed(path)}
            steps = (
                sorted(on_paths.values(), key=lambda s: len(s.path))
                if goal
                else walking.outwards(start.id, leaving, depth)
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
        return Walked(
            record=shown[start.id],
            hops=hops,
            paths=[path[-1].path for path in paths],
            total=len(steps),
            next_cursor=next_cursor,
            truncated=bool(next_cursor) or not (complete and all_paths),
        )

    @operation("read", example={})
    def goals(self, *, space: Spaces | None = None) -> GoalList:
        """Show the tree of goals, parents first, with each one's progress.

        Args:
            space: Spaces, with their descendants.
        """
        with self._call.read() as r:
            where = r.where({"space": space, "kinds": ["goal"]}).also(
                f"r.kind <> '{TURN}' AND r.standing IN ('live', 'retracted')"
            )
            rows = RecordRow.select(r.tx, f"{where.sql} ORDER BY r.priority DESC, r.n", where.params)
            records = dict(zip((row.line for row in rows), r.records(rows, Record), strict=True))
        children = defaultdict(list)
        for line, record in records.items():
            parent = record.data.get("parent")
            children[parent if parent in records else None].append(line)
        goals = []
        stack = [(line, 0) for line in reversed(children[None])]
        while stack:
            line, level = stack.pop()
            stack += [(child, level + 1) for child in reversed(children[line])]
            if (record := records[line]).standing == "live":
                states = Counter(
                    str(c.state if c.standing == "live" else c.standing)
                    for c in map(records.__getitem__, children[line])
                )
                progress = states["completed"] / states.total() if states else float(record.state == "completed")
                goals.append(Goal(record=record, level=level, children=states, progress=progress))
        return GoalList(goals=goals)


def _passable(
    r: Reader, relations: Relations, moment: int | None, *, ended: bool, history: bool
) -> tuple[Where, Where]:
    """The conditions on links and on records."""
    links, records = Where((), "1 = 1", ()), r.where({"space": [ROOT]})
    links = links.also("r.relation IN ?", list(relations)) if relations else links
    if moment is None:
        links = links if ended else links.also("r.valid_until IS NULL")
        return links, records if history else selection.live(records, r.now)
    links = links.also("r.valid_from <= ?", moment)
    links = links if ended else links.also("(r.valid_until IS NULL OR r.valid_until > ?)", moment)
    return links, records if history else selection.valid_at(records, moment)
