"""The items that importers yield, and the helpers that importers share."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, TypeVar

from remanent.model import speech, times
from remanent.model.callers import Role
from remanent.model.text import MAX_TEXT, clean

Skipped = Counter[str]
"""Counts of skipped input, by reason."""
Json = dict[str, Any]
T = TypeVar("T")

OPTED_OUT = "a turn from a project that has opted out"
FORGOTTEN = "a record that was forgotten or erased here"
INVALID = "a record that is not valid"
NO_TEXT = "a file with no text in it"

MORE_PAGES = "The export is one page of several: it names a `next` page. Export and import the others too."
UNREAD_TIME = "Some messages have a time that could not be read, and were dated now."
WARNINGS = (MORE_PAGES, UNREAD_TIME)
"""Importers count these as they count what they skip, but they are reported as warnings."""
UNREAD_DATE = "unread date: "
"""Likewise, followed by the date as it was written and its file."""
_MOST_NAMED = 5

_PART_CHARACTERS = MAX_TEXT // 4  # characters, of up to four bytes each
_BATCH_ITEMS, _BATCH_CHARACTERS = 1000, 2 << 20
_TEXT_BLOCKS = ("text", "input_text", "output_text")


@dataclass(frozen=True)
class TurnItem:
    role: Role
    text: str
    ref: str
    session: str | None
    at: datetime | None = None
    name: str | None = None
    folder: str | None = None
    """For a coding agent's turn, the working folder of the conversation."""


@dataclass(frozen=True)
class NoteItem:
    """A record that may later change at its source. `ref` identifies it across imports, even if its text changes."""

    ref: str
    text: str
    kind: str = "note"
    title: str | None = None
    at: datetime | None = None
    below: tuple[str, ...] = ()
    """The path segments of the record's space, below the space that is imported into."""
    tags: list[str] = field(default_factory=list)
    data: Json = field(default_factory=dict)
    priority: int = 5
    confidence: float = 1.0
    valid_until: datetime | None = None
    expires_at: datetime | None = None
    source_uri: str | None = None
    span: tuple[int, int, int] | None = None
    """A passage's start and end in characters, and its first line."""


@dataclass(frozen=True)
class FileItem:
    """All the current passages of one file. Each one's ref is `prefix` followed by hexadecimal digits."""

    prefix: str
    notes: list[NoteItem]


@dataclass(frozen=True)
class LinkItem:
    source: str
    relation: str
    target: str
    valid_from: datetime | None = None
    valid_until: datetime | None = None


Item = TurnItem | NoteItem | FileItem | LinkItem


def digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="replace")).hexdigest()[:20]


def words_of(content: Any, role: str, skipped: Skipped) -> str:
    """Return the text of a string or a list of content blocks, without private text or text that a client injected."""
    texts = []
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, dict) and str(block.get("type")).lower() in _TEXT_BLOCKS:
            block = block.get("text")
        if isinstance(block, str):
            texts.append(speech.spoken(clean(block), role).strip())
    text = speech.without_private("\n\n".join(filter(None, texts)))
    if not text:
        skipped["a message with no speech in it"] += 1
    return text


def parts_of(ref: str, text: str) -> list[tuple[str, str]]:
    """Split a text into parts that each fit in one record, and return each part's ref and text."""
    parts, start = [], 0
    while len(text) - start > _PART_CHARACTERS:
        stop = (
            max(text.rfind(space, start + _PART_CHARACTERS // 2, start + _PART_CHARACTERS) for space in "\n ") + 1
            or start + _PART_CHARACTERS
        )
        parts.append(text[start:stop])
        start = stop
    return [(f"{ref}{number or ''}", part) for number, part in enumerate([*parts, text[start:]]) if part.strip()]


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    """Group items into batches that are small enough, in count and in text, for one transaction."""
    batch: list[T] = []
    size = 0
    for item in items:
        batch.append(item)
        size += sum(len(getattr(part, "text", "")) for part in getattr(item, "notes", [item]))
        if len(batch) == _BATCH_ITEMS or size > _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def for_guards(batch: list[Any]) -> list[Json]:
    """Return the batch's items that have text, in the form that guards are shown."""
    items = [part for item in batch for part in getattr(item, "notes", [item]) if hasattr(part, "text")]
    return [{name: getattr(item, name, None) for name in ("kind", "role", "title", "text")} for item in items]


def label(value: Any) -> str | None:
    """Clean an outside id or name and cut it to 200 characters. Return None if it is empty, or not a string or int."""
    return clean(str(value)).strip()[:200] or None if isinstance(value, str | int) else None


def string(value: Any) -> str:
    """Return a value as text: a string itself, a number's digits, or an object's `text` or `content`. Else ""."""
    if isinstance(value, dict):
        value = value.get("text") or value.get("content")
    return str(value) if isinstance(value, str | int | float) and not isinstance(value, bool) else ""


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def listing(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def moment(value: Any) -> datetime | None:
    """Parse RFC 3339, or seconds or milliseconds since 1970. Return None for anything else."""
    try:
        if isinstance(value, str) and "-" in value:
            return times.parse(value)
        seconds = float(value)
        return datetime.fromtimestamp(seconds / 1000 if seconds > 1e11 else seconds, UTC)
    except (TypeError, ValueError, OverflowError, OSError):
        return None


def take_warnings(skipped: Skipped) -> list[str]:
    """Remove the warnings from the counts of what was skipped, and return them."""
    warnings = [warning for warning in WARNINGS if skipped.pop(warning, 0)]
    dates = [key.removeprefix(UNREAD_DATE) for key in list(skipped) if key.startswith(UNREAD_DATE) and skipped.pop(key)]
    more = f", and {len(dates) - _MOST_NAMED:,} more" * (len(dates) > _MOST_NAMED)
    return warnings + [
        "These dates can be read in two ways or not at all, so each file has the date of its last change:"
        f" {', '.join(dates[:_MOST_NAMED])}{more}. Write them as YYYY-MM-DD."
    ] * bool(dates)
