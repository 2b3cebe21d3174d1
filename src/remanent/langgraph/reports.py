"""What a result says beside its answer. LangGraph's methods have no place to return it."""

import warnings
from typing import TypeVar

from remanent.model.results import Result

R = TypeVar("R", bound=Result)


class StoreWarning(UserWarning):
    """A value was stored with changes, or work was done in a lesser way."""


class Held(Exception):
    """A write waits for approval, and has changed nothing yet. `pending` is the id to approve."""

    def __init__(self, pending: str) -> None:
        super().__init__(pending)
        self.pending = pending

    def __str__(self) -> str:
        return f"The change is held for approval, and is made once someone runs `remanent approve {self.pending}`."


def warn(message: str) -> None:
    warnings.warn(message, StoreWarning, stacklevel=2)


def checked(result: R) -> R:
    if result.pending:
        raise Held(result.pending)
    for note in result.degraded:
        warn(note)
    return result
