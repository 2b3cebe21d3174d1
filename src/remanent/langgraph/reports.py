"""Reporting held writes as exceptions and degraded results as warnings, since LangGraph cannot return either."""

import warnings
from typing import TypeVar

from remanent.model.results import Result

R = TypeVar("R", bound=Result)


class StoreWarning(UserWarning):
    """A value was stored with changes, or an operation ran in a degraded mode."""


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
    """Return the result, after raising `Held` if it waits for approval and warning of anything degraded."""
    if result.pending:
        raise Held(result.pending)
    for note in result.degraded:
        warn(note)
    return result
