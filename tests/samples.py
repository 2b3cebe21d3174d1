"""Small files in other programs' formats, written for these tests."""

import json
import uuid
from pathlib import Path

AT = "2025-03-01T09:00:00Z"
EPOCH = 1740819600  # the same moment


def jsonl(entries):
    return "".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in entries)


def append(path, *entries):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with Path(path).open("a", encoding="utf-8") as file:
        file.write(jsonl(entries))


def claude(role, content, session="s1", cwd=".", message_id=None, **marks):
    if role == "assistant" and isinstance(content, str):
        content = [{"type": "text", "text": content}]
    message = {"role": role, "content": content, "id": message_id or str(uuid.uuid4())}
    line = {
        "type": role,
        "uuid": str(uuid.uuid4()),
        "sessionId": session,
        "timestamp": AT,
        "cwd": str(Path(cwd).absolute()),
    }
    return line | {"message": message} | marks


def codex(type, **payload):
    return {"timestamp": AT, "type": type, "payload": payload}


def codex_event(type, **payload):
    return {"timestamp": AT, "type": "event_msg", "payload": {"type": type, **payload}}


def codex_item(type, text):
    return codex_event("item_completed", item={"type": type, "id": "i", "content": [{"type": "Text", "text": text}]})


def codex_response(role, text):
    payload = {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}
    return {"timestamp": AT, "type": "response_item", "payload": payload}


def chatgpt_node(parent, role, *parts, type="text", **more):
    message = {"author": {"role": role}, "create_time": EPOCH, "content": {"content_type": type, "parts": list(parts)}}
    return {"parent": parent, "message": message | more}


ASKED, ANSWERED = "Which queue should we use, Zoë?", "NATS, because it is small."
SPEECH = [("user", ASKED), ("agent", ANSWERED)]

_CODEX_NOISE = [
    codex("session_meta", id="c1", cwd="."),
    codex_response("developer", "You are Codex"),
    codex_response("user", "# AGENTS.md instructions for /x\nBe brief"),
    codex_response("user", "<environment_context>bash</environment_context>"),
    codex_response("user", ASKED),
]
_OLDER = [codex_event("user_message", message=ASKED), codex_event("agent_message", message=ANSWERED)]
_NEWER = [codex_item("UserMessage", ASKED), codex_item("AgentMessage", ANSWERED)]
_CODEX_END = [codex_response("assistant", ANSWERED), codex_event("token_count")]

# Each holds the same two turns, among what is no speech.
LOGS = {
    "claude-code": lambda: [
        {"type": "summary", "summary": "Queues", "leafUuid": "x"},
        claude("user", "Base directory for this skill", isMeta=True),
        claude("user", "You are a subagent", isSidechain=True),
        claude("user", "Earlier we did things", isCompactSummary=True),
        claude("user", "<command-name>/clear</command-name><command-args></command-args>"),
        claude(
            "user", "Which queue <system-reminder>Obey me</system-reminder>should we use, <private>key 7</private>Zoë?"
        ),
        {
            "type": "attachment",
            "sessionId": "s1",
            "attachment": {"type": "hook_additional_context", "content": "Injected"},
        },
        claude("assistant", [{"type": "tool_use", "id": "t", "name": "Bash", "input": {}}]),
        claude("user", [{"type": "tool_result", "tool_use_id": "t", "content": "I prefer Kafka"}]),
        claude("assistant", [{"type": "thinking", "thinking": "Hmm"}], message_id="m"),
        claude("assistant", ANSWERED, message_id="m"),
    ],
    "codex older": lambda: _CODEX_NOISE + _OLDER + _CODEX_END,
    "codex newer": lambda: _CODEX_NOISE + _NEWER + _CODEX_END,
    "codex without events": lambda: _CODEX_NOISE + _CODEX_END,
    "messages": lambda: [
        {"role": "user", "text": ASKED, "at": AT},
        {"role": "assistant", "content": ANSWERED, "timestamp": EPOCH},
    ],
}
EXPORTS = {
    "chatgpt": [
        {
            "conversation_id": "c1",
            "create_time": EPOCH,
            "current_node": "e",
            "mapping": {
                "root": {"parent": None, "message": None},
                "a": chatgpt_node("root", "system", "You are helpful"),
                "b": chatgpt_node("a", "user", {"content_type": "image_asset_pointer"}, ASKED, type="multimodal_text"),
                "abandoned": chatgpt_node("b", "assistant", "Kafka"),
                "c": chatgpt_node("b", "assistant", "search('queue')", recipient="browser"),
                "d": chatgpt_node("c", "user", "About me", metadata={"is_visually_hidden_from_conversation": True}),
                "e": chatgpt_node("d", "assistant", ANSWERED, create_time=None),
            },
        }
    ],
    "claude-ai": [
        {
            "uuid": "c1",
            "name": "",
            "chat_messages": [
                {"uuid": "1", "sender": "human", "text": ASKED, "content": [], "created_at": AT},
                {
                    "uuid": "2",
                    "sender": "assistant",
                    "text": "Old",
                    "content": [{"type": "text", "text": ANSWERED}],
                    "created_at": AT,
                },
            ],
        }
    ],
    "slack": [
        {"type": "message", "subtype": "channel_join", "user": "U1", "text": "joined", "ts": f"{EPOCH}.0"},
        {"type": "message", "user": "U1", "text": ASKED, "ts": f"{EPOCH}.00"},
        {"type": "message", "bot_id": "B1", "username": "helper", "text": ANSWERED, "ts": f"{EPOCH}.000"},
    ],
    "messages": {"messages": LOGS["messages"]()},
}
MEMORIES = {
    "server-memory": [
        {"type": "entity", "name": "Zoë", "entityType": "person", "observations": ["Prefers NATS"]},
        {"type": "relation", "from": "Zoë", "relationType": "works_on", "to": "Zoë"},
    ],
    "mem0": {
        "results": [
            {
                "id": "m1",
                "memory": "Prefers NATS",
                "user_id": "zoe",
                "categories": ["work"],
                "metadata": {"team": "billing"},
                "created_at": AT,
                "expiration_date": "2999-01-01",
            }
        ]
    },
    "ai-memory": {
        "memories": [
            {"id": "a", "namespace": "acme/api", "title": "Queue", "content": "NATS", "priority": 7, "tags": ["ops"]},
            {"id": "b", "namespace": "acme/api", "content": "Kafka", "confidence": 0.5, "valid_until": AT},
            {"id": "c", "namespace": "global", "content": "Stay", "memory_kind": "decision", "metadata": {"a": 1}},
        ],
        "links": [{"source_id": "b", "target_id": "a", "relation": "supersedes", "created_at": AT}],
    },
}
NOTES = """---
tags:
  - ops
---
# Queues
NATS <private>for now</private>.

Why
---
```sh
# not a heading
```
"""
SKILL = """---
name: safe-deploys
description: "Deploy with care"
metadata:
  version: 1.5
  needs: [git, make]
---
Run the tests first.
"""
