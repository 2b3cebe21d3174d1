"""Finding a name or a number that a claim has and its sources lack, however either spells it."""

import re
from calendar import monthrange
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from decimal import Decimal
from difflib import SequenceMatcher
from functools import cached_property
from itertools import pairwise

from remanent.capabilities.consolidation.lasting.classifiers import is_common_word, rarity
from remanent.patterns import regex
from remanent.search.text.english import MONTHS, WEEKDAYS
from remanent.search.text.terms import is_stop_word, terms, words

_ANYONE = frozenset(terms("user users assistant agent AI"))
_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_NUMBER_WORDS = {word: value for value, word in enumerate(f"{_UNITS} seventeen eighteen nineteen".split())}
_NUMBER_WORDS |= {
    word: 10 * tens
    for tens, word in enumerate(("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"), 2)
}
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_IMPLIED = {word: (value,) for value, word in enumerate(_ORDINALS, 1)} | {
    **dict.fromkeys(("twice", "both", "couple", "pair", "twin", "twins", "other", "biweekly"), (2,)),
    **dict.fromkeys(("noon", "midday", "midnight", "dozen"), (12,)),
    **dict.fromkeys(("fortnight", "fortnightly"), (2, 14)),
    "half": (30, 50),
    "quarter": (15, 25, 45),
    "decade": (10,),
}
"""Words from which a claim may take a number, though they are not checked in a claim."""
_SCALES = {
    "dozen": 12,
    "decade": 10,
    "decades": 10,
    "hundred": 100,
    "thousand": 1000,
    "grand": 1000,
    "k": 1000,
    "million": 10**6,
    "m": 10**6,
    "billion": 10**9,
}
_NUMBER = regex(r"\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)*|[^\W\d_]+")
_SENTENCE_START = regex(r"(?:^|[.!?:\n]\s+)[\W_]*(\w+)")
_DAYS = {"yesterday": -1, "night": -1, "today": 0, "tonight": 0, "morning": 0, "tomorrow": 1, "tmrw": 1}
_SHORT = {"yr": "year", "yrs": "year", "wk": "week", "wks": "week", "hr": "hour", "hrs": "hour", "h": "hour"}
_SHORT |= {
    "min": "minute",
    "mins": "minute",
    "sec": "second",
    "secs": "second",
    "tomorow": "tomorrow",
    "tmr": "tomorrow",
    "xmas": "christmas",
}
_CONVERSIONS = {"second": (1000,), "minute": (60,), "hour": (60, 3600), "day": (24,), "week": (7,), "month": (30,)}
_CONVERSIONS |= {"year": (12, 365), "grand": (1000,), "gb": (1000, 1024), "mb": (1000, 1024)}
"""By unit: the factors that give a quantity in a smaller unit."""
_LETTERS_AND_DIGITS = regex(r"(?<=\d)(?=[^\W\d])|(?<=[^\W\d])(?=\d)")
_EVERYDAY = 0.35
"""The rarity below which a word occurs in the training sentences more than a dozen times."""
_MAKERS = ("Adobe", "Amazon", "Apache", "Apple", "Google", "Microsoft", "Nintendo", "Sony")
_ROMAN = {"ii": 2, "iii": 3, "iv": 4}
_MONTH = "|".join(month.title() for month in MONTHS)
_ANY_DATE = regex(rf"{'|'.join(month[:3].title() for month in MONTHS)}|\d[-/.]\d|\d(?:st|nd|rd|th)")
_SHORT_YEAR = regex(r"(?:['’]|\b(?=\d0s))(\d\d)s?\b")
_DAY_OF_MONTH = regex(rf"(?:{_MONTH}) (\d\d?)(?!\d)|\b(\d\d?)(?:st|nd|rd|th)? (?:of )?(?:{_MONTH})")
_SPANS = {"day": 1.0, "week": 7.0, "fortnight": 14.0, "month": 30.44, "year": 365.25}


