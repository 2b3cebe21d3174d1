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


@cache
def document() -> dict[str, Any]:
    served = [operation for operation in OPERATIONS.values() if not operation.on_disk]
    shapes: list[type[Result]] = [HeldResult, *(o.result for o in served)]
    results, definitions = models_json_schema(
        [(result, "serialization") for result in dict.fromkeys(shapes)],
        ref_template=_SCHEMAS + "{model}",
    )
    failure = {"description": "A failure, with a stable code.", **_json({"$ref": _SCHEMAS + "Error"})}
    paths = {
        f"/v1/{o.name}": {
            "post": {
                "operationId": o.name,
                "tags": [o.family],
                "summary": o.summary,
                "description": f"{o.description} Needs {o.access} access.",
                "requestBody": {
                    "required": bool(o.required),
                    **_json(o.schema | {"additionalProperties": False}, example=o.example),
                },
                "responses": {
                    "200": {"description": "The result.", **_json(results[o.result, "serialization"])},
                    "202": {"description": "It waits for approval.", **_json(results[HeldResult, "serialization"])},
                    "4XX": failure,
                    "503": failure,
                },
            }
        }
        for o in served
    }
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
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _json(schema: dict[str, Any], **more: Any) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema, **more}}}
