"""The results of walking the graph."""

from typing import Any, Literal

from remanent.model.cards import Paint
from remanent.model.records import Link, Record, Shape
from remanent.model.rendering import SHORT_TEXT, cut, inline, link_line, page_summary, paragraphs, short_card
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
    """With `to`: the record ids along each path to that record, shortest path first."""
    total: int
    next_cursor: str | None
    truncated: bool

    def render(self, paint: Paint) -> str:
        parts = [short_card(self.record, paint), *(f"path: {' → '.join(path)}" for path in self.paths)]
        for hop in self.hops:
            quotes = [f"  quote: {cut(inline(quote), SHORT_TEXT)}" for quote in hop.evidence]
            step = paint(f"hop {len(hop.path) - 1}: {link_line(hop.link)}, {hop.method}", "quiet")
            parts.append("\n".join([step, short_card(hop.record, paint), *quotes]))
        return paragraphs([*parts, page_summary(len(self.hops), self.total, "link", self.next_cursor)])
