"""The results of walking the graph."""

from typing import Any, Literal

from remanent.model.cards import Paint
from remanent.model.records import Link, Record, Shape
from remanent.model.rendering import GLIMPSE, cut, glimpse, link_line, paragraphs, spell, tally
from remanent.model.results import Result


class Hop(Shape):
    link: Link
    record: Record
    path: list[str]
    method: Literal["asserted", "extracted"]
    evidence: list[dict[str, Any]]


class GraphResult(Result):
    record: Record
    hops: list[Hop]
    paths: list[list[str]] = []
    """With `to`: the ids along each way there, shortest first."""
    total: int
    next_cursor: str | None
    truncated: bool

    def render(self, paint: Paint) -> str:
        parts = [glimpse(self.record, paint), *(f"path: {' → '.join(path)}" for path in self.paths)]
        for hop in self.hops:
            quotes = [f"  quote: {cut(spell(quote), GLIMPSE)}" for quote in hop.evidence]
            step = paint(f"hop {len(hop.path) - 1}: {link_line(hop.link)}, {hop.method}", "quiet")
            parts.append("\n".join([step, glimpse(hop.record, paint), *quotes]))
        return paragraphs([*parts, tally(len(self.hops), self.total, "link", self.next_cursor)])
