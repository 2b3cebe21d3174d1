"""The logs that coding agents keep of their conversations. They grow, so a reader takes a line at a time.

A turn's ref is made from its session, its words and how often they have been said there. Every report of one turn,
from a hook's event or from any line of the log, then has the same ref.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from remanent.formats.items import Json, Said, Skipped, digest, label, listing, mapping, moment, words_of
from remanent.model.callers import Role


@dataclass
class Transcript(ABC):
    """The fields are all that must be kept to go on from a saved place. They hold none of the conversation."""

    session: str | None = None
    folder: str | None = None
    counts: dict[str, int] = field(default_factory=dict)
    last_reply: str | None = None
    """The key of the last turn that was counted, if that was a reply and nobody has spoken since."""

    def __post_init__(self) -> None:
        self.skipped = Skipped()
        self.pending: Said | None = None
        """A reply that may go on in the next line."""

    @abstractmethod
    def feed(self, line: Json) -> Said | None:
        """The turn that this line holds. Call `ended` first."""

    def ended(self, line: Json) -> Said | None:
        """The pending reply, if this line shows that it is complete."""
        return None

    def read(self, lines: Iterable[Json]) -> Iterator[Said]:
        for line in lines:
            yield from filter(None, (self.ended(line), self.feed(line)))
        if self.pending:
            yield self.named(self.pending)

    def named(self, said: Said, channel: str = "") -> Said:
        """The turn with the ref that it will have, if it is the next to be counted."""
        key = self.key(said)
        return replace(said, ref=digest(key, self.counts.get(key + channel, 0)))

    def counted(self, said: Said, channel: str = "") -> Said:
        said, key = self.named(said, channel), self.key(said) + channel
        self.counts[key] = self.counts.get(key, 0) + 1
        return said

    def key(self, said: Said) -> str:
        return digest(said.session, said.role, "".join(said.text.split()))[:12]

    def _said(self, role: Role, content: Any, line: Json) -> Said | None:
        text = words_of(content, role, self.skipped)
        return Said(role, text, "", self.session, moment(line.get("timestamp")), folder=self.folder) if text else None


_NOT_THE_USERS = {
    "isMeta": "a meta line",
    "isSidechain": "a subagent's line",
    "isCompactSummary": "a compaction summary",
    "isVisibleInTranscriptOnly": "a compaction summary",
    "isApiErrorMessage": "an error notice",
    "toolUseResult": "a tool result",
}


class ClaudeCode(Transcript):
    _message: Any = None

    @staticmethod
    def recognises(line: Json) -> bool:
        return (
            "type" in line
            and not line.keys().isdisjoint(("sessionId", "leafUuid", "parentUuid"))
            and "role" not in line
        )

    def ended(self, line: Json) -> Said | None:
        goes_on = (
            line.get("type") == "assistant"
            and self._message
            and mapping(line.get("message")).get("id") == self._message
        )
        if not self.pending or goes_on or line.get("type") not in ("user", "assistant") or line.get("isSidechain"):
            return None
        said, self.pending = self.counted(self.pending), None
        self.last_reply = self.key(said)
        return said

    def feed(self, line: Json) -> Said | None:
        kind, message = line.get("type"), mapping(line.get("message"))
        blocks = listing(message.get("content"))
        reason = next((why for flag, why in _NOT_THE_USERS.items() if line.get(flag)), None)
        if kind not in ("user", "assistant"):
            reason = f"a line of type {label(kind)}"
        elif any(mapping(block).get("type") == "tool_result" for block in blocks):
            reason = "a tool result"
        if reason:
            self.skipped[reason] += 1
            return None
        self.session = label(line.get("sessionId")) or self.session
        self.folder = self.folder or (line["cwd"] if isinstance(line.get("cwd"), str) else None)
        said = self._said("user" if kind == "user" else "assistant", message.get("content"), line)
        self.last_reply = None if said else self.last_reply
        if said and kind == "user":  # a resumed conversation repeats its lines under another session
            return replace(said, ref=digest(line["uuid"], said.at, said.text)) if "uuid" in line else self.counted(said)
        if said:
            self._message = message.get("id")
            self.pending = replace(self.pending, text=f"{self.pending.text}\n\n{said.text}") if self.pending else said
        return None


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

    def feed(self, line: Json) -> Said | None:
        kind, payload = line.get("type"), mapping(line.get("payload"))
        if kind == "session_meta" and self.session is None:
            self.session = label(payload.get("id") or payload.get("session_id"))
            self.folder = payload["cwd"] if isinstance(payload.get("cwd"), str) else None
            self.subagent = "subagent" in mapping(payload.get("source"))
            return None
        item = mapping(payload.get("item")) if payload.get("type") == "item_completed" else payload
        role = _CODEX_ROLES.get(str(item.get("role" if self.from_responses else "type")))
        if self.subagent or role is None or kind != ("response_item" if self.from_responses else "event_msg"):
            self.skipped["a subagent's line" if self.subagent else f"a line of type {label(kind)}"] += 1
            return None
        said = self._said(role, item.get("message", item.get("content")), line)
        # Each generation of event is counted apart, so a turn that both report gets one ref.
        return said and self.counted(said, channel="" if item is payload else "+")
