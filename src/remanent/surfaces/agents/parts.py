"""The entries that Remanent adds to a client's settings files, and how each is added, removed and checked."""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from remanent.patterns import regex
from remanent.surfaces.agents.config_files import ConfigFile, Document
from remanent.surfaces.agents.hook import CHECKED

NAME = "remanent"
_AS_OPTIONS = {"REMANENT_HOME": "--home", "REMANENT_DB": "--db"}
_OUR_HOOK = regex(rf"\b{NAME}(?:\.exe)?['\"]? hook\b", re.IGNORECASE)
_TIMES = {"timeout", "startup_timeout_sec"}
"""Settings whose value a user may change."""


@dataclass(frozen=True)
class Launch:
    """How a client starts Remanent. It is explicit because clients drop most variables and may have another PATH."""

    command: list[str]
    environment: dict[str, str]
    checking: bool = False

    @staticmethod
    def program() -> list[str]:
        """With -P, a package in the working folder cannot take the place of one of ours."""
        script = shutil.which(
            NAME, path=os.pathsep.join([str(Path(sys.executable).parent), sysconfig.get_path("scripts")])
        )
        return [script] if script else [sys.executable, "-P", "-m", NAME]

    def hook(self, client: str) -> list[str]:
        words = [*self.command, "hook", "--client", client]
        for name, value in self.environment.items():
            words += [_AS_OPTIONS[name], value] if name in _AS_OPTIONS else ["--set", f"{name}={value}"]
        return words


@dataclass(frozen=True)
class Part(ABC):
    """Its methods raise `TypeError` or `AttributeError` if the file has an unexpected structure."""

    what: ClassVar[str]
    path: Path

    @abstractmethod
    def add(self, document: Document, launch: Launch) -> None: ...

    @abstractmethod
    def remove(self, document: Document) -> None: ...

    @abstractmethod
    def is_complete(self, document: Document) -> bool:
        """Return whether the file has all that the client needs of this entry."""

    def programs(self, document: Document) -> list[str]:
        """Return the programs that the entry runs."""
        return []


@dataclass(frozen=True)
class Server(Part):
    what = "MCP server"
    client: str
    key: str = "mcpServers"
    options: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    """What the client needs in the entry, besides the command."""
    environment: Mapping[str, str] = field(default_factory=dict)
    is_one_list: bool = False
    """The entry has the program and its arguments in one list, as opencode's has."""

    def add(self, document: Document, launch: Launch) -> None:
        entry = table(table(document, self.key), NAME)
        ours = ["mcp", "--as", self.client]
        present = [str(word) for word in entry.get("command" if self.is_one_list else "args", ())]
        added = present[present.index("mcp") + len(ours) :] if "mcp" in present and self.client in present else []
        # An entry without --cards-only is from a `setup` that followed Codex's log in place of hooks.
        stale = ("--cards-only",) if "--cards-only" in added else ("--follow-codex",)
        theirs = [word for word in added if word not in (*self.options, *stale)]
        command = [*launch.command, *ours, *self.options, "--cards-only", *theirs]
        wanted: dict[str, Any] = (
            {"command": command} if self.is_one_list else {"command": command[0], "args": command[1:]}
        )
        wanted |= {name: value for name, value in self.settings.items() if name not in entry.keys() & _TIMES}
        if variables := {**launch.environment, **self.environment}:
            name = "environment" if self.is_one_list else "env"
            wanted[name] = {**entry.get(name, {}), **variables}
        if NAME in table(document, self.key):
            entry.update({name: value for name, value in wanted.items() if entry.get(name) != value})
        elif self.key in document:
            document[self.key][NAME] = wanted
        else:
            document[self.key] = {NAME: wanted}

    def remove(self, document: Document) -> None:
        _drop(document, self.key, NAME)

    def is_complete(self, document: Document) -> bool:
        entry = table(table(document, self.key), NAME)
        return bool(entry) and all(
            entry.get(name) == value or name in entry.keys() & _TIMES for name, value in self.settings.items()
        )

    def programs(self, document: Document) -> list[str]:
        command = table(table(document, self.key), NAME).get("command")
        return [str(command[0] if isinstance(command, list) else command)] if command else []


