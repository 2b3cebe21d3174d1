"""Keeping connections for reuse. Nothing runs in the background, so a failure reaches the caller who met it."""

import os
from typing import Generic, Protocol, TypeVar

_KEPT = 16


class Closable(Protocol):
    def close(self) -> None: ...


C = TypeVar("C", bound=Closable)


class Idle(Generic[C]):
    def __init__(self) -> None:
        self._by_process: dict[int, list[C]] = {}  # a connection must not cross a fork
        self.closed = False

    def take(self) -> C | None:
        try:
            return self._by_process[os.getpid()].pop()
        except LookupError:
            return None

    def give(self, connection: C) -> None:
        kept = self._by_process.setdefault(os.getpid(), [])
        if self.closed or len(kept) >= _KEPT:
            connection.close()
        else:
            kept.append(connection)

    def clear(self) -> None:
        while (connection := self.take()) is not None:
            connection.close()

    def close(self) -> None:
        """Connections that are in use are closed when they are given back."""
        self.closed = True
        self.clear()