class Vocabulary:
    """What some sources say. `days` are those on which they were said, against which a claim may resolve a date."""

    def __init__(self, text: str, days: Sequence[date]) -> None:
        self._text, self._days = text, days
        self._words = [_SHORT.get(word, word) for word in words(_LETTERS_AND_DIGITS.sub(" ", text).lower())]
        self._terms = _ANYONE.union(terms(text), terms(" ".join(self._words)))

    def lacks(self, claim: str) -> str | None:
        """Describe the first name or number of a claim that the sources do not support."""
        claimed, opening = words(claim), set(_SENTENCE_START.findall(claim))
        names = {
            place: self._has_name(claimed, place)
            for place, word in enumerate(claimed)
            if word != word.lower() and word[0].isalpha() and not is_stop_word(word.lower())
            if not (word in opening and _is_plain_opening(word, "".join(claimed[place + 1 : place + 2])))
        }
        for place in (place for place, is_supported in names.items() if not is_supported):
            if f"{claimed[place]}," in claim or not self._completes(claimed, place, names):
                return f"the name {claimed[place]!r}"
        for day in (int(first or second) for first, second in _DAY_OF_MONTH.findall(claim)):
            if day not in {*self._stated_numbers, *(known.day for known in self._dates)}:
                return f"the number {day}"
        known = self._numbers | (self._days_and_months if _ANY_DATE.search(claim) else set())
        for number, *others in _numbers(claim):
            if number not in (0, 1) and known.isdisjoint((number, *others)):
                return f"the number {number}"
        return None

    def _completes(self, claimed: list[str], place: int, names: dict[int, bool]) -> bool:
        """A common word or a maker may complete a name or a number: "McGill University", "Apache Kafka", "2 MB"."""
        word, is_short_form = claimed[place], claimed[place][:2].isupper()
        after = place + 1 + (claimed[place + 1 : place + 2] in (["of"], ["on"]))
        is_plain = is_short_form or word in _MAKERS or all(map(is_common_word, terms(word)))
        return (word.isalpha() and is_plain) and any(
            (names.get(near) and self._has_room(claimed, near, side))
            or (is_short_form and any(map(str.isdigit, claimed[near])))
            for near, side in ((place - 1, 1), (after, -1))
            if 0 <= near < len(claimed)
        )

    def _has_room(self, claimed: list[str], place: int, side: int) -> bool:
        """Return whether the sources leave room beside a name, or have a part of it there that the claim replaced."""
        name, kept = claimed[place].lower(), set(terms(" ".join(claimed)))
        typed = ["", *re.findall(r"\w+|[,;!?\n]|(?<=\w{3})\.", self._text.lower()), ""]
        found = [i for i, word in enumerate(typed) if word == name]
        found = found or [i for i, word in enumerate(typed) if word and _stands_for(word, name)]
        return any(
            is_stop_word(word) or all(t in kept or (side < 0 and rarity(t) < _EVERYDAY) for t in terms(word))
            for word in (typed[i + side] for i in found)
        )

    def _has_name(self, claimed: list[str], place: int) -> bool:
        name = claimed[place].lower()
        if not name.isalpha():  # as in H100 or Q3, whose numbers are checked as all numbers are
            return name in "".join(words(self._text.lower())) or bool(re.fullmatch(r"q[1-4]|v\d+", name))
        if name in _ROMAN and _ROMAN[name] in self._stated_numbers:
            return True
        if self._terms.issuperset(terms(claimed[place])) or name in self._joined or name in ("am", "pm"):
            return True
        if any(name.removesuffix("s") in (MONTHS[day.month - 1], WEEKDAYS[day.weekday()]) for day in self._dates):
            return True
        if claimed[place].isupper() and len(name) <= 4 and (name in self._initials or f"{name} " in self._spaced):
            return True
        starts, stops = range(max(place - 3, 0), place + 1), range(place + 1, place + 5)
        runs = [
            run for start in starts for stop in stops if len(run := claimed[start:stop]) > 1 and run[0][0].isupper()
        ]
        spellings = {"".join(run).lower() for run in runs}
        spellings |= {"".join(filter(str.isupper, "".join(run))).lower() for run in runs}
        return any(word in spellings or _stands_for(word, name) for word in self._unusual)

    @cached_property
    def _unusual(self) -> set[str]:
        """The words that may be abbreviations or typing errors: those that the claim's author would have changed."""
        return {word for word in (*self._words, *words(self._text.lower())) if len(word) > 1 and not is_stop_word(word)}

    @cached_property
    def _spaced(self) -> str:
        return "".join(f"{word} " for word in self._words)

    @cached_property
    def _joined(self) -> set[str]:
        return {a + b for a, b in zip(self._words, self._words[1:], strict=False)}

    @cached_property
    def _initials(self) -> str:
        return "".join(word[0] for word in self._words)

    @cached_property
    def _stated_numbers(self) -> set[Decimal | str]:
        found = {number for readings in _numbers(self._text) for number in readings}
        return found | {Decimal(value) for word in self._words for value in _IMPLIED.get(word, ())}

    @cached_property
    def _numbers(self) -> set[Decimal | str]:
        """Those stated, and those that follow from them in other units or as parts of a date."""
        found = set(self._stated_numbers)
        found |= {Decimal(part) for pair in re.findall(r"\b(\d\d?)\.(\d\d)\b", self._text) for part in pair}  # a time
        found |= {Decimal(century + int(year)) for year in _SHORT_YEAR.findall(self._text) for century in (1900, 2000)}
        for count, unit in self._quantities():
            counts = [count, *[count + Decimal("0.5")] * ("and a half" in self._spaced)]
            found |= {n * factor for n in counts for factor in (1, *_CONVERSIONS.get(unit, ()))}
        if re.search(r"\d ?[ap]\.?m\b|\d:\d\d|\bat \d", self._text, re.IGNORECASE):  # 3pm is 15:00
            found |= {hour + shift for hour in found if isinstance(hour, Decimal) and hour <= 24 for shift in (12, -12)}
        found |= {Decimal(day.year) for day in self._dates}
        if not set(self._words).isdisjoint(name for month in MONTHS for name in (month, month[:3])):
            found |= {Decimal(day.year + shift) for day in self._days for shift in (-1, 0, 1)}
            found |= {
                Decimal(n) for n, month in enumerate(MONTHS, 1) if month in self._words or month[:3] in self._words
            }
        return found

    @cached_property
    def _days_and_months(self) -> set[Decimal | str]:
        return {Decimal(part) for day in self._dates for part in (day.month, day.day)}

    @cached_property
    def _dates(self) -> set[date]:
        """The days on which the sources were said, and those that their relative expressions may mean."""
        shifts = {0, *(_DAYS.get(word.removesuffix("s"), 0) for word in self._words)}
        shifts |= {2 * shift for shift in shifts if re.search("day (?:after|before)", self._text, re.IGNORECASE)}
        for count, unit in self._quantities():
            shifts |= {round(sign * float(count) * _SPANS[unit]) for sign in (1, -1) if unit in _SPANS}
        named = {
            n
            for n, day in enumerate(WEEKDAYS)
            for word in self._words
            if len(word) > 2 and day.startswith(word.removesuffix("s"))
        }
        named |= {5, 6} if "weekend" in self._words else set()
        days = [day for day in self._days if 1100 < day.year < 8900]
        near = {day + timedelta(shift) for day in days for shift in range(-7, 14 if "next" in self._words else 8)}
        found = {day + timedelta(shift) for day in days for shift in shifts} | {d for d in near if d.weekday() in named}
        if "end" in self._words:
            months = [n for n, month in enumerate(MONTHS, 1) if month in self._words or month[:3] in self._words]
            found |= {date(d.year, n, monthrange(d.year, n)[1]) for d in days for n in months or [d.month]}
        return found

    def _quantities(self) -> Iterator[tuple[Decimal, str]]:
        """Yield each unit of time or size with its count, which is 1 if none is given."""
        for before, word in pairwise(["", *self._words]):
            if (unit := word.removesuffix("s")) in _CONVERSIONS or unit in _SPANS:
                count = before if before.isdecimal() and len(before) < 4 else _NUMBER_WORDS.get(before, 1)
                yield Decimal("0.5" if before == "half" else count), unit


