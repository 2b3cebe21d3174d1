"""`remanent doctor`: read-only checks that report what is wrong with this installation, and how to fix it."""

import json
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from remanent.background.failures import FailureNotes
from remanent.core.engine import Engine
from remanent.errors import RemanentError
from remanent.files import project
from remanent.model.cards import Paint
from remanent.model.records import Shape
from remanent.model.results import Result
from remanent.model.text import counted, one_line
from remanent.settings import Settings
from remanent.surfaces.agents import config_files, hook
from remanent.surfaces.agents.clients import Client, clients
from remanent.surfaces.cli import socket_client
from remanent.surfaces.cli.commands import Invocation
from remanent.surfaces.served_memory import ServedMemory

_RECENT_SECONDS = 7 * 24 * 3600


class Check(Shape):
    name: str
    status: Literal["ok", "warning", "fault"]
    message: str
    remedy: str = ""


class DoctorResult(Result):
    checks: list[Check]

    @property
    def failed(self) -> bool:
        return any(check.status == "fault" for check in self.checks)

    def render(self, paint: Paint) -> str:
        lines = []
        for check in self.checks:
            status = paint(check.status.ljust(7), "good" if check.status == "ok" else "warning")
            lines.append(f"{status} {check.name}: {one_line(check.message)}")
            lines += [paint(f"        {one_line(check.remedy)}", "quiet")] * bool(check.remedy)
        return "\n".join(lines)


def diagnose(invocation: Invocation) -> DoctorResult:
    settings = invocation.settings()
    with invocation.open() as memory:
        checks = [_store(memory)]
        if engine := memory.engine:
            checks += [_model(engine), _keys(engine), _socket(settings, invocation.db)]
    found = [client for client in clients(invocation.console.environ).values() if client.installed]
    checks += [check for client in found for check in _client(client)]
    if not found:
        checks.append(
            Check(
                name="clients",
                status="warning",
                message="No MCP client was found.",
                remedy="Run `remanent setup CLIENT`.",
            )
        )
    if project.opted_out(invocation.console.folder):
        message = "This project has opted out of capture and injection."
        checks.append(
            Check(name="project", status="warning", message=message, remedy=f"Remove {project.OPT_OUT} to opt in.")
        )
    return DoctorResult(checks=[*checks, *_jobs(settings), _hooks(settings)])


def _store(memory: ServedMemory) -> Check:
    path = memory.engine.database.path if memory.engine else None
    if path and not path.exists():
        return Check(name="store", status="ok", message=f"The first write will make {path}.")
    try:
        stats = memory.stats()
        memory.records(limit=1)  # a token may not cover this project's space
        checked = memory.verify() if memory.engine else None
    except RemanentError as error:
        return Check(name="store", status="fault", message=error.message, remedy=error.hint)
    if checked and not checked.ok:
        return Check(
            name="store",
            status="fault",
            message=checked.problems[0].message,
            remedy="`remanent verify` lists every problem; `remanent recover` restores a backup.",
        )
    message = f"{counted(stats.records, 'record')} in {path or 'the store'}."
    if stats.backlog > 256:
        return Check(
            name="store",
            status="warning",
            message=f"{message} {stats.backlog:,} passages wait for vectors.",
            remedy="Run `remanent index`.",
        )
    return Check(name="store", status="ok", message=message)


def _model(engine: Engine) -> Check:
    try:
        return Check(name="model", status="ok", message=f"{engine.loader.get(download_wait=0).label} loads.")
    except RemanentError as error:
        return Check(
            name="model", status="fault", message=f"{error.message} Search is by keyword only.", remedy=error.hint
        )


def _keys(engine: Engine) -> Check:
    path = engine.key.path
    if not path.exists():
        return Check(name="keys", status="ok", message="The first write will make the signing key.")
    try:
        message = f"The signing key is {engine.key.id}."
    except RemanentError as error:
        return Check(name="keys", status="fault", message=error.message, remedy=error.hint)
    if os.name != "nt" and path.stat().st_mode & 0o077:  # Windows has no such modes
        return Check(
            name="keys",
            status="fault",
            message="Other users can read the signing key.",
            remedy=f"Run `chmod 600 {path}`.",
        )
    return Check(name="keys", status="ok", message=message)


def _socket(settings: Settings, db: str | None) -> Check:
    folder = settings.home / socket_client.FOLDER
    if folder.exists() and not socket_client.is_private(str(folder)):
        return Check(
            name="socket",
            status="fault",
            message=f"Other users can reach {folder}.",
            remedy=f"Run `chmod 700 {folder}`.",
        )
    if socket_client.forward(["discover", *(["--db", db] if db else ())]):
        return Check(
            name="socket", status="ok", message="A running server lends its model to hooks and the command line."
        )
    return Check(name="socket", status="ok", message="No server is running. The next hook starts a helper.")


def _client(client: Client) -> Iterator[Check]:
    """A client that was never set up gets a warning. In one that was, whatever would not work is a fault."""
    run_setup = f"Run `remanent setup {client.name}`."

    def check(status: Literal["ok", "warning", "fault"], message: str, remedy: str = run_setup) -> Check:
        return Check(name=client.name, status=status, message=message, remedy="" if status == "ok" else remedy)

    is_set_up, obstacles = False, {}
    for part in client.parts:
        where = f"{part.what} in {part.path}"
        try:
            document = config_files.ConfigFile(part.path).document
            programs, is_complete = part.programs(document), part.is_complete(document)
            obstacles[part.path] = client.obstacle(document)
        except config_files.UNREADABLE as error:
            yield check("warning", f"Cannot read {part.path}: {error}.", f"{run_setup} It prints what to paste.")
            continue
        is_set_up |= bool(programs)
        if missing := [program for program in programs if not shutil.which(program)]:
            yield check("fault", f"{where}: {missing[0]} is gone.")
        elif is_complete:
            yield check("ok", f"{where}.")
        elif is_set_up:
            yield check(
                "fault", f"{where}: {'out of date' if programs else 'missing'}, so Remanent works only in part."
            )
        else:
            yield check("warning", f"No {where}.")
    for file in client.files if is_set_up else ():
        if file.what == "plugin" and not file.path.exists():
            yield check("fault", f"No plugin at {file.path}, so nothing is captured or injected.")
    for path, setting in obstacles.items() if is_set_up else ():
        if setting:
            yield check("fault", f"`{setting}` in {path} switches the tools or the hooks off.", "Change that setting.")


def _jobs(settings: Settings) -> list[Check]:
    remedy = "It is tried again by itself, and this clears once it works."
    return [
        Check(name="background", status="fault", message=f"The job {job} is failing. {why}", remedy=remedy)
        for job, why in FailureNotes(settings.home, settings.identity(Path())[0]).recent().items()
    ] or [Check(name="background", status="ok", message="No background job is failing.")]


def _hooks(settings: Settings) -> Check:
    path = settings.home / hook.LOG
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines() if path.exists() else []
    faults = [json.loads(line) for line in lines if line.startswith('{"at"') and line.endswith('"}')]
    faults = [fault for fault in faults if fault["at"] > time.time() - _RECENT_SECONDS]
    if not faults:
        return Check(name="hooks", status="ok", message="None has failed in the last week.")
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(faults[-1]["at"]))
    return Check(
        name="hooks",
        status="warning",
        message=f"{counted(len(faults), 'failure')} in the last week. At {when}: {faults[-1]['fault']}",
        remedy=f"The next capture picks up what was missed. Delete {path} to clear this.",
    )
