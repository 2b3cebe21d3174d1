"""Running the four real clients, headless, in a scratch home, with made-up keys and the mock model."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mock_model import Call, Json, MockModel

COMMANDS = {
    "claude-code": ["claude", "--permission-mode", "default", "--allowedTools", "Bash", "-p"],
    "codex": ["codex", "exec", "--sandbox", "danger-full-access"],
    "gemini": ["gemini", "-m", "gemini-2.5-pro", "--allowed-tools", "run_shell_command", "-p"],
    "opencode": ["opencode", "run", "-m", "mock/m"],
}
TOOL_PREFIXES = {
    "claude-code": "mcp__remanent__",
    "codex": "mcp__remanent__",
    "gemini": "mcp_remanent_",
    "opencode": "remanent_",
}


def shell(client: str, command: str) -> Call:
    if client == "codex":
        return Call("exec_command", {"cmd": command})
    tool = {"claude-code": "Bash", "gemini": "run_shell_command", "opencode": "bash"}[client]
    return Call(tool, {"command": command, "description": "Run it"})


class Machine:
    """A user's home folder, with one Git project, and the clients' own settings for the mock model."""

    def __init__(self, folder: Path, model: MockModel) -> None:
        self.home, self.project, self.model = folder / "user", folder / "project", model
        self.environment = {name: os.environ[name] for name in ("HF_HOME", "PATH")} | {
            "HOME": str(self.home),
            "REMANENT_HOME": str(folder / "memory"),
            "REMANENT_HOOK_SECONDS": "60",
            "REMANENT_HELPER_SECONDS": "2",
            "HF_HUB_OFFLINE": "1",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            **dict.fromkeys(("ANTHROPIC_API_KEY", "MOCK_KEY", "GEMINI_API_KEY"), "made-up"),
            **dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), model.url),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "npm_config_fetch_retries": "0",  # opencode looks for its plugin library, and would wait for a minute
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            **{f"OPENCODE_DISABLE_{name}": "1" for name in ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS")},
        }
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{model.url}/v1", "apiKey": "made-up"},
            "models": {"m": {"tool_call": True, "limit": {"context": 200_000, "output": 8000}}},
        }
        gemini = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        for name, text in {
            ".codex/config.toml": 'model_provider = "mock"\n\n[model_providers.mock]\nname = "mock"\n'
            f'base_url = "{model.url}/v1"\nenv_key = "MOCK_KEY"\nwire_api = "responses"\n',
            ".gemini/settings.json": json.dumps(gemini, indent=2),
            ".config/opencode/opencode.json": json.dumps({"provider": {"mock": provider}}, indent=2),
        }.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(text)
        self.project.mkdir()
        self.run("git", "init", "-q")
        self.run("git", "-c", "user.name=T", "-c", "user.email=t@example.com", "commit", "-qm", "1", "--allow-empty")

    def run(self, *command: str) -> str:
        done = subprocess.run(
            command,
            cwd=self.project,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=240,
        )
        if done.returncode:
            sys.exit(f"{' '.join(command)} exited with {done.returncode}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
        return done.stdout + done.stderr

    def ask(self, client: str, *arguments: str, calls: Sequence[Call] = (), reply: str = "Done.") -> list[Json]:
        """Run one prompt, and return the requests that the model got."""
        self.model.requests, self.model.plan, self.model.reply = [], list(calls), reply
        self.output = self.run(*COMMANDS[client], *arguments)
        if self.model.plan:
            sys.exit(f"{client} never offered the tool {self.model.plan[0].tool}:\n{self.output[-3000:]}")
        return self.model.requests


def strings(value: Any) -> list[str]:
    """Return every string in a request."""
    if isinstance(value, dict | list):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in strings(item)]
    return [value] if isinstance(value, str) else []
