"""The serialised form of records, links and acts, as exports and peers carry them."""

import json
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from remanent.model import times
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
    Space,
    StoredSpan,
    Time,
)
from remanent.model.callers import Origin, Role
from remanent.model.ids import ID_PATTERN
from remanent.model.records import Shape
from remanent.model.text import MAX_TEXT
from remanent.store.rows import Row, pack

Id = Annotated[str, Field(pattern=ID_PATTERN)]
Word = Annotated[str, Field(pattern="^[a-z_]{1,32}$")]
"""A short identifier. It goes into the journal unhashed, so it cannot be free text."""


class Entry(Shape):
    id: Id


class SignedEntry(Entry):
    signer: Annotated[str, Field(pattern="^[0-9a-f]{16}$")] | None = None
    """The signing key's id. It is kept only if `peer` is set; otherwise the importing store signs the entry."""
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
    pin: bool | None = None
    private: bool = False
    source_uri: str | None = None
    source_span: StoredSpan | None = None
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
    """Which end of the link was erased. The link is kept to explain why the other end is stale or has ended."""


class ActEntry(Entry):
    record: Id
    action: Word
    at: Time
    author: Name
    state: Word | None = None
    reason: Line | None = None
    recall_id: Name | None = None


ENTRIES: dict[str, type[Entry]] = {"record": RecordEntry, "link": LinkEntry, "act": ActEntry}


_TIMES = ("at", "created_at", "valid_from", "valid_until", "ended_at", "expires_at", "fades_from")
_JSON = ("data", "tags", "source_span", "citations", "waived")
_FLAGS = ("pinned", "pin", "private")


def entry_of(kind: str, row: Row) -> dict[str, Any]:
    entry: dict[str, Any] = {"type": kind}
    for name in ENTRIES[kind].model_fields:
        if (value := getattr(row, name, None)) is None:
            continue
        if name in _TIMES:
            value = times.moment(value).isoformat().replace("+00:00", "Z")
        entry[name] = json.loads(value) if name in _JSON else bool(value) if name in _FLAGS else value
    return entry


def columns_of(entry: Entry, **changed: str) -> dict[str, Any]:
    def stored(name: str, value: Any) -> Any:
        if isinstance(value, datetime):
            return times.micros(value)
        return pack(value) if name in _JSON else int(value) if name in _FLAGS and value is not None else value

    return {name: stored(name, value) for name, value in entry if name != "erased"} | changed
