"""Periodic work while a store is open."""

from collections.abc import Callable

from remanent.background.supervisor import Job
from remanent.core.engine import Engine
from remanent.model.results import Result


def start(engine: Engine, seconds: float, run: Callable[[str], Result], maintain: Callable[[], Result]) -> None:
    """Start `maintain` and each capability's jobs. Closing the store stops them, and rolls back a step in progress."""
    jobs = [job for capability in engine.capabilities for job in capability.jobs(run, seconds)]
    for job in (*jobs, Job("maintenance", lambda: maintain().degraded, seconds, awaited=False)):
        engine.supervisor.start(job)
