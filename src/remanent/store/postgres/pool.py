"""A pool of PostgreSQL connections that fails at once, and with the cause, when the server cannot be used."""

import logging
import selectors
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg import pq
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from remanent.background import forking
from remanent.errors import Busy, Unavailable
from remanent.store.database import LOCK_WAIT

Connection = psycopg.Connection[tuple[Any, ...]]

_MOST = 32
_PING_SECONDS = 3.0
_POLL_SECONDS = 0.1

_inherited: list[ConnectionPool[Connection]] = []
"""Pools of the parent process. They are never used, closed or collected here, as that would end its sessions."""

logging.getLogger("psycopg.pool").propagate = False  # its failures are raised to callers instead
logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())


class Pool:
    def __init__(self, connect: Callable[[], Connection]) -> None:
        self._connect = connect
        self._pools: dict[None, ConnectionPool[Connection]] = {}
        self._failure: Exception | None = None
        self._connecting = 0
        self._is_closed = False
        forking.register(self)

    @contextmanager
    def lend(self) -> Iterator[Connection]:
        with forking.delayed():
            pool, connection = self._take()
            while not _is_responsive(connection):
                self._retire(pool)  # the others have probably died too
                connection.close()
                pool, connection = self._take()
            try:
                yield connection
            finally:
                if pool not in _inherited:
                    pool.putconn(connection)

    def clear(self) -> None:
        """Close every connection: the idle ones now, and the others when they are returned."""
        for pool in list(self._pools.values()):
            self._retire(pool)

    def close(self) -> None:
        forking.reset_if_forked()
        self._is_closed = True
        self.clear()

    def _retire(self, pool: ConnectionPool[Connection]) -> None:
        """The pool's own `drain` would reconnect at once, perhaps to a server that is about to be replaced."""
        if self._pools.get(None) is pool:
            self._pools.pop(None, None)
        pool.close(timeout=0)

    def after_fork(self) -> None:
        _inherited.extend(self._pools.values())
        self._pools, self._connecting = {}, 0

    def _open(self) -> ConnectionPool[Connection]:
        if self._is_closed:
            raise Unavailable("This Memory has been closed.", "Open a new one.")
        if not (pool := self._pools.get(None)):
            opener: Any = type("Opener", (), {"connect": staticmethod(self._open_one)})
            # With no time to reconnect, the pool does not back off: each caller who finds it empty has it try again.
            made = ConnectionPool(connection_class=opener, min_size=0, max_size=_MOST, reconnect_timeout=0, open=False)
            made.open()
            if (pool := self._pools.setdefault(None, made)) is not made:
                made.close(timeout=0)
        return pool

    def _open_one(self, *arguments: object, **options: object) -> Connection:
        """Connect, on one of the pool's threads. The pool would keep a failure to itself."""
        self._connecting += 1
        try:
            return self._connect()
        except Exception as error:
            self._failure = error
            raise
        finally:
            self._connecting -= 1

    def _take(self) -> tuple[ConnectionPool[Connection], Connection]:
        earlier, deadline = self._failure, time.monotonic() + LOCK_WAIT
        while True:
            pool = self._open()
            try:
                return pool, pool.getconn(_POLL_SECONDS)
            except PoolClosed:  # another thread has retired it
                continue
            except PoolTimeout:
                # A server that takes no more connections can still be used through those that are open.
                is_only_full = pool.get_stats()["pool_size"] > 1 and "too many" in str(self._failure)
                if self._failure and self._failure is not earlier and not is_only_full:
                    raise self._failure from None
                if time.monotonic() > deadline and not self._connecting:  # a migration may take any time
                    raise Busy("Every connection to PostgreSQL is in use.", "Try again.") from None


def _is_responsive(connection: Connection) -> bool:
    """Return whether the server answers an empty query in time. A frozen server would otherwise block us for ever."""
    wire = connection.pgconn
    if connection.closed:
        return False
    try:
        wire.send_query(b"")
        with selectors.DefaultSelector() as waiting:
            waiting.register(wire.socket, selectors.EVENT_READ)
            while wire.is_busy():
                if not waiting.select(_PING_SECONDS):
                    return False
                wire.consume_input()
        return all(result.status == pq.ExecStatus.EMPTY_QUERY for result in list(iter(wire.get_result, None)))
    except psycopg.OperationalError:
        return False
