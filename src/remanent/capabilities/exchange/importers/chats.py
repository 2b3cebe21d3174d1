"""Importers for the exports of chat services, and for plain lists of messages."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

from remanent.capabilities.exchange.items import (
    UNREAD_TIME,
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
from remanent.model.callers import Role
from remanent.patterns import regex

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_SLACK_MARKUP = regex(r"<([@#!]|(?=https?:|mailto:))([^<>|]{1,2000})(?:\|([^<>]{0,500}))?>")
_SLACK_SPEECH = (None, "thread_broadcast", "file_share", "me_message", "bot_message", "file_comment", "reply_broadcast")
_NO_MESSAGES = "a conversation with no messages"
_NO_PARENT = "00000000-0000-4000-8000-000000000000"
_SOURCE = r"turn\d+[a-z_]+?\d+"
_WIDGET = regex("\ue200([^\ue200\ue201]*)\ue201")
_CITATION = regex(
    rf" ?(?:\ue200|【[^【】]{{0,200}}(?:†|{_SOURCE}|oaicite)[^【】]{{0,200}}】"
    rf"|\b(?:(?:file)?cite|i)?(?:{_SOURCE}\d*)+\b"
    r"|(?:&#8203;)?:?contentReference\[oaicite:\d+\]\{index=\d+\})|[\ue201-\ue206]"
)


def chatgpt(conversations: Iterable[Json], skipped: Skipped) -> Iterator[TurnItem]:
    for conversation in conversations:
        nodes = mapping(conversation.get("mapping"))
        session = label(conversation.get("conversation_id") or conversation.get("id") or conversation.get("title"))
        branch = _current_branch(nodes, conversation.get("current_node"))
        if abandoned := sum(bool(mapping(node).get("message")) for id, node in nodes.items() if id not in branch):
            skipped["a message on an abandoned branch"] += abandoned
        skipped.update([_NO_MESSAGES] * (not any(mapping(node).get("message") for node in nodes.values())))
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
            if role == "assistant":
                parts = [_without_citations(part) for part in parts if isinstance(part, str)]
            if text := words_of(parts or content.get("text"), role, skipped):
                yield TurnItem(role, text, digest(session, id), session, at)


def _without_citations(reply: str) -> str:
    """Remove the markers that ChatGPT's own page turns into links and pictures.

    A marked name keeps its words.
    """

    def words(widget: re.Match[str]) -> str:
        sort, _, arguments = widget[1].partition("\ue202")
        if sort.endswith("entity") and (name := re.match(r'\[\s*"[^"]*",\s*"((?:[^"\\]|\\.)*)"', arguments)):
            return name[1].replace('\\"', '"')
        return arguments.partition("\ue202")[0] if sort in ("url", "link_title", "video") else "\ue200"

    return _CITATION.sub("", _WIDGET.sub(words, reply))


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
        said = list(map(mapping, listing(conversation.get("chat_messages"))))
        skipped.update([_NO_MESSAGES] * (not said))
        standing = _standing_branch(said, conversation.get("current_leaf_message_uuid"))
        for position, message in enumerate(said):
            if position not in standing:
                skipped["a message on an abandoned branch"] += 1
            elif (role := _ROLES.get(str(message.get("sender")))) is None:
                skipped["a message with no known role"] += 1
            elif text := words_of(message.get("content") or message.get("text"), role, Skipped()) or words_of(
                _files_of(message), role, skipped
            ):
                at = moment(message.get("created_at")) or moment(conversation.get("created_at"))
                yield TurnItem(role, text, digest(session, message.get("uuid", position)), session, at)


def _files_of(message: Json) -> str:
    """Return a marker for each thing that was attached or pasted, with its first words."""
    files = map(mapping, [*listing(message.get("attachments")), *listing(message.get("files"))])
    return "\n".join(
        f"[attachment: {' '.join(filter(None, parts))}]"
        for file in files
        for parts in [(label(file.get("file_name")), string(file.get("extracted_content"))[:300])]
    )


def _standing_branch(said: list[Json], leaf: Any) -> set[int]:
    """Return the positions of the messages that lead to the leaf, or else to the newest message.

    A message whose parent is not known follows the one before it.
    """
    places = {str(message.get("uuid")): place for place, message in enumerate(said) if message.get("uuid")}
    if not any(message.get("parent_message_uuid") for message in said):
        return set(range(len(said)))
    newest = max(range(len(said)), key=lambda place: (str(said[place].get("created_at") or ""), place))
    place, branch = places.get(str(leaf), newest), set()
    while place >= 0 and place not in branch:
        branch.add(place)
        parent = said[place].get("parent_message_uuid")
        place = -1 if parent in (_NO_PARENT, None) else places.get(str(parent), place - 1)
    return branch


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
        comment = mapping(message.get("comment"))
        said = string(comment.get("comment")) or string(message.get("text")) or _attached(message)
        if text := words_of(html.unescape(_SLACK_MARKUP.sub(plain, said)), role, skipped):
            name = names.get(str(message.get("user") or comment.get("user"))) or _slack_name(
                mapping(message.get("user_profile"))
            )
            yield TurnItem(
                role,
                text,
                digest("slack", channel, message.get("ts")),
                label(f"{channel}/{message.get('thread_ts') or day}"),
                moment(message.get("ts")),
                name or label(message.get("username") or message.get("user")),
            )


def _attached(message: Json) -> str:
    """Return the text of a message that has only files, attachments or blocks."""
    files = map(mapping, [*listing(message.get("files")), message.get("file")])
    parts = [f"[file: {name}]" for file in files if (name := label(file.get("title") or file.get("name")))]
    for attachment in map(mapping, listing(message.get("attachments"))):
        words = " ".join(_strings(attachment)) or string(attachment.get("fallback"))
        parts += [f"[attachment: {words}]"] * bool(words)
    return "\n".join([*_strings(message.get("blocks")), *parts])


def _strings(value: Any, is_shown: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _strings(inner, key in ("pretext", "title", "text", "value"))
    elif isinstance(value, list):
        for inner in value:
            yield from _strings(inner)
    elif is_shown and isinstance(value, str) and value.strip():
        yield value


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
        skipped.update([_NO_MESSAGES] * (is_conversation and not entry["messages"]))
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
                    skipped[UNREAD_TIME] += 1
                key = digest(session, role, name, at, text)
                repeats.update([] if at else [key])
                yield TurnItem(role, text, label(message.get("ref")) or digest(key, repeats[key]), session, at, name)


def _session(entry: Json) -> str | None:
    return label(entry.get("session") or entry.get("session_id") or entry.get("conversation_id"))
