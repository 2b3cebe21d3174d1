"""The results of the operations on efforts."""

from remanent.model.cards import Paint
from remanent.model.records import Record, Shape
from remanent.model.rendering import page_summary, paragraphs, short_card
from remanent.model.results import Result


class Blocker(Shape):
    issue: Record
    decisions: list[Record]
    """The proposed decisions that derive from the issue."""


class BlockerList(Result):
    blockers: list[Blocker]
    total: int
    next_cursor: str | None

    def render(self, paint: Paint) -> str:
        parts = []
        for blocker in self.blockers:
            parts.append(short_card(blocker.issue, paint))
            parts += [
                paint("Proposed for it: ", "quiet") + short_card(decision, paint) for decision in blocker.decisions
            ]
        return paragraphs([*parts, page_summary(len(self.blockers), self.total, "blocker", self.next_cursor)])
