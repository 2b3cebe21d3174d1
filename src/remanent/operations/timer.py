"""Consolidating and maintaining at intervals while a store is open."""

import logging
import threading
from collections.abc import Callable

from remanent.kernel import webhooks
from remanent.kernel.engine import Engine
from remanent.model.callers import MAINTENANCE, Caller
from remanent.model.errors import RemanentError
from remanent.model.governance import Maintained
from remanent.model.results import Consolidated
from remanent.model.spaces import ROOT

log = logging.getLogger("remanent")

MAINTAINER = Caller(MAINTENANCE, person=False, grants=((ROOT, "admin"),), defaults=(ROOT,))

_DELIVERY_SECONDS = 2.0


def start_timer(
    engine: Engine, seconds: float, consolidate: Callable[[], Consolidated], maintain: Callable[[], Maintained]
) -> None:
    """Until the store is closed. A step cut short by that is rolled back."""

    def repeat(name: str, pause: float, work: Callable[[], list[str]]) -> None:
        reported: list[str] = []
        while not engine.closed.wait(pause):
            try:
                errors = work()
            except RemanentError as error:
                errors = [] if engine.closed.is_set() else [str(error)]
            for text in errors if errors != reported else ():
                log.warning("%s: %s", name, text)
            reported = errors

    def consolidation() -> list[str]:
        result = consolidate()
        return [f"It waits for approval as {result.pending}."] if result.pending else result.errors

    for chore in (
        ("Consolidation", seconds, consolidation),
        ("Maintenance", seconds, lambda: maintain().degraded),
        ("Webhooks", min(seconds, _DELIVERY_SECONDS), lambda: webhooks.deliver(engine)[1]),
    ):
        threading.Thread(target=repeat, args=chore, name=f"remanent-{chore[0].lower()}", daemon=True).start()
