"""The `remanent` command: every operation, and the few commands that are not operations."""

import logging
import os
import signal
import sys
from contextlib import nullcontext
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import click
from click.shell_completion import get_completion_class

from remanent.errors import InvalidArgument, RemanentError
from remanent.files.git import git_folder
from remanent.memory import OPERATIONS
from remanent.model.spaces import ROOT
from remanent.model.text import parse_json, quoted
from remanent.surfaces import list_arguments
from remanent.surfaces.cli.commands import Invocation, command_for, shared_options
from remanent.surfaces.cli.console import Console, PrintableLog
from remanent.surfaces.cli.startup import gc_paused
from remanent.version import __version__

_INTERRUPTED = 130
_OTHER_NAMES = {"search": "recall", "find": "recall", "add": "remember", "list": "records", "show": "get"}
_OTHER_NAMES |= {"delete": "forget", "remove": "forget", "update": "revise", "edit": "revise", "help": "--help"}
_UNKNOWN_COMMAND_HINT = "`remanent --help` lists them, and `remanent discover WORDS` finds the one for a job."
_SERVER_DOWNLOAD_WAIT = 5.0
"""How many seconds a server's call waits for the model's first download."""


class _Commands(click.Group):
    """A group that builds each operation's command only when it is needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*(name.replace("_", "-") for name in OPERATIONS), *self.commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if operation := OPERATIONS.get(cmd_name.replace("-", "_")):
            return command_for(operation)
        if cmd_name not in self.commands and not ctx.resilient_parsing:
            matches = get_close_matches(cmd_name[:100], [*self.list_commands(ctx), *_OTHER_NAMES], n=1, cutoff=0.7)
            hint = f"Did you mean {_OTHER_NAMES.get(matches[0], matches[0])!r}?" if matches else _UNKNOWN_COMMAND_HINT
            raise InvalidArgument(f"There is no command {quoted(cmd_name)}.", hint)
        return self.commands.get(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Setting up and serving"):
            formatter.write_dl([(name, command.get_short_help_str(100)) for name, command in self.commands.items()])
        for family, names in OPERATIONS.families.items():
            with formatter.section(family.title()):
                formatter.write_dl([(name.replace("_", "-"), OPERATIONS[name].summary) for name in names])


@click.group(
    cls=_Commands,
    params=shared_options(),
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="remanent")
@click.pass_context
def remanent(context: click.Context) -> None:
    """Long-term memory for AI agents that can show why it believes each thing."""
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


@remanent.command(params=shared_options())
@click.argument("name", shell_complete=lambda context, argument, typed: [n for n in OPERATIONS if n.startswith(typed)])
@click.argument("arguments", default="{}", metavar="[JSON|-]")
@click.pass_obj
def call(invocation: Invocation, name: str, arguments: str) -> int:
    """Run any operation with JSON arguments, and print its JSON result."""
    invocation.console.json = True
    operation = OPERATIONS.named(name)
    parsed = parse_json(invocation.console.read() if arguments == "-" else arguments, "The input")
    if not isinstance(parsed, dict):
        raise InvalidArgument("The arguments are not a JSON object.", 'Write them as {"name": value}.')
    return invocation.run(operation, list_arguments.with_lists(operation, parsed))


_tools = click.option(
    "--tools",
    default="",
    metavar="FAMILY,…|all",
    callback=lambda context, option, value: [name.strip() for name in value.split(",") if name.strip()],
    help="List these families' operations as MCP tools too.",
)


@remanent.command(params=shared_options())
@_tools
@click.option(
    "--project", metavar="FOLDER", envvar="CLAUDE_PROJECT_DIR", help="The project, if not the working folder."
)
@click.option("--follow-codex", is_flag=True, help="Capture this project's Codex conversations as they go on.")
@click.option("--cards-only", is_flag=True, help="Leave out structured results, which some clients show a model.")
@click.pass_obj
def mcp(invocation: Invocation, tools: list[str], project: str | None, follow_codex: bool, cards_only: bool) -> None:
    """Serve an agent over MCP on standard input and output."""
    with gc_paused():
        from remanent.surfaces.agents.codex import following_codex
        from remanent.surfaces.cli.socket_server import serving_socket
        from remanent.surfaces.mcp import serve_stdio

    console, settings = invocation.console, invocation.settings()
    console.json = False  # standard output carries the protocol and nothing else
    if not settings.is_remote:
        invocation.actor = invocation.actor or "agent"
    if is_named := bool(project and Path(project).is_dir()):  # with no folder open, a placeholder comes unexpanded
        console.folder = Path(str(project))
    follows_roots = not (
        is_named or invocation.space or settings.space or git_folder(console.folder) not in (None, Path.home() / ".git")
    )
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(0))  # Codex stops its servers so
    with (
        invocation.open(download_wait=_SERVER_DOWNLOAD_WAIT) as memory,
        serving_socket(memory, run),
        following_codex(memory, settings, console.folder, console.environ) if follow_codex else nullcontext(),
    ):
        memory.start_timer(settings.consolidate_every)
        serve_stdio(
            memory.as_caller(replace(memory.caller, person=False)),
            tools,
            cards_only=cards_only,
            home=settings.home if follows_roots else None,
        )


@remanent.command(params=shared_options())
@click.argument("clients", nargs=-1, metavar="[CLIENT]…")
@click.option("--remove", is_flag=True, help="Take Remanent out of the clients' settings. The store stays.")
@click.option("--dry-run", is_flag=True, help="Only show what would change.")
@click.option(
    "--import/--no-import", "importing", default=None, help="Import earlier conversations without asking, or do not."
)
@click.option("--check-actions", is_flag=True, help="Have Claude Code ask `check_action` before it uses a tool.")
@click.pass_obj
def setup(
    invocation: Invocation,
    clients: tuple[str, ...],
    remove: bool,
    dry_run: bool,
    importing: bool | None,
    check_actions: bool,
) -> int:
    """Connect the coding agents on this machine.

    CLIENT is claude-code, codex, gemini, opencode, cursor, vscode or claude-desktop; by default, all that are found.
    """
    from remanent.surfaces.agents.setup import set_up

    return invocation.console.show(
        set_up(invocation, list(clients), remove=remove, dry_run=dry_run, importing=importing, checking=check_actions)
    )


@remanent.command(params=shared_options())
@click.pass_obj
def doctor(invocation: Invocation) -> int:
    """Check the store, model, keys, socket, clients and hooks."""
    from remanent.surfaces.agents.doctor import diagnose

    return invocation.console.show(diagnose(invocation))


@remanent.command(context_settings={"ignore_unknown_options": True})
@click.argument("options", nargs=-1, metavar="[--client CLIENT] [--home FOLDER] [--db STORE] [--space SPACE]")
@click.pass_obj
def hook(invocation: Invocation, options: tuple[str, ...]) -> None:
    """Answer one of a coding client's events, read from standard input."""
    from remanent.surfaces.agents.hook import main

    before = [("--db", invocation.db), *(("--space", space) for space in invocation.space)]
    main([word for option, value in before if value for word in (option, value)] + list(options))


