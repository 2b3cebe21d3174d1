"""A `Memory` with the controls that a surface needs, and that the Python interface does not offer."""

from collections.abc import Mapping
from typing import Any, Self

from remanent.background.supervisor import Supervisor
from remanent.core.engine import Engine
from remanent.core.operation import Operation, R
from remanent.memory import Memory
from remanent.model.callers import Caller


class ServedMemory(Memory):
    @property
    def engine(self) -> Engine | None:
        """The local engine, or None if the store is on a remote server."""
        return self._engine

    @property
    def caller(self) -> Caller:
        return self._caller

    @property
    def supervisor(self) -> Supervisor:
        return self._supervisor

    def as_caller(self, caller: Caller) -> Self:
        """Return a handle on the same open store that acts as another caller."""
        return self._as(caller)

    def run(self, operation: Operation[..., R], arguments: Mapping[str, Any]) -> R:
        return self._run(operation, arguments)

    def start_timer(self, seconds: float, caller: Caller | None = None) -> None:
        self._start_timer(seconds, caller)

    def start_follow_ups(self) -> None:
        self._start_follow_ups()
