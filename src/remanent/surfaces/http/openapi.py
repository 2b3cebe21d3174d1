"""The OpenAPI document, made from the operations' declarations."""

from functools import cache
from typing import Any

from pydantic.json_schema import models_json_schema

from remanent.core import protocol
from remanent.core.results.policy import HeldResult
from remanent.errors import ERRORS
from remanent.memory import OPERATIONS
from remanent.model.results import Result
from remanent.version import __version__

_SCHEMAS = "#/components/schemas/"
_TEXT = {"type": "string"}
_ANY_OBJECT = {"type": "object", "additionalProperties": True}
_OF_A_FILE = ("path", "overwrite", "dry_run")
_ERROR = {
    "type": "object",
    "required": ["error"],
    "properties": {
        "error": {
            "type": "object",
            "required": ["code", "message", "hint"],
            "properties": {"code": _TEXT | {"examples": [*ERRORS]}, "message": _TEXT, "hint": _TEXT},
        }
    },
}

_WITHIN = {
    "name": "Remanent-Within",
    "in": "header",
    "description": "Confines the request to one space, and makes that the default. Percent-encode each segment, as in"
    " `users/${encodeURIComponent(id)}`: any id then names a space of its own.",
    "schema": _TEXT,
}


@cache
def document() -> dict[str, Any]:
    served = [operation for operation in OPERATIONS.values() if operation.downloadable or not operation.on_disk]
    shapes: list[type[Result]] = [HeldResult, *(o.result for o in served)]
    results, definitions = models_json_schema(
        [(result, "serialization") for result in dict.fromkeys(shapes)],
        ref_template=_SCHEMAS + "{model}",
    )
    failure = {"description": "A failure, with a stable code.", **_json({"$ref": _SCHEMAS + "Error"})}
    held = {"description": "It waits for approval.", **_json(results[HeldResult, "serialization"])}
    paths = {
        f"/v1/{o.name}": {
            "post": {
                "operationId": o.name,
                "tags": [o.family],
                "summary": o.summary,
                "description": f"{o.description} Needs {o.access} access.",
                "parameters": [{"$ref": "#/components/parameters/Within"}],
                "requestBody": {
                    "required": bool(o.required),
                    **_json(_typed(o.schema) | {"additionalProperties": False}, example=o.example),
                },
                "responses": {
                    "200": {"description": "The result.", **_json(results[o.result, "serialization"])},
                    **({} if o.access == "read" else {"202": held}),
                    "4XX": failure,
                    "503": failure,
                },
            }
        }
        for o in served
    }
    for o in (o for o in served if o.downloadable):
        post: Any = paths[f"/v1/{o.name}"]["post"]
        filters = {name: part for name, part in _typed(o.schema)["properties"].items() if name not in _OF_A_FILE}
        post["requestBody"] = _json({"type": "object", "properties": filters, "additionalProperties": False})
        post["responses"]["200"] = {"description": "The file, as a stream.", "content": {protocol.JSON_LINES: {}}}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Remanent",
            "version": __version__,
            "description": f"A body is at most {protocol.MAX_BODY >> 20} MiB.",
        },
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": definitions["$defs"] | {"Error": _ERROR},
            "parameters": {"Within": _WITHIN},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _typed(schema: dict[str, Any]) -> dict[str, Any]:
    """Adapt a schema for generators of types, which take an object with no properties for an empty one."""
    if "items" in schema:
        is_message = "role" in schema["items"].get("properties", ())
        return schema | {"items": _ANY_OBJECT if is_message else _typed(schema["items"])}
    if "properties" in schema:
        return schema | {"properties": {name: _typed(part) for name, part in schema["properties"].items()}}
    return schema | _ANY_OBJECT if schema.get("type") == "object" else schema


def _json(schema: dict[str, Any], **more: Any) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema, **more}}}