def _is_plain_opening(word: str, following: str) -> bool:
    """Return whether a sentence's first word has its capital only for being first. "Realm was chosen" has a name."""
    is_subject = following in ("is", "was", "has", "will") and not word.endswith(("s", "ing"))
    return word.istitle() and all(is_common_word(t) and (rarity(t) < _EVERYDAY or not is_subject) for t in terms(word))


def _stands_for(typed: str, name: str) -> bool:
    """Return whether a word is a shortening of a name, as "pg" is of PostgreSQL, or a misspelling of it."""
    if typed[0] != name[0]:
        return False
    if typed == f"{name[0]}{len(name) - 2}{name[-1]}":  # k8s
        return True
    if typed[:4] == name[:4] and re.fullmatch(r"\w{3}(\w)\1(?:y|ie)", typed):  # philly
        return True
    if len(typed) >= 3 and (name.startswith(typed) or (len(name) >= 3 and typed.startswith(name))):
        return not all(map(is_common_word, terms(typed))) or name in (*MONTHS, *WEEKDAYS) or len(typed) >= 5
    if all(map(is_common_word, terms(typed))) and (len(typed) > 3 or _has_inner_vowel(typed)):
        return False
    letters = iter(name)
    if len(typed) <= 5 and len(typed) + 1 < len(name) and all(letter in letters for letter in typed):
        return typed[-1] == name[-1] or not _has_inner_vowel(typed) or typed[:3] == name[:3]
    return len(name) > 5 and SequenceMatcher(None, typed, name).ratio() >= 0.84


def _has_inner_vowel(word: str) -> bool:
    return any(vowel in word[1:] for vowel in "aeiou")


def _numbers(text: str) -> Iterator[list[Decimal | str]]:
    """Yield each number in a text, with the other ways in which it can be read. A version such as 1.2.3 is a string."""
    tokens = _NUMBER.findall(re.sub("third.party", "", text.lower()))
    place = 0
    while place < len(tokens):
        token, place = tokens[place], place + 1
        if token in _ORDINALS[2:] or (token == "couple" and "".join(tokens[place : place + 1]) in _SCALES):
            value = Decimal(_IMPLIED[token][0])
        elif (token := token.removesuffix("s") if token[:-1] in _NUMBER_WORDS else token) in _NUMBER_WORDS:
            value = Decimal(_NUMBER_WORDS[token])
            if tokens[place : place + 3] == ["and", "a", "half"]:
                value += Decimal("0.5")
            if value >= 20 and 0 < _NUMBER_WORDS.get("".join(tokens[place : place + 1]), 0) < 10:
                value, place = value + _NUMBER_WORDS[tokens[place]], place + 1
        elif token in ("hundred", "thousand", "million"):
            value = Decimal(_SCALES[token])
        elif not token[0].isdecimal():
            continue
        elif token.count(".") > 1 or len(token) > 24:
            yield [token]
            continue
        else:
            value = Decimal(token.replace(",", ""))
        readings: list[Decimal | str] = [value]
        while place < len(tokens) and tokens[place] in _SCALES and len(readings) < 3:
            value, place = value * _SCALES[tokens[place]], place + 1
            readings.append(value)
        yield readings[::-1]
