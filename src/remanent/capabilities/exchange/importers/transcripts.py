"""Importers for coding agents' conversation logs, which read one line at a time because the logs keep growing.

A turn's ref is a hash of the conversation's start, the turn's text, and how often that text has occurred in the
conversation. A turn thus gets the same ref whether it comes from a hook's event, the log, or a resumed copy of the log.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

from remanent.capabilities.exchange.importers import tool_calls
from remanent.capabilities.exchange.items import (
    OPTED_OUT,
    Json,
    Skipped,
    TurnItem,
    digest,
    label,
    listing,
    mapping,
    moment,
    string,
    words_of,
)
from remanent.capabilities.exchange.opted_out import OptedOutLines
from remanent.files import project
from remanent.model import speech
from remanent.model.callers import Role
from remanent.model.text import clean


@dataclass
class Transcript(ABC):
    """A parser of one log. Its fields are the state needed to resume from a saved offset, and hold no message text."""

    session: str | None = None
    folder: str | None = None
    beginning: str | None = None
    counts: dict[str, int] = field(default_factory=dict)
    last_reply: str | None = None
    """The key of the last counted turn, if it was a reply and nobody has spoken since."""
    is_off: bool = False
    """Whether the user's last message was opted out, in which case the reply is skipped too."""

    def __post_init__(self) -> None:
        self.skipped = Skipped()
        self.opted_out_since = cache(lambda folder: project.opted_out_since(Path(clean(folder))))
        self.opted_out_lines: OptedOutLines | None = None
        self.is_here: Callable[[str], bool] = lambda folder: False
        """Tests a folder. A conversation stays with its first folder until it is resumed in one that passes."""
        self.on_run: Callable[[tool_calls.Run], None] = lambda run: None
        self.pending: TurnItem | None = None
        """A reply that may continue on the next line."""

    @abstractmethod
    def feed(self, line: Json) -> list[TurnItem]:
        """Parse a line and return its turns. Call `ended` with the line first."""

    def ended(self, line: Json) -> TurnItem | None:
        """Return the pending reply, if this line shows that it is complete."""
        return None

    def read(self, lines: Iterable[Json], opted_out: OptedOutLines) -> Iterator[TurnItem]:
        self.opted_out_lines = opted_out
        for line in with_senders(lines, lambda line: line):
            yield from filter(None, (self.ended(line), *self.feed(line)))
        if self.pending:
            yield self.named(self.pending)

    def named(self, turn: TurnItem, channel: str = "") -> TurnItem:
        """Return the turn with the ref that it would get if it were counted next, without counting it."""
        key = self.key(turn)
        return replace(turn, ref=digest(key, self.counts.get(key + channel, 0)))

    def counted(self, turn: TurnItem, channel: str = "") -> TurnItem:
        """Return the turn with its ref, and count it so that a repeat of its text gets another ref."""
        turn, key = self.named(turn, channel), self.key(turn) + channel
        self.counts[key] = self.counts.get(key, 0) + 1
        return turn

    def key(self, turn: TurnItem) -> str:
        return digest(self.beginning or turn.session, turn.role, "".join(turn.text.split()))[:12]

    def _is_opted_out(self, line: Json, role: Role, folder: str | None) -> bool:
        """Return whether a turn's project has the opt-out marker now, or had it when the turn was logged."""
        since, lines = self.opted_out_since(folder) if folder else None, self.opted_out_lines
        if (
            lines is not None
            and since is not None
            and ((at := moment(line.get("timestamp"))) is None or at.timestamp() >= since)
        ):
            lines.add([line])
        was_off = lines is not None and line in lines
        self.is_off = was_off if role == "user" else self.is_off or was_off
        if self.is_off or since is not None:
            self.skipped[OPTED_OUT] += 1
        return self.is_off or since is not None

    def _make_turn(self, role: Role, content: Any, line: Json) -> TurnItem | None:
        text = words_of(content, role, self.skipped)
        return (
            TurnItem(role, text, "", self.session, moment(line.get("timestamp")), folder=self.folder) if text else None
        )


def type_of(line: Json) -> str:
    return f"a line of type {name}" if (name := label(line.get("type"))) else "a line with no type"


T = TypeVar("T")
_SENDER_WINDOW = 200
"""How many lines `with_senders` buffers, and how many messages from other senders it remembers."""
_TOOL_RESULT = "a tool result"
_SKIP_REASONS = {
    "isMeta": "a meta line",
    "isSidechain": "a subagent's line",
    "isCompactSummary": "a compaction summary",
    "isVisibleInTranscriptOnly": "a compaction summary",
    "isApiErrorMessage": "an error notice",
}


