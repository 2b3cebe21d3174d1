"""Converting times: callers use aware UTC datetimes, and the store uses whole microseconds since 1970."""

import time
from datetime import UTC, date, datetime, timedelta
from datetime import time as clock
from typing import overload

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR

_MICROSECOND = timedelta(microseconds=1)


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
    return None if value is None else (parse(value) - EPOCH) // _MICROSECOND


@overload
def moment(value: int) -> datetime: ...
@overload
def moment(value: None) -> None: ...
def moment(value: int | None) -> datetime | None:
    return None if value is None else EPOCH + _MICROSECOND * value


def retry_after(header: str) -> float | None:
    """Return the seconds to wait for an HTTP `Retry-After` header, which is a number or a date; None if invalid."""
    from email.utils import parsedate_to_datetime

    if header.isascii() and header.strip().replace(".", "", 1).isdigit():
        return float(header)
    try:
        return max(parse(parsedate_to_datetime(header)).timestamp() - time.time(), 0)
    except ValueError:
        return None


def day(at: datetime) -> date:
    """Return the day on this machine's clock. Midnight UTC is how a bare date is stored, and stays that date."""
    is_bare = at.timestamp() % 86400 == 0 or not 1971 < at.year < 3000
    return (at if is_bare else at.astimezone()).date()
