"""A command for each operation, made from its declaration."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from remanent.core.operation import Operation
from remanent.core.results.reading import RecallResult
from remanent.core.results.writing import ChangeResult
from remanent.errors import InvalidArgument
from remanent.files.project import default_spaces
from remanent.model.results import Result
from remanent.model.text import parse_json, quoted
from remanent.settings import Settings
from remanent.surfaces import list_arguments
from remanent.surfaces.cli.console import Console
from remanent.surfaces.served_memory import ServedMemory

_PROSE = ("text", "query", "intent", "reason")
"""Positional arguments that may be typed as several words, or sent on standard input."""
_DOCUMENTS = ("messages", "answer")
"""Positional arguments that are JSON, and may be sent on standard input."""
_SINGULAR = ("kinds", "tags", "origins", "citations", "grants", "relations", "operations", "keys")
"""List options that also accept their singular, such as `--tag` for `--tags`."""


@dataclass
class Invocation:
    """One run of the command line: its console, and the options that may come before or after the command's name."""

    console: Console
    db: str | None = None
    actor: str | None = None
    space: list[str] = field(default_factory=list)

    def settings(self) -> Settings:
        return Settings.load(self.console.environ, db=self.db)

    def spaces(self, settings: Settings) -> list[str]:
        return self.space or (
            [settings.space] if settings.space else default_spaces(self.console.folder, settings.home)
        )

    def open(self, download_wait: float | None = None) -> ServedMemory:
        """Open the store. `download_wait` is how many seconds to wait for the model's first download.

        The default is no limit, since a person is watching.
        """
        settings = self.settings()
        memory = ServedMemory(
            settings.db,
            space=self.spaces(settings),
            project=self.console.folder,
            actor=self.actor,
            background=False,
            lazy=True,
            progress=self.console.progress,
        )
        if memory.engine:
            memory.engine.download_wait = download_wait
        return memory

    def run(self, operation: Operation[..., Result], arguments: dict[str, Any], *, ask: bool = False) -> int:
        if self.space and "space" in (properties := operation.schema["properties"]):
            if len(self.space) > 1 and properties["space"]["type"] == "string":
                raise InvalidArgument(f"`{operation.name}` writes to one space.", "Give --space once.")
            arguments.setdefault("space", self.space if len(self.space) > 1 else self.space[0])
        if (
            operation.access == "read"
            and self.db
            and "://" not in self.db
            and not (self.console.folder / Path(self.db).expanduser()).exists()
        ):
            self.console.say(f"warning: There was no store at {self.db}, so this one is new and empty.")
        with self.open() as memory:
            if ask and "id" not in arguments and not arguments.get("dry_run"):
                preview = memory.run(operation, arguments | {"dry_run": True})
                if isinstance(preview, ChangeResult) and (preview.affected or getattr(preview, "tokens", None)):
                    self.console.confirm(preview, f"{operation.name.title()} them?")
            result = memory.run(operation, arguments)
            searched = self.space or list(memory.caller.defaults)
            is_empty = (
                isinstance(result, RecallResult)
                and not result.hits
                and not memory.records(space=searched, limit=1).records
            )
            if is_empty and (self.space or (memory.engine and memory.records(space=["/"], limit=1).records)):
                self.console.say(
                    f"warning: Nothing is stored in {', '.join(searched)}. `remanent spaces` lists the spaces."
                )
        return self.console.show(result)


def shared_options() -> list[click.Parameter]:
    def keep(context: click.Context, option: click.Parameter, value: Any) -> None:
        if value not in (None, (), False):
            holder = context.obj.console if option.name == "json" else context.obj
            setattr(holder, str(option.name), list(value) if isinstance(value, tuple) else value)

    common: dict[str, Any] = {"callback": keep, "expose_value": False}
    return [
        click.Option(
            ["--space", "-s"],
            multiple=True,
            metavar="SPACE",
            help="Default: this Git project's, and personal.",
            **common,
        ),
        click.Option(["--db"], metavar="STORE", help="The store to use.", **common),
        click.Option(["--as", "actor"], metavar="NAME", help="Act as the agent of this name.", **common),
        click.Option(["--json"], is_flag=True, help="Print the result, or the error, as JSON.", **common),
    ]


