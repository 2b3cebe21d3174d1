"""Reading a conversation as OpenAI, Anthropic, LangChain or Pydantic AI holds it, as dicts or as objects.

No framework is imported. A message is read by its fields, and split wherever the author of its parts changes.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from remanent.model import times
from remanent.model.text import MAX_TEXT, clean, quoted

OWN_TOOLS = ("recall_memories", "save_memory", "forget_memory")
"""The ready-made tools. Their calls are not stored, since those would be copies of memories."""

_ROLES = {
    **dict.fromkeys(("user", "human", "HumanMessageChunk"), "user"),
    **dict.fromkeys(("assistant", "ai", "AIMessageChunk"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_OURS = ("name", "at", "ref", "data")
_TYPED_FIELDS = {"role", "content", "id", "type", "status", "phase", "cache_control", *_OURS}
"""The fields of a message that a program builds for its user. Providers keep adding fields to the others."""
_TEXTS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal", "text-content": "content"}
_UNSPOKEN = ("reasoning", "thinking", "cache", "compaction", "reference", "list_tools", "approval")
_ATTACHED = ("image", "audio", "video", "document", "file", "binary", "text-plain", "media", "upload")
_OUTPUT_TOOL_RETURNS = ("Final result processed.", "Output tool not used", "Tool not executed")
_LONGEST_TOOL_TEXT = MAX_TEXT // 16


class _Part(NamedTuple):
    role: str
    text: str
    name: str | None = None
    at: Any = None


def messages_of(conversation: Any) -> Any:
    """Return a conversation as `Message` dicts. A message that is one already is left for the validator."""
    is_one = isinstance(conversation, Mapping) or not isinstance(conversation, Sequence)
    found: list[Any] = []
    for number, given in enumerate([conversation] if is_one or isinstance(conversation, str) else conversation):
        try:
            found += _split(given)
        except ValueError as error:
            raise ValueError(f"message {number} {error}") from None
    return found


def _split(given: Any) -> list[Any]:
    if isinstance(given, Sequence) and len(given) == 2 and isinstance(given[0], str) and given[0] in _ROLES:
        given = {"role": given[0], "content": given[1]}
    if isinstance(given, Mapping):
        if "text" in given:
            return [given]
        if "lc" in given or (given.keys() == {"type", "data"}):  # LangChain's two ways to serialise a message
            given = given.get("kwargs") or given.get("data")
    parts = [part for part in _parts(given) if part.text]
    ours = {name: given[name] for name in _OURS[1:] if isinstance(given, Mapping) and name in given}
    merged = [
        {"role": role, "text": clean("\n".join(part.text for part in group)), "name": name and clean(name), "at": at}
        | ours
        for (role, name, at), group in groupby(parts, lambda part: (part.role, part.name, part.at))
    ]
    if isinstance(ref := ours.get("ref"), str):
        for number, message in enumerate(merged[1:], 2):
            message["ref"] = f"{ref}#{number}"
    return [{name: value for name, value in message.items() if value is not None} for message in merged] or [
        {"role": _role(given) or "assistant", "text": ""}
    ]


def _parts(message: Any) -> Iterator[_Part]:
    if _field(message, "kind") in ("request", "response"):
        yield from _pydantic_ai_parts(message)
    elif role := _role(message):
        yield from _chat_parts(message, role)
    elif _field(message, "role") is not None:
        raise ValueError(f"has the role {quoted(str(_field(message, 'role')))}; use user, assistant, tool or system")
    elif _kind(message) == "remove":  # LangGraph's marker for a deleted message
        return
    elif _kind(message) and _kind(message) not in ("message", *_TEXTS):  # an item of the Responses API
        yield from _blocks([message], "tool")
    else:
        raise ValueError("has no `role`")


def _role(message: Any) -> str | None:
    return _ROLES.get(str(_field(message, "role") or _field(message, "type")))


def _chat_parts(message: Any, role: str) -> Iterator[_Part]:
    extra = _field(message, "additional_kwargs")
    if isinstance(message, Mapping) and role in ("user", "system") and "role" in message:
        if unknown := message.keys() - _TYPED_FIELDS:
            raise ValueError(f"has the unknown field {quoted(str(min(unknown)))}")
        if "content" not in message:
            raise ValueError("has neither `text` nor `content`")
    elif isinstance(message, Mapping) and not message.keys() & {"content", "tool_calls", "function_call", "refusal"}:
        raise ValueError("has neither `text` nor `content`")
    if role == "user" and _field(extra, "lc_source"):  # LangChain passes its summaries off as the user's
        role = "system"
    name = _field(message, "name")
    if name is not None and not isinstance(name, str):
        raise ValueError("has a `name` that is not a string")
    content = _field(message, "content") or _field(message, "refusal") or _field(_field(message, "audio"), "transcript")
    if role == "tool":
        yield _Part(role, _result(content), name)
        return
    parts = list(_blocks(content, role, name))
    yield from parts
    if all(part.role == role for part in parts):  # LangChain lists a call among the blocks and again here
        calls = [*(_field(message, "tool_calls") or ()), _field(message, "function_call")]
        yield from (_call(_field(call, "function") or _field(call, "custom") or call) for call in calls if call)


def _pydantic_ai_parts(message: Any) -> Iterator[_Part]:
    follows_tool = False
    for part in _field(message, "parts") or ():
        kind, content = str(_field(part, "part_kind")), _field(part, "content")
        if kind == "user-prompt":  # what a tool attaches to its result is sent as a prompt too
            found = list(_blocks(content, "tool" if follows_tool else "user"))
        elif kind == "speech":
            found = [_Part(_ROLES.get(_field(part, "speaker"), "assistant"), _field(part, "transcript") or "[audio]")]
        elif kind in ("text", "file"):
            found = list(_blocks([content], "assistant"))
        elif kind.endswith("tool-call"):
            found = [_call(part)]
        elif kind.endswith("tool-return") or _field(part, "tool_name"):
            found = [_Part("tool", _result(content), _field(part, "tool_name"))]
            follows_tool |= not found[0].text.startswith(_OUTPUT_TOOL_RETURNS)
        else:
            found = [] if any(word in kind for word in _UNSPOKEN) else [_Part("system", _result(content))]
        at = _field(part, "timestamp") or _field(message, "timestamp")
        # A history that is rebuilt from strings is stamped anew each time, so a recent stamp tells nothing.
        is_old = at and times.micros(times.parse(at)) < times.now() - times.HOUR
        yield from (one._replace(at=at if is_old else None) for one in found)


def _blocks(content: Any, role: str, name: str | None = None) -> Iterator[_Part]:
    if content is not None and not isinstance(content, Sequence):
        raise ValueError("has `content` that is neither a string nor a list")
    for block in [content] if isinstance(content, str) else content or ():
        kind = _kind(block)
        if isinstance(block, str):
            yield _Part(role, block, name)
        elif kind in _TEXTS:
            if not isinstance(text := _field(block, _TEXTS[kind]), str):
                raise ValueError(f"has a block of type {kind} with no text")
            yield _Part(role, text, name)
        elif kind.endswith(("_result", "_output", "_response")):
            yield _Part("tool", _result(_field(block, "content") or _field(block, "output")))
        elif kind.endswith(("_use", "_call")):
            yield _call(block)
        elif any(word in kind for word in _UNSPOKEN):
            continue
        elif marker := _marker(block):
            yield _Part(role, marker, name)
        elif kind:  # nothing says whose words an unknown block holds
            yield _Part("tool", f"[{kind[:80]}]")
        else:
            raise ValueError("has a block with no `type`")


def _marker(block: Any) -> str:
    """Return what stands in for an attachment. Its address is left out, as it may be the data itself, or signed."""
    if not any(word in _kind(block) for word in _ATTACHED):
        return ""
    about = f"{_kind(block)} {_field(block, 'media_type')}"
    sort = next((word for word in _ATTACHED[:3] if word in about), "file")
    name = _field(block, "filename") or _field(_field(block, "file"), "filename") or _field(block, "title")
    return f"[{sort}: {name[:200]}]" if isinstance(name, str) else f"[{sort}]"


def _call(call: Any) -> _Part:
    name = str(_field(call, "name") or _field(call, "tool_name") or _kind(call) or "tool")[:200]
    arguments = next(filter(None, (_field(call, field) for field in ("arguments", "args", "input", "action"))), "")
    return _Part("tool", "" if name in OWN_TOOLS else f"{name}({_result(arguments)})", name)


def _result(value: Any) -> str:
    """Return a tool's input or output as text, cut to a size that can be stored."""
    if isinstance(value, list) and value and all(_kind(block) in _TEXTS or _marker(block) for block in value):
        text = "\n".join(part.text for part in _blocks(value, "tool"))
    elif value is None or isinstance(value, str):
        text = value or ""
    else:
        text = _marker(value) or json.dumps(value, ensure_ascii=False, default=_as_json, skipkeys=True)
    return text if len(text) <= _LONGEST_TOOL_TEXT else f"{text[:_LONGEST_TOOL_TEXT]} [cut]"


def _as_json(value: Any) -> Any:
    if isinstance(value, bytes):
        return "[file]"
    public = {name: part for name, part in getattr(value, "__dict__", {}).items() if not name.startswith("_")}
    return _marker(value) or public or str(value)


def _kind(value: Any) -> str:
    kind = _field(value, "type") or _field(value, "kind")
    return kind if isinstance(kind, str) else ""


def _field(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
