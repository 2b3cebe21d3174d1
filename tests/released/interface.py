"""The public interface as a set of lines. Run this to add what is new to interface.txt; it never removes a line."""

import inspect
import json
from dataclasses import fields
from pathlib import Path

import click

import remanent
from remanent import errors, results
from remanent.errors import ERRORS
from remanent.memory import OPERATIONS
from remanent.model.kinds import KINDS
from remanent.model.relations import RELATIONS
from remanent.settings import Settings
from remanent.surfaces import mcp
from remanent.surfaces.cli import main

PINNED = Path(__file__).with_name("interface.txt")
_PROSE = ("description", "title", "enum", "examples")


def lines():
    yield from python()
    yield from operations()
    yield from commands()
    yield from (f"mcp tool {tool.name}" for tool in mcp.tools())
    yield from (f"error {code}: status {error.status}" for code, error in ERRORS.items())
    yield from (f"setting {field.name}" for field in fields(Settings) if field.name != "libpq")
    yield from (f"relation {name}" for name in RELATIONS)
    for name, kind in KINDS.items():
        yield f"kind {name}: requires {list(kind.required)}"
        yield from (f"kind {name}: state {state}" for state in kind.states)


def python():
    from remanent.langgraph import RemanentStore

    memory = remanent.Memory
    yield from (f"python remanent.{name}" for name in remanent.__all__)
    yield from (f"python remanent.errors.{name}" for name in errors.__all__)
    yield from (f"python remanent.results.{name}" for name in results.__all__)
    yield from (f"python Memory.{name}" for name in dir(memory) if not name.startswith("_"))
    yield from (f"python Message[{key}]" for key in remanent.Message.__annotations__)
    for callable in (memory, memory.within, memory.call, remanent.Guard, remanent.Embedder.embed, RemanentStore):
        for place, parameter in enumerate(inspect.signature(callable).parameters.values()):
            position = "" if parameter.kind is parameter.KEYWORD_ONLY else f" at {place}"
            yield f"python {callable.__qualname__}({parameter.replace(annotation=parameter.empty)}){position}"


def operations():
    for name, operation in OPERATIONS.items():
        result = operation.result.model_json_schema(mode="serialization")
        yield f"operation {name}: needs {operation.access}, requires {sorted(operation.required)}"
        yield f"operation {name}: in the family {operation.family}"
        yield from (f"operation {name}: takes {word} at {place}" for place, word in enumerate(operation.positional))
        yield from _properties(f"operation {name}", operation.schema)
        yield f"operation {name}: returns {operation.result.__name__}"
        for shape, schema in {operation.result.__name__: result, **result.get("$defs", {})}.items():
            yield from _properties(f"result {shape}", schema)


def commands():
    """An operation's own flags follow from its arguments, so only their other spellings are listed."""
    context = click.Context(main.remanent)
    shared = {flag for parameter in main.remanent.params for flag in parameter.opts}
    yield from (f"command remanent {flag}" for flag in shared)
    for name in main.remanent.list_commands(context):
        yield f"command remanent {name}"
        is_operation = name.replace("-", "_") in OPERATIONS
        for option in main.remanent.get_command(context, name).params:
            derived = {"--" + option.name.replace("_", "-")} if is_operation and option.name != "yes" else set()
            flags = {flag for flag in option.opts if flag.startswith("-")} - shared - derived
            yield from (f"command remanent {name} {flag}" for flag in flags)


def _properties(owner, schema):
    for name, field in schema.get("properties", {}).items():
        yield f"{owner}.{name}: {json.dumps(_bare(field), sort_keys=True)}".replace('"', "").replace("#/$defs/", "")
        choices = field.get("enum") or field.get("items", {}).get("enum") or ()
        if not set(choices) >= KINDS.keys() and not set(choices) >= set(RELATIONS):
            yield from (f"{owner}.{name}: may be {choice}" for choice in choices)


def _bare(schema):
    if isinstance(schema, dict):
        return {key: _bare(value) for key, value in schema.items() if key not in _PROSE}
    return list(map(_bare, schema)) if isinstance(schema, list) else schema


if __name__ == "__main__":
    known = PINNED.read_text().splitlines() if PINNED.exists() else []
    PINNED.write_text("".join(f"{line}\n" for line in sorted({*known, *lines()})))
