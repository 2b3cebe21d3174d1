"""Making `fork` safe: a child must never use its parent's connections, locks or threads.

A fork waits until no other thread is inside `delayed`, so the child inherits no open transaction and no held lock. Each
registered object then drops what it inherited. This module uses no lock, since the child would inherit it too.
"""

import os
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Protocol

_MAX_WAIT_SECONDS = 90.0
"""Seconds that a fork waits for other threads. This is longer than a writer waits for the store's lock."""
_POLL_SECONDS = 0.001


class Inherited(Protocol):
    def after_fork(self) -> None:
        """Called once in each child process, before it uses any store."""


_registered: weakref.WeakSet[Inherited] = weakref.WeakSet()
_delaying_threads: set[int] = set()
_forking_threads: set[int] = set()
_pid = os.getpid()


def register(inherited: Inherited) -> None:
    reset_if_forked()
    _registered.add(inherited)


@contextmanager
def delayed() -> Iterator[None]:
    """Make a fork by another thread wait until the block has ended. Blocks may nest."""
    reset_if_forked()
    thread = threading.get_ident()
    if thread in _delaying_threads:
        yield
        return
    try:
        _delaying_threads.add(thread)
        while _forking_threads and thread not in _forking_threads:
            _delaying_threads.discard(thread)
            time.sleep(_POLL_SECONDS)
            _delaying_threads.add(thread)
        yield
    finally:
        _delaying_threads.discard(thread)


def reset_if_forked() -> None:
    """Reset inherited state if this is a new process. Servers written in C can fork without telling Python."""
    global _pid
    if _pid != os.getpid():
        _pid = os.getpid()
        _delaying_threads.clear()
        _forking_threads.clear()
        for inherited in list(_registered):
            inherited.after_fork()


def _wait_for_other_threads() -> None:
    thread, deadline = threading.get_ident(), time.monotonic() + _MAX_WAIT_SECONDS
    _forking_threads.add(thread)
    # Do not wait if this thread is itself inside `delayed`: the others may be waiting for it.
    while _delaying_threads and thread not in _delaying_threads and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


@cache
def run_before_hooks_of(*modules: str) -> None:
    """Import modules that have fork hooks, then register our own, so that our wait runs before their hooks.

    Python runs the last registered `before` hook first. Their hooks take locks, which the threads that we wait for may
    need. The modules must not be imported during that wait either.
    """
    for module in modules:
        import_module(module)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=_wait_for_other_threads,
            after_in_parent=lambda: _forking_threads.discard(threading.get_ident()),
            after_in_child=reset_if_forked,
        )


run_before_hooks_of("concurrent.futures.thread", "logging")
