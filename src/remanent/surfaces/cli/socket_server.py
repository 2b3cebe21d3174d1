"""An owner-only Unix socket, on which a running server answers reads and hooks with its already loaded model."""

import hashlib
import io
import json
import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from remanent.background.supervisor import Job
from remanent.core.engine import Engine
from remanent.errors import ModelUnavailable, RemanentError
from remanent.model.callers import Caller
from remanent.surfaces.agents import events
from remanent.surfaces.agents.catching_up import CatchUp
from remanent.surfaces.cli import socket_client
from remanent.surfaces.cli.commands import Invocation
from remanent.surfaces.cli.console import Console
from remanent.surfaces.served_memory import ServedMemory
from remanent.version import __version__

log = logging.getLogger("remanent")

_POLL_SECONDS = 0.25

Run = Callable[[list[str], Invocation], int]


class Declined(Exception):
    """The server declines a request, because its answer might differ from that of the caller's own process."""


class _Output(io.StringIO):
    terminal = False

    def isatty(self) -> bool:
        return self.terminal


class _Input(io.StringIO):
    def isatty(self) -> bool:
        raise Declined

    @property
    def buffer(self) -> Any:
        raise Declined


@dataclass
class _Forwarded(Invocation):
    """An invocation that uses the server's open store, with the caller's folder, settings, spaces and actor."""

    server: ServedMemory = field(kw_only=True)
    engine: Engine = field(kw_only=True)

    def open(self, download_wait: float | None = None) -> ServedMemory:
        settings = self.settings()
        if settings.identity(self.console.folder) != self.engine.identity:
            raise Declined
        try:
            self.engine.loader.get(download_wait=0)
        except ModelUnavailable:
            raise Declined from None
        self.engine.indexer.start()
        return self.server.as_caller(Caller.local(self.actor, self.spaces(settings), self.console.folder))


@contextmanager
def serving_socket(memory: ServedMemory, run: Run) -> Iterator["SocketServer"]:
    """Serve the socket while the block runs. If another process serves this store, take over when it stops."""
    with closing(server := SocketServer(memory, run)), ExitStack() as jobs:
        jobs.callback(memory.supervisor.stop, server.catch_up.job)
        if memory.engine and hasattr(socket, "AF_UNIX"):
            jobs.enter_context(memory.supervisor.running(server.job))
        yield server


class SocketServer:
    def __init__(self, memory: ServedMemory, run: Run) -> None:
        self._memory, self._run = memory, run
        self._held = ExitStack()
        self._listener: socket.socket | None = None
        self.job = Job("socket", self._accept, _POLL_SECONDS * 2, at_once=True, inherited=False)
        self.catch_up = CatchUp(memory)
        self.last_asked = time.monotonic()

    @property
    def is_listening(self) -> bool:
        return self._listener is not None and self._path.exists()

    @cached_property
    def _engine(self) -> Engine:
        if self._memory.engine is None:
            raise Declined
        return self._memory.engine

    @cached_property
    def _path(self) -> Path:
        name = hashlib.sha256(repr(self._engine.identity).encode()).hexdigest()[:12]
        return self._engine.settings.home / socket_client.FOLDER / f"{name}.sock"

    def close(self) -> None:
        self._held.close()

    def _accept(self) -> None:
        self._listener = self._listener or self._listen()
        if self._listener:
            with suppress(TimeoutError):
                connection, _ = self._listener.accept()
                threading.Thread(target=self._handle, args=[connection], daemon=True).start()
            self._memory.supervisor.wake(self.job)

    def _is_free(self, lock: io.TextIOBase) -> bool:
        """Take the lock, and return whether that worked and nothing is listening on the socket.

        The system releases the lock when its process ends, even by a crash.
        """
        import fcntl

        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            try:
                socket_client.attach(probe, str(self._path.parent), self._path.name)
            except OSError as error:
                return isinstance(error, FileNotFoundError | ConnectionRefusedError)
        return False

    def _listen(self) -> socket.socket | None:
        """Return a listening socket, or None if another process is serving this store."""
        self._engine.settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._path.parent.mkdir(mode=0o700, exist_ok=True)
        self._path.parent.chmod(0o700)
        with ExitStack() as held:
            if not self._is_free(held.enter_context(self._path.with_suffix(".lock").open("w"))):
                return None
            self._path.unlink(missing_ok=True)
            listener = held.enter_context(socket.socket(socket.AF_UNIX))
            socket_client.attach(listener, str(self._path.parent), self._path.name, listen=True)
            held.callback(self._path.unlink, missing_ok=True)
            self._path.chmod(0o600)
            listener.listen()
            listener.settimeout(_POLL_SECONDS)
            self._held = held.pop_all()
        return listener

    def _handle(self, connection: socket.socket) -> None:
        """Answer one connection. Closing it with no reply tells the caller to do the work itself."""
        with connection:
            try:
                request = json.loads(socket_client.receive(connection, time.monotonic() + 5))
                connection.sendall(json.dumps(self._answer(request)).encode())
            except (Declined, RemanentError, OSError, ValueError, LookupError) as error:
                log.debug("Left a forwarded read to its caller: %r", error)

    def _answer(self, request: dict[str, Any]) -> dict[str, Any]:
        stdout, stderr = _Output(), _Output()
        stdout.terminal = request["terminal"]
        console = Console(_Input(), stdout, stderr, request["environ"], Path(request["folder"]))
        invocation = _Forwarded(console, server=self._memory, engine=self._engine)
        if request["version"] != __version__:
            raise Declined
        if request["arguments"] == ["hook"]:
            self.last_asked = time.monotonic()
            # On an error, the hook falls back to its own process, where it hits the same error and logs it.
            host = events.Host(invocation.open, self.catch_up.request, lambda: time.time() < request["awaited_until"])
            output = events.respond(request["event"], console.environ, host)
            return {"stdout": output, "stderr": "", "status": 0}
        if not socket_client.is_quick_read(request["arguments"]):
            raise Declined
        status = self._run(request["arguments"], invocation)
        return {"stdout": stdout.getvalue(), "stderr": stderr.getvalue(), "status": status}
