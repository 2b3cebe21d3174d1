"""A distilled fact loses confidence while nobody repeats it, though it never expires. This is computed on reading."""

from remanent.model import times

WEEK = 7 * times.DAY
KEPT_EACH_WEEK = 0.95
FLOOR = 0.5
"""Age alone takes no confidence below this."""


def confidence_after(confidence: float, elapsed: int) -> float:
    weeks = elapsed // WEEK
    return max(round(confidence * KEPT_EACH_WEEK**weeks, 4), min(confidence, FLOOR)) if weeks > 0 else confidence
