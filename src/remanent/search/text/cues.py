"""Cues: bit flags for features of a text's wording that are cheap to detect, computed when a record is written."""

import re

from remanent.patterns import regex
from remanent.search.text.english import MONTHS, WEEKDAYS

ASKS = 1
TIME = 2
FIRST_PERSON = 4
CHANGE = 8
NUMBER = 16
FROM_USER = 32
DERIVED = 64
"""The record was distilled from a turn."""
ATOM = 128
"""The record is a claim that `atomise` split from a longer record."""
NAME = 256

_TIME_WORDS = "yesterday|today|tonight|tomorrow|ago|recently|weekend|(?:last|next|this) (?:night|week|month|year)"
_NAMED_TIMES = "|".join(name for name in (*MONTHS, *WEEKDAYS) if name != "may")
_GREETS = regex(r"(?:,|\b(?:hey|hi|hello|thanks|you|wow|bye)) \Z", re.IGNORECASE)
_PATTERNS = {
    ASKS: regex(r"[?？][^.!?？\n]{0,3}(?:\s*\[[^\]]{0,300}\])?\s*\Z"),
    TIME: regex(rf"\b(?:{_TIME_WORDS}|{_NAMED_TIMES}|may \d+|(?:19|20)\d\d|\d+ (?:day|week|month|year)s?)\b"),
    FIRST_PERSON: regex(r"\b(?:i|my|me|we|our)\b"),
    CHANGE: regex(
        r"\b(?:now|no longer|any ?more|instead|actually|moved|switched|changed|updated|upgraded|downgraded|migrated"
        r"|renamed|replaced|rescheduled|postponed|extended|increased|decreased|raised|reduced|lowered|stopped)\b"
    ),
    NUMBER: regex(r"\d"),
}
_CAPITALISED = regex(r"(?<=[a-z,] )[\"'“]?([A-Z][a-z]+)")
_SAMPLE_CHARACTERS = 2000


def cues_of(text: str) -> int:
    """Return a text's cues. Only the two ends of a long text are read, since the whole would match every cue."""
    sample = (
        text
        if len(text) <= _SAMPLE_CHARACTERS
        else f"{text[: _SAMPLE_CHARACTERS // 2]}\n{text[-_SAMPLE_CHARACTERS // 2 :]}"
    )
    lowered = sample.lower()
    return sum(cue for cue, pattern in _PATTERNS.items() if pattern.search(lowered)) | NAME * _has_name(sample)


def _has_name(text: str) -> bool:
    """Return whether a word is capitalised mid-sentence, other than the name of someone being addressed."""
    return any(
        not (
            text[found.end() : found.end() + 1] in ",.!?"
            and _GREETS.search(text, max(found.start() - 8, 0), found.start())
        )
        for found in _CAPITALISED.finditer(text)
    )
