"""Only speech is speech. Clients mark what they put into a message with tags, and so do we."""

import re

INJECTED = "remanent-memory"
"""The tag around what Remanent gives to an agent. Capturing that again would make memory feed on itself."""

_HARNESS_TAGS = (
    *("system-reminder", "command-name", "command-message", "command-args", "local-command-stdout"),
    *("local-command-stderr", "local-command-caveat", "bash-input", "bash-stdout", "bash-stderr", "task-notification"),
    *("user-prompt-submit-hook", "session-start-hook", "persisted-output", "ide_opened_file", "ide_selection"),
    *("teammate-message", "environment_context", "user_instructions", "user_shell_command", "turn_aborted"),
    *("subagent_notification", "cross-session-message", "agent-message"),
)
_NOT_SPEECH = re.compile(
    r"\s*(?:# AGENTS\.md instructions for |<skill>\s*<name>|Caveat: The messages below were generated"
    r"|This session is being continued from a previous conversation"
    r"|Another Claude session sent a message|<channel\s+source=)"
)


_LEAD_IN = re.compile(
    r"\A\s*(?:\[Request interrupted by user[^\]]*\]|# Context from my IDE setup:.*?## My request for Codex:)\s*",
    re.DOTALL,
)


def _tags(*names: str) -> re.Pattern[str]:
    return re.compile(rf"<(/?)({'|'.join(names)})(?:\s[^<>]{{0,500}})?>", re.IGNORECASE)


_PRIVATE, _OURS, _ANY = _tags("private"), _tags(INJECTED), _tags(INJECTED, *_HARNESS_TAGS)
_LOOKS_LIKE_A_TAG = re.compile(rf"<(?=[\s/\\]{{0,20}}(?:{'|'.join((INJECTED, *_HARNESS_TAGS))}))", re.IGNORECASE)


def spoken(text: str, role: str) -> str:
    """A message without what its speaker did not say."""
    if role == "user" and _NOT_SPEECH.match(text):
        return ""
    text = _LEAD_IN.sub("", text) if role == "user" else text
    spans = _blocks(text, _ANY if role == "user" else _OURS, open_ended=False)
    return _without(text, spans).strip() if spans else text


def private_spans(text: str) -> list[tuple[int, int]]:
    return _blocks(text, _PRIVATE, open_ended=True)


def ends_in_private(text: str) -> bool:
    spans = private_spans(text + " ")
    return bool(spans) and spans[-1][1] > len(text)


def without_private(text: str) -> str:
    return _without(text, spans).strip() if (spans := private_spans(text)) else text


def escape_tags(text: str) -> str:
    """Stored text that can neither close our delimiter nor pass for a client's own."""
    return _LOOKS_LIKE_A_TAG.sub("‹", text)


def _blocks(text: str, tags: re.Pattern[str], *, open_ended: bool) -> list[tuple[int, int]]:
    """The outermost tagged blocks. One that is never closed runs to the end, unless it stands as a word in a
    sentence and is not `open_ended`: then it is talk about the tag. A tag in backticks is always talk."""
    found = [m for m in tags.finditer(text) if not _in_backticks(m)]
    last_close = {match[2].lower(): match.start() for match in found if match[1]}
    spans: list[tuple[int, int]] = []
    name, start, depth = "", 0, 0
    for match in found:
        closes, tag = bool(match[1]), match[2].lower()
        if depth and tag == name:
            depth += -1 if closes else 1
            # What a harness wraps may itself mention the tag, so its last closing tag ends it whatever the depth.
            if not depth or (not open_ended and match.start() == last_close.get(tag)):
                spans.append((start, match.end()))
                depth = 0
        elif not depth and not closes:
            starts_line = not text[max(match.start() - 80, 0) : match.start()].rpartition("\n")[2].strip()
            runs_on = text[match.end() : match.end() + 1].isalnum()
            if open_ended or starts_line or runs_on or last_close.get(tag, -1) > match.start():
                name, start, depth = tag, match.start(), 1
    return [*spans, (start, len(text))] if depth else spans


def _in_backticks(tag: re.Match[str]) -> bool:
    line = tag.string[max(tag.start() - 500, 0) : tag.start()].rpartition("\n")[2]
    return line.endswith("`") and line.count("`") % 2 == 1 and tag.string.startswith("`", tag.end())


def _without(text: str, spans: list[tuple[int, int]]) -> str:
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return "".join(text[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True))
