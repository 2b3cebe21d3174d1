"""Remanent's own export: JSON Lines with a header, the records, their links and acts, and a closing count."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from remanent.formats.documents import Document
from remanent.formats.files import json_lines
from remanent.model.arguments import (
    Citations,
    Confidence,
    Count,
    Data,
    KindName,
    Line,
    Name,
    Names,
    Priority,
    RelationName,
    SourceSpan,
    Space,
    Time,
)
from remanent.model.callers import Origin, Role
from remanent.model.errors import RemanentError, UnreadableInput
from remanent.model.ids import ID_PATTERN
from remanent.model.records import Shape
from remanent.model.text import MAX_NESTING, MAX_TEXT, clean_all

FORMAT = "remanent"
VERSION = 1

Id = Annotated[str, Field(pattern=ID_PATTERN)]
Word = Annotated[str, Field(pattern="^[a-z_]{1,32}$")]
"""Goes into the journal as it is, so it cannot be free text."""


class Entry(Shape):
    id: Id


class SignedEntry(Entry):
    signer: Annotated[str, Field(pattern="^[0-9a-f]{16}$")] | None = None
    """Kept only with `peer`. Otherwise the importing store signs for it."""
    peer: Name | None = None


class RecordEntry(SignedEntry):
    line: Id
    space: Space
    kind: KindName
    origin: Origin
    author: Name
    text: Annotated[str, Field(min_length=1, max_length=3 * MAX_TEXT)]  # masking a secret can lengthen a text
    at: Time
    created_at: Time
    valid_from: Time
    standing: Literal["live", "superseded", "invalidated", "retracted"]
    state: Word | None = None
    retracted: Literal["directly", "with_sources"] | None = None
    valid_until: Time | None = None
    ended_at: Time | None = None
    expires_at: Time | None = None
    fades_from: Time | None = None
    ref: Name | None = None
    key: Name | None = None
    title: str | None = None
    data: Data | None = None
    tags: Names | None = None
    role: Role | None = None
    speaker: Name | None = None
    session: Name | None = None
    effort: Name | None = None
    depth: Annotated[Count, Field(le=2**30)] = 0
    priority: Priority = 5
    confidence: Confidence = 1.0
    pinned: bool = False
    private: bool = False
    source_uri: str | None = None
    source_span: SourceSpan | None = None
    citations: Citations | None = None
    recall_id: Name | None = None
    feedback: Annotated[int, Field(ge=-(2**30), le=2**30)] | None = None


class LinkEntry(SignedEntry):
    source: Id
    relation: RelationName
    target: Id
    author: Name
    valid_from: Time
    valid_until: Time | None = None
    target_standing: Word | None = None
    target_state: Word | None = None
    waived: list[tuple[Id, Word]] | None = None
    erased: Literal["source", "target"] | None = None
    """This end was erased. The link remains because it explains how the other end stands."""


class ActEntry(Entry):
    record: Id
    action: Word
    at: Time
    author: Name
    state: Word | None = None
    reason: Line | None = None
    recall_id: Name | None = None


ENTRIES: dict[str, type[Entry]] = {"record": RecordEntry, "link": LinkEntry, "act": ActEntry}


def header() -> dict[str, Any]:
    return {"type": "header", "format": FORMAT, "version": VERSION}


def footer(entries: int) -> dict[str, Any]:
    return {"type": "end", "entries": entries}


class Archive:
    """An export on disk. It can be read more than once; `skipped` and `complete` describe the latest reading."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self.skipped: Counter[str] = Counter()
        self.complete = False

    def __iter__(self) -> Iterator[Entry]:
        self.skipped, self.complete = Counter(), False
        with self._document.text() as text:
            lines = json_lines(text, self.skipped)
            self._check_header(next(lines, {}))
            count = 0
            for line in lines:
                kind = str(line.pop("type", None))
                if kind in ("header", "end"):  # exports may have been joined end to end
                    self.complete, count = kind == "end" and line.get("entries") == count, 0
                elif kind not in ENTRIES:
                    self.skipped["a line of an unknown type"] += 1
                else:
                    count += 1
                    try:
                        yield ENTRIES[kind].model_validate(clean_all(line, MAX_NESTING + 1))
                    except ValidationError as error:
                        self.skipped[f"a {kind} whose `{str(error.errors()[0]['loc'][0])[:40]}` is not valid"] += 1
                    except RemanentError as error:
                        self.skipped[f"a {kind} that is not valid ({error.code})"] += 1

    def _check_header(self, line: dict[str, Any]) -> None:
        if line.get("format") != FORMAT:
            raise UnreadableInput(
                f"{self._document.name} is not a Remanent export.", "Name a file that `export` wrote."
            )
        if str(line.get("version")) != str(VERSION):
            raise UnreadableInput(
                f"{self._document.name} has format version {str(line.get('version'))[:20]}, not {VERSION}.",
                "Upgrade Remanent.",
            )
