"""A client that sends tasks to any OpenAI-compatible chat endpoint."""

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

_BUSY_STATUSES = (429, 503)
_MAX_RETRIES = 3
_MAX_WAIT_SECONDS = 60.0
_MAX_TOKENS = 2048
_FENCE = re.compile(r"\A\s*(?:<think>.*?</think>)?\s*(?:```\w*)?|```\s*\Z", re.DOTALL)


class Stopped(Exception):
    """The run can make no more calls to the endpoint. The task is not at fault."""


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
    def at_call_limit(self) -> bool:
        """Whether this run has reached its limit of calls, `llm_calls`."""
        return self.calls >= self._settings.llm_calls

    def converse(self, task: TaskView) -> list[dict[str, str]]:
        """Return the chat messages that present a task to the model."""
        records = {"inputs": task.inputs} | ({"context": task.context} if task.context else {})
        return [
            {"role": "system", "content": f"{task.instructions}\nSchema: {json.dumps(task.answer_schema)}"},
            {"role": "user", "content": json.dumps(records, ensure_ascii=False)},
        ]

    def ask(self, messages: list[dict[str, str]], schema: dict[str, Any]) -> Any:
        """Return the model's parsed answer, and append its text to `messages` so that a correction can follow."""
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
        for retries in range(_MAX_RETRIES + 1):
            if self.at_call_limit:
                raise Stopped(f"The cap of {self._settings.llm_calls} calls was reached.")
            self.calls += 1
            try:
                headers = {"authorization": f"Bearer {key}"} if key else {}
                response = httpx2.post(
                    self._url, json=body, headers=headers, timeout=httpx2.Timeout(self._settings.llm_timeout, connect=5)
                )
            except httpx2.ReadTimeout:  # the task may be too large for the model, so count it as a bad answer
                raise TimedOut([f"the endpoint did not answer in {self._settings.llm_timeout} seconds"]) from None
            except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:  # its message might include the key
                raise Stopped(f"Cannot reach the chat endpoint ({type(error).__name__}). Check `llm_url`.") from None
            if (
                response.status_code not in _BUSY_STATUSES
                or retries == _MAX_RETRIES
                or (wait := _retry_after(response, retries)) > _MAX_WAIT_SECONDS
            ):
                break
            self._sleep(wait)
        if response.status_code in (401, 403, 404, *_BUSY_STATUSES) or response.is_server_error:
            raise Stopped(
                f"The chat endpoint answered with status {response.status_code}. Check it, `llm_model` and `llm_key`."
            )
        return response


class TimedOut(BadAnswer):
    """The endpoint timed out, so there is no answer to ask it to correct."""


def _retry_after(response: httpx2.Response, retries: int) -> float:
    asked = times.retry_after(response.headers.get("retry-after", ""))
    return float(2**retries) if asked is None else asked
