"""Parsing list arguments that arrive as one string, as they often do from models and shells."""

from typing import Any

from remanent.core.operation import Operation
from remanent.errors import InvalidArgument
from remanent.model.results import Result
from remanent.model.text import parse_json

_MAY_HOLD_COMMAS = ("space", "aliases", "citations")


def with_lists(operation: Operation[..., Result], arguments: dict[str, Any]) -> dict[str, Any]:
    properties = operation.schema["properties"]
    return {
        name: items_of(name, value)
        if isinstance(value, str) and properties.get(name, {}).get("type") == "array"
        else value
        for name, value in arguments.items()
    }


def items_of(name: str, text: str) -> list[Any]:
    """Parse a JSON array or comma-separated items. Refuse a comma if the argument's items may contain one."""
    if text.lstrip().startswith("["):
        return list(parse_json(text, f"`{name}`"))
    if "," in text and name in _MAY_HOLD_COMMAS:
        raise InvalidArgument(
            f"`{name}` is one string with a comma, which may mean one item or several.", "Send a list."
        )
    return [item.strip() for item in text.split(",")]
