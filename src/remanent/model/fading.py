"""A distilled fact loses confidence while nobody repeats it, and in the end expires. This is worked out on reading."""

import math

from remanent.model import times

WEEK = 7 * times.DAY
KEPT_EACH_WEEK = 0.95
_FADED = 0.1


def confidence_after(confidence: float, elapsed: int) -> float:
    weeks = elapsed // WEEK
    return round(confidence * KEPT_EACH_WEEK**weeks, 4) if weeks > 0 else confidence


def lifetime(confidence: float) -> int | None:
    """How long until it has faded. One that starts out as low as that never expires."""
    return (math.floor(math.log(_FADED / confidence, KEPT_EACH_WEEK)) + 1) * WEEK if confidence >= _FADED else None
