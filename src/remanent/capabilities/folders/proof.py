"""Reading and writing one effort record as a file in Proof's format (github.com/FlatbreadLabs/flatbread).

Remanent adds four front matter keys for data that Proof has no key for. Proof preserves them.

- `remanent`: the record's other fields, as JSON.
- `dormant`: links with a retracted record at either end, which Proof strips from its own keys.
- `acknowledged`: sources that were already dead when the record was linked to them.
- `state_before`: the state that a decision had before it was superseded.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any

from pydantic import Field, ValidationError

from remanent.errors import RemanentError
from remanent.files import front_matter
from remanent.files.front_matter import Document, Malformed
from remanent.model import efforts, times
from remanent.model.arguments import Citations, Confidence, Data, Line, Name, Names, Priority, SourceSpan, Time
from remanent.model.kinds import COMPACTION, EFFORT, KINDS
from remanent.model.records import Shape
from remanent.model.text import MAX_TEXT, canonical, check_size, clean_all, parse_json, quoted
from remanent.patterns import regex

RELATIONS = (
    *("derives_from", "supersedes", "invalidates", "resolved_by", "rejected_by", "mitigated_by", "evidence"),
    *("cites", "blob"),
)
MIRRORS = {"superseded_by": "supersedes", "invalidated_by": "invalidates"}
"""The keys that record a link in its target's file, each with the relation that it is the reverse of."""

