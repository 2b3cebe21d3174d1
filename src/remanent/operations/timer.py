"""Consolidating at intervals while a store is open."""

import logging
import threading

from remanent.curate.pipeline import Run
from remanent.kernel.call import Call
from remanent.kernel.engine import Engine
from remanent.model.callers import Caller
from remanent.model.errors import RemanentError

log = logging.getLogger("remanent")


def start_timer(engine: Engine, caller: Caller, seconds: float) -> None:
    """Covers the caller's default spaces, until the store is closed. A step cut short by that is rolled back."""

    def tick() -> None:
        reported: list[str] = []
        while not engine.closed.wait(seconds):
            try:
                run = Run(Call(engine, caller, "consolidate"))
                for space in run.spaces(None):
                    run.consolidate(space)
                errors = run.errors
            except RemanentError as error:
                errors = [] if engine.closed.is_set() else [str(error)]
            for error_text in errors if errors != reported else ():
                log.warning("Consolidation: %s", error_text)
            reported = errors

    if seconds > 0:
        threading.Thread(target=tick, name="remanent-consolidation", daemon=True).start()
