"""Handlers for the hook events of Claude Code, Codex, Gemini CLI and opencode, whose plugin sends Claude Code's."""

import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from remanent.capabilities.exchange.importers.tool_calls import text_of
from remanent.capabilities.exchange.items import Json, label, mapping
from remanent.core.briefing.composing import Moment
from remanent.core.briefing.tool_use import only_looks
from remanent.errors import InvalidArgument
from remanent.files import project
from remanent.model.text import parse_json
from remanent.patterns import regex
from remanent.settings import Settings
from remanent.surfaces.agents import capturing, checking, gemini_log, helper, hook, lessons
from remanent.surfaces.agents.bookmarks import Bookmarks
from remanent.surfaces.agents.catching_up import CatchUp
from remanent.surfaces.agents.conversation import Conversation, delimited
from remanent.surfaces.agents.following import as_relay, mark_opted_out
from remanent.surfaces.served_memory import ServedMemory

_CATCH_UP_SECONDS = 1.0
"""How long the start of a conversation waits for the last one to be consolidated."""
_FORGET_ON_RESUME = ("gemini", "opencode")
"""These do not keep the standing part when a conversation is resumed."""
_PATCHED_FILE = regex(r"^\*\*\* (?:Add|Update|Delete) File: (.+)$", re.MULTILINE)


@dataclass
class Host:
    """The process that answers: a running server, or the hook itself."""

    open: Callable[[], AbstractContextManager[ServedMemory]]
    catch_up: Callable[[str, float], None]
    is_awaited: Callable[[], bool] = lambda: True
    on_no_rules: Callable[[], None] = lambda: None
    """Called once it is known that no rule can block a tool."""


def respond_here(text: str, on_no_rules: Callable[[], None]) -> str:
    """Handle an event in this process, and then start the helper, so that the next one is answered at once."""
    if not (event := _parse(text)):
        return ""
    opened: list[ServedMemory] = []

    def open_once() -> AbstractContextManager[ServedMemory]:
        if not opened:
            opened.append(ServedMemory(background=False, lazy=True, require_model=False))
            if engine := opened[0].engine:
                engine.download_wait = 0
        return nullcontext(opened[0])

    def catch_up(space: str, wait: float) -> None:
        if wait:
            CatchUp(opened[0]).request(space, wait)

    handler = _Handler(event, os.environ, Host(open_once, catch_up, on_no_rules=on_no_rules))
    answer = handler.respond()
    if opened:
        helper.start(handler.settings, handler.spaces[0])
    return answer


def respond(text: str, environ: Mapping[str, str], host: Host) -> str:
    """Return the hook's output for an event."""
    return _Handler(event, environ, host).respond() if (event := _parse(text)) else ""


def _parse(text: str) -> Json | None:
    event = parse_json(text, "The hook's input")
    if isinstance(event, dict) and "cursor_version" in event:  # Cursor runs Claude Code's hooks on events of its own
        return None
    if not isinstance(event, dict) or not isinstance(event.get("cwd"), str) or not label(event.get("session_id")):
        raise InvalidArgument("The hook's input is not one of a client's events.", "Run `remanent setup` again.")
    return event