@dataclass(frozen=True)
class Hooks(Part):
    what = "hooks"
    client: str
    events: Mapping[str, str | None]
    """Each event, with the matcher for its tools."""
    timeout: int

    def add(self, document: Document, launch: Launch) -> None:
        checks = launch.checking or any("--check no" not in _line(h) for _, _, h in self.ours(document, CHECKED))
        checks = checks and self.client == "claude-code"
        for event, matcher in self.events.items():
            # One string, because Cursor imports Claude Code's hooks and drops their `args`.
            command = _joined([*launch.hook(self.client), *["--check", "no"] * (event == CHECKED and not checks)])
            for number, _, handler in self.ours(document, event):
                handler["command"] = command
                handler.pop("args", None)
                if matcher and len((group := document["hooks"][event][number])["hooks"]) == 1:
                    group["matcher"] = matcher
            if not self.ours(document, event):
                handlers = [{"type": "command", "command": command, "timeout": self.timeout}]
                groups = document.setdefault("hooks", {}).setdefault(event, [])
                groups.append(({"matcher": matcher} if matcher else {}) | {"hooks": handlers})

    def remove(self, document: Document) -> None:
        for event in list(table(document, "hooks")):
            for number, place, _ in reversed(found := self.ours(document, event)):
                del (groups := document["hooks"][event])[number]["hooks"][place]
                if not groups[number]["hooks"]:
                    del groups[number]
            if found and not document["hooks"][event]:
                _drop(document, "hooks", event)

    def is_complete(self, document: Document) -> bool:
        def is_hooked(event: str, matcher: str | None) -> bool:
            groups = [document["hooks"][event][number] for number, _, _ in self.ours(document, event)]
            return any(not matcher or group.get("matcher") == matcher or len(group["hooks"]) > 1 for group in groups)

        return all(is_hooked(event, matcher) for event, matcher in self.events.items())

    def programs(self, document: Document) -> list[str]:
        handlers = [handler for event in self.events for _, _, handler in self.ours(document, event)]
        return [h["command"] if "args" in h else shlex.split(h["command"])[0] for h in handlers]

    def ours(self, document: Document, event: str) -> list[tuple[int, int, dict[str, Any]]]:
        """Return Remanent's handlers of an event, each with the number of its group and its place in that."""
        groups = table(document, "hooks").get(event, [])
        return [
            (number, place, handler)
            for number, group in enumerate(groups if event in self.events else [])
            for place, handler in enumerate(group.get("hooks", []))
            if _OUR_HOOK.search(_line(handler))
        ]


@dataclass(frozen=True)
class ClaudePermission(Part):
    """Without it, Claude Code asks before each tool, and refuses them all when it runs headless."""

    what = "permission for the tools"
    _RULE = f"mcp__{NAME}"

    def add(self, document: Document, launch: Launch) -> None:
        if not self.is_complete(document):
            document.setdefault("permissions", {}).setdefault("allow", []).append(self._RULE)

    def remove(self, document: Document) -> None:
        if self.is_complete(document):
            document["permissions"]["allow"].remove(self._RULE)
            if not document["permissions"]["allow"]:
                _drop(document, "permissions", "allow")

    def is_complete(self, document: Document) -> bool:
        return self._RULE in table(document, "permissions").get("allow", [])


@dataclass(frozen=True)
class CodexTrust(Part):
    """Codex runs a hook only if its settings hold that hook's hash. This enters those of Remanent's own hooks."""

    what = "trust in the hooks"
    hooks: Hooks

    def add(self, document: Document, launch: Launch) -> None:
        self.hooks.add(planned := ConfigFile(self.hooks.path).document, launch)
        for key, digest in self._hashes(planned):
            if table(table(table(document, "hooks"), "state"), key).get("trusted_hash") != digest:
                _put(document, ["hooks", "state", key, "trusted_hash"], digest)

    def remove(self, document: Document) -> None:
        for key, _ in self._hashes(ConfigFile(self.hooks.path).document):
            _drop(document, "hooks", "state", key)

    def is_complete(self, document: Document) -> bool:
        state, hashes = (
            table(table(document, "hooks"), "state"),
            dict(self._hashes(ConfigFile(self.hooks.path).document)),
        )
        return bool(hashes) and all(table(state, key).get("trusted_hash") == digest for key, digest in hashes.items())

    def _hashes(self, hooks: Document) -> Iterator[tuple[str, str]]:
        for event in self.hooks.events:
            name = re.sub("(?<=.)(?=[A-Z])", "_", event).lower()
            for number, place, handler in self.hooks.ours(hooks, event):
                matcher = hooks["hooks"][event][number].get("matcher")
                hashed = {"event_name": name, "hooks": [handler | {"async": False}]} | (
                    {"matcher": matcher} if matcher else {}
                )
                text = json.dumps(hashed, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
                yield (
                    f"{self.hooks.path}:{name}:{number}:{place}",
                    f"sha256:{hashlib.sha256(text.encode()).hexdigest()}",
                )


def table(parent: Document, key: str) -> Document:
    if not isinstance(found := parent.get(key, {}), MutableMapping):
        raise TypeError(f"`{key}` is not a table")
    return found


def _put(document: Document, path: list[str], value: Any) -> None:
    while len(path) > 1 and path[0] in document:
        document, path = document[path[0]], path[1:]
    for key in reversed(path[1:]):
        value = {key: value}
    document[path[0]] = value


def _drop(document: Document, key: str, *rest: str) -> bool:
    """Delete the value at a path, with each table that this leaves empty. Return whether it was there."""
    if key not in document or (rest and not _drop(table(document, key), *rest)):
        return False
    if not (rest and document[key]):
        del document[key]
    return True


def _line(handler: Mapping[str, Any]) -> str:
    return " ".join([str(handler.get("command")), *map(str, handler.get("args", ()))])


def _joined(words: list[str]) -> str:
    """On Windows, forward slashes and double quotes mean the same to cmd and to Git's bash."""
    return (
        subprocess.list2cmdline([word.replace("\\", "/") for word in words]) if os.name == "nt" else shlex.join(words)
    )
