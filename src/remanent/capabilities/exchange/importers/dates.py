"""Reading the date that a document states."""

from datetime import UTC, datetime

from remanent.patterns import regex
from remanent.search.text.english import MONTHS

_MONTHS = [month[:3] for month in MONTHS]
_MONTH = rf"(?P<month>(?:{'|'.join(_MONTHS)})[a-z]*)\.?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_ABOVE_TWELVE = r"(?P<day>1[3-9]|2\d|3[01])"
_DATES = [
    regex(f"(?i){pattern}")
    for pattern in (
        rf"(?<!\d){_YEAR}([-/.]?)(?P<month>[01]\d)\2(?P<day>[0-3]\d)(?!\d)",
        rf"(?<!\d){_YEAR}(?:\. |[年년] ?)(?P<month>\d\d?)(?:\. |[月월] ?)(?P<day>\d\d?)(?!\d)",
        rf"\b(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[ -]{_MONTH},?[ -](?P<year>\d{{4}})\b",
        rf"\b{_MONTH} (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{{4}})\b",
        # With the year last, the day is known only if it cannot be a month, equals the month, or comes before a dot.
        rf"\b{_ABOVE_TWELVE}[-/](?P<month>\d\d?)[-/]{_YEAR}\b",
        rf"\b(?P<month>\d\d?)[-/.]{_ABOVE_TWELVE}[-/.]{_YEAR}\b",
        rf"\b(?P<day>\d\d?)[-/](?P<month>(?P=day))[-/]{_YEAR}\b",
        rf"(?<![\w.])(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?{_YEAR}\b",
    )
]
_EITHER_WAY = regex(rf"\b(?:0?[1-9]|1[0-2])[-/](?:0?[1-9]|1[0-2])[-/]{_YEAR}\b")


def date_in(text: str) -> datetime | None:
    """Return the first date in a text, unless it is yet to come or can be read in two ways."""
    for found in filter(None, (pattern.search(text) for pattern in _DATES)):
        month = int(found["month"]) if found["month"].isdigit() else _MONTHS.index(found["month"][:3].lower()) + 1
        try:
            date = datetime(int(found["year"]), month, int(found["day"]), tzinfo=UTC)
        except ValueError:
            continue
        return date if date <= datetime.now(UTC) else None
    return None


def is_ambiguous(text: str) -> bool:
    """Return whether a text's only date is one such as 01/02/2024, in which either number may be the month."""
    return bool(_EITHER_WAY.search(text)) and date_in(text) is None
