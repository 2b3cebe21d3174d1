"""A mock language model on loopback, which speaks the four clients' protocols and keeps every request.

It makes each planned tool call once, in order, as soon as a request offers that tool, and otherwise says `reply`.
"""

import json
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
Events = list[tuple[str | None, Json | str]]


@dataclass
class Call:
    tool: str
    arguments: Json


class MockModel(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[Json] = []
        self.plan: list[Call] = []
        self.reply = "Done."
        self.input_tokens: list[int] = []
        """The usage to report for the next chat completions. A high one makes opencode compact."""

    def next_call(self, body: Json) -> Call | None:
        if "input" in body:  # Codex offers its tools inside one that runs JavaScript
            return self.plan.pop(0) if self.plan and "ALL_TOOLS" in json.dumps(body) else None
        return self.plan.pop(0) if self.plan and f'"{self.plan[0].tool}"' in json.dumps(body.get("tools")) else None


@contextmanager
def running() -> Iterator[MockModel]:
    with MockModel() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        yield model
        model.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: MockModel

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        route = self.path.partition("?")[0]
        if route.endswith((":countTokens", "/count_tokens")):
            return self._send("application/json", json.dumps({"totalTokens": 10, "input_tokens": 10}))
        self.server.requests.append(body)
        speak = next(speak for ending, speak in _PROTOCOLS.items() if route.endswith(ending))
        events = speak(self.server.next_call(body), self.server.reply, uuid.uuid4().hex)
        if route.endswith("/completions") and body.get("tools") and self.server.input_tokens:
            usage = {"prompt_tokens": self.server.input_tokens.pop(0), "completion_tokens": 5}
            events.insert(-1, (None, {"choices": [], "usage": usage}))
        if route.endswith(":generateContent"):
            return self._send("application/json", json.dumps(events[0][1]))
        lines = [
            f"event: {name}\n" * bool(name) + f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n"
            for name, data in events
        ]
        return self._send("text/event-stream", "".join(lines))

    def _send(self, kind: str, text: str) -> None:
        self.send_response(200)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments: Any) -> None:
        """Requests are kept in the server, and not printed."""


def _named(*events: Json) -> Events:
    return [(event["type"], event) for event in events]


def _anthropic(call: Call | None, reply: str, id: str) -> Events:
    usage = {"input_tokens": 10, "output_tokens": 5}
    message = {
        "id": f"msg_{id}",
        "type": "message",
        "role": "assistant",
        "model": "mock",
        "content": [],
        "usage": usage,
    }
    block: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": reply}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{id}", "name": call.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
    return _named(
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    )


def _responses(call: Call | None, reply: str, id: str) -> Events:
    item: Json = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
    if call:
        program = f"text(await tools.{call.tool}({json.dumps(call.arguments)}))"
        item = {"type": "custom_tool_call", "call_id": id, "namespace": "functions", "name": "exec", "input": program}
    if call and "." in call.tool:
        namespace, name = call.tool.split(".")
        item = {"type": "function_call", "call_id": id, "namespace": namespace, "name": name}
        item["arguments"] = json.dumps(call.arguments)
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    return _named(
        {"type": "response.created", "response": {"id": id}},
        {"type": "response.output_item.done", "item": item | {"id": f"item_{id}"}},
        {"type": "response.completed", "response": {"id": id, "usage": usage}},
    )


def _gemini(call: Call | None, reply: str, id: str) -> Events:
    part = {"functionCall": {"name": call.tool, "args": call.arguments}} if call else {"text": reply}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}
    return [(None, {"candidates": [candidate], "usageMetadata": usage})]


def _chat(call: Call | None, reply: str, id: str) -> Events:
    delta: Json = {"role": "assistant", "content": reply}
    if call:
        function = {"name": call.tool, "arguments": json.dumps(call.arguments)}
        delta = {"role": "assistant", "tool_calls": [{"index": 0, "id": id, "type": "function", "function": function}]}
    choices = [{"delta": delta}, {"delta": {}, "finish_reason": "tool_calls" if call else "stop"}]
    return [*((None, {"id": id, "choices": [{"index": 0} | choice]}) for choice in choices), (None, "[DONE]")]


_PROTOCOLS = {"/messages": _anthropic, "/responses": _responses, "enerateContent": _gemini, "/completions": _chat}
