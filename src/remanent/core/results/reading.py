"""The results of the operations that read records."""

import json
from datetime import datetime
from typing import Any, Literal

from remanent.model.cards import Paint, card
from remanent.model.records import Act, Hit, Link, Record, Shape
from remanent.model.rendering import SHORT_TEXT, act_line, cut, inline, link_line, page_summary, paragraphs, short_card
from remanent.model.results import (
    Result,
)
from remanent.model.text import one_line, printable

Mode = Literal["hybrid", "keyword"]
ModeUsed = Literal["hybrid", "keyword", "hybrid+rerank", "keyword+rerank"]


class RecallResult(Result):
    hits: list[Hit]
    recall_id: str
    mode: ModeUsed
    tokens: int
    truncated: bool

    def render(self, paint: Paint) -> str:
        parts = []
        for hit in self.hits:
            shares = sorted((hit.explain or {}).items(), key=lambda item: -abs(item[1]))
            sums = f"\nscore {hit.score:.2f}: " + ", ".join(f"{name} {share:+.2f}" for name, share in shares)
            parts.append(card(hit, paint) + (paint(sums, "quiet") if shares else ""))
        if self.truncated:
            parts.append("(Cut to fit the budget or the limit.)")
        return paragraphs(parts) or "Nothing relevant is stored."


class CompactionStatus(Shape):
    head: str | None
    heads: list[str]
    """The ids of the newest compactions. There are several after a merge of branches that each compacted."""
    stale: bool
    changes: int
    recompact: bool


class BriefResult(Result):
    text: str
    tokens: int
    ids: list[str]
    truncated: bool
    compaction: CompactionStatus | None = None
    counts: dict[str, int] = {}
    """For an effort: the number of its records, by kind and by state or standing."""

    def render(self, paint: Paint) -> str:
        note = "\n\n(Cut to fit the budget.)" * self.truncated
        return self.text + note if self.text else "Nothing fits the budget." if note else "Nothing is stored here yet."


class StageStatus(Shape):
    status: Literal["received", "distilled", "gated_out", "done", "set_aside"]
    reason: str | None


class GetResult(Result):
    record: Record
    links: list[Link]
    around: list[Record]
    before: int
    """How many of the turns in `around` came before the record."""
    history: list[Act]
    subject: list[Record] = []
    """The other statements on its subject, the replaced ones too, newest first."""
    stages: dict[str, StageStatus]
    """The record's status in each stage of consolidation. A turn's is under the key `facts`."""
    next_offset: int | None
    truncated: bool

    def render(self, paint: Paint) -> str:
        record = self.record
        shown = {
            "ref",
            "key",
            "tags",
            "data",
            "session",
            "effort",
            "valid_until",
            "expires_at",
            "source_uri",
            "source_span",
            "citations",
        }
        details = [
            f"{name}: {cut(inline(value), 2000)}"
            for name, value in record.model_dump(mode="json", include=shown).items()
            if value
        ]
        details += [link_line(link) for link in self.links] + [act_line(act) for act in self.history]
        details += [
            f"distilling: {step.status} ({step.reason})"
            for name, step in self.stages.items()
            if name == "facts" and step.reason
        ]
        parts = ["\n".join([card(record, paint), *(paint(line, "quiet") for line in details)])]
        if self.next_offset is not None:
            parts.append(f"(The text goes on from offset {self.next_offset}.)")
        if self.subject:
            parts += [paint("On the same subject:", "strong"), *(short_card(other, paint) for other in self.subject)]
        if self.around:
            parts += [paint("Around it:", "strong"), *(short_card(turn, paint) for turn in self.around)]
        return paragraphs(parts)


class RecordList(Result):
    records: list[Record]
    next_cursor: str | None
    total: int | None
    """The number of matching records on all pages. Null above 10,000, and when filtering by staleness."""
    retracted: int | None
    """How many of the total have been forgotten."""

    def render(self, paint: Paint) -> str:
        if not self.records:
            return "No records match."
        count = page_summary(len(self.records), self.total, "record", self.next_cursor, self.retracted)
        return paragraphs([*(short_card(record, paint) for record in self.records), count])


