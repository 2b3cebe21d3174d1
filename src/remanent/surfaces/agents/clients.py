"""Where each MCP client keeps its settings, and what Remanent adds to them."""

import shutil
import sys
from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import platformdirs

from remanent.surfaces.agents.hook import CHECKED

NAME = "remanent"
HOOKED = ("SessionStart", "UserPromptSubmit", "Stop", "PreCompact", "SessionEnd")
CHECKED_TOOLS = "Bash|PowerShell|Monitor|Write|Edit|MultiEdit|NotebookEdit|WebFetch|mcp__.*"
"""The hook matcher for those of Claude Code's tools that have side effects."""
_EARLIER_MATCHER = "Bash|Write|Edit|MultiEdit|NotebookEdit|WebFetch"
"""The matcher that older releases installed. `setup` replaces it with `CHECKED_TOOLS`."""
_HOOK_TIMEOUT = 10
_AS_OPTIONS = {"REMANENT_HOME": "--home", "REMANENT_DB": "--db"}

Document = MutableMapping[str, Any]


@dataclass(frozen=True)
class Launch:
    """How a client starts Remanent. It is explicit because clients drop most variables and may have another PATH."""

    command: list[str]
    environment: dict[str, str]
    checking: bool = False

    @staticmethod
    def program() -> list[str]:
        script = Path(sys.executable).with_name(NAME)
        return [str(script)] if script.is_file() else [sys.executable, "-m", NAME]


@dataclass(frozen=True)
class Part:
    """One of Remanent's entries in a client's settings file: the MCP server, or the hooks.

    `add` and `remove` raise `TypeError` or `AttributeError` if the file has an unexpected structure.
    """

    what: str
    path: Path
    add: Callable[[Document, Launch], None]
    remove: Callable[[Document], None]
    programs: Callable[[Document], list[str]]
    """Returns the programs that Remanent's entry in the file currently runs."""


@dataclass(frozen=True)
class Client:
    name: str
    folder: Path
    program: str | None
    parts: list[Part] = field(default_factory=list)
    history: Path | None = None
    skills: Path | None = None

    @property
    def installed(self) -> bool:
        return (
            self.folder.is_dir()
            or any(part.path.exists() for part in self.parts)
            or bool(self.program and shutil.which(self.program))
        )


def codex_home(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("CODEX_HOME") or "~/.codex").expanduser().absolute()


def clients(environ: Mapping[str, str]) -> dict[str, Client]:
    home, codex = Path.home(), codex_home(environ)
    custom_folder = environ.get("CLAUDE_CONFIG_DIR")
    claude = Path(custom_folder).expanduser() if custom_folder else home / ".claude"
    code, desktop = (platformdirs.user_config_path(name, appauthor=False, roaming=True) for name in ("Code", "Claude"))
    codex_environment = {"CODEX_HOME": str(codex)} if environ.get("CODEX_HOME") else {}

    def client(
        name: str, folder: Path, program: str | None, file: Path, skills: Path | None = None, **entry: Any
    ) -> Client:
        return Client(name, folder, program, [_server(file, name, **entry)], skills=skills)

    found = [
        Client(
            "claude-code",
            claude,
            "claude",
            [
                _server((claude if custom_folder else home) / ".claude.json", "claude-code", typed=True),
                _hooks(claude / "settings.json"),
            ],
            claude / "projects",
            claude / "skills",
        ),
        Client(
            "codex",
            codex,
            "codex",
            [
                _server(
                    codex / "config.toml",
                    "codex",
                    key="mcp_servers",
                    options=["--follow-codex"],
                    environment=codex_environment,
                )
            ],
            codex,
            home / ".agents/skills",
        ),
        # Cursor starts a globally configured server outside the project's folder, so pass the folder.
        client(
            "cursor",
            home / ".cursor",
            "cursor",
            home / ".cursor/mcp.json",
            home / ".cursor/skills",
            options=["--project", "${workspaceFolder}"],
        ),
        client("vscode", code, "code", code / "User/mcp.json", home / ".copilot/skills", key="servers", typed=True),
        client("gemini", home / ".gemini", "gemini", home / ".gemini/settings.json", home / ".gemini/skills"),
        client("claude-desktop", desktop, None, desktop / "claude_desktop_config.json"),
    ]
    return {client.name: client for client in found}


