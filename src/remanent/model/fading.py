"""Fading, computed on reading: a distilled fact that nobody repeats loses confidence, and eventually expires."""

import math

from remanent.model import times

WEEK = 7 * times.DAY
KEPT_EACH_WEEK = 0.95
_FADED = 0.1
"""A fact expires when its confidence falls below this."""


def confidence_after(confidence: float, elapsed: int) -> float:
    weeks = elapsed // WEEK
    return round(confidence * KEPT_EACH_WEEK**weeks, 4) if weeks > 0 else confidence


def lifetime(confidence: float) -> int | None:
    """Return the microseconds until a fact fades below `_FADED`, or None (never expires) if it starts below that."""
    return (math.floor(math.log(_FADED / confidence, KEPT_EACH_WEEK)) + 1) * WEEK if confidence >= _FADED else None
