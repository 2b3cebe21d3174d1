"""The periods that a query names, such as "on 8 May 2023", "in June" or "last week"."""

from datetime import date, timedelta

from remanent.model import times
from remanent.patterns import regex
from remanent.search.text.english import MONTHS, WEEKDAYS

Period = tuple[int, int]

_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS) + "|sept"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_YEAR = r"(?:19|20)\d\d"
_NAMED = regex(
    rf"\b(?:(?P<iso>{_YEAR}-\d\d(?:-\d\d)?)"
    rf"|(?:(?P<before>{_DAY}) (?:of )?)?(?P<month>{_MONTH})\b\.?"
    rf"(?: (?P<after>{_DAY})\b)?(?:,? (?:of )?(?P<year>{_YEAR}))?"
    rf"|(?P<alone>{_YEAR})"
    rf"|(?P<near>today|yesterday|(?:this|last) (?:week|month|year)|last (?:{'|'.join(WEEKDAYS)})))\b"
)
_PREPOSITION = regex(r"\b(?:in|of|during|since|until|by|early|late|mid|last|this)[ -]$")
_YEARS_BACK = 10


def periods_in(query: str, now: int) -> list[Period]:
    """Return the start and end of each period named. A date without a year means that date in each recent year."""
    today = times.moment(now).date()
    text = query.lower()
    found: list[tuple[date, date]] = []
    for match in list(_NAMED.finditer(text))[:8]:
        if match["near"]:
            found += _relative(match["near"], today)
        elif match["iso"] or match["alone"]:
            found += _calendar(*map(int, match[0].split("-")))
        else:
            day = match["before"] or match["after"]
            if day or match["year"] or _PREPOSITION.search(text[max(match.start() - 10, 0) : match.start()]):
                month = next(number for number, name in enumerate(MONTHS, 1) if name.startswith(match["month"]))
                years = [int(match["year"])] if match["year"] else range(today.year - _YEARS_BACK, today.year + 1)
                for year in years:
                    found += _calendar(year, month, int(day.rstrip("stndrh")) if day else None)
    return [(times.micros(start), times.micros(end)) for start, end in found]


def date_words(query: str) -> list[str]:
    return [match[0] for match in _NAMED.finditer(query.lower())]


def _calendar(year: int, month: int | None = None, day: int | None = None) -> list[tuple[date, date]]:
    try:
        if month is None:
            return [(date(year, 1, 1), date(year + 1, 1, 1))]
        if day is None:
            return [(date(year, month, 1), date(year + month // 12, month % 12 + 1, 1))]
        return [(date(year, month, day), date(year, month, day) + timedelta(1))]
    except (ValueError, OverflowError):  # not a real date, such as 31 February
        return []


def _relative(phrase: str, today: date) -> list[tuple[date, date]]:
    back = phrase.startswith("last") or phrase == "yesterday"
    unit = phrase.rpartition(" ")[2]
    if unit == "year":
        return _calendar(today.year - back)
    if unit == "month":
        year, month = divmod(today.year * 12 + today.month - 1 - back, 12)
        return _calendar(year, month + 1)
    if unit == "week":
        ago, length = today.weekday() + 7 * back, 7
    else:
        ago, length = ((today.weekday() - WEEKDAYS.index(unit) - 1) % 7 + 1 if unit in WEEKDAYS else back), 1
    if not length + ago < today.toordinal() < date.max.toordinal() - length:
        return []
    return [(today - timedelta(ago), today + timedelta(length - ago))]