@remanent.command(params=shared_options())
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=7437, show_default=True, help="0 picks a free one.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="A name that clients call this server by.")
@_tools
@click.pass_obj
def serve(invocation: Invocation, host: str, port: int, allow_host: tuple[str, ...], tools: list[str]) -> None:
    """Serve a team over HTTP and MCP."""
    from remanent.surfaces.cli.socket_server import serving_socket
    from remanent.surfaces.http import logs, server

    if invocation.actor or invocation.space:
        raise InvalidArgument("`serve` takes neither --as nor --space.", "Each request's token decides both.")
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(0))  # uvicorn re-raises it after shutting down
    with invocation.open(download_wait=_SERVER_DOWNLOAD_WAIT) as memory:
        if (engine := memory.engine) is None:
            raise InvalidArgument("The store is another server.", "Give --db a file or a postgresql:// URL.")
        logs.start()
        app = server.application(memory, engine, [host, *allow_host], tools)
        memory.start_timer(engine.settings.consolidate_every, memory.caller.preferring([ROOT]))
        with serving_socket(memory, run):
            server.serve(memory, engine, host, port, app, invocation.console)


@remanent.command(params=shared_options())
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, a free one.")
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@click.pass_obj
def ui(invocation: Invocation, port: int, no_browser: bool) -> None:
    """Look into your memory, and correct it, in a browser."""
    from remanent.surfaces.ui.page import serve_page

    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(0))  # uvicorn re-raises it after shutting down
    with invocation.open(download_wait=_SERVER_DOWNLOAD_WAIT) as memory:
        serve_page(memory, invocation.settings(), invocation.console, port, invocation.space, browser=not no_browser)


@remanent.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_obj
def completion(invocation: Invocation, shell: str) -> None:
    """Print a script that completes commands in your shell.

    For bash, add to ~/.bashrc: eval "$(remanent completion bash)"
    """
    if completer := get_completion_class(shell):
        print(completer(remanent, {}, "remanent", "_REMANENT_COMPLETE").source(), file=invocation.console.stdout)


def run(arguments: list[str], invocation: Invocation) -> int:
    console = invocation.console
    console.json = "--json" in arguments[: (*arguments, "--").index("--")]  # set before parsing, for its errors
    try:
        return int(remanent.main(arguments, "remanent", standalone_mode=False, obj=invocation) or 0)
    except click.ClickException as error:
        path = error.ctx.command_path if isinstance(error, click.UsageError) and error.ctx else "remanent"
        dashed = " Put -- before text that starts with a dash." if isinstance(error, click.NoSuchOption) else ""
        console.fail(InvalidArgument(error.format_message(), f"See `{path} --help`.{dashed}"))
    except RemanentError as error:
        console.fail(error)
    except click.Abort:
        return _INTERRUPTED
    return 1


def run_here(arguments: list[str]) -> int:
    """Run the command line in this process, on its own standard streams."""
    log = logging.getLogger("remanent")
    handler = logging.StreamHandler()
    handler.setFormatter(PrintableLog())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        folder = Path.cwd()
    except FileNotFoundError:  # the folder has been deleted, so it is in no project
        folder = Path(os.sep)
    return run(arguments, Invocation(Console(sys.stdin, sys.stdout, sys.stderr, os.environ, folder)))
