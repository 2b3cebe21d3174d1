"""Listing goals."""

from collections import Counter, defaultdict

from remanent.capabilities.goals.capability import GoalsCapability
from remanent.capabilities.goals.results import Goal, GoalList
from remanent.core.operation import Operations, operation
from remanent.model.arguments import Spaces
from remanent.model.kinds import TURN
from remanent.model.records import Record


class Goals(Operations, family="graphs", capability=GoalsCapability):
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
            rows = r.select(where, "r.priority DESC, r.n")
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
