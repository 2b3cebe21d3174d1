"""Times: aware UTC datetimes outside, whole microseconds since 1970 in the store."""

import time
from datetime import UTC, date, datetime, timedelta
from datetime import time as clock
from typing import overload

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR

_TICK = timedelta(microseconds=1)


def now() -> int:
    return time.time_ns() // 1000


def parse(value: object, *, end_of_day: bool = False) -> datetime:
    """Read RFC 3339 or a date. A time without an offset is UTC. Raises `ValueError`."""
    try:
        if isinstance(value, str):
            text = value.strip().upper()
            value = date.fromisoformat(text) if len(text) <= len("2026-01-31") else datetime.fromisoformat(text)
        if isinstance(value, datetime):
            return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        value = None
    if isinstance(value, date):
        return datetime.combine(value, clock.max if end_of_day else clock.min, UTC)
    raise ValueError("expected a time such as 2026-01-31 or 2026-01-31T09:30:00Z")


@overload
def micros(value: date | str) -> int: ...
@overload
def micros(value: None) -> None: ...
def micros(value: date | str | None) -> int | None:
    return None if value is None else (parse(value) - EPOCH) // _TICK


@overload
def moment(value: int) -> datetime: ...
@overload
def moment(value: None) -> None: ...
def moment(value: int | None) -> datetime | None:
    return None if value is None else EPOCH + _TICK * value


def retry_after(header: str) -> float | None:
    """The seconds that HTTP's `Retry-After` asks for, as a number or as a date."""
    from email.utils import parsedate_to_datetime

    if header.isascii() and header.strip().replace(".", "", 1).isdigit():
        return float(header)
    try:
        return max(parse(parsedate_to_datetime(header)).timestamp() - time.time(), 0)
    except ValueError:
        return None