class _Handler:
    def __init__(self, event: Json, environ: Mapping[str, str], host: Host) -> None:
        self._event, self._environ, self._host = event, environ, host
        self._name, self._session = str(event.get("hook_event_name")), str(label(event["session_id"]))
        self._client = environ.get(hook.CLIENT) or "claude-code"
        # The agent may have moved out of the project.
        named = environ.get("CLAUDE_PROJECT_DIR") if self._client == "claude-code" else None
        self._folder = Path(named or event["cwd"])
        self._log = Path(str(event.get("transcript_path") or self._session)).expanduser()
        self._inputs, self._agent = mapping(event.get("tool_input")), label(event.get("agent_id"))

    @cached_property
    def settings(self) -> Settings:
        return Settings.load(self._environ)

    @cached_property
    def spaces(self) -> list[str]:
        space = self.settings.space
        return [space] if space else project.conversation_spaces(self._folder, self.settings.home)

    def respond(self) -> str:
        output: Json = {}
        # Rules also apply to subagents, and to projects that have opted out.
        if self._name == hook.CHECKED and self._environ.get(hook.CHECK) != "no":
            verdict = checking.check(
                self._event, self._folder, self._environ, self._host.open, self._client, self._host.on_no_rules
            )
            output = json.loads(verdict)["hookSpecificOutput"] if verdict else {}
            if "permissionDecision" in output:
                return verdict
        self._host.on_no_rules()
        if project.opted_out(self._folder) or project.opted_out(Path(self._event["cwd"])):
            mark_opted_out(Bookmarks(self.settings, "read"), self._log)
        elif text := self._text():
            if self._name == "BeforeTool":  # Gemini has no event for a subagent, so its task carries the rules
                output["tool_input"] = self._inputs | {"prompt": f"{delimited(text)}\n\n{self._inputs.get('prompt')}"}
            else:
                output["additionalContext"] = "\n".join(
                    filter(None, [output.get("additionalContext"), delimited(text)])
                )
        return json.dumps({"hookSpecificOutput": {"hookEventName": self._name} | output}) + "\n" if output else ""

    def _text(self) -> str:
        """Do what the event calls for, and return what to inject."""
        match self._name:
            case "Stop" | "PreCompact" | "SessionEnd" | "AfterAgent" if not self._agent:
                self._capture()
            case "SessionStart" if not self._agent:
                return self._with(self._start)
            case "SubagentStart" | "BeforeTool":
                self._agent = self._agent or os.urandom(6).hex()
                return self._with(Conversation.start)
            case "UserPromptSubmit" | "BeforeAgent" if not self._agent:
                return self._with(self._prompt)
            case "PreToolUse" if call := self._call():
                return self._with(lambda conversation: conversation.tool("tool", call))
            case "AfterTool" if call := self._call():  # Gemini can add nothing before a tool runs
                asked: list[tuple[Moment, str]] = [("failure", self._error()), ("tool", call)]
                return self._with(
                    lambda given: "\n\n".join(filter(None, (given.tool(*one) for one in asked if one[1])))
                )
            case "PostToolUseFailure" | "PostToolUse" if error := self._error():
                return self._with(lambda conversation: conversation.tool("failure", error))
        return ""

    def _with(self, give: Callable[[Conversation], str]) -> str:
        with self._host.open() as opened:
            memory = as_relay(opened, self._client, self.spaces, self._folder)
            given = Bookmarks(self.settings, "given")
            return give(Conversation(memory, given, self._session, self._agent, self._host.is_awaited))

    def _start(self, conversation: Conversation) -> str:
        self._host.catch_up(self.spaces[0], _CATCH_UP_SECONDS)
        for purpose in ("given", "read", "owed"):
            Bookmarks(self.settings, purpose).prune()
        if self._event.get("source") == "compact" or self._client in _FORGET_ON_RESUME:
            conversation.reset(compacted=self._event.get("source") == "compact")
        return conversation.start()

    def _prompt(self, conversation: Conversation) -> str:
        is_gemini = self._client == "gemini"
        compacted = is_gemini and gemini_log.was_compressed(Bookmarks(self.settings, "read"), self._log)
        if compacted and conversation.has_had_a_prompt:
            conversation.reset(compacted=True)
        standing = conversation.start() if compacted else ""
        text = "\n\n".join(filter(None, [standing, conversation.prompt(capturing.prompt_of(self._event))]))
        if self._client not in capturing.LOGS:
            self._capture()
        return text

    def _capture(self) -> None:
        folder = None if self.settings.space else str(self._folder)
        source = capturing.Source(str(self._log), self._session, self.spaces, folder, self._client)
        capturing.capture(self._host.open, self.settings, source, self._event)
        self._host.catch_up(self.spaces[0], 0)

    def _call(self) -> str:
        """Return the command that a tool is about to run, or the files that it is about to change."""
        command = self._inputs.get("command")
        if isinstance(command, str) and (patched := _PATCHED_FILE.findall(command)):
            return "\n".join(patched)
        intended = checking.intentions(str(self._event.get("tool_name")), self._inputs)
        call = "\n".join(target for action, target in intended if action != "network")
        return "" if only_looks(call) else call

    def _error(self) -> str:
        """Codex does not say whether a command failed, so there its output must name an error."""
        response: Any = self._event.get("tool_response")
        output = text_of(self._event.get("error") or mapping(response).get("llmContent") or response)
        has_failed = "error" in self._event or bool(gemini_log.FAILED.search(output))
        is_plain = not has_failed and (self._name == "AfterTool" or only_looks(str(self._inputs.get("command") or "")))
        return "" if is_plain or self._event.get("is_interrupt") else lessons.error_line(output, has_failed=has_failed)
