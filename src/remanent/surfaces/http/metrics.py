"""Prometheus metrics. Labels hold operation names and error codes, never a caller's data."""

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)


class Metrics:
    content_type = CONTENT_TYPE_LATEST

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self._calls = Counter(
            "remanent_operations",
            "Operations run, by outcome: ok, degraded or an error's code.",
            ["operation", "outcome"],
            registry=self._registry,
        )
        self._seconds = Histogram(
            "remanent_operation_seconds", "How long operations took.", ["operation"], registry=self._registry
        )

    def observe(self, operation: str, outcome: str, seconds: float) -> None:
        self._calls.labels(operation, outcome).inc()
        self._seconds.labels(operation).observe(seconds)

    def text(self) -> bytes:
        return generate_latest(self._registry)
