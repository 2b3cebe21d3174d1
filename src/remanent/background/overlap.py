"""Running native code, which releases the GIL, on another thread while the caller does something else."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from remanent.background import forking

T = TypeVar("T")

_CORES = os.cpu_count() or 1


@contextmanager
def meanwhile(work: Callable[[], T]) -> Iterator[Callable[[], T]]:
    """Yield a function that waits for the work's result.

    The work must not use `forking.delayed`: this does so for it.
    """
    with forking.delayed():
        if _CORES == 1 or not threading.main_thread().is_alive():  # a process that is exiting can start no thread
            yield cache(work)
            return
        running = _threads(os.getpid()).submit(work)
        try:
            yield running.result
        finally:
            wait([running])


@cache
def _threads(pid: int) -> ThreadPoolExecutor:
    """A forked child inherits no threads, so each process has a pool of its own."""
    return ThreadPoolExecutor(_CORES, "remanent-overlap")
