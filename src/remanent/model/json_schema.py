"""JSON Schemas in the plain form that every model provider accepts."""

from typing import Any

_DROPPED = ("$defs", "title", "description", "default", "additionalProperties")
_UNBOUNDED = 2**31


def portable(schema: dict[str, Any], definitions: dict[str, Any] | None = None) -> dict[str, Any]:
    """Simplify a schema: inline references, drop keywords that some providers reject, and turn "X or null" into X."""
    definitions = schema.get("$defs", {}) if definitions is None else definitions
    if "$ref" in schema:
        return portable(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        (only,) = (choice for choice in schema["anyOf"] if choice.get("type") != "null")
        return portable(only, definitions)
    plain = {key: value for key, value in schema.items() if key not in _DROPPED and value != _UNBOUNDED}
    if "items" in plain:
        plain["items"] = portable(plain["items"], definitions)
    if "properties" in plain:
        plain["properties"] = {name: portable(value, definitions) for name, value in plain["properties"].items()}
    return plain
