"""What every adapter does: choose the user's memory for a run, capture the conversation, and get its brief."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from remanent.core.tools import functions
from remanent.errors import InvalidArgument
from remanent.memory import Memory
from remanent.model import times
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

    def capture(self, context: Any, messages: Sequence[Any], thread: Any = None, at: datetime | None = None) -> None:
        """Store what is new. `thread` is the framework's own session id, and `at` is when the run ended."""
        parts = messages_of(list(messages)[-_RECENT:])
        # The run's own messages are new even if the same words were said an hour ago, and their time says so.
        latest = max((place for place, part in enumerate(parts) if part["role"] == "user"), default=0)
        at = at or times.moment(times.now())
        parts[latest:] = [{"at": at} | part for part in parts[latest:]]
        result = self._memory(context).capture(parts, session=self._session(context, thread))
        _report(result.degraded + [f"The capture waits for approval as {result.pending}."] * bool(result.pending))

    def brief(self, context: Any, messages: Sequence[Any], thread: Any = None) -> str:
        """Return what the model should know for the user's latest message, less what it can read in `messages`."""
        memory, parts = self._memory(context), messages_of(list(messages)[-_RECENT:])
        said = [part["text"] for part in parts if part["role"] == "user" and part["text"]]
        known = memory.capture(parts, session=self._session(context, thread), dry_run=True) if said[1:] else None
        given = [id for id in known.ids if id][-1000:] if known and not known.pending else []
        result = memory.brief(query=said[-1][:_LONGEST_QUERY] if said else "", given=given, budget=self.budget)
        _report(result.degraded)
        return result.text

    def _session(self, context: Any, thread: Any) -> str | None:
        session = (self.session(context) if callable(self.session) else self.session) or thread
        return str(session) if session else None

    def _memory(self, context: Any) -> Memory:
        if not isinstance(memory := self.memory(context) if callable(self.memory) else self.memory, Memory):
            raise InvalidArgument("The function for `memory` returned no Memory.", "Return `memory.within(...)`.")
        return memory


def _report(warnings: list[str]) -> None:
    for warning in warnings:
        log.warning("%s", warning)
