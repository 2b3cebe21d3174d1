"""Converting between items and records: the value is the record's `data`, and the indexed fields are its text."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from langgraph.store.base import Item, get_text_at_path

from remanent.errors import InvalidArgument
from remanent.langgraph import names
from remanent.model import cards
from remanent.model.callers import RECALLED
from remanent.model.records import Record
from remanent.model.text import clean_all

CREATED_AT = "$created_at"
INDEXED = "$indexed"
TTL = "$ttl_minutes"

_UNINDEXED = "(not indexed)"


@dataclass(frozen=True)
class Content:
    value: dict[str, Any]
    """The value as given, with tuples turned into lists. The stored value is compared with it to detect changes."""
    text: str
    data: dict[str, Any]


def content_of(value: Mapping[str, Any], fields: Sequence[str] | Literal[False]) -> Content:
    if not isinstance(value, Mapping):
        raise InvalidArgument("An item's value is not a mapping.", "Put it in a dict.")
    try:
        storable = json.loads(json.dumps(clean_all(value), allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InvalidArgument(f"An item's value is not JSON: {error}.", "Convert it first.") from None
    parts = [
        part
        for field in fields or ()
        for part in (_lines(storable) if field == "$" else get_text_at_path(storable, field))
    ]
    text = "\n".join(parts).strip()
    data = {data_key(name): part for name, part in storable.items()}
    return Content(_plain(value), text or _UNINDEXED, data | {INDEXED: bool(text)})


def data_key(name: str) -> str:
    """Escape a leading `$` by doubling it, because keys that start with a single `$` are reserved for the store."""
    return "$" + name if name.startswith("$") else name


def value_of(record: Record) -> dict[str, Any]:
    return {
        name.removeprefix("$"): part for name, part in record.data.items() if name not in (CREATED_AT, INDEXED, TTL)
    }


def item_of(base: str, record: Record) -> Item | None:
    """Convert a record to an item. Return None if it is not live, or was not written by a `RemanentStore`."""
    if record.standing != "live" or record.key is None or record.ref is None:
        return None
    namespace = names.namespace_of(base, record.space)
    if namespace is None or not record.ref.startswith(names.ref_of(record.space, record.key)):
        return None
    created_at = datetime.fromisoformat(record.data[CREATED_AT]) if CREATED_AT in record.data else record.created_at
    return Item(
        namespace=namespace,
        key=names.item_key(record.key),
        value=value_of(record),
        created_at=created_at,
        updated_at=max(created_at, record.created_at),  # a client's clock may be ahead of its server's
    )


def memory_as_item(base: str, record: Record) -> Item | None:
    """Show a live turn, fact or note that no `RemanentStore` wrote as an item, whose key is its id."""
    namespace = names.namespace_of(base, record.space)
    if record.standing != "live" or namespace is None or INDEXED in record.data or record.origin not in RECALLED:
        return None
    value = {"text": record.text, "kind": record.kind, "origin": record.origin, "warnings": cards.warnings(record)}
    return Item(namespace=namespace, key=record.id, value=value, created_at=record.at, updated_at=record.at)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _plain(part) for name, part in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _lines(value: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """Flatten a value into `path: value` lines, because people and agents also read the record's text."""
    if isinstance(value, dict):
        for name in sorted(value):
            yield from _lines(value[name], (*path, name))
    elif isinstance(value, list):
        for part in value:
            yield from _lines(part, path)
    elif value is not None:
        yield f"{'.'.join(path)}: {value}"