_KEY_ORDER = (
    *("id", "effort", "title", "slug", "kind", "status", "state", "role", "blob", "created_at", "produced_in"),
    *("created_by", "retracted", "retracted_at", "retracted_reason", "derives_from", "supersedes", "superseded_by"),
    *("invalidates", "invalidated_by", "resolved_by", "rejected_by", "mitigated_by", "evidence", "cites"),
)
_SINGLE_VALUED = ("rejected_by", "mitigated_by", "blob")
_RESERVED = {*_KEY_ORDER, "reopen_history", "remanent", "dormant", "acknowledged", "state_before"} - {
    "slug",
    "kind",
    "role",
}
_CONFLICT_MARKER = regex(r"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)
_ID = regex(r"\w[\w.-]{0,200}")

Link = tuple[str, str]
"""The name of a relation or of its reverse (see `MIRRORS`), and the id at the link's other end."""


class Extras(Shape):
    """The fields that are stored as JSON under the `remanent` key."""

    ref: Name | None = None
    key: Name | None = None
    data: Data | None = None
    tags: Names | None = None
    priority: Priority = 5
    confidence: Confidence = 1.0
    pinned: bool = False
    valid_from: Time | None = None
    valid_until: Time | None = None
    expires_at: Time | None = None
    source_uri: Line | None = None
    source_span: SourceSpan | None = None
    citations: Citations | None = None


class Content(Shape):
    """The part of a file that identifies a version of a record. Any change to it makes a new version."""

    id: str
    kind: str
    effort: Name | None
    title: Annotated[Line, Field(min_length=1)]
    text: str
    created_at: Time
    produced_in: Name | None
    created_by: Name | None
    fields: Data
    """The fields that the record's kind declares, and any keys that neither Proof nor Remanent knows."""
    extras: Extras

    @cached_property
    def canonical_json(self) -> str:
        """The content as canonical JSON, for hashing."""
        return canonical(self.model_dump(mode="json", exclude_defaults=True, warnings=False))


@dataclass
class Status:
    """The part of a file that can change without making a new version."""

    state: str | None
    superseded: bool = False
    """Whether the file's state is "superseded", which Proof writes in place of a superseded decision's own state."""
    links: set[Link] = field(default_factory=set)
    retraction: tuple[int, str] | None = None
    """When the record was forgotten, in microseconds, and why."""
    reopenings: list[tuple[int, str, str]] = field(default_factory=list)
    """For each time that a rejected decision was reopened: the time, the reason, and the id of the rejecting record."""
    acknowledged: set[tuple[str, str]] = field(default_factory=set)


@dataclass(frozen=True)
class File:
    path: str
    document: Document
    content: Content
    status: Status


def path_of(kind: str, id: str) -> str:
    return f"{'finding' if kind == COMPACTION else kind}s/{id}.md"


def read(path: str, text: str) -> File:
    """Parse a file, or raise `Malformed`. The first folder in `path`, such as `decisions`, gives the record's kind."""
    if _CONFLICT_MARKER.search(text):
        raise Malformed("has conflict markers")
    document = front_matter.read(text)
    try:
        keys = clean_all(document.keys)
        content = _content(path.partition("/")[0].removesuffix("s"), keys, clean_all(document.body))
        return File(path, document, content, _status(content, keys))
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"])) or "remanent"
        raise Malformed(f"lacks a valid {quoted(place)}") from None
    except RemanentError as error:
        raise Malformed(f"is not valid: {error.message.rstrip('.')}") from None


def write(old: File | None, content: Content, status: Status, retracted: Collection[str]) -> str:
    """Return a file's new text, changing as little of `old` as possible. `retracted` holds forgotten records' ids."""
    keys = dict(old.document.keys) if old else {}
    same = old is not None and old.content == content
    if not same:
        keys = {name: value for name, value in keys.items() if name in _RESERVED} | _content_keys(content)
    if not old or (old.status.state, old.status.superseded) != (status.state, status.superseded):
        keys[_state_key(content.kind)] = "superseded" if status.superseded else status.state
        keys["state_before"] = status.state if status.superseded else None
    if not old or old.status.retraction != status.retraction:
        at, reason = status.retraction or (None, None)
        keys |= {"retracted": at is not None, "retracted_at": at and _time(at), "retracted_reason": reason}
    if not old or old.status.reopenings != status.reopenings:
        keys["reopen_history"] = [
            {"at": _time(at), "reason": reason, "rejected_by": by} for at, reason, by in status.reopenings
        ]
    dormant = {link for link in status.links if status.retraction or link[1] in retracted}
    lists = {
        name: [id for relation, id in status.links - dormant if relation == name] for name in (*RELATIONS, *MIRRORS)
    }
    lists["dormant"] = [" ".join(link) for link in dormant]
    lists["acknowledged"] = ["@".join(pair) for pair in status.acknowledged]
    for name, items in lists.items():
        if set(items) != set(_strings(keys, name)):
            keys[name] = min(items) if name in _SINGLE_VALUED and items else sorted(items)
    before = old.document.keys if old else {}
    keys = {
        name: value
        for name, value in keys.items()
        if value or name not in _RESERVED or (name in before and before[name] == value)
    }
    if old:
        return old.document.edited(keys, _KEY_ORDER, None if same else content.text)
    return front_matter.write(keys, _KEY_ORDER, content.text)


def _content(kind: str, keys: dict[str, Any], body: str) -> Content:
    fields = {name: value for name, value in keys.items() if name not in _RESERVED}
    if kind == "finding" and fields.get("kind") == COMPACTION:
        kind = fields.pop("kind")
    for name in ("id", *["effort"] * (kind != EFFORT)):
        if not isinstance(keys.get(name), str) or not _ID.fullmatch(keys[name]):
            raise Malformed(f"lacks a valid {name!r}")
    text_values = {
        name: None if keys.get(name) is None or isinstance(keys[name], list | dict) else str(keys[name]).strip() or None
        for name in ("title", "produced_in", "created_by")
    }
    fields |= {name: str(fields[name]) for name in KINDS[kind].fields if isinstance(fields.get(name), int | float)}
    return Content.model_validate(
        {
            "id": keys["id"],
            "kind": kind,
            "effort": None if kind == EFFORT else keys["effort"],
            "text": check_size(body, 3 * MAX_TEXT, "The body") if body.strip() else text_values["title"] or "",
            "created_at": keys.get("created_at"),
            "fields": fields,
            "extras": parse_json(str(keys.get("remanent") or "{}"), "`remanent`"),
            **text_values,
        }
    )


def _content_keys(content: Content) -> dict[str, Any]:
    extras = content.extras.model_dump(mode="json", exclude_defaults=True, warnings=False)
    return {
        **content.fields,
        **({"kind": COMPACTION} if content.kind == COMPACTION else {}),
        **content.model_dump(include={"id", "effort", "title", "produced_in", "created_by"}),
        "created_at": _time(times.micros(content.created_at)),
        # A JSON string, not a mapping, because Proof's GraphQL schema needs each key to have one type in every file.
        "remanent": canonical(extras) if extras else None,
    }


def _status(content: Content, keys: Mapping[str, Any]) -> Status:
    kind = KINDS[content.kind]
    key = _state_key(content.kind)
    superseded = content.kind == "decision" and keys.get(key) == "superseded"
    state = (keys.get("state_before" if superseded else key) or kind.first_state) if kind.states else None
    if state and state not in kind.states:
        raise Malformed(f"has the {key} {quoted(str(state))}, which no {content.kind} can have")
    if superseded and "state_before" not in keys:
        state = None
    status = Status(state, superseded, {(name, id) for name in (*RELATIONS, *MIRRORS) for id in _strings(keys, name)})
    for name, _, id in (item.partition(" ") for item in _strings(keys, "dormant")):
        if name in (*RELATIONS, *MIRRORS):
            status.links.add((name, id))
    status.acknowledged = set(efforts.labelled(_strings(keys, "acknowledged")))
    try:
        if keys.get("retracted") is True:
            at = times.parse(keys.get("retracted_at") or content.created_at)
            status.retraction = times.micros(at), str(keys.get("retracted_reason") or "")[:1000]
        status.reopenings = [
            (
                times.micros(times.parse(entry["at"])),
                str(entry.get("reason") or ""),
                str(entry.get("rejected_by") or ""),
            )
            for entry in keys.get("reopen_history") or ()
        ]
    except (ValueError, TypeError, LookupError):
        raise Malformed("has a `retracted_at` or `reopen_history` that cannot be read") from None
    return status


def _state_key(kind: str) -> str:
    return "status" if kind in (EFFORT, "issue") else "state"


def _strings(keys: Mapping[str, Any], name: str) -> list[str]:
    value = keys.get(name) or []
    return [str(item) for item in (value if isinstance(value, list) else [value])]


def _time(micros: int) -> str:
    return times.moment(micros).isoformat(timespec="milliseconds").replace("+00:00", "Z")