def _server(
    path: Path,
    client: str,
    *,
    key: str = "mcpServers",
    typed: bool = False,
    options: list[str] | None = None,
    environment: dict[str, str] | None = None,
) -> Part:
    def add(document: Document, launch: Launch) -> None:
        command, *arguments = launch.command
        wanted: dict[str, Any] = {"type": "stdio"} if typed else {}
        wanted |= {"command": command, "args": [*arguments, "mcp", "--as", client, *(options or ())]}
        entry = _table(_table(document, key), NAME)
        if variables := launch.environment | (environment or {}):
            wanted["env"] = {**entry.get("env", {}), **variables}
        # Keep any options that the user has added after ours.
        if list(entry.get("args", ()))[: len(wanted["args"])] == wanted["args"]:
            del wanted["args"]
        if NAME in _table(document, key):
            entry.update({name: value for name, value in wanted.items() if entry.get(name) != value})
        elif key in document:
            document[key][NAME] = wanted
        else:
            document[key] = {NAME: wanted}

    def remove(document: Document) -> None:
        if NAME in _table(document, key):
            del document[key][NAME]
            if not document[key]:
                del document[key]

    def programs(document: Document) -> list[str]:
        entry = _table(document, key).get(NAME)
        return [str(entry.get("command"))] if entry else []

    return Part("MCP server", path, add, remove, programs)


def _hooks(path: Path) -> Part:
    def is_ours(handler: Mapping[str, Any]) -> bool:
        words = [str(handler.get("command")), *map(str, handler.get("args", ()))]
        return any(Path(first).stem == NAME and second == "hook" for first, second in pairwise(words)) or words[
            0
        ].endswith(f"{NAME} hook")

    def ours(document: Document, event: str) -> list[dict[str, Any]]:
        return [h for group in _table(document, "hooks").get(event, []) for h in group.get("hooks", []) if is_ours(h)]

    def add(document: Document, launch: Launch) -> None:
        command, *arguments = launch.command
        options = [
            word
            for name, option in _AS_OPTIONS.items()
            if name in launch.environment
            for word in (option, launch.environment[name])
        ]
        handler = {"type": "command", "command": command, "args": [*arguments, "hook", *options]}
        for event in (*HOOKED, *[CHECKED] * bool(launch.checking or ours(document, CHECKED))):
            for present in ours(document, event):
                present.update(handler)
            for group in _table(document, "hooks").get(event, []):
                if group.get("matcher") == _EARLIER_MATCHER and all(map(is_ours, group.get("hooks", []))):
                    group["matcher"] = CHECKED_TOOLS
            if not ours(document, event):
                document.setdefault("hooks", {}).setdefault(event, []).append(
                    ({"matcher": CHECKED_TOOLS} if event == CHECKED else {})
                    | {"hooks": [handler | {"timeout": _HOOK_TIMEOUT}]}
                )

    def remove(document: Document) -> None:
        for event in (event for event in (*HOOKED, CHECKED) if ours(document, event)):
            groups = document["hooks"][event]
            for group in [group for group in groups if any(map(is_ours, group.get("hooks", [])))]:
                group["hooks"] = [handler for handler in group["hooks"] if not is_ours(handler)]
                if not group["hooks"]:
                    groups.remove(group)
            if not groups:
                del document["hooks"][event]
            if not document["hooks"]:
                del document["hooks"]

    def programs(document: Document) -> list[str]:
        found = [ours(document, event) for event in HOOKED]
        if ours(document, CHECKED) and any(g.get("matcher") == _EARLIER_MATCHER for g in document["hooks"][CHECKED]):
            return []  # some tools are not checked, so `doctor` must ask for `setup`
        return [handlers[0]["command"].removesuffix(" hook") for handlers in found] if all(found) else []

    return Part("hooks", path, add, remove, programs)


def _table(parent: Document, key: str) -> Document:
    if not isinstance(table := parent.get(key, {}), MutableMapping):
        raise TypeError(f"`{key}` is not a table")
    return table
