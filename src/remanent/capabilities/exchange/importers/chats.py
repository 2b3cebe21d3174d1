"""Importers for the exports of chat services, and for plain lists of messages."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

from remanent.capabilities.exchange.items import (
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
from remanent.model.callers import Role

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_SLACK_MARKUP = re.compile(r"<([@#!]|(?=https?:|mailto:))([^<>|]{1,2000})(?:\|([^<>]{0,500}))?>")
_SLACK_SPEECH = (None, "thread_broadcast", "file_share", "me_message", "bot_message")


def chatgpt(conversations: Iterable[Json], skipped: Skipped) -> Iterator[TurnItem]:
    for conversation in conversations:
        nodes = mapping(conversation.get("mapping"))
        session = label(conversation.get("conversation_id") or conversation.get("id") or conversation.get("title"))
        branch = _current_branch(nodes, conversation.get("current_node"))
        if abandoned := sum(bool(mapping(node).get("message")) for id, node in nodes.items() if id not in branch):
            skipped["a message on an abandoned branch"] += abandoned
        at = moment(conversation.get("create_time"))
        for id, node in reversed(branch.items()):
            if not (message := mapping(node.get("message"))):
                continue
            role, content = mapping(message.get("author")).get("role"), mapping(message.get("content"))
            at = moment(message.get("create_time")) or at
            if (
                role not in ("user", "assistant")
                or message.get("recipient") not in (None, "all")
                or mapping(message.get("metadata")).get("is_visually_hidden_from_conversation")
                or content.get("content_type") not in (None, "text", "multimodal_text", "code")
            ):
                skipped["a system, tool or hidden message"] += 1
                continue
            parts = [
                mapping(part).get("text") if isinstance(part, dict) else part for part in listing(content.get("parts"))
            ]
            if text := words_of(parts or content.get("text"), role, skipped):
                yield TurnItem(role, text, digest(session, id), session, at)


def _current_branch(nodes: Json, current: Any) -> dict[str, Json]:
    """Return the current branch's nodes, last first. With no valid current node, start from the newest message."""
    if not isinstance(current, str) or current not in nodes:
        dated = {id: moment(mapping(mapping(node).get("message")).get("create_time")) for id, node in nodes.items()}
        current = max(reversed(dated), key=lambda id: at.timestamp() if (at := dated[id]) else 0, default=None)
    branch: dict[str, Json] = {}
    while isinstance(current, str) and current in nodes and current not in branch:
        branch[current] = mapping(nodes[current])
        current = branch[current].get("parent")
    return branch


def claude_ai(conversations: Iterable[Json], skipped: Skipped) -> Iterator[TurnItem]:
    for conversation in conversations:
        session = label(conversation.get("uuid") or conversation.get("name"))
        for position, message in enumerate(map(mapping, listing(conversation.get("chat_messages")))):
            if (role := _ROLES.get(str(message.get("sender")))) is None:
                skipped["a message with no known role"] += 1
            elif text := words_of(message.get("content") or message.get("text"), role, skipped):
                at = moment(message.get("created_at")) or moment(conversation.get("created_at"))
                yield TurnItem(role, text, digest(session, message.get("uuid", position)), session, at)


def slack_names(users: Iterable[Json]) -> dict[str, str]:
    return {
        str(user.get("id")): name
        for user in users
        if (name := _slack_name(mapping(user.get("profile"))) or _slack_name(user))
    }


def slack(messages: Iterable[Json], skipped: Skipped, file: str, names: dict[str, str]) -> Iterator[TurnItem]:
    """Read one day of one Slack channel. Each thread is a session, and the day's other messages form another."""
    channel, day = PurePosixPath(file).parent.name, PurePosixPath(file).stem

    def plain(match: re.Match[str]) -> str:
        if match[1]:
            return ("#" if match[1] == "#" else "@") + (match[3] or names.get(match[2], match[2]))
        return f"{match[3]} ({match[2]})" if match[3] else match[2]

    for message in messages:
        if message.get("type") != "message" or message.get("subtype") not in _SLACK_SPEECH:
            skipped["a notice, such as of someone joining"] += 1
            continue
        role: Role = "assistant" if message.get("bot_id") or message.get("subtype") == "bot_message" else "user"
        if text := words_of(html.unescape(_SLACK_MARKUP.sub(plain, str(message.get("text") or ""))), role, skipped):
            name = names.get(str(message.get("user"))) or _slack_name(mapping(message.get("user_profile")))
            yield TurnItem(
                role,
                text,
                digest("slack", channel, message.get("ts")),
                label(f"{channel}/{message.get('thread_ts') or day}"),
                moment(message.get("ts")),
                name or label(message.get("username") or message.get("user")),
            )


def _slack_name(profile: Json) -> str | None:
    return label(profile.get("real_name") or profile.get("display_name") or profile.get("name"))


def messages(entries: Iterable[Json], skipped: Skipped, file: str) -> Iterator[TurnItem]:
    """Read messages in the form that `capture` takes, or conversation objects that have a `messages` list."""
    stem = "/".join(PurePosixPath(file).with_name(PurePosixPath(file).name.partition(".")[0] or "chat").parts[-2:])
    repeats: Counter[str] = Counter()
    for number, entry in enumerate(entries, 1):
        is_conversation = isinstance(entry.get("messages"), list)
        default_session = _session(entry) or (
            f"{label(entry.get('id')) or f'{stem}-{number}'}" if is_conversation else stem
        )
        for message in map(mapping, entry["messages"]) if is_conversation else [entry]:
            if (role := _ROLES.get(str(message.get("role")).lower())) is None:
                skipped["a message with no known role"] += 1
            elif text := words_of(message.get("text") or message.get("content"), role, skipped):
                stamp = next(
                    (message[key] for key in ("at", "timestamp", "created_at", "time") if message.get(key)), None
                )
                at, name, session = (
                    moment(stamp),
                    label(message.get("name")),
                    _session(message) or label(default_session),
                )
                if stamp is not None and at is None:
                    skipped["a time that could not be read (its message was kept)"] += 1
                key = digest(session, role, name, at, text)
                repeats.update([] if at else [key])
                yield TurnItem(role, text, label(message.get("ref")) or digest(key, repeats[key]), session, at, name)


def _session(entry: Json) -> str | None:
    return label(entry.get("session") or entry.get("session_id") or entry.get("conversation_id"))
