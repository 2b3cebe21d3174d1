"""Capturing a conversation at a hook: from the client's log where that can be followed, and else from the event."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from functools import cache, partial
from pathlib import Path

from remanent.capabilities.exchange.importers.codex import Codex
from remanent.capabilities.exchange.importers.tool_calls import Run
from remanent.capabilities.exchange.importers.transcripts import ClaudeCode, Transcript
from remanent.capabilities.exchange.items import Json, Skipped, TurnItem, digest, listing, mapping, moment, words_of
from remanent.files import project
from remanent.model.callers import Role
from remanent.model.text import clean
from remanent.settings import Settings
from remanent.surfaces.agents import gemini_log, lessons
from remanent.surfaces.agents.bookmarks import Bookmarks
from remanent.surfaces.agents.following import as_relay, capture_turns, follow
from remanent.surfaces.served_memory import ServedMemory

LOGS: dict[str, Callable[[str], Transcript]] = {"claude-code": ClaudeCode, "codex": lambda session: Codex()}
"""The parser for each client whose log is followed, given the session."""
_ATTACHED_FILES = "--- Content from referenced files ---"


@dataclass
class Source:
    path: str
    session: str
    spaces: list[str]
    folder: str | None = None
    """The project's folder, or None if a setting names the space."""
    client: str = "claude-code"


def prompt_of(event: Json) -> str:
    """Gemini appends the files that a prompt names with @."""
    return str(event.get("prompt") or "").partition(_ATTACHED_FILES)[0]


def capture(
    opener: Callable[[], AbstractContextManager[ServedMemory]], settings: Settings, source: Source, event: Json
) -> None:
    """Capture the new turns, and those of any log whose capture failed earlier.

    A log is bookmarked as "owed" first, so that after a failure the next capture, in any conversation, retries it.
    """
    owed, read = Bookmarks(settings, "owed"), Bookmarks(settings, "read")
    if source.client in LOGS:
        owed.save(source.path, asdict(source))
    with opener() as memory:
        if source.client not in LOGS:
            _from_event(as_relay(memory, source.client, source.spaces), read, source, event)
        logs = [Source(**entry) for entry in owed]
        for log in sorted(logs, key=lambda log: log != source):
            reply = event.get("last_assistant_message") if log == source else None
            is_here = cache(partial(_is_within, log.folder, settings.home))
            follow(
                as_relay(memory, log.client, log.spaces),
                read,
                Path(log.path),
                LOGS[log.client](log.session),
                reply,
                is_here,
            )
            owed.remove(log.path)


def _from_event(memory: ServedMemory, read: Bookmarks, source: Source, event: Json) -> None:
    is_prompt = event.get("hook_event_name") in ("BeforeAgent", "UserPromptSubmit")
    role: Role = "user" if is_prompt else "assistant"
    said = prompt_of(event) if is_prompt else event.get("prompt_response") or event.get("last_assistant_message")
    if text := words_of(said, role, Skipped()):
        ref = digest(source.session, role, event.get("timestamp"), text)
        capture_turns(memory, [TurnItem(role, text, ref, source.session, moment(event.get("timestamp")))], read.home)
    if not is_prompt:
        sent = map(mapping, listing(event.get("runs")))
        runs = [Run(str(run.get("command") or ""), bool(run.get("failed")), str(run.get("output"))) for run in sent]
        lessons.learn(
            memory, gemini_log.runs(read, Path(source.path)) if source.client == "gemini" else runs, source.session
        )


def _is_within(project_folder: str | None, home: Path, folder: str) -> bool:
    if project_folder is None:
        return True
    inner, outer = (Path(os.path.realpath(clean(name))) for name in (folder, project_folder))
    return inner.is_relative_to(outer) or project.own_spaces(inner, home) == project.own_spaces(outer, home)
