"""`remanent setup`: adding Remanent to the clients on this machine, or taking it out again."""

import shlex
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from remanent.capabilities.exchange.results import ImportResult
from remanent.errors import InvalidArgument, ModelUnavailable, NotFound, UnreadableInput
from remanent.files import git, project
from remanent.model.cards import Paint
from remanent.model.records import Shape
from remanent.model.results import Result
from remanent.model.text import printable, quoted, suggest
from remanent.surfaces.agents import config_files
from remanent.surfaces.agents.clients import Client, clients
from remanent.surfaces.agents.own_files import OwnFile
from remanent.surfaces.agents.parts import Launch, Part
from remanent.surfaces.cli.commands import Invocation
from remanent.surfaces.served_memory import ServedMemory

_ALIASES = {"claude": "claude-code", "code": "vscode", "vs-code": "vscode", "gemini-cli": "gemini"}
_FORWARDED_VARIABLES = (
    "REMANENT_HOME",
    "REMANENT_MODEL",
    "REMANENT_OFFLINE",
    "HF_HOME",
    "XDG_DATA_HOME",
    "XDG_CACHE_HOME",
)


class Step(Shape):
    client: str
    what: str
    path: str
    outcome: Literal["added", "removed", "unchanged", "left alone"]
    problem: str | None = None
    snippet: str | None = None
    """The text to paste by hand into a file that could not be edited."""


class SetupResult(Result):
    steps: list[Step]
    dry_run: bool
    model: str | None = None
    imported: list[ImportResult] = []
    history: list[str] = []
    """Arguments of `remanent import` for earlier conversations that were not imported."""
    repository: str | None = None
    """The repository that `setup` ran in, if it was not read."""

    @property
    def failed(self) -> bool:
        return any(step.problem for step in self.steps)

    def render(self, paint: Paint) -> str:
        lines = []
        for step in self.steps:
            outcome = (
                f"would be {step.outcome}" if self.dry_run and step.outcome in ("added", "removed") else step.outcome
            )
            lines.append(
                printable(f"{step.client}: {step.what} in {step.path}: ")
                + paint(outcome, "warning" if step.problem else "good")
            )
            if step.problem:
                remedy = f"Merge this into it by hand:\n{step.snippet}" if step.snippet else "See to it by hand."
                lines.append(printable(f"  Cannot edit it: {step.problem}. {remedy}"))
        lines += [f"The embedding model {self.model} is ready."] * bool(self.model)
        lines += [imported.render(paint) for imported in self.imported]
        lines += [
            printable(f"To bring in earlier conversations: remanent import {arguments}") for arguments in self.history
        ]
        if self.repository:
            lines.append(
                printable(f"To read this repository's documents: remanent import {shlex.quote(self.repository)}")
            )
        if not self.dry_run and any(step.outcome == "added" for step in self.steps):
            lines.append("Restart each client. `remanent doctor` checks the result.")
        return "\n".join(lines)


def set_up(
    invocation: Invocation, names: list[str], *, remove: bool, dry_run: bool, importing: bool | None, checking: bool
) -> SetupResult:
    known = clients(invocation.console.environ)
    names = [_ALIASES.get(name, name) for name in map(str.lower, names)]
    for name in set(names) - known.keys():
        raise InvalidArgument(f"There is no client {quoted(name)}.", suggest(name, known))
    chosen = [client for name, client in known.items() if name in names or (not names and client.installed)]
    if not chosen:
        raise NotFound("No MCP client was found on this machine.", f"Name one: {', '.join(known)}.")
    result = SetupResult(steps=[], dry_run=dry_run)
    launch = replace(_launch(invocation, result), checking=checking)
    if checking and (others := [client.name for client in chosen if client.name != "claude-code"]):
        result.degraded.append(
            f"Only Claude Code can be made to ask. For {', '.join(others)}, `check_action` is advice."
        )
    result.steps = [
        _apply(client, part, None if remove else launch, dry_run) for client in chosen for part in client.parts
    ]
    staying = [client for client in known.values() if remove and client not in chosen and _is_set_up(client)]
    files = {file: client for client in reversed(chosen) for file in client.files}
    for file, client in reversed(files.items()):
        if not any(file in other.files for other in staying):
            result.steps.append(_apply_file(client, file, None if remove else launch, dry_run))
    if (gemini := known["gemini"]) in chosen:  # Gemini reports a conflict if its own folder has the skill too
        step = _apply_file(gemini, OwnFile.skills(gemini.folder)[0], None, dry_run)
        result.steps += [step] * (step.outcome != "unchanged")
    if not (remove or dry_run):
        with invocation.open() as memory:
            _prepare(invocation, memory, chosen, importing, result)
    return result


