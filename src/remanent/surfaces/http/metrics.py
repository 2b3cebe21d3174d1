"""What an operator sees: a line in the log and a count for Prometheus. Labels never hold a caller's data."""

import logging
import math
from collections.abc import Mapping

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from remanent.errors import RemanentError
from remanent.model.callers import Caller
from remanent.model.results import Result
from remanent.surfaces.http import logs

_REFUSED = (401, 403, 429)
_REMOVALS = {"erase": "erasure", "recover": "recovery"}


class Metrics:
    content_type = CONTENT_TYPE_LATEST

    def __init__(self) -> None:
        own = self._registry = CollectorRegistry()
        ProcessCollector(registry=own)
        about = "Operations run, by outcome: ok, degraded, held or an error's code."
        self._calls = Counter("remanent_operations", about, ["operation", "outcome"], registry=own)
        self._seconds = Histogram(
            "remanent_operation_seconds", "How long operations took.", ["operation"], registry=own
        )
        self._refusals = Counter("remanent_refusals", "Requests refused, by error code.", ["code"], registry=own)
        self._removals = {
            "erase": Counter("remanent_erasures", "Erasures in the store, by any process.", registry=own),
            "recover": Counter("remanent_recoveries", "Recoveries of the store, by any process.", registry=own),
        }
        self._up = Gauge("remanent_database_up", "Whether the database answers.", registry=own)
        about = "The age of the oldest turn that waits to be consolidated; NaN while the database is down."
        self._backlog = Gauge("remanent_oldest_unconsolidated_turn_seconds", about, registry=own)

    def observe(
        self, caller: Caller | None, operation: str | None, outcome: Result | RemanentError, seconds: float
    ) -> None:
        """Report an operation, or a request that was refused before one ran."""
        if isinstance(outcome, RemanentError):
            status, word = outcome.status, outcome.code
        else:
            status, word = (202, "held") if outcome.pending else (200, "degraded" if outcome.degraded else "ok")
        if operation:
            self._calls.labels(operation, word).inc()
            self._seconds.labels(operation).observe(seconds)
        if status in _REFUSED:
            self._refusals.labels(word).inc()
        logs.event(
            "refusal" if status in _REFUSED else "operation",
            logging.ERROR if status >= 500 else logging.WARNING if status in _REFUSED else logging.INFO,
            principal=caller and caller.name,
            operation=operation,
            status=status,
            outcome=word,
            duration_ms=round(seconds * 1000, 1),
        )

    def removed(self, operation: str, principal: str) -> None:
        self._removals[operation].inc()
        logs.event(_REMOVALS[operation], logging.WARNING, principal=principal, operation=operation)

    def text(self, gauges: Mapping[str, float] | None) -> bytes:
        """`gauges` has the figures from the database, or is None if that is down."""
        self._up.set(gauges is not None)
        self._backlog.set(math.nan if gauges is None else gauges.get("oldest_unconsolidated_turn_seconds", 0))
        return generate_latest(self._registry)
