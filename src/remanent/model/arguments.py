"""The types of operations' arguments, each with its validation and its JSON Schema."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NotRequired, get_args

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PlainValidator, WithJsonSchema, with_config
from typing_extensions import TypedDict

from remanent.errors import InvalidArgument, TooLarge
from remanent.model import spaces, times
from remanent.model.callers import Access, Origin, Role, check_name
from remanent.model.conversations import messages_of
from remanent.model.kinds import KINDS, STATES
from remanent.model.records import ConfidenceTier
from remanent.model.relations import RELATIONS
from remanent.model.text import MAX_MESSAGES, MAX_QUERY, MAX_TEXT, check_size, quoted, suggest

NEVER = "never"
CLOSED = ConfigDict(extra="forbid")
_STRING = WithJsonSchema({"type": "string"})
_OBJECT = WithJsonSchema({"type": "object"})
_STRINGS = WithJsonSchema({"type": "array", "items": {"type": "string"}})


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is blank")
    return text


def _max_bytes(limit: int, what: str) -> AfterValidator:
    return AfterValidator(partial(check_size, limit=limit, what=what))


def _one_of(names: Collection[str], what: str) -> AfterValidator:
    def check(name: str) -> str:
        if name not in names:
            raise InvalidArgument(f"There is no {what} {quoted(name)}.", suggest(name, names))
        return name

    return AfterValidator(check)


def _as_list(value: object) -> object:
    """Turn a single string, or a set, into a list."""
    return [value] if isinstance(value, str) else list(value) if isinstance(value, set | frozenset) else value


def _at_most(limit: int, what: str) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        if isinstance(value, list) and len(value) > limit:
            raise TooLarge(f"There are {len(value):,} {what}; the limit is {limit:,}.", "Send them in several calls.")
        return _as_list(value)

    return check


def _json_object(value: Mapping[str, Any]) -> Mapping[str, Any]:
    try:
        check_size(text := json.dumps(value, allow_nan=False, ensure_ascii=False), MAX_TEXT, "The data")
    except TypeError as error:
        raise ValueError(str(error)) from None
    return dict(json.loads(text))


def _grant(grant: str) -> str:
    space, _, access = grant.rpartition("=")
    if access not in get_args(Access) or not space or (access == "metrics" and space != spaces.ROOT):
        raise ValueError("expected SPACE=read, SPACE=write, SPACE=admin or /=metrics")
    if "*" in space:
        raise ValueError("there are no wildcards: a grant covers its space's descendants, and / covers all")
    return f"{spaces.normalise(space)}={access}"


def _grants(value: Any) -> Any:
    return [f"{space}={access}" for space, access in value.items()] if isinstance(value, Mapping) else _as_list(value)


def _expiry(value: Any) -> datetime | str:
    return NEVER if value == NEVER else times.parse(value, end_of_day=True)


def _path(value: object) -> Path:
    if not isinstance(value, str | Path) or not str(value):
        raise ValueError("expected a path")
    return Path(value).expanduser()


Words = Annotated[str, _max_bytes(MAX_TEXT, "The text")]
Text = Annotated[Words, AfterValidator(_not_blank)]
Query = Annotated[str, _max_bytes(MAX_QUERY, "The query")]
Line = Annotated[str, _max_bytes(4096, "A title, reason or address")]
Name = Annotated[str, _max_bytes(1024, "A name or id"), AfterValidator(_not_blank)]
Names = Annotated[Sequence[Name], BeforeValidator(_at_most(1000, "names or ids")), _STRINGS]
Space = Annotated[str, AfterValidator(spaces.normalise)]
Spaces = Annotated[Sequence[Space], BeforeValidator(_at_most(100, "spaces")), _STRINGS]
KindName = Annotated[str, _one_of(KINDS, "kind")]
RelationName = Annotated[str, _one_of(RELATIONS, "relation"), WithJsonSchema({"type": "string", "enum": [*RELATIONS]})]
Data = Annotated[Mapping[str, Any], AfterValidator(_json_object), _OBJECT]
Time = Annotated[datetime | date | str, PlainValidator(times.parse), _STRING]
EndTime = Annotated[datetime | date | str, PlainValidator(lambda value: times.parse(value, end_of_day=True)), _STRING]
File = Annotated[Path | str, PlainValidator(_path), _STRING]
PrincipalName = Annotated[str, AfterValidator(check_name)]
Grants = Annotated[
    Sequence[Annotated[str, AfterValidator(_grant)]],
    Field(min_length=1, max_length=100),
    BeforeValidator(_grants),
    _STRINGS,
]
Expiry = Annotated[datetime | date | str, PlainValidator(_expiry), _STRING]
Priority = Annotated[int, Field(ge=1, le=10)]
Confidence = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0, le=2**31)]
Limit = Annotated[int, Field(ge=1, le=1000)]
Relations = Annotated[Sequence[RelationName], BeforeValidator(_as_list)]
Answerer = Literal["rules", "endpoint", "agent"]
Tier = Literal["short", "mid", "long"]

LIFETIMES: dict[Tier, int | None] = {"short": 6 * times.HOUR, "mid": 7 * times.DAY, "long": None}


@with_config(CLOSED)
class SpanInput(TypedDict):
    start: Count
    end: Count


def _check_span(span: SpanInput) -> SpanInput:
    if span["end"] < span["start"]:
        raise ValueError("it ends before it starts")
    return span


SourceSpan = Annotated[SpanInput, AfterValidator(_check_span)]


@with_config(CLOSED)
class StoredSpan(SpanInput):
    line: NotRequired[Count]
    at: NotRequired[int]
    """The date from Git, in microseconds, of a passage that was stored with another."""


@with_config(CLOSED)
class CitationInput(TypedDict):
    uri: Line
    title: NotRequired[Line | None]
    accessed_at: NotRequired[Time | None]
    hash: NotRequired[Name | None]
    span: NotRequired[SourceSpan | None]


def _as_citation(value: object) -> object:
    return {"uri": value} if isinstance(value, str) else value


Citations = Annotated[
    Sequence[Annotated[CitationInput, BeforeValidator(_as_citation)]], BeforeValidator(_at_most(1000, "citations"))
]


@with_config(CLOSED)
class Message(TypedDict):
    """One message of a conversation. Its text is in `text` or `content`."""

    role: Role
    text: NotRequired[Words | None]
    content: NotRequired[Annotated[str | list[dict[str, Any]] | None, _STRING]]
    name: NotRequired[Name | None]
    at: NotRequired[Time | None]
    ref: NotRequired[Name | None]
    data: NotRequired[Data | None]


def _check_has_text(message: Message) -> Message:
    if ("text" in message) == ("content" in message):
        raise ValueError("give its words in one of `text` and `content`")
    return message


_FEW_ENOUGH = BeforeValidator(_at_most(MAX_MESSAGES, "messages"))
_CheckedMessages = Annotated[
    Sequence[Annotated[Message, AfterValidator(_check_has_text)]], BeforeValidator(messages_of)
]
if TYPE_CHECKING:  # a caller may pass any framework's messages; the operation receives `Message` dicts
    Messages = Sequence[Any]
else:
    Messages = Annotated[_CheckedMessages, _FEW_ENOUGH]


class Filters(TypedDict, total=False):
    """The filters that every operation uses to select records.

    Args:
        space: Spaces, with their descendants; / is all.
        kinds: Any of these kinds.
        state: In any of these states.
        tags: With all of these tags.
        origins: Any of these origins.
        session: From this session.
        effort: Of this effort: its id, ref or slug.
        since: From this time (RFC 3339 or a date).
        until: Up to this time.
        confidence_tier: Any of these tiers.
        key: With this key.
        source: From this file, folder or URI; `none` leaves out documents.
        where: Keys of `data`, with values or operators such as $gte.
    """

    space: Spaces | None
    kinds: Annotated[Sequence[KindName], BeforeValidator(_as_list), _STRINGS] | None
    state: Annotated[Sequence[Annotated[str, _one_of(STATES, "state")]], BeforeValidator(_as_list), _STRINGS] | None
    tags: Names | None
    origins: Annotated[Sequence[Origin], BeforeValidator(_as_list)] | None
    session: Name | None
    effort: Name | None
    since: Time | None
    until: EndTime | None
    confidence_tier: Annotated[Sequence[ConfidenceTier], BeforeValidator(_as_list)] | None
    key: Name | None
    source: Annotated[str, Field(max_length=4096)] | None
    where: Data | None