class ClaudeCode(Transcript):
    _message_id: Any = None
    _in_private = False
    """Whether the previous line of the current message left a `<private>` tag open."""

    @cached_property
    def _calls(self) -> dict[str, Json]:
        """The tool calls that await their results, by id."""
        return {}

    @staticmethod
    def recognises(line: Json) -> bool:
        return (
            "type" in line
            and not line.keys().isdisjoint(("sessionId", "leafUuid", "parentUuid"))
            and "role" not in line
        )

    def ended(self, line: Json) -> TurnItem | None:
        continues = (
            line.get("type") == "assistant"
            and self._message_id
            and mapping(line.get("message")).get("id") == self._message_id
        )
        is_message = line.get("type") in ("user", "assistant") or _queued_input(line)
        if not self.pending or continues or not is_message or line.get("isSidechain"):
            return None
        turn, self.pending = self.counted(self.pending), None
        self.last_reply = self.key(turn)
        return turn

    def feed(self, line: Json) -> list[TurnItem]:
        kind, message = line.get("type"), mapping(line.get("message"))
        folder = line["cwd"] if isinstance(line.get("cwd"), str) else None
        content = _queued_input(line) or message.get("content")
        reason = self._why_not_speech(line, content)
        said = self._in_tool_results(line, content) if reason in (None, _TOOL_RESULT) else []
        if reason and not said:
            self.skipped[reason] += 1
            return []
        if self._is_opted_out(line, "assistant" if kind == "assistant" else "user", folder):
            return []
        self.session = label(line.get("sessionId")) or self.session
        self.folder = folder if folder and self.is_here(folder) else self.folder or folder
        if kind == "assistant":
            self._reply(message, line)
            return []
        turns = [
            replace(turn, ref=digest(line.get("uuid"), turn.at, turn.text, place))
            for place, (role, text) in enumerate(said)
            if (turn := self._make_turn(role, text, line))
        ]
        return turns if reason else turns + self._typed(line, content)

    def _typed(self, line: Json, content: Any) -> list[TurnItem]:
        if (turn := self._make_turn("user", content, line)) is None:
            return []
        self.last_reply, kind = None, line.get("type")
        if kind == "user" and "uuid" in line:  # a resumed conversation repeats its lines under another session
            turn = replace(turn, ref=digest(line["uuid"], turn.at, turn.text))
        else:  # both the queue and an attachment may report one input
            turn = self.counted(turn, channel="" if kind == "user" else str(kind))
        # Stored refs depend on the beginning, and stores of format 1 have no turn for a slash command.
        self.beginning = self.beginning or (None if speech.command_arguments(tool_calls.text_of(content)) else turn.ref)
        return [turn]

    def _in_tool_results(self, line: Json, content: Any) -> list[tuple[Role, str]]:
        """Pair the line's tool results with their calls, and return the speech among them."""
        said: list[tuple[Role, str]] = []
        for block in map(mapping, listing(content)):
            if block.get("type") == "tool_use":
                self._calls[str(block.get("id"))] = block
            elif block.get("type") == "tool_result":
                call = self._calls.pop(str(block.get("tool_use_id")), {})
                said += tool_calls.users_words(call, block, line)
                if (run := tool_calls.run_of(call, block)) and not self.is_off:
                    self.on_run(run)
        return said

    def _why_not_speech(self, line: Json, content: Any) -> str | None:
        if reason := next((why for flag, why in _SKIP_REASONS.items() if line.get(flag)), None):
            return reason
        if line.get("type") not in ("user", "assistant") and not _queued_input(line):
            return type_of(line)
        if mapping(line.get("message")).get("model") == "<synthetic>":
            return "a notice from the client"
        blocks = {str(mapping(block).get("type")) for block in listing(content)}
        if blocks == {"tool_result"} or (line.get("toolUseResult") and "tool_result" not in blocks):
            return _TOOL_RESULT
        is_typed = line.get("type") == "assistant" or _sender(line) in (None, "human")
        return None if is_typed else "a message from another agent or a program"

    def _reply(self, message: Json, line: Json) -> None:
        blocks = listing(message.get("content")) or [{"type": "text", "text": message.get("content")}]
        text = "\n\n".join(string(block.get("text")) for block in map(mapping, blocks) if block.get("type") == "text")
        text = "<private>" + text if self._in_private and message.get("id") == self._message_id else text
        self._message_id, self._in_private = message.get("id"), speech.ends_in_private(text)
        if turn := self._make_turn("assistant", text, line):
            self.skipped.update(["a further line of a reply (joined to its first)"] * bool(self.pending))
            self.pending = replace(self.pending, text=f"{self.pending.text}\n\n{turn.text}") if self.pending else turn


def _sender(line: Json) -> Any:
    """Return who sent a user-role message: `human`, or such as `peer` for another session. Older logs give None."""
    attachment = mapping(line.get("attachment"))
    origin = attachment.get("origin") or line.get("origin")
    if attachment.get("isMeta") or attachment.get("commandMode", "prompt") != "prompt":
        return "client"
    return origin.get("kind") if isinstance(origin, dict) else origin


def with_senders(entries: Iterable[T], line_of: Callable[[T], Json]) -> Iterator[T]:
    """Yield the entries, marking those of Claude Code's queue lines that the user did not send.

    A queue line does not name its sender. Only an attachment before or after it does, so lines are buffered.
    """
    buffered: list[T] = []
    from_others: list[str] = []

    def release() -> Iterator[T]:
        for line in map(line_of, buffered):
            words = words_of(_queued_input(line), "user", Skipped()) if line.get("type") == "queue-operation" else ""
            if words and any(words == other or (len(words) > 20 and words in other) for other in from_others):
                line["origin"] = "other"
        yield from buffered
        buffered.clear()

    for entry in entries:
        line = line_of(entry)
        if _sender(line) not in (None, "human"):
            sent = mapping(line.get("attachment")).get("prompt") or mapping(line.get("message")).get("content")
            from_others[:] = [*from_others[-_SENDER_WINDOW:], *filter(None, [words_of(sent, "tool", Skipped())])]
        buffered.append(entry)
        is_waiting = line_of(buffered[0]).get("type") == "queue-operation" and len(buffered) < _SENDER_WINDOW
        if not is_waiting or line.get("type") == "assistant":
            yield from release()
    yield from release()


def _queued_input(line: Json) -> Any:
    """Return the input that the user queued while the agent was working. Such input gets no `user` line in the log."""
    attachment = mapping(line.get("attachment"))
    if attachment.get("type") == "queued_command" and attachment.get("commandMode", "prompt") == "prompt":
        return None if attachment.get("isMeta") else attachment.get("prompt")
    return line.get("content") if line.get("type") == "queue-operation" and line.get("operation") == "remove" else None
