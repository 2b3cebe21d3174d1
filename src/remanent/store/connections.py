"""A pool of SQLite connections, with no background work, so that every failure is raised to the caller that hits it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from remanent.background import forking
from remanent.errors import Unavailable

_MAX_IDLE = 16

_unsafe_files: set[str] = set()
"""Files that the parent process was using when it forked this one. SQLite's locks on them do not work here."""


class Closable(Protocol):
    def close(self) -> None: ...


C = TypeVar("C", bound=Closable)


class Connections(Generic[C]):
    def __init__(
        self,
        connect: Callable[[], C],
        disown: Callable[[C], None],
        *,
        file: Path | None = None,
    ) -> None:
        """`disown` closes a child process's copy of a connection without affecting the parent's."""
        self._connect, self._disown = connect, disown
        self._file = os.path.realpath(file) if file else None
        self._idle: list[C] = []
        self._lent: dict[C, bool] = {}
        """Each connection in use, and whether it may be reused once it is returned."""
        self._is_closed = False
        forking.register(self)

    @property
    def is_connected(self) -> bool:
        return bool(self._idle or self._lent)

    @contextmanager
    def lend(self) -> Iterator[C]:
        with forking.delayed():
            if self._file in _unsafe_files:
                raise Unavailable(
                    f"This process was forked during a transaction on {self._file}, and cannot use it safely.",
                    "Fork between calls, or start the process with `spawn`.",
                )
            connection = self._pop() or self._connect()
            self._lent[connection] = True
            try:
                yield connection
            finally:
                self._give_back(connection)

    def clear(self) -> None:
        """Close every connection: the idle ones now, and the others when they are returned."""
        with forking.delayed():
            for connection in list(self._lent):
                if connection in self._lent:
                    self._lent[connection] = False
            while idle := self._pop():
                idle.close()

    def close(self) -> None:
        self._is_closed = True
        self.clear()

    def after_fork(self) -> None:
        while idle := self._pop():
            self._disown(idle)
        lent, self._lent = self._lent, {}
        for connection in lent:
            import ctypes

            # Closing it would roll back the parent's transaction, so it must never be collected, even at exit.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(connection))
            _unsafe_files.update(filter(None, [self._file]))

    def _give_back(self, connection: C) -> None:
        if connection not in self._lent:  # it belongs to the parent process
            return
        if self._lent.pop(connection) and not self._is_closed and len(self._idle) < _MAX_IDLE:
            self._idle.append(connection)
        else:
            connection.close()

    def _pop(self) -> C | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None
