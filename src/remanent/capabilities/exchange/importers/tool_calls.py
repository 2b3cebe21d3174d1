"""What a coding agent's tool calls hold that is worth keeping: the user's own words, and how commands fared."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from remanent.capabilities.exchange.items import Json, listing, mapping
from remanent.model.callers import Role
from remanent.patterns import regex

_REFUSAL = regex(
    r"The user doesn't want to proceed with this tool use\..{0,400}?the user said:\s*(.+?)"
    r"(?:\n+Note: The user's next message.*)?",
    re.DOTALL,
)
_ANSWER = regex(r'"(.+?)"="(.*?)"(?=, "|\. You can now|\.?$)', re.DOTALL)
_NOT_RUN = regex(r"The user |\[Request interrupted|Permission |<tool_use_error>|.{0,80}(?:hook|approval)")
_STARTS_WITH_ERROR = regex(r"exit code [1-9]|error\b|fatal:|traceback", re.IGNORECASE)
_LONGEST_CALL = 200


class Run(NamedTuple):
    """A shell command and its outcome. An edit of a file is a run with no command."""

    command: str
    failed: bool = False
    output: str = ""


def users_words(call: Json, result: Json, line: Json) -> Iterator[tuple[Role, str]]:
    """Yield a refusal's reason or the answers to questions, each after what it answers. `call` may be empty.

    A tool could print the same wording, so what Claude Code logs beside the result must agree.
    """
    text, tool = text_of(result.get("content")), str(call.get("name") or "")
    decision = mapping(line.get("permissionDecision")).get("decision")
    may_be_refused = decision == "reject" if decision else not tool.startswith(("mcp__", "Web"))
    if result.get("is_error") and may_be_refused and (refusal := _REFUSAL.fullmatch(text)):
        inputs = mapping(call.get("input"))
        if target := str(inputs.get("command") or inputs.get("file_path") or "")[:_LONGEST_CALL]:
            yield "assistant", f"May I run {tool} on `{target}`?" if "file_path" in inputs else f"May I run `{target}`?"
        yield "user", refusal[1]
    logged = mapping(line.get("toolUseResult"))
    if tool == "AskUserQuestion" or (not tool and "questions" in logged):
        answers = mapping(logged.get("answers")).items() or _ANSWER.findall(text[:10_000])
        for question, answer in [] if result.get("is_error") else answers:
            yield "assistant", question
            yield "user", ", ".join(map(str, listing(answer) or [answer]))


def run_of(call: Json, result: Json) -> Run | None:
    text, command = text_of(result.get("content")), mapping(call.get("input")).get("command")
    if call.get("name") in ("Write", "Edit", "MultiEdit", "NotebookEdit"):
        return Run("")
    if not isinstance(command, str) or (result.get("is_error") and _NOT_RUN.match(text)):
        return None
    return Run(command, bool(result.get("is_error", _STARTS_WITH_ERROR.match(text))), text)


def codex_run(item: Json) -> Run | None:
    if item.get("type") == "FileChange":
        return Run("")
    if item.get("type") != "CommandExecution" or not isinstance(item.get("exit_code"), int):
        return None
    return Run(
        str((listing(item.get("command")) or [""])[-1]), item["exit_code"] != 0, text_of(item.get("aggregated_output"))
    )


def text_of(content: Any) -> str:
    blocks = listing(content) or [{"text": content}]
    return "\n".join(text for block in blocks if isinstance(text := mapping(block).get("text"), str))
