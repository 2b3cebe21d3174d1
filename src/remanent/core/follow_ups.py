"""Work that a call leaves for the background, and that closing the store finishes."""

from collections.abc import Callable
from typing import Any

from remanent.background import forking
from remanent.background.supervisor import Job, Supervisor
from remanent.errors import Busy, RemanentError
from remanent.model.callers import Caller
from remanent.model.results import Result

Run = Callable[[Caller, str, dict[str, Any]], Result]

_SECONDS = 1.0
"""The pause between rounds, in which the messages of a quick conversation gather into one batch."""


class FollowUps:
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._job = Job("follow-ups", self._run_all, _SECONDS, at_stop=True)
        self._run: Run | None = None
        self._waiting: dict[tuple[Caller, str, str], None] = {}
        forking.register(self)

    def enable(self, run: Run) -> None:
        self._run = run

    def add(self, caller: Caller, operation: str, space: str) -> None:
        """Have an operation run on a space soon. Without background work, do nothing."""
        if self._run:
            self._waiting[caller, operation, space] = None
            self._supervisor.start(self._job)

    def finish(self) -> None:
        self._supervisor.stop(self._job)
        self._run = None

    def after_fork(self) -> None:
        self._waiting = {}  # the parent does these

    def _run_all(self) -> list[str]:
        warnings: list[str] = []
        failure = None
        for entry in list(self._waiting) if self._run else ():
            del self._waiting[entry]
            caller, operation, space = entry
            try:
                result = self._run(caller, operation, {"space": [space]}) if self._run else Result()
            except Busy:
                self._waiting[entry] = None
                raise
            except RemanentError as error:  # one space's refusal must not stop the others
                # Only its code is logged, since a guard's reason may quote a record.
                failure = RemanentError(f"`{operation}` failed with {error.code}.", "Run it yourself to see why.")
                continue
            warnings += result.degraded + [f"`{operation}` waits for approval."] * bool(result.pending)
            warnings += [f"`{operation}` failed in part. Run it yourself to see why."] * result.failed
        if failure:
            raise failure
        return list(dict.fromkeys(warnings))
