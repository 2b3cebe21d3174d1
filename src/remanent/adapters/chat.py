"""What every adapter does: choose the user's memory for a run, capture the conversation, and get its brief."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from remanent.core.tools import functions
from remanent.errors import InvalidArgument
from remanent.memory import Memory
from remanent.model.conversations import messages_of

log = logging.getLogger("remanent")

MemoryFor = Memory | Callable[[Any], Memory]
"""One user's handle, or a function that returns it for a run's context. The model never has a say in it."""
SessionFor = str | Callable[[Any], str | None] | None

_RECENT = 100
"""Earlier messages than these were stored on earlier turns."""
_LONGEST_QUERY = 8000


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Wrap a framework's imports, so that a missing one says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"{error}. Install Remanent with its `{extra}` extra.", name=error.name) from error


@dataclass(frozen=True)
class Chat:
    memory: MemoryFor
    session: SessionFor = None
    budget: int | None = None

    def tools(self, context: Callable[[], Any]) -> list[Callable[..., str]]:
        return functions(lambda: self._memory(context()))

    def capture(self, context: Any, messages: Sequence[Any], thread: str | None = None) -> list[str]:
        """Store what is new, and return the ids of all the messages. `thread` is the framework's own session id."""
        session = self.session(context) if callable(self.session) else self.session
        result = self._memory(context).capture(list(messages)[-_RECENT:], session=session or thread)
        _report(result.degraded + [f"The capture waits for approval as {result.pending}."] * bool(result.pending))
        return [] if result.pending else [id for id in result.ids if id]

    def brief(self, context: Any, messages: Sequence[Any], thread: str | None = None) -> str:
        """Return what the model should know for the user's latest message, less what it can read in `messages`."""
        given = self.capture(context, messages, thread)[-1000:]
        said = [one["text"] for one in messages_of(list(messages)[-_RECENT:]) if one["role"] == "user" and one["text"]]
        query = said[-1][:_LONGEST_QUERY] if said else ""
        result = self._memory(context).brief(query=query, given=given, budget=self.budget)
        _report(result.degraded)
        return result.text

    def _memory(self, context: Any) -> Memory:
        if not isinstance(memory := self.memory(context) if callable(self.memory) else self.memory, Memory):
            raise InvalidArgument("The function for `memory` returned no Memory.", "Return `memory.within(...)`.")
        return memory


def _report(warnings: list[str]) -> None:
    for warning in warnings:
        log.warning("%s", warning)
