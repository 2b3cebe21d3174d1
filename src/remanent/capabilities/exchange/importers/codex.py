"""The importer for Codex's rollouts. See `transcripts` for what all such logs share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from remanent.capabilities.exchange.importers import tool_calls
from remanent.capabilities.exchange.importers.transcripts import Transcript, type_of
from remanent.capabilities.exchange.items import (
    Json,
    Skipped,
    TurnItem,
    label,
    mapping,
    words_of,
)
from remanent.capabilities.exchange.opted_out import OptedOutLines
from remanent.model.callers import Role

_HAS_NO_EVENT = "remanent: no event"
_CODEX_ROLES: dict[str, Role] = {
    **dict.fromkeys(("user_message", "UserMessage", "user"), "user"),
    **dict.fromkeys(("agent_message", "AgentMessage", "assistant"), "assistant"),
}


@dataclass
class Codex(Transcript):
    subagent: bool = False

    @staticmethod
    def recognises(line: Json) -> bool:
        return "payload" in line and line.get("type") in ("session_meta", "event_msg", "response_item", "turn_context")

    def read(self, lines: Iterable[Json], opted_out: OptedOutLines) -> Iterator[TurnItem]:
        return super().read(_mark_those_without_events(lines), opted_out)

    def feed(self, line: Json) -> list[TurnItem]:
        kind, payload = line.get("type"), mapping(line.get("payload"))
        if kind == "session_meta" and self.session is None:
            self.session = label(payload.get("id") or payload.get("session_id"))
            self.beginning = label(payload.get("forked_from_id"))
            self.folder = payload["cwd"] if isinstance(payload.get("cwd"), str) else None
            self.subagent = "subagent" in mapping(payload.get("source"))
            self.skipped[type_of(line)] += 1
            return []
        item = _codex_item(line)
        if (run := tool_calls.codex_run(item)) and not (self.is_off or self.subagent):
            self.on_run(run)
        role = _codex_role(line)
        if self.subagent or role is None or (kind == "response_item" and not line.get(_HAS_NO_EVENT)):
            self.skipped["a subagent's line" if self.subagent else type_of(line)] += 1
            return []
        if self._is_opted_out(line, role, self.folder):
            return []
        turn = self._make_turn(role, item.get("message", item.get("content")), line)
        # Count the old and the new event format separately, so that a turn reported in both gets one ref.
        return [self.counted(turn, channel="" if item is payload else "+")] if turn else []


def _codex_item(line: Json) -> Json:
    payload = mapping(line.get("payload"))
    return mapping(payload.get("item")) if payload.get("type") == "item_completed" else payload


def _codex_role(line: Json) -> Role | None:
    field = {"response_item": "role", "event_msg": "type"}.get(str(line.get("type")))
    return _CODEX_ROLES.get(str(_codex_item(line).get(field))) if field else None


def _mark_those_without_events(lines: Iterable[Json]) -> Iterator[Json]:
    """Yield the lines, marking each message to or from the model that no event reports.

    An event has only what was typed, so it is the better source. It stands next to its message, before or after.
    """
    run: list[Json] = []
    speaker = None

    def release() -> Iterator[Json]:
        said: dict[str, list[tuple[Json, str]]] = {"event_msg": [], "response_item": []}
        for line in filter(_codex_role, run):
            item = _codex_item(line)
            if text := words_of(item.get("message", item.get("content")), str(speaker), Skipped()):
                said[line["type"]].append((line, "".join(text.split())))
        events, messages = [text for _, text in said["event_msg"]], said["response_item"]
        for line, text in messages if len(messages) > len(events) else ():
            is_inserted = events and speaker == "user" and text.startswith("<")
            line[_HAS_NO_EVENT] = not (is_inserted or any(event in text or text in event for event in events))
        yield from run
        run.clear()

    for line in lines:
        if (role := _codex_role(line)) and role != speaker:
            yield from release()
            speaker = role
        if role:
            run.append(line)
        else:  # it says nothing, so its place among the others does not matter
            yield line
    yield from release()
