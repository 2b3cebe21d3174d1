"""Putting a task to any OpenAI-compatible chat endpoint."""

import json
import re
from collections.abc import Callable
from typing import Any

import httpx2

from remanent.capabilities.consolidation.reasoning.tasks import BadAnswer
from remanent.capabilities.consolidation.results import TaskView
from remanent.errors import InvalidArgument, RemanentError
from remanent.model import times
from remanent.model.text import clean_all, parse_json
from remanent.settings import Settings

_BUSY = (429, 503)
_WAITS = 3
_LONGEST_WAIT = 60.0
_MAX_TOKENS = 2048
_FENCE = re.compile(r"\A\s*(?:<think>.*?</think>)?\s*(?:```\w*)?|```\s*\Z", re.DOTALL)


class Stopped(Exception):
    """No more calls can be made in this run, through no fault of the task."""


class Endpoint:
    def __init__(self, settings: Settings, sleep: Callable[[float], object]) -> None:
        if not settings.llm_url or not settings.llm_model or not settings.llm_url.startswith(("http://", "https://")):
            raise InvalidArgument(
                "No chat endpoint is configured.", "Set `llm_url`, such as http://127.0.0.1:11434/v1, and `llm_model`."
            )
        self._settings = settings
        self._url = settings.llm_url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        self._sleep = sleep
        self.method = f"model {settings.llm_model}"
        self.calls = 0

    @property
    def spent(self) -> bool:
        return self.calls >= self._settings.llm_calls

    def converse(self, task: TaskView) -> list[dict[str, str]]:
        records = {"inputs": task.inputs} | ({"context": task.context} if task.context else {})
        return [
            {"role": "system", "content": f"{task.instructions}\nSchema: {json.dumps(task.answer_schema)}"},
            {"role": "user", "content": json.dumps(records, ensure_ascii=False)},
        ]

    def ask(self, messages: list[dict[str, str]], schema: dict[str, Any]) -> Any:
        """The parsed answer. Its text is added to `messages`, ready for a correction."""
        response = self._post(
            {
                "model": self._settings.llm_model,
                "messages": messages,
                "temperature": 0,
                "max_tokens": _MAX_TOKENS,
                "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}},
            }
        )
        try:
            messages.append(
                {"role": "assistant", "content": clean_all(str(response.json()["choices"][0]["message"]["content"]))}
            )
            return clean_all(parse_json(_FENCE.sub("", messages[-1]["content"]), "The answer"))
        except RemanentError as error:
            raise BadAnswer([error.message]) from None
        except (ValueError, LookupError, TypeError):
            raise BadAnswer([f"the endpoint gave status {response.status_code}, and no chat completion"]) from None

    def _post(self, body: dict[str, Any]) -> httpx2.Response:
        key = self._settings.llm_key
        for waits in range(_WAITS + 1):
            if self.spent:
                raise Stopped(f"The cap of {self._settings.llm_calls} calls was reached.")
            self.calls += 1
            try:
                headers = {"authorization": f"Bearer {key}"} if key else {}
                response = httpx2.post(
                    self._url, json=body, headers=headers, timeout=httpx2.Timeout(self._settings.llm_timeout, connect=5)
                )
            except httpx2.ReadTimeout:  # this task may be what is too much for it
                raise TimedOut([f"the endpoint did not answer in {self._settings.llm_timeout} seconds"]) from None
            except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:  # its text might repeat the key
                raise Stopped(f"Cannot reach the chat endpoint ({type(error).__name__}). Check `llm_url`.") from None
            if (
                response.status_code not in _BUSY
                or waits == _WAITS
                or (wait := _retry_after(response, waits)) > _LONGEST_WAIT
            ):
                break
            self._sleep(wait)
        if response.status_code in (401, 403, 404, *_BUSY) or response.is_server_error:
            raise Stopped(
                f"The chat endpoint answered with status {response.status_code}. Check it, `llm_model` and `llm_key`."
            )
        return response


class TimedOut(BadAnswer):
    """There is no answer to correct."""


def _retry_after(response: httpx2.Response, waits: int) -> float:
    asked = times.retry_after(response.headers.get("retry-after", ""))
    return float(2**waits) if asked is None else asked
