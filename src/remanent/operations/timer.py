"""Consolidating and maintaining at intervals while a store is open."""

from collections.abc import Callable

from remanent.background.supervisor import Job
from remanent.kernel import webhooks
from remanent.kernel.engine import Engine
from remanent.model.errors import RemanentError
from remanent.model.governance import Maintained
from remanent.model.results import Consolidated

_DELIVERY_SECONDS = 2.0


def start_timer(
    engine: Engine, seconds: float, consolidate: Callable[[], Consolidated], maintain: Callable[[], Maintained]
) -> None:
    """Until the store is closed. A step cut short by that is rolled back."""

    def consolidation() -> list[str]:
        result = consolidate()
        if result.pending:
            return [f"It waits for approval as {result.pending}."]
        if result.errors:  # their details may quote a record, and so stay out of logs
            stages = ", ".join(dict.fromkeys(error.partition(":")[0] for error in result.errors[:5]))
            raise RemanentError(f"These stages failed: {stages}.", "`remanent consolidate --retry` shows why.")
        return result.degraded

    for job in (
        Job("consolidation", consolidation, seconds, awaited=False),
        Job("maintenance", lambda: maintain().degraded, seconds, awaited=False),
        Job("webhooks", lambda: webhooks.deliver(engine)[1], min(seconds, _DELIVERY_SECONDS), awaited=False),
    ):
        engine.supervisor.start(job)
