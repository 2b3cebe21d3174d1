"""The results of export and import."""

from typing import Literal

from remanent.model.cards import Paint
from remanent.model.rendering import SHORT_TEXT, cut, inline
from remanent.model.results import Result
from remanent.model.text import counted, one_line

Format = Literal[
    "remanent",
    "claude-code",
    "codex",
    "chatgpt",
    "claude-ai",
    "slack",
    "server-memory",
    "mem0",
    "ai-memory",
    "messages",
    "markdown",
]


class ExportResult(Result):
    path: str
    records: int
    links: int
    skipped: dict[str, int]


class ImportResult(Result):
    format: str
    """The format that was read. Several formats are joined with commas."""
    spaces: list[str]
    added: int
    duplicates: int
    links: int
    skipped: dict[str, int]
    """Counts of skipped input, by reason."""
    dry_run: bool

    def render(self, paint: Paint) -> str:
        lines = [
            f"{'Would add' if self.dry_run else 'Added'} {counted(self.added, 'record')} and"
            f" {counted(self.links, 'link')} from {self.format}; {self.duplicates:,} known already."
        ]
        lines += [f"Spaces: {cut(inline(self.spaces), SHORT_TEXT)}"] * bool(self.spaces)
        lines += [paint(f"Skipped {count:,}: {one_line(reason)}", "quiet") for reason, count in self.skipped.items()]
        return "\n".join(lines)
