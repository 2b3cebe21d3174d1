"""Handlers for Claude Code's hook events."""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import cache, partial
from pathlib import Path
from typing import Any

from remanent.capabilities.exchange.importers.transcripts import ClaudeCode
from remanent.capabilities.exchange.items import label
from remanent.errors import InvalidArgument
from remanent.files import project
from remanent.model import cards, times
from remanent.model.records import Hit
from remanent.model.text import clean, clean_all, parse_json
from remanent.search.ranking.budget import within_budget
from remanent.settings import Settings
from remanent.surfaces.agents import checking, injection
from remanent.surfaces.agents.bookmarks import Bookmarks
from remanent.surfaces.agents.clients import HOOKED
from remanent.surfaces.agents.following import as_relay, follow, mark_opted_out
from remanent.surfaces.agents.hook import CHECKED
from remanent.surfaces.served_memory import ServedMemory

CLIENT = "claude-code"


def respond_here(event: str, on_no_rules: Callable[[], None]) -> str:
    """Handle an event in this process, when no server is running.

    Search is by keyword only, because loading the embedding model would delay the prompt too long.
    """
    return respond(
        event,
        os.environ,
        lambda: ServedMemory(background=False, lazy=True, require_model=False),
        by_meaning=False,
        on_no_rules=on_no_rules,
    )


def respond(
    text: str,
    environ: Mapping[str, str],
    opener: Callable[[], AbstractContextManager[ServedMemory]],
    *,
    by_meaning: bool,
    on_no_rules: Callable[[], None] = lambda: None,
) -> str:
    """Return the hook's output for an event. `on_no_rules` is called once it is known that no rule can block a tool."""
    event = parse_json(text, "The hook's input")
    if not isinstance(event, dict) or not isinstance(event.get("cwd"), str) or not label(event.get("session_id")):
        raise InvalidArgument("The hook's input is not one of Claude Code's events.", "Run `remanent setup` again.")
    name = event.get("hook_event_name")
    folder = Path(environ.get("CLAUDE_PROJECT_DIR") or event["cwd"])  # the agent may have moved out of the project
    if name == CHECKED:  # rules also apply to subagents, and to projects that have opted out
        return checking.check(event, folder, environ, opener, CLIENT, on_no_rules)
    if name not in HOOKED or event.get("agent_id"):
        return ""
    settings, session = Settings.load(environ), str(label(event["session_id"]))
    transcript = Path(str(event.get("transcript_path") or session)).expanduser()
    if project.opted_out(folder) or project.opted_out(Path(event["cwd"])):
        mark_opted_out(Bookmarks(settings, "read"), transcript)
        return ""
    conversation = _Conversation(settings, session, folder)
    if name in ("Stop", "PreCompact", "SessionEnd"):
        conversation.capture(opener, str(transcript), event.get("last_assistant_message"))
        return ""
    with opener() as opened:
        memory = as_relay(opened, CLIENT, conversation.spaces, folder)
        if name == "SessionStart":
            context = conversation.start(memory, compacted=event.get("source") == "compact")
        else:
            context = conversation.prompt(
                memory, clean_all(str(event.get("prompt") or "")), by_meaning=by_meaning or not memory.engine
            )
    output = {"hookEventName": name, "additionalContext": injection.delimited(context)}
    return json.dumps({"hookSpecificOutput": output}) + "\n" if context else ""


class _Conversation:
    def __init__(self, settings: Settings, session: str, folder: Path) -> None:
        self._settings = settings
        self._session = session
        self._folder = None if settings.space else str(folder)
        self._given = Bookmarks(settings, "given")
        self.spaces = [settings.space] if settings.space else project.conversation_spaces(folder)

    def start(self, memory: ServedMemory, *, compacted: bool) -> str:
        brief = memory.brief(budget=injection.BUDGET * 3 // 5)
        self._mark_injected(brief.ids, **({"compacted_at": times.now()} if compacted else {}))
        for purpose in ("given", "read", "owed"):
            Bookmarks(self._settings, purpose).prune()
        return brief.text

    def prompt(self, memory: ServedMemory, prompt: str, *, by_meaning: bool) -> str:
        given = self._given.load(self._session)

        def in_context(hit: Hit) -> bool:
            return hit.session == self._session and times.micros(hit.created_at) > given.get("compacted_at", 0)

        hits = injection.worth_showing(memory, prompt, by_meaning=by_meaning, in_context=in_context)
        seen = set(given.get("ids", ()))
        hits, _ = within_budget([hit for hit in hits if seen.isdisjoint((hit.id, *hit.duplicates))], injection.BUDGET)
        if hits:
            self._mark_injected([hit.id for hit in hits])
        return "\n\n".join(map(cards.card, hits))

    def capture(self, opener: Callable[[], AbstractContextManager[ServedMemory]], path: str, reply: Any) -> None:
        """Capture this log's new turns, and those of any log whose capture failed earlier.

        The log is bookmarked as "owed" first, so that after a failure the next capture, in any conversation, retries
        it.
        """
        owed, read = Bookmarks(self._settings, "owed"), Bookmarks(self._settings, "read")
        current = {"path": path, "session": self._session, "spaces": self.spaces, "folder": self._folder}
        owed.save(path, current)
        with opener() as memory:
            for entry in (current, *(other for other in owed if other != current)):
                relay = as_relay(memory, CLIENT, entry["spaces"])
                is_here = cache(partial(_is_within, entry.get("folder")))
                follow(
                    relay,
                    read,
                    Path(entry["path"]),
                    ClaudeCode(entry["session"]),
                    reply if entry is current else None,
                    is_here,
                )
                owed.remove(entry["path"])

    def _mark_injected(self, ids: list[str], **more: int) -> None:
        given = self._given.load(self._session)
        self._given.save(self._session, given | more | {"ids": [*dict.fromkeys([*given.get("ids", ()), *ids])]})


def _is_within(project_folder: str | None, folder: str) -> bool:
    """Return whether a folder is in the project. `project_folder` is None if a setting names the space: all match."""
    if project_folder is None:
        return True
    inner, outer = (Path(os.path.realpath(clean(name))) for name in (folder, project_folder))
    return inner.is_relative_to(outer) or project.conversation_spaces(inner) == project.conversation_spaces(outer)
