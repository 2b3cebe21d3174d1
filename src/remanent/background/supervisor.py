"""The supervisor of background jobs: it survives and reports any error in a job, and handles fork and shutdown."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from remanent.background import forking
from remanent.background.failures import FailureNotes
from remanent.errors import Busy, describe

log = logging.getLogger("remanent")

_BUSY_SECONDS = 120.0
"""A job that has found the store locked for this many seconds counts as failing."""
_SECONDS_AFTER_FAILURE = 1.0


@dataclass(eq=False)
class Job:
    """A function, `step`, that is called repeatedly on its own thread."""

    name: str
    step: Callable[[], Sequence[str] | None]
    """Raises on failure. Any strings that it returns are logged as warnings."""
    every: float
    """Seconds between steps."""
    at_once: bool = False
    """Run the first step immediately, instead of after `every` seconds."""
    at_stop: bool = False
    """Run one last step when the job is stopped."""
    awaited: bool = True
    """Stopping waits for the running step to end. Turn this off for a step that may block on the network."""
    inherited: bool = True
    """A forked child process runs the job too."""


class Supervisor:
    def __init__(self, notes: FailureNotes) -> None:
        self._notes = notes
        self._workers: dict[Job, _Worker] = {}
        self._to_resume: list[Job] = []
        self._closed = threading.Event()
        forking.register(self)

    @property
    def is_closed(self) -> bool:
        return self._closed.is_set()

    def start(self, job: Job) -> None:
        """Start a job, unless it is already running or the supervisor is closed."""
        if job not in self._workers and not self.is_closed:
            worker = _Worker(job, self._notes, self._closed)
            if self._workers.setdefault(job, worker) is worker:
                worker.start()

    def is_running(self, job: Job) -> bool:
        return job in self._workers

    def wake(self, job: Job) -> None:
        """Make a running job take its next step now."""
        if worker := self._workers.get(job):
            worker.woken.set()

    def stop(self, job: Job) -> None:
        forking.reset_if_forked()
        if worker := self._workers.pop(job, None):
            worker.stop()

    @contextmanager
    def running(self, job: Job) -> Iterator[None]:
        self.start(job)
        try:
            yield
        finally:
            self.stop(job)

    def failing(self) -> list[str]:
        """Return the names of the jobs whose last step failed."""
        return sorted({job.name for job, worker in list(self._workers.items()) if worker.is_failing})

    def resume(self) -> None:
        """In a forked child, restart the parent's jobs. A child that never uses the store starts no threads."""
        forking.reset_if_forked()
        jobs, self._to_resume = self._to_resume, []
        for job in jobs:
            self.start(job)

    def close(self) -> None:
        forking.reset_if_forked()
        self._closed.set()
        for job in reversed(list(self._workers)):
            self.stop(job)

    def after_fork(self) -> None:
        self._to_resume += [job for job in self._workers if job.inherited]
        self._workers = {}
        was_closed, self._closed = self.is_closed, threading.Event()
        if was_closed:
            self._closed.set()


class _Worker(threading.Thread):
    def __init__(self, job: Job, notes: FailureNotes, closed: threading.Event) -> None:
        super().__init__(name=f"remanent-{job.name}", daemon=True)
        self._job, self._notes, self._closed = job, notes, closed
        self._is_stopping = False
        self._busy_since: float | None = None
        self._logged: Sequence[str] = ()
        self.woken = threading.Event()
        self.is_failing: bool | None = None
        """None until the first step has ended."""

    def run(self) -> None:
        if not self._job.at_once:
            self.woken.wait(self._job.every)
        while True:
            self.woken.clear()
            if self._is_stopping:
                return
            self._take_step()
            self.woken.wait(max(self._job.every, _SECONDS_AFTER_FAILURE if self.is_failing else 0))

    def stop(self) -> None:
        self._is_stopping = True
        self.woken.set()
        if self is threading.current_thread():  # a finaliser may run on any thread
            return
        if self._job.awaited and self.is_alive():
            self.join()
        if self._job.at_stop:
            self._take_step()

    def _take_step(self) -> None:
        failure = None
        try:
            warnings = self._job.step() or ()
            self._busy_since = None
        except BaseException as error:  # noqa: BLE001 - reported below; no exception may end the job
            if self._closed.is_set() and not self._job.at_stop:  # interrupted by closing, and rolled back
                return
            if isinstance(error, Busy):
                self._busy_since = self._busy_since or time.monotonic()
                if time.monotonic() - self._busy_since < _BUSY_SECONDS:
                    return
            warnings = [failure := describe(error)]
        for warning in (warning for warning in warnings if warning not in self._logged):
            log.warning("Background job %s: %s", self._job.name, warning)
        self._logged = warnings
        if failure or self.is_failing is not False:
            self._notes.put(self._job.name, failure)
        self.is_failing = bool(failure)
