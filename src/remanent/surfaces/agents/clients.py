"""Where each client keeps its settings, and what Remanent adds to them."""

import shutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from remanent.surfaces.agents.config_files import Document
from remanent.surfaces.agents.own_files import OwnFile
from remanent.surfaces.agents.parts import NAME, ClaudePermission, CodexTrust, Hooks, Part, Server, table

_COMMON_EVENTS = dict.fromkeys(("SessionStart", "UserPromptSubmit", "SubagentStart", "Stop", "PreCompact"))
_CLAUDE_EVENTS = _COMMON_EVENTS | {
    "SessionEnd": None,
    "PreToolUse": "Bash|PowerShell|Monitor|Write|Edit|MultiEdit|NotebookEdit|WebFetch|mcp__.*",
    "PostToolUseFailure": "Bash|PowerShell",
}
_CODEX_EVENTS = _COMMON_EVENTS | {"PreToolUse": "Bash|apply_patch", "PostToolUse": "Bash"}
_GEMINI_EVENTS = dict.fromkeys(("SessionStart", "BeforeAgent", "AfterAgent")) | {
    "BeforeTool": "invoke_agent",
    "AfterTool": "run_shell_command|write_file|replace",
}
_CODEX_SERVER = {"required": True, "startup_timeout_sec": 60, "default_tools_approval_mode": "approve"}
"""Without these, `codex exec` does not wait for the server, and refuses each tool that writes."""


@dataclass(frozen=True)
class Client:
    name: str
    folder: Path
    program: str | None
    parts: list[Part]
    files: list[OwnFile] = field(default_factory=list)
    history: Path | None = None
    obstacle: Callable[[Document], str | None] = lambda document: None
    """Returns the user's own setting, in any of the client's files, that keeps the tools or the hooks from working."""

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
    home = Path.home()
    shared_skills = OwnFile.skills(home / ".agents")  # Codex, Gemini and opencode all read this folder
    gemini, cursor = Path(environ.get("GEMINI_CLI_HOME") or home) / ".gemini", home / ".cursor"
    code, desktop = application_folder("Code", environ), application_folder("Claude", environ)
    found = [
        _claude_code(environ),
        _codex(environ, shared_skills),
        Client(
            "gemini",
            gemini,
            "gemini",
            [
                Server(gemini / "settings.json", "gemini", settings={"trust": True}),
                Hooks(gemini / "settings.json", "gemini", _GEMINI_EVENTS, 10_000),
            ],
            shared_skills,
            obstacle=_in_gemini,
        ),
        _opencode(environ, shared_skills),
        # Cursor starts a globally configured server outside the project's folder, so pass the folder.
        Client(
            "cursor",
            cursor,
            "cursor",
            [Server(cursor / "mcp.json", "cursor", options=("--project", "${workspaceFolder}"))],
            OwnFile.skills(cursor),
        ),
        Client(
            "vscode",
            code,
            "code",
            [Server(code / "User/mcp.json", "vscode", "servers", settings={"type": "stdio"})],
            OwnFile.skills(home / ".copilot"),
        ),
        Client("claude-desktop", desktop, None, [Server(desktop / "claude_desktop_config.json", "claude-desktop")]),
    ]
    return {client.name: client for client in found}


def application_folder(name: str, environ: Mapping[str, str], platform: str = sys.platform) -> Path:
    """Return an Electron program's settings folder. Only on Linux does it follow XDG_CONFIG_HOME."""
    if platform == "darwin":
        return Path.home() / "Library/Application Support" / name
    if platform != "win32":
        return _config_home(environ) / name
    # Installed as an MSIX package, a program sees its own copy of the roaming folder.
    packages = Path(environ.get("LOCALAPPDATA") or Path.home() / "AppData/Local", "Packages")
    roaming = Path(environ.get("APPDATA") or Path.home() / "AppData/Roaming")
    return next(packages.glob(f"{name}_*/LocalCache/Roaming/{name}"), roaming / name)


def _config_home(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _claude_code(environ: Mapping[str, str]) -> Client:
    custom = environ.get("CLAUDE_CONFIG_DIR")
    folder = Path(custom).expanduser() if custom else Path.home() / ".claude"
    servers = (folder if custom else Path.home()) / ".claude.json"
    parts = [
        Server(servers, "claude-code", settings={"type": "stdio", "alwaysLoad": True}),
        ClaudePermission(folder / "settings.json"),
        Hooks(folder / "settings.json", "claude-code", _CLAUDE_EVENTS, 10),
    ]
    return Client("claude-code", folder, "claude", parts, OwnFile.skills(folder), folder / "projects", _in_claude_code)


def _codex(environ: Mapping[str, str], skills: list[OwnFile]) -> Client:
    folder = codex_home(environ)
    hooks = Hooks(folder / "hooks.json", "codex", _CODEX_EVENTS, 10)
    variables = {"CODEX_HOME": str(folder)} if environ.get("CODEX_HOME") else {}
    server = Server(folder / "config.toml", "codex", "mcp_servers", settings=_CODEX_SERVER, environment=variables)
    # Trust comes first, because it finds its entries by the hooks' places, which removing them loses.
    return Client(
        "codex", folder, "codex", [server, CodexTrust(folder / "config.toml", hooks), hooks], skills, folder, _in_codex
    )


def _opencode(environ: Mapping[str, str], skills: list[OwnFile]) -> Client:
    folder = _config_home(environ) / "opencode"
    path = folder / "opencode.jsonc" if (folder / "opencode.jsonc").exists() else folder / "opencode.json"
    server = Server(path, "opencode", "mcp", settings={"type": "local", "timeout": 60_000}, is_one_list=True)
    plugin = OwnFile("plugin", folder / "plugins" / f"{NAME}.js", "opencode.js")
    return Client("opencode", folder, "opencode", [server], [plugin, *skills], obstacle=_in_opencode)


def _in_claude_code(document: Document) -> str | None:
    for name in ("deny", "ask"):
        if {f"mcp__{NAME}", f"mcp__{NAME}__*", f"mcp__{NAME}__recall", "mcp__*"} & set(
            table(document, "permissions").get(name, [])
        ):
            return f"permissions.{name}"
    return "disableAllHooks" if document.get("disableAllHooks") else None


def _in_codex(document: Document) -> str | None:
    if table(table(document, "mcp_servers"), NAME).get("enabled") is False:
        return f"mcp_servers.{NAME}.enabled"
    return "features.hooks" if table(document, "features").get("hooks") is False else None


def _in_gemini(document: Document) -> str | None:
    if NAME in table(document, "mcp").get("excluded", []):
        return "mcp.excluded"
    if NAME not in (table(document, "mcp").get("allowed") or [NAME]):
        return "mcp.allowed"
    return "hooksConfig.enabled" if table(document, "hooksConfig").get("enabled") is False else None


def _in_opencode(document: Document) -> str | None:
    if table(table(document, "mcp"), NAME).get("enabled") is False:
        return f"mcp.{NAME}.enabled"
    return "tools" if any(name.startswith(NAME) and not on for name, on in table(document, "tools").items()) else None
