"""Consolidating a conversation as soon as it is captured, so that the next one knows its rules."""

import threading
from dataclasses import replace

from remanent.background.supervisor import Job
from remanent.surfaces.served_memory import ServedMemory


class CatchUp:
    """Runs the classifier on a thread. A language model, which costs money, is left to its timer."""

    def __init__(self, memory: ServedMemory) -> None:
        self._memory = memory.as_caller(replace(memory.caller, is_hook=True))
        self._waiting: list[tuple[str, threading.Event]] = []
        self.job = Job("consolidation after capture", self._run, 3600, at_once=True, at_stop=True, inherited=False)

    def request(self, space: str, wait: float = 0) -> None:
        settings = self._memory.engine.settings if self._memory.engine else None
        if settings and settings.consolidate_every:
            self._waiting.append((space, done := threading.Event()))
            self._memory.supervisor.start(self.job)
            self._memory.supervisor.wake(self.job)
            done.wait(wait)

    def _run(self) -> list[str]:
        warnings = []
        while self._waiting:
            space, done = self._waiting.pop(0)
            try:
                if (engine := self._memory.engine) and "consolidate" in engine.registry:
                    answerer = "agent" if engine.settings.answerer == "agent" else "rules"
                    result = self._memory.call("consolidate", space=[space], answerer=answerer)
                    failure = "A stage failed. `remanent consolidate --retry` shows why."
                    warnings += [*result["degraded"], *[failure] * bool(result["errors"])]
            finally:
                done.set()
        return warnings