class EntityResult(Result):
    record: Record
    persona: Record | None

    def render(self, paint: Paint) -> str:
        aliases = f"\naliases: {inline(self.record.data.get('aliases') or 'none')}"
        return paragraphs(
            [card(self.record, paint) + paint(aliases, "quiet"), *[card(p, paint) for p in [self.persona] if p]]
        )


class Evidence(Shape):
    id: str
    relation: str
    record: Record | None
    """Null if the record was erased."""
    was: str | None
    """The record's standing when the link to it was made."""
    sources: list["Evidence"] = []
    repeated: bool = False
    """True if the record appears elsewhere in the tree. Its sources are listed only where it first appears."""


class WhyResult(Result):
    record: Record
    sources: list[Evidence]
    history: list[Act]
    truncated: bool

    def render(self, paint: Paint) -> str:
        lines = [short_card(self.record, paint), *(paint(act_line(act), "quiet") for act in self.history)]
        quotes = self.record.data.get("evidence") if self.record.origin == "derived" else None
        lines += [
            paint(f"quote: {cut(inline(quote), SHORT_TEXT)}", "quiet")
            for quote in (quotes if isinstance(quotes, list) else ())
        ]
        lines += _tree(self.sources, paint) or ["It rests on no other record."]
        return "\n".join(lines + ["(The tree goes on; ask why of a record at its edge.)"] * self.truncated)


class SpaceSummary(Shape):
    space: str
    records: int
    live: int
    latest: datetime


class SpaceList(Result):
    spaces: list[SpaceSummary]
    default: str

    def render(self, paint: Paint) -> str:
        width = max((len(found.space) for found in self.spaces), default=0)
        lines = [
            f"{paint(one_line(found.space).ljust(width), 'id')}"
            f"  {found.live:,} live of {found.records:,}, latest {found.latest.date()}"
            for found in self.spaces
        ]
        return "\n".join([*lines, paint(f"Writes go to {one_line(self.default)} unless a space is named.", "quiet")])


class OperationInfo(Shape):
    name: str
    family: str
    access: str
    description: str
    arguments: dict[str, Any]
    """A JSON Schema."""
    example: dict[str, Any]


class DiscoverResult(Result):
    operations: list[OperationInfo] = []
    families: dict[str, list[str]] = {}
    kinds: dict[str, str] = {}
    relations: dict[str, str] = {}
    features: dict[str, str] = {}
    """The actual state of each feature, such as whether search is hybrid or keyword only."""

    def render(self, paint: Paint) -> str:
        parts = []
        for found in self.operations:
            required = found.arguments.get("required", ())
            arguments = [
                f"  {name}{' (required)' if name in required else ''}:"
                f" {'|'.join(schema.get('enum', ())) or schema['type']}. {schema['description']}"
                for name, schema in found.arguments["properties"].items()
            ]
            heading = f"{paint(found.name, 'id')} ({found.access}): {found.description}"
            parts.append("\n".join([heading, *arguments, f"  Example: {json.dumps(found.example)}"]))
        for name in ("families", "kinds", "relations", "features"):
            if entries := getattr(self, name):
                parts.append(
                    "\n".join([paint(name.title(), "strong"), *(f"  {key}: {inline(v)}" for key, v in entries.items())])
                )
        return paragraphs(parts) or "No operation matches."


def _tree(nodes: list[Evidence], paint: Paint) -> list[str]:
    lines = []
    for position, node in enumerate(nodes, 1):
        first, *rest = (short_card(node.record, paint) if node.record else f"[{printable(node.id)}] ERASED").split("\n")
        rest += (
            ["  (its sources are above)"]
            if node.repeated and node.record and node.record.sources
            else _tree(node.sources, paint)
        )
        branch, stem = ("└─ ", "   ") if position == len(nodes) else ("├─ ", "│  ")
        lines += [f"{paint(branch + node.relation, 'quiet')} {first}", *(paint(stem, "quiet") + line for line in rest)]
    return lines