def _launch(invocation: Invocation, result: SetupResult) -> Launch:
    environ, settings = invocation.console.environ, invocation.settings()
    variables = {name: environ[name] for name in _FORWARDED_VARIABLES if environ.get(name)}
    if "REMANENT_HOME" in variables:
        variables["REMANENT_HOME"] = str(settings.home)
    if invocation.db or environ.get("REMANENT_DB"):
        if "://" in settings.db:  # a URL may hold a secret, so keep it out of a client's settings
            result.degraded.append(
                f"Clients will not know the store's URL. Put `db`, and any `token`, in {settings.home / 'config.toml'}."
            )
        else:
            variables["REMANENT_DB"] = str(Path(settings.db).expanduser().absolute())
    return Launch(Launch.program(), variables)


def _apply(client: Client, part: Part, launch: Launch | None, dry_run: bool) -> Step:
    """Add Remanent's entry to a client's file, or remove it if `launch` is None."""
    step = Step(client=client.name, what=part.what, path=str(part.path), outcome="unchanged")
    try:
        file = config_files.ConfigFile(part.path)
        if file.edit((lambda document: part.add(document, launch)) if launch else part.remove):
            step.outcome = "added" if launch else "removed"
            if not dry_run:
                file.save()
    except config_files.UNREADABLE as error:
        step.outcome, step.problem = "left alone", str(error)
        if launch:
            with suppress(*config_files.UNREADABLE):  # it depends on another file, whose own step names the problem
                part.add(ours := config_files.blank(part.path), launch)
                step.snippet = config_files.snippet(part.path, ours)
    return step


def _is_set_up(client: Client) -> bool:
    try:
        return bool(client.parts[0].programs(config_files.ConfigFile(client.parts[0].path).document))
    except config_files.UNREADABLE:  # so it may be, and what it shares with the others stays
        return True


def _apply_file(client: Client, file: OwnFile, launch: Launch | None, dry_run: bool) -> Step:
    step = Step(client=client.name, what=file.what, path=str(file.path), outcome="unchanged")
    try:
        if file.apply(launch, dry_run=dry_run):
            step.outcome = "added" if launch else "removed"
    except OSError as error:
        step.outcome, step.problem = "left alone", str(error)
    return step


def _prepare(
    invocation: Invocation, memory: ServedMemory, chosen: list[Client], importing: bool | None, result: SetupResult
) -> None:
    """Download the embedding model, so that no agent waits for it, and offer to import what there is already."""
    if memory.engine is None:
        return
    try:
        result.model = memory.engine.loader.get(download_wait=None).label
    except ModelUnavailable as error:
        result.degraded.append(f"Search will be by keyword only. {error}")
    console, root = invocation.console, git.worktree(Path.cwd())
    offers = [
        (f"Import the {client.name} conversations in {client.history}?", client.history, client.name)
        for client in chosen
        if client.history and next(client.history.rglob("*.jsonl*"), None)
    ]
    offers += (
        [(f"Read the documents and commits of {root}, and follow them?", root, "")]
        if root and root != Path.home() and not project.opted_out(root)
        else []
    )
    should_ask = importing is None and console.stdin.isatty() and not console.json
    for question, path, format in offers:
        if importing or (should_ask and console.ask(question)):
            try:
                result.imported.append(ImportResult(**memory.call("import", path=path, format=format or None)))
                result.degraded += result.imported[-1].degraded
            except UnreadableInput as error:
                result.degraded.append(str(error))
        elif format:
            result.history.append(f"{shlex.quote(str(path))} --format {format}")
        else:
            result.repository = str(path)
