"""The logs that coding agents keep of their conversations. They grow, so a reader takes a line at a time.

A turn's ref is made from how its conversation began, its words and how often they have been said there. Every report
of one turn, from a hook's event, the log or a resumed copy of it, then has the same ref.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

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
    words_of,
)
from remanent.capabilities.exchange.opted_out import OptedOutLines
from remanent.files import project
from remanent.model import speech
from remanent.model.callers import Role
from remanent.model.text import clean


@dataclass
class Transcript(ABC):
    """The fields are all that must be kept to go on from a saved place. They hold none of the conversation."""

    session: str | None = None
    folder: str | None = None
    beginning: str | None = None
    counts: dict[str, int] = field(default_factory=dict)
    last_reply: str | None = None
    """The key of the last turn that was counted, if that was a reply and nobody has spoken since."""
    is_off: bool = False
    """The user last spoke under the opt-out marker, so the reply stays out too."""

    def __post_init__(self) -> None:
        self.skipped = Skipped()
        self.opted_out_since = cache(lambda folder: project.opted_out_since(Path(clean(folder))))
        self.opted_out_lines: OptedOutLines | None = None
        self.is_here: Callable[[str], bool] = lambda folder: False
        """A conversation belongs to the folder in which it began, until it is resumed in one for which this is true."""
        self.pending: TurnItem | None = None
        """A reply that may go on in the next line."""

    @abstractmethod
    def feed(self, line: Json) -> TurnItem | None:
        """The turn that this line holds. Call `ended` first."""

    def ended(self, line: Json) -> TurnItem | None:
        """The pending reply, if this line shows that it is complete."""
        return None

    def read(self, lines: Iterable[Json], opted_out: OptedOutLines) -> Iterator[TurnItem]:
        self.opted_out_lines = opted_out
        for line in with_senders(lines, lambda line: line):
            yield from filter(None, (self.ended(line), self.feed(line)))
        if self.pending:
            yield self.named(self.pending)

    def named(self, said: TurnItem, channel: str = "") -> TurnItem:
        """The turn with the ref that it will have, if it is the next to be counted."""
        key = self.key(said)
        return replace(said, ref=digest(key, self.counts.get(key + channel, 0)))

    def counted(self, said: TurnItem, channel: str = "") -> TurnItem:
        said, key = self.named(said, channel), self.key(said) + channel
        self.counts[key] = self.counts.get(key, 0) + 1
        return said

    def key(self, said: TurnItem) -> str:
        return digest(self.beginning or said.session, said.role, "".join(said.text.split()))[:12]

    def _is_opted_out(self, line: Json, role: Role, folder: str | None) -> bool:
        """Whether a turn falls under the marker now, or did when it was said."""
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

    def _said(self, role: Role, content: Any, line: Json) -> TurnItem | None:
        text = words_of(content, role, self.skipped)
        return (
            TurnItem(role, text, "", self.session, moment(line.get("timestamp")), folder=self.folder) if text else None
        )


def _type_of(line: Json) -> str:
    return f"a line of type {name}" if (name := label(line.get("type"))) else "a line with no type"


T = TypeVar("T")
_REMEMBERED = 200
_NOT_THE_USERS = {
    "isMeta": "a meta line",
    "isSidechain": "a subagent's line",
    "isCompactSummary": "a compaction summary",
    "isVisibleInTranscriptOnly": "a compaction summary",
    "isApiErrorMessage": "an error notice",
}


class ClaudeCode(Transcript):
    _message: Any = None
    _hiding = False
    """The last line of this message left a `<private>` open."""

    @staticmethod
    def recognises(line: Json) -> bool:
        return (
            "type" in line
            and not line.keys().isdisjoint(("sessionId", "leafUuid", "parentUuid"))
            and "role" not in line
        )

    def ended(self, line: Json) -> TurnItem | None:
        goes_on = (
            line.get("type") == "assistant"
            and self._message
            and mapping(line.get("message")).get("id") == self._message
        )
        speaks = line.get("type") in ("user", "assistant") or _typed_meanwhile(line)
        if not self.pending or goes_on or not speaks or line.get("isSidechain"):
            return None
        said, self.pending = self.counted(self.pending), None
        self.last_reply = self.key(said)
        return said

    def feed(self, line: Json) -> TurnItem | None:
        kind, message = line.get("type"), mapping(line.get("message"))
        folder = line["cwd"] if isinstance(line.get("cwd"), str) else None
        content = _typed_meanwhile(line) or message.get("content")
        if reason := self._why_not_speech(line, content):
            self.skipped[reason] += 1
            return None
        if self._is_opted_out(line, "assistant" if kind == "assistant" else "user", folder):
            return None
        self.session = label(line.get("sessionId")) or self.session
        self.folder = folder if folder and self.is_here(folder) else self.folder or folder
        if kind == "assistant":
            self._reply(message, line)
            return None
        if (said := self._said("user", content, line)) is None:
            return None
        self.last_reply = None
        if kind == "user" and "uuid" in line:  # a resumed conversation repeats its lines under another session
            said = replace(said, ref=digest(line["uuid"], said.at, said.text))
        else:  # both the queue and an attachment may report one input
            said = self.counted(said, channel="" if kind == "user" else str(kind))
        self.beginning = self.beginning or said.ref
        return said

    def _why_not_speech(self, line: Json, content: Any) -> str | None:
        if reason := next((why for flag, why in _NOT_THE_USERS.items() if line.get(flag)), None):
            return reason
        if line.get("type") not in ("user", "assistant") and not _typed_meanwhile(line):
            return _type_of(line)
        if mapping(line.get("message")).get("model") == "<synthetic>":
            return "a notice from the client"
        blocks = {str(mapping(block).get("type")) for block in listing(content)}
        if blocks == {"tool_result"} or (line.get("toolUseResult") and "tool_result" not in blocks):
            return "a tool result"
        is_typed = line.get("type") == "assistant" or _sender(line) in (None, "human")
        return None if is_typed else "a message from another agent or a program"

    def _reply(self, message: Json, line: Json) -> None:
        blocks = listing(message.get("content")) or [{"type": "text", "text": message.get("content")}]
        text = "\n\n".join(
            str(block.get("text") or "") for block in map(mapping, blocks) if block.get("type") == "text"
        )
        text = "<private>" + text if self._hiding and message.get("id") == self._message else text
        self._message, self._hiding = message.get("id"), speech.ends_in_private(text)
        if said := self._said("assistant", text, line):
            self.pending = replace(self.pending, text=f"{self.pending.text}\n\n{said.text}") if self.pending else said


def _sender(line: Json) -> Any:
    """Who put a message in the user's place: `human`, or such as `peer` for another session. Older logs do not say."""
    attachment = mapping(line.get("attachment"))
    origin = attachment.get("origin") or line.get("origin")
    if attachment.get("isMeta") or attachment.get("commandMode", "prompt") != "prompt":
        return "client"
    return origin.get("kind") if isinstance(origin, dict) else origin


