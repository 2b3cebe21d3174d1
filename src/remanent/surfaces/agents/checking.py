"""Claude Code's PreToolUse event: checking a tool call against the operator's action rules."""

import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, get_args

from remanent.capabilities.exchange.items import mapping
from remanent.errors import Forbidden, RemanentError
from remanent.files import project
from remanent.model.policy import Action, Verdict
from remanent.patterns import regex
from remanent.settings import Settings
from remanent.surfaces.agents.following import as_relay
from remanent.surfaces.agents.hook import decision
from remanent.surfaces.agents.parts import NAME
from remanent.surfaces.served_memory import ServedMemory

_WRITES = regex("write|edit|create|move|rename|delete|remove|patch|replace|insert", re.IGNORECASE)
_INPUTS: dict[Action, tuple[str, ...]] = {
    "shell": ("command", "cmd"),
    "network": ("url", "urls"),
    "file": ("file_path", "notebook_path", "path", "paths", "source", "destination"),
}


def intentions(tool: str, inputs: Mapping[str, Any]) -> list[tuple[Action, str]]:
    """Return the (action, target) pairs that a tool call would perform.

    They are inferred from the call's inputs, so a rule covers every tool of a type, including other MCP servers' tools.
    """
    if tool.startswith(f"mcp__{NAME}__"):
        return []
    found: list[tuple[Action, str]] = []
    for action, names in _INPUTS.items():
        for given in (_strings(inputs.get(name)) for name in names):
            if action == "shell" and given:  # a program and its arguments may come as lists
                found.append((action, " ".join([*given, *_strings(inputs.get("args"))])))
            elif action != "file" or _WRITES.search(tool.rpartition("__")[2]):
                found += [(action, target) for target in given]
    return found


def _strings(value: object) -> list[str]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


def check(
    event: dict[str, Any],
    folder: Path,
    environ: Mapping[str, str],
    opener: Callable[[], AbstractContextManager[ServedMemory]],
    client: str,
    on_no_rules: Callable[[], None],
) -> str:
    """Return the hook's output for a tool call.

    Empty output leaves the decision to the client's own permissions. If the rules cannot be read, the user is asked.
    """
    intended = intentions(str(event.get("tool_name")), mapping(event.get("tool_input")))
    if not intended:
        return ""
    try:
        settings = Settings.load(environ)
        spaces = [settings.space] if settings.space else project.default_spaces(folder, settings.home)
        with opener() as opened:
            memory = as_relay(opened, client, spaces, Path(event["cwd"]))
            with suppress(Forbidden):  # if the token cannot read a space's policy, assume that it has rules
                if not any(memory.policy_get(space=name).rules for name in spaces):
                    on_no_rules()
            checks = [memory.call("check_action", action=action, target=target) for action, target in intended]
    except RemanentError as error:
        return decision("ask", f"The rules could not be checked. {error.message}")
    verdict = max((checked.get("verdict", "ask") for checked in checks), key=get_args(Verdict).index)
    reasons = dict.fromkeys(rule["reason"] for checked in checks for rule in checked.get("rules", ()))
    return decision(verdict, " ".join(reasons))
