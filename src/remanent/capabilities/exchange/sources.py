"""Detecting each file's format, and passing the file to that format's importer."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from remanent.capabilities.exchange import archive
from remanent.capabilities.exchange.documents import Document
from remanent.capabilities.exchange.importers import chats, markdown, memories
from remanent.capabilities.exchange.importers.codex import Codex
from remanent.capabilities.exchange.importers.transcripts import ClaudeCode
from remanent.capabilities.exchange.items import Item, Json, Skipped
from remanent.capabilities.exchange.json_stream import CUT_SHORT, objects
from remanent.capabilities.exchange.opted_out import OptedOutLines
from remanent.capabilities.exchange.results import Format
from remanent.errors import UnreadableInput
from remanent.files.text import NOT_UNICODE

TEXT = (".md", ".markdown", ".mdx", ".mdc", ".txt", ".text", ".rst")
_JSON = (".json", ".jsonl", ".ndjson", ".zip")
"""A zip is still among the documents only if it is damaged, which reading it then reports."""
EMPTY = "an empty file"
_SNIFFED = 50
"""How many of a file's first JSON objects are examined to detect its format."""
_SLACK_USERS = ("users.json", "org_users.json")

_SIGNS: dict[Format, Callable[[Json], bool]] = {
    "remanent": lambda entry: entry.get("format") == archive.FORMAT,
    "claude-code": ClaudeCode.recognises,
    "codex": Codex.recognises,
    "chatgpt": lambda entry: isinstance(entry.get("mapping"), dict),
    "claude-ai": lambda entry: "chat_messages" in entry,
    "slack": lambda entry: entry.get("type") == "message" and "ts" in entry,
    "server-memory": lambda entry: "entityType" in entry or "relationType" in entry,
    "mem0": lambda entry: "memory" in entry and "id" in entry,
    "ai-memory": lambda entry: entry.keys() >= {"namespace", "content"} or entry.keys() >= {"source_id", "target_id"},
    "messages": lambda entry: (
        isinstance(entry.get("messages"), list)
        or ("role" in entry and not entry.keys().isdisjoint(("text", "content")))
    ),
}


class Source:
    """The documents of one import.

    With `only`, a single file is read as that format, and a folder or zip is filtered to the files in that format.
    """

    def __init__(
        self, documents: Sequence[Document], only: Format | None, opted_out: OptedOutLines, *, lone: bool
    ) -> None:
        self._documents = documents
        self._only = only
        self._lone = lone
        self._opted_out = opted_out
        self._why_unknown = ""
        self.skipped = Skipped()
        self.formats: list[Format] = []

    def format_of(self, document: Document) -> Format | None:
        if self._lone and self._only:
            return self._only
        found: Format | None = None
        self._why_unknown = "a file in another format" if self._only else "a file of no known format"
        if self._lone or document.suffix in _JSON:
            faults, has_entries = Skipped(), False
            for entry in islice(objects(document.text, faults), 1 if document.suffix in TEXT else _SNIFFED):
                has_entries |= bool(entry)
                if found := next((name for name, sign in _SIGNS.items() if sign(entry)), None):
                    break
            if not has_entries:
                self._why_unknown = NOT_UNICODE if NOT_UNICODE in faults else self._why_unknown if faults else EMPTY
            if not found and CUT_SHORT in faults and document.suffix in _JSON and NOT_UNICODE not in faults:
                self._why_unknown = f"Cannot read {document.name}: it is not valid JSON."
        found = found or ("markdown" if document.suffix in TEXT else None)
        return found if self._only in (None, found) else None

    def __iter__(self) -> Iterator[Item]:
        for document in self._documents:
            try:
                if (found := self.format_of(document)) == "remanent":
                    self.skipped["a Remanent export, which is imported by itself"] += 1
                elif found:
                    self.formats += [found] * (found not in self.formats)
                    yield from self._read(found, document)
                elif document.name.rpartition("/")[2] not in _SLACK_USERS:
                    self.skipped[self._why_unknown] += 1
            except UnreadableInput as error:
                if self._lone:
                    raise
                self.skipped[error.message] += 1

    def _read(self, format: Format, document: Document) -> Iterator[Item]:
        skipped = self.skipped
        entries = objects(document.text, skipped)
        match format:
            case "claude-code":
                transcript = ClaudeCode()
                yield from transcript.read(entries, self._opted_out)
                skipped += transcript.skipped
            case "codex":
                rollout = Codex()
                yield from rollout.read(entries, self._opted_out)
                skipped += rollout.skipped
            case "slack":
                yield from chats.slack(entries, skipped, document.name, self._slack_names)
            case "messages":
                yield from chats.messages(entries, skipped, document.name)
            case "markdown":
                yield markdown.file_item(document, skipped)
            case _:
                yield from _READERS[format](entries, skipped)

    @cached_property
    def _slack_names(self) -> dict[str, str]:
        lists = [document for document in self._documents if document.name.rpartition("/")[2] in _SLACK_USERS]
        return chats.slack_names(user for document in lists for user in objects(document.text, Skipped()))


_READERS: dict[Format, Callable[[Iterator[Json], Skipped], Iterator[Item]]] = {
    "chatgpt": chats.chatgpt,
    "claude-ai": chats.claude_ai,
    "server-memory": memories.server_memory,
    "mem0": memories.mem0,
    "ai-memory": memories.ai_memory,
}