def with_senders(entries: Iterable[T], line_of: Callable[[T], Json]) -> Iterator[T]:
    """Give each line of Claude Code's queue its sender, which only an attachment before or after it names."""
    held: list[T] = []
    others: list[str] = []

    def release() -> Iterator[T]:
        for line in map(line_of, held):
            words = words_of(_typed_meanwhile(line), "user", Skipped()) if line.get("type") == "queue-operation" else ""
            if words and any(words == other or (len(words) > 20 and words in other) for other in others):
                line["origin"] = "other"
        yield from held
        held.clear()

    for entry in entries:
        line = line_of(entry)
        if _sender(line) not in (None, "human"):
            sent = mapping(line.get("attachment")).get("prompt") or mapping(line.get("message")).get("content")
            others[:] = [*others[-_REMEMBERED:], *filter(None, [words_of(sent, "tool", Skipped())])]
        held.append(entry)
        is_waiting = line_of(held[0]).get("type") == "queue-operation" and len(held) < _REMEMBERED
        if not is_waiting or line.get("type") == "assistant":
            yield from release()
    yield from release()


def _typed_meanwhile(line: Json) -> Any:
    """What the user typed while the agent was at work, which gets no line of its own."""
    attachment = mapping(line.get("attachment"))
    if attachment.get("type") == "queued_command" and attachment.get("commandMode", "prompt") == "prompt":
        return None if attachment.get("isMeta") else attachment.get("prompt")
    return line.get("content") if line.get("type") == "queue-operation" and line.get("operation") == "remove" else None


_CODEX_ROLES: dict[str, Role] = {
    **dict.fromkeys(("user_message", "UserMessage", "user"), "user"),
    **dict.fromkeys(("agent_message", "AgentMessage", "assistant"), "assistant"),
}


@dataclass
class Codex(Transcript):
    subagent: bool = False
    from_responses: bool = False
    """Read what was sent to the model, for a rollout that has no events. It includes what Codex itself put there."""

    @staticmethod
    def recognises(line: Json) -> bool:
        return "payload" in line and line.get("type") in ("session_meta", "event_msg", "response_item", "turn_context")

    def feed(self, line: Json) -> TurnItem | None:
        kind, payload = line.get("type"), mapping(line.get("payload"))
        if kind == "session_meta" and self.session is None:
            self.session = label(payload.get("id") or payload.get("session_id"))
            self.beginning = label(payload.get("forked_from_id"))
            self.folder = payload["cwd"] if isinstance(payload.get("cwd"), str) else None
            self.subagent = "subagent" in mapping(payload.get("source"))
            return None
        item = mapping(payload.get("item")) if payload.get("type") == "item_completed" else payload
        role = _CODEX_ROLES.get(str(item.get("role" if self.from_responses else "type")))
        if self.subagent or role is None or kind != ("response_item" if self.from_responses else "event_msg"):
            self.skipped["a subagent's line" if self.subagent else _type_of(line)] += 1
            return None
        if self._is_opted_out(line, role, self.folder):
            return None
        said = self._said(role, item.get("message", item.get("content")), line)
        # Each generation of event is counted apart, so a turn that both report gets one ref.
        return said and self.counted(said, channel="" if item is payload else "+")
