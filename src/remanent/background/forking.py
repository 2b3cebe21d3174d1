"""Surviving `fork`: a child must never use its parent's connections, locks or threads.

A fork waits until no other thread is inside `delayed`, so the child inherits no open transaction and no held lock.
Each registered object then drops what it inherited. Nothing here uses a lock, since that would be inherited too.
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

_LONGEST_WAIT = 90.0
"""Longer than a writer waits for the store's lock."""
_POLL_SECONDS = 0.001


class Inherited(Protocol):
    def after_fork(self) -> None:
        """Called once in each child process, before it uses any store."""


_registered: weakref.WeakSet[Inherited] = weakref.WeakSet()
_inside: set[int] = set()
_forking: set[int] = set()
_pid = os.getpid()


def register(inherited: Inherited) -> None:
    notice()
    _registered.add(inherited)


@contextmanager
def delayed() -> Iterator[None]:
    """Make a fork by another thread wait until the block has ended. Blocks may nest."""
    notice()
    thread = threading.get_ident()
    if thread in _inside:
        yield
        return
    try:
        _inside.add(thread)
        while _forking and thread not in _forking:
            _inside.discard(thread)
            time.sleep(_POLL_SECONDS)
            _inside.add(thread)
        yield
    finally:
        _inside.discard(thread)


def notice() -> None:
    """Reset what was inherited, if this is a new process. Servers written in C can fork without telling Python."""
    global _pid
    if _pid != os.getpid():
        _pid = os.getpid()
        _inside.clear()
        _forking.clear()
        for inherited in list(_registered):
            inherited.after_fork()


def _wait_for_other_threads() -> None:
    thread, deadline = threading.get_ident(), time.monotonic() + _LONGEST_WAIT
    _forking.add(thread)
    # If this thread is inside a block, the others may be waiting for it.
    while _inside and thread not in _inside and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


@cache
def run_before_hooks_of(*modules: str) -> None:
    """Import modules that have fork hooks, and have our wait run before theirs, as the last one registered does.

    Their hooks take locks, which the threads that we wait for may need. Nor may they be imported during that wait.
    """
    for module in modules:
        import_module(module)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=_wait_for_other_threads,
            after_in_parent=lambda: _forking.discard(threading.get_ident()),
            after_in_child=notice,
        )


run_before_hooks_of("concurrent.futures.thread", "logging")
