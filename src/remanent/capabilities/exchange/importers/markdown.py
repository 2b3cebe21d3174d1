"""The importer for Markdown and plain text, which makes a passage of each section."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from remanent.capabilities.exchange.documents import Document
from remanent.capabilities.exchange.importers.dates import date_in, is_ambiguous
from remanent.capabilities.exchange.items import (
    NO_TEXT,
    UNREAD_DATE,
    FileItem,
    Json,
    NoteItem,
    Skipped,
    digest,
    parts_of,
)
from remanent.model import speech
from remanent.model.text import clean, quoted
from remanent.patterns import regex

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_HIDDEN = "\0"
_COMMENT = regex(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_DATE_KEYS = ("updated", "last_updated", "lastmod", "modified", "date", "created")
_DATE_LINE = regex(r"^\W{0,6}(?:date|(?:last )?updated)\W{0,3}:(.{0,40})", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Section:
    headings: tuple[str, ...]
    """Its own heading, after those that it lies under."""
    start: int
    body: int
    stop: int


class Outline:
    """A file's front matter and sections. Offsets count characters, with each line ending as one."""

    def __init__(self, text: str, name: str) -> None:
        from remanent.files import front_matter  # YAML is slow to import

        self.name = name
        self._text = _hide_private(clean(text))
        self.keys, self._body = front_matter.read_leniently(self._text.replace(_HIDDEN, " "))
        self.sections = list(self._split())

    def words(self, start: int, stop: int) -> str:
        return self._text[start:stop].replace(_HIDDEN, "").strip()

    def line_at(self, offset: int) -> int:
        return self._text.count("\n", 0, offset) + 1

    @property
    def tags(self) -> list[str]:
        return [tag[:200] for tag in re.findall(r"\w[\w/-]*", flattened(self.keys.get("tags")))]

    @property
    def date(self) -> datetime | None:
        """The date that the file states: in its front matter, on a line near its top, or in its name."""
        return next(filter(None, map(date_in, [*self._stated_dates(), self.name])), None)

    @property
    def warnings(self) -> list[str]:
        """For `Skipped`: the first date that the file states and that could not be read."""
        stated = [] if self.date else [text for text in self._stated_dates() if re.search(r"\d", text)]
        headings = (heading for section in self.sections for heading in section.headings[-1:])
        unread = [*stated, *filter(is_ambiguous, headings)]
        return [f"{UNREAD_DATE}{quoted(text.strip('*_ '))} in {self.name}" for text in unread[:1]]

    def passages(self, prefix: str, uri: str) -> list[NoteItem]:
        """Return a note for the front matter, and one for each section that has a body."""
        notes, date, tags = [], self.date, self.tags
        seen: Counter[tuple[str, ...]] = Counter()
        position, line = 0, 1
        for section in filter(self._has_text, self.sections):
            seen[path := section.headings] += 1
            title, at = " › ".join((self.name, *path))[:500], next(filter(None, map(date_in, reversed(path))), date)
            after = section.start
            for ref, part in parts_of(prefix + digest(path, seen[path]), self._text[section.start : section.stop]):
                start = self._text.index(part.strip(), after)
                line, position = line + self._text.count("\n", position, start), start
                span = start, (after := start + len(part.strip())), line
                if words := part.replace(_HIDDEN, "").strip():
                    notes.append(NoteItem(ref, words, title=title, at=at, tags=tags, source_uri=uri, span=span))
        properties: Json = {key: value for key, value in self.keys.items() if flattened(value)}
        if properties.keys() - {"tags"} or (properties and not notes):
            text = "\n".join(f"{key}: {flattened(value)}" for key, value in properties.items())
            notes[:0] = [
                NoteItem(
                    ref,
                    part,
                    title=self.name,
                    at=date,
                    tags=tags,
                    data=properties,
                    source_uri=uri,
                    span=(0, self._body, 1),
                )
                for ref, part in parts_of(prefix + digest("front matter"), text)
            ]
        return notes

    def _stated_dates(self) -> list[str]:
        keys = {key.lower(): value for key, value in self.keys.items()}
        lines = _DATE_LINE.findall(self._text, self._body, self._body + 600)
        return [*(flattened(keys.get(key)) for key in _DATE_KEYS), *lines]

    def _has_text(self, section: Section) -> bool:
        is_lone_heading = section is self.sections[-1] and len(section.headings) == 1
        return bool(self.words(section.body, section.stop)) or is_lone_heading

    def _split(self) -> Iterator[Section]:
        source = self._text[self._body :]
        starts = list(accumulate((len(line) + 1 for line in source.split("\n")), initial=self._body))
        shown = source.replace(_HIDDEN, "\1").replace("\r", " ")
        tokens = _parser(self.name.endswith(".rst")).parse(shown)
        headings: dict[int, str] = {}
        start = body = self._body
        comment_end = 0
        for opening, inline in pairwise(tokens):
            first, last = (starts[line] for line in opening.map or (0, 0))
            if opening.type == "inline" and "<!--" in (code_free := re.sub(r"`[^`]*`", "", opening.content)):
                # Markdown ends a paragraph at a `#` line even within a comment, but its writer meant to hide it.
                is_open = "-->" not in code_free.rpartition("<!--")[2]
                comment_end = max(comment_end, self._text.find("-->", last) * is_open)
            if opening.type == "heading_open" and opening.level == 0 and first >= comment_end:
                yield Section(tuple(headings.values()), start, body, first)
                level, heading = (
                    int(opening.tag[1]),
                    without_comments(inline.content).replace("\1", "").strip().lstrip("=\n"),
                )
                headings = {depth: name for depth, name in headings.items() if depth < level} | {level: heading[:200]}
                start, body = first, min(last, len(self._text))
        yield Section(tuple(headings.values()), start, body, len(self._text))


def file_item(document: Document, skipped: Skipped) -> FileItem:
    """Read a file that is not followed, and so is known by its full path."""
    outline, prefix = Outline(document.read(), unquote(document.uri.rpartition("/")[2])), f"file{digest(document.uri)}"
    notes = [replace(note, at=note.at or document.modified) for note in outline.passages(prefix, document.uri)]
    skipped.update([NO_TEXT] * (not notes) + outline.warnings)
    return FileItem(prefix, notes)


def flattened(value: Any) -> str:
    """Return a value of the front matter as words."""
    if isinstance(value, dict):
        return ", ".join(f"{key}: {text}" for key, inner in value.items() if (text := flattened(inner)))
    if isinstance(value, list):
        return ", ".join(filter(None, map(flattened, value)))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value).strip()


def without_comments(text: str) -> str:
    return _COMMENT.sub("", text)


@cache
def _parser(is_rst: bool) -> "MarkdownIt":
    """Only blocks are parsed. In reStructuredText, an underlined "1. Title" is a heading and no list."""
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable("table").disable(["inline", "text_join", *["list"] * is_rst])


def _hide_private(text: str) -> str:
    """Overwrite private text with `_HIDDEN`, keeping every offset. This precedes splitting, as it may span headings."""
    parts, done = [], 0
    for start, stop in speech.private_spans(text):
        parts += [text[done:start], _HIDDEN * (stop - start)]
        done = stop
    return "".join([*parts, text[done:]])