def command_for(operation: Operation[..., Result]) -> click.Command:
    properties = {name: schema for name, schema in operation.schema["properties"].items() if name != "space"}
    parameters: list[click.Parameter] = []
    for name in operation.positional:
        metavar = name.upper() if name in operation.required else f"[{name.upper()}]"
        parameters.append(
            click.Argument([f"{name}_word"], nargs=-1 if name in _PROSE else 1, required=False, metavar=metavar)
        )
    parameters += [_option(name, schema, hidden=name in operation.positional) for name, schema in properties.items()]
    if operation.confirm:
        parameters.append(click.Option(["--yes", "-y"], is_flag=True, help="Do not ask before acting on a filter."))

    @click.pass_obj
    def invoke(invocation: Invocation, /, yes: bool = False, **given: Any) -> int:
        for name in operation.positional:
            typed = given.pop(f"{name}_word")
            typed = (" ".join(typed) if typed else None) if isinstance(typed, tuple) else typed
            if typed is not None and given[name] not in (None, ()):
                raise InvalidArgument(f"`{name}` was given twice.", f"Leave out --{name}.")
            given[name] = _from_input(invocation.console, operation, name, given[name] if typed is None else typed)
        arguments = {
            name: _convert(name, properties[name], value) for name, value in given.items() if value not in (None, ())
        }
        return invocation.run(operation, arguments, ask=operation.confirm and not yes)

    described = [
        f"{name.upper()}: {properties[name]['description']}{_stdin_help(name)}" for name in operation.positional
    ]
    return click.Command(
        operation.name.replace("_", "-"),
        callback=invoke,
        params=parameters + shared_options(),
        help="\n\n".join([operation.description, *described]),
        short_help=operation.summary,
    )


def _stdin_help(name: str) -> str:
    return " With -, it is read from standard input." if name in (*_PROSE, *_DOCUMENTS) else ""


def _option(name: str, schema: dict[str, Any], *, hidden: bool) -> click.Option:
    flag = "--" + name.replace("_", "-")
    about = schema["description"] + (f" [default: {schema['default']}]" if "default" in schema else "")
    if schema["type"] == "boolean":
        return click.Option([f"{flag}/--no-{flag[2:]}", name], default=None, help=about)
    choices = schema.get("enum") or schema.get("items", {}).get("enum") or ()
    kinds = {"integer": "N", "number": "X", "object": "KEY=VALUE|JSON"}
    return click.Option(
        [flag, *([flag[:-1]] if name in _SINGULAR else ["--alias"] * (name == "aliases")), name],
        multiple=schema["type"] in ("array", "object") and name not in _DOCUMENTS,
        metavar="|".join(choices) or kinds.get(schema["type"], "TEXT"),
        help=about,
        hidden=hidden,
        shell_complete=_completer(choices),
    )


def _completer(choices: Sequence[str]) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    return lambda context, option, typed: [choice for choice in choices if choice.startswith(typed)]


def _from_input(console: Console, operation: Operation[..., Result], name: str, value: Any) -> Any:
    missing = value is None and name in operation.required and not console.stdin.isatty()
    if _stdin_help(name) and (missing or value == "-"):
        return console.read().removesuffix("\n")
    return value


def _convert(name: str, schema: dict[str, Any], value: Any) -> Any:
    """Convert a command-line value to its argument's type. Numbers stay strings, for the operation to validate."""
    if name == "messages":
        return _messages(value)
    if name == "answer":
        return value
    if schema["type"] == "object":
        return {key: item for entry in value for key, item in _pairs(name, entry).items()}
    if schema["type"] != "array":
        return value
    if schema["items"]["type"] == "object":
        return [parse_json(entry, f"--{name}") if entry.startswith("{") else entry for entry in value]
    return [item for entry in value for item in list_arguments.items_of(f"--{name}", entry)]


def _pairs(name: str, entry: str) -> dict[str, Any]:
    if entry.lstrip().startswith("{"):
        return dict(parse_json(entry, f"--{name}"))
    key, equals, value = entry.partition("=")
    if not equals:
        raise InvalidArgument(f"--{name} cannot take {quoted(entry)}.", "Give KEY=VALUE, or a JSON object.")
    try:
        return {key: parse_json(value, key)}
    except InvalidArgument:  # a bare word is a string
        return {key: value}


def _messages(text: str) -> Any:
    """Parse messages from a JSON array, an object with `messages`, or JSON Lines."""
    try:
        parsed = parse_json(text, "The list of messages")
    except InvalidArgument:
        if not text.lstrip().startswith("{"):
            raise
        return [parse_json(line, f"Line {number}") for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if isinstance(parsed, dict):
        return parsed["messages"] if parsed.keys() == {"messages"} else [parsed]
    return parsed
