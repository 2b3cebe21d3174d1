"""Putting tasks to an OpenAI-compatible chat endpoint."""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import httpx2
import openai

from remanent import endpoints
from remanent.capabilities.consolidation.reasoning.tasks import BadAnswer
from remanent.capabilities.consolidation.results import TaskView
from remanent.errors import InvalidArgument, RemanentError
from remanent.model.text import clean_all, count_tokens, parse_json
from remanent.patterns import regex
from remanent.settings import Settings

_ROUTE = "/chat/completions"
_MAX_TOKENS, _MAX_TOKENS_WITH_REASONING = 4096, 25_000
_WINDOWS = (2048, 4096, 8192)
"""Ollama silently cuts a prompt to its context window, which shows only in the count of tokens."""
_OLLAMA = ":11434"
_REASONS = regex(r"(?:\w+/)?(?:o\d|gpt-[5-9])")
_TOO_LARGE = regex(r"context.(?:length|size|window)|too (?:long|many tokens)|maximum context", re.IGNORECASE)
_MODERATED = regex("moderation|flagged|content.(?:filter|policy)", re.IGNORECASE)
_AROUND_JSON = regex(r"\A(?:.*</think>)?[^{]*(?=\{)|\s*```[^{}]*\Z", re.DOTALL)


class Stopped(Exception):
    """The run can make no more calls to the endpoint. The task is not at fault."""


class Overlong(Stopped):
    """The task or its answer was too long for the model, or took it too long. A smaller one may work."""


class Filtered(Overlong):
    """The provider's content filter refused something in the task."""


@dataclass
class _Learned:
    refused: set[str] = field(default_factory=set)
    """The parameters that the model does not take."""
    halvings: int = 0
    """How often its tasks have been halved, because they were too long for it."""


_LEARNED: dict[tuple[str, str], _Learned] = defaultdict(_Learned)
"""By URL and model, for the life of the process."""


class Endpoint:
    def __init__(self, settings: Settings) -> None:
        if not settings.llm_url or not settings.llm_model or not settings.llm_url.startswith(("http://", "https://")):
            raise InvalidArgument(
                "No chat endpoint is configured.", "Set `llm_url`, such as http://127.0.0.1:11434/v1, and `llm_model`."
            )
        self._url, self._model, self._key = settings.llm_url, settings.llm_model, settings.llm_key
        self._timeout = settings.llm_timeout
        self.learned = _LEARNED[self._url, self._model]
        self.learned.refused |= {"temperature", "max_tokens"} if _REASONS.match(self._model) else set()
        self.learned.halvings = max(self.learned.halvings, _OLLAMA in self._url)  # its default window is small
        self.method = f"model {self._model}"
        self.usage: Counter[str] = Counter()
        """Its `calls`, `input_tokens` and `output_tokens`."""

    def converse(self, task: TaskView) -> list[dict[str, str]]:
        """Return the chat messages that present a task. They have the schema too, since some servers ignore it."""
        records = {"inputs": task.inputs} | ({"context": task.context} if task.context else {})
        return [
            {"role": "system", "content": f"{task.instructions}\nSchema: {_compact(task.answer_schema)}"},
            {"role": "user", "content": _compact(records)},
        ]

    def ask(self, messages: list[dict[str, str]], schema: dict[str, Any]) -> Any:
        """Return the model's parsed answer, and append its text to `messages` so that a correction can follow."""
        body = self._post(messages, schema)
        try:
            choice = body["choices"][0]
            content, ending = choice["message"].get("content") or "", choice.get("finish_reason")
            parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
            text = clean_all("".join(part["text"] for part in parts if part.get("type") == "text"))
            error = choice.get("error")
        except (LookupError, TypeError, AttributeError):
            raise Stopped(f"The chat endpoint gave no completion: {endpoints.message_of(body, self._key)}.") from None
        usage = body["usage"] if isinstance(body.get("usage"), dict) else {}
        self.usage["input_tokens"] += int(usage.get("prompt_tokens") or count_tokens(_compact(messages)))
        self.usage["output_tokens"] += int(usage.get("completion_tokens") or count_tokens(text))
        if usage.get("prompt_tokens") in _WINDOWS:
            raise Overlong("The chat endpoint cut the task to fit its context window.")
        if ending == "length":
            raise Overlong("The chat endpoint cut its answer off at its limit of tokens.")
        if ending == "content_filter" or choice["message"].get("refusal"):
            raise Filtered("The chat endpoint's content filter withheld the answer.")
        if error or not text:
            raise Stopped(f"The chat endpoint gave an empty answer: {endpoints.message_of(error, self._key)}.")
        messages.append({"role": "assistant", "content": (text := _AROUND_JSON.sub("", text))})
        try:
            return clean_all(parse_json(text, "The answer"))
        except RemanentError as unreadable:
            raise BadAnswer([unreadable.message]) from None

    def _post(self, messages: list[dict[str, str]], schema: dict[str, Any]) -> Any:
        """If the endpoint refuses an optional parameter by name, ask again without it."""
        self.usage["calls"] += 1
        while True:
            options = self._options(schema)
            try:
                with endpoints.client(self._url, _ROUTE, self._key, self._timeout) as client:
                    body = {"model": self._model, "messages": messages, **options}
                    return client.post(_ROUTE, body=body, cast_to=httpx2.Response).json()
            except openai.APIError as error:
                why, status = endpoints.reason(error, self._key), getattr(error, "status_code", None)
                if endpoints.is_slow(error) or status == 413 or (status == 400 and _TOO_LARGE.search(why)):
                    raise Overlong(f"The chat endpoint {why}.") from None
                if error.code == "content_filter" or (status in (400, 403) and _MODERATED.search(why)):
                    raise Filtered(f"The chat endpoint {why}.") from None
                named = [name for name in options if name == error.param] or [name for name in options if name in why]
                if status not in (400, 422) or not named:
                    raise Stopped(f"The chat endpoint {why}. Check it, `llm_url`, `llm_model` and `llm_key`.") from None
                self.learned.refused.add(named[0])
            except (ValueError, httpx2.InvalidURL) as error:  # also a key that cannot be sent, or a body of HTML
                raise Stopped(f"Cannot talk to the chat endpoint ({type(error).__name__}). Check `llm_url`.") from None

    def _options(self, schema: dict[str, Any]) -> dict[str, Any]:
        options = {
            "temperature": 0,
            "max_tokens": _MAX_TOKENS,
            "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}},
        }
        if "max_tokens" in self.learned.refused:
            options["max_completion_tokens"] = _MAX_TOKENS_WITH_REASONING
        return {name: value for name, value in options.items() if name not in self.learned.refused}


def _compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
