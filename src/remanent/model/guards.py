"""The declaration of a guard."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from remanent.errors import InvalidArgument
from remanent.model import spaces


@dataclass(frozen=True)
class Guard:
    """A function or command that allows or denies operations before they run, or is notified afterwards.

    Args:
        events: Such as `pre_remember`, `post_*` or `pre_write`.
        run: A function from an event to a decision, both as dicts; or a command and its arguments.
        space: Only events that concern this space or its descendants.
        timeout: Seconds. A `pre_` guard that takes longer denies the operation.
        name: Identifies the guard in messages and in the journal.
    """

    events: Sequence[str]
    run: Callable[[dict[str, Any]], Mapping[str, Any] | None] | Sequence[str]
    space: str = spaces.ROOT
    timeout: float = 5.0
    name: str = ""

    def __post_init__(self) -> None:
        events = [self.events] if isinstance(self.events, str) else self.events
        if not _are_strings(events) or not (callable(self.run) or _are_strings(self.run)):
            raise InvalidArgument("A guard needs a list of `events`, and a function or list to `run`.", "Give both.")
        if not (isinstance(self.timeout, int | float) and 0 < self.timeout <= 300 and isinstance(self.space, str)):
            raise InvalidArgument(
                "A guard's `timeout` or `space` is not valid.", "Give up to 300 seconds, and a space."
            )
        name = self.name or (
            getattr(self.run, "__name__", "guard") if callable(self.run) else self.run[-1].rpartition("/")[2]
        )
        for field, value in (
            ("events", tuple(events)),
            ("space", spaces.normalise(self.space)),
            ("name", str(name)[:80]),
        ):
            object.__setattr__(self, field, value)

    def covers(self, subtrees: Sequence[str]) -> bool:
        return all(spaces.contains(self.space, subtree) for subtree in subtrees)

    def listens_to(self, event: str) -> bool:
        return any(fnmatchcase(event, pattern) for pattern in self.events)


def _are_strings(value: object) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(isinstance(item, str) for item in value)
