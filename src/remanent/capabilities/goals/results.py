"""The results of listing goals."""

from remanent.model.cards import Paint
from remanent.model.records import Record, Shape
from remanent.model.rendering import cut, inline
from remanent.model.results import Result
from remanent.model.text import one_line


class Goal(Shape):
    record: Record
    level: int
    children: dict[str, int]
    """The number of child goals in each state. Forgotten children are counted under `retracted`."""
    progress: float


class GoalList(Result):
    goals: list[Goal]

    def render(self, paint: Paint) -> str:
        lines = [
            f"{'  ' * goal.level}{paint(f'[{goal.record.id}]', 'id')} {cut(one_line(goal.record.text), 100)}"
            + f": {goal.record.state}"
            + (f", {goal.progress:.0%} ({inline(goal.children)})" if goal.children else "")
            for goal in self.goals
        ]
        return "\n".join(lines) or "There are no goals."
