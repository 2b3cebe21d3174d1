"""Following links: from one record outwards, and through the tree of goals."""

from collections import Counter, defaultdict
from typing import Annotated, Literal

from pydantic import Field

from remanent.kernel.reader import show_link
from remanent.model.arguments import Limit, Name, Relations, Spaces
from remanent.model.callers import CONSOLIDATION
from remanent.model.ids import cause_id
from remanent.model.kinds import TURN
from remanent.model.records import Record
from remanent.model.relations import RELATIONS
from remanent.model.results import Goal, GoalList, Hop, Walked
from remanent.operations.declaration import operation
from remanent.operations.family import Family
from remanent.operations.paging import page_of
from remanent.store.rows import RecordRow

_ENDS = {"out": ("source",), "in": ("target",), "both": ("source", "target")}


class Graphs(Family):
    @operation("read", example={"id": "ID", "relations": ["causes"], "direction": "in"})
    def graph(
        self,
        id: Name,
        *,
        relations: Relations = (),
        direction: Literal["out", "in", "both"] = "both",
        depth: Annotated[int, Field(ge=1, le=10)] = 3,
        history: bool = False,
        limit: Limit = 100,
        cursor: Name | None = None,
    ) -> Walked:
        """Walk the links from a record, such as to trace its causes or effects. A path shows a connection, no more.

        Args:
            id: The record's id or ref.
            relations: Follow only these.
            direction: out follows links from it, as to its effects; in follows links to it, as to its causes.
            depth: Most hops.
            history: Also pass through records that are no longer live.
            limit: Most hops to return.
            cursor: The `next_cursor` of the page before.
        """
        with self._call.read() as r:
            start = r.find(id)
            walked = Walked(record=r.record(start), hops=[], total=0, next_cursor=None, truncated=False)
            paths, followed, frontier = {start.id: [start.id]}, set(), [start.id]
            for _ in range(depth):
                steps = [
                    (link, getattr(link, end), link.target if end == "source" else link.source)
                    for end in _ENDS[direction]
                    for link in r.links(end, frontier, relations or list(RELATIONS))
                ]
                ids = [id for link, _, there in steps for id in (there, cause_id(link.source, link.target))]
                seen = {
                    x.id: x
                    for x in r.records(list(filter(r.sees, r.rows(ids))), Record)
                    if history or x.standing == "live"
                }
                frontier = []
                for link, here, there in steps:
                    if link.id in followed or there not in seen:
                        continue
                    followed.add(link.id)
                    why = seen.get(cause_id(link.source, link.target)) if link.relation == "causes" else None
                    walked.hops.append(
                        Hop(
                            link=show_link(link),
                            record=seen[there],
                            path=[*paths[here], there],
                            method="extracted" if link.author.partition(":")[0] == CONSOLIDATION else "asserted",
                            evidence=why.data.get("evidence", []) if why else [],
                        )
                    )
                    if there not in paths:
                        paths[there] = walked.hops[-1].path
                        frontier.append(there)
        page, walked.next_cursor = page_of(walked.hops, [hop.link.id for hop in walked.hops], limit, cursor)
        walked.total, walked.hops, walked.truncated = len(walked.hops), list(page), bool(walked.next_cursor)
        return walked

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
