"""Cheap signs in a text's wording, noted as bits when it is written."""

import re

from remanent.search.text.english import MONTHS, WEEKDAYS

ASKS = 1
TIME = 2
FIRST_PERSON = 4
CHANGE = 8
NUMBER = 16
FROM_USER = 32
DERIVED = 64
"""Distilled from a turn."""
ATOM = 128
NAME = 256

_TIME_WORDS = "yesterday|today|tonight|tomorrow|ago|recently|weekend|(?:last|next|this) (?:night|week|month|year)"
_NAMED_TIMES = "|".join(name for name in (*MONTHS, *WEEKDAYS) if name != "may")
_GREETS = re.compile(r"(?:,|\b(?:hey|hi|hello|thanks|you|wow|bye)) \Z", re.IGNORECASE)
_PATTERNS = {
    ASKS: re.compile(r"[?？][^.!?？\n]{0,3}(?:\s*\[[^\]]{0,300}\])?\s*\Z"),
    TIME: re.compile(rf"\b(?:{_TIME_WORDS}|{_NAMED_TIMES}|may \d+|(?:19|20)\d\d|\d+ (?:day|week|month|year)s?)\b"),
    FIRST_PERSON: re.compile(r"\b(?:i|my|me|we|our)\b"),
    CHANGE: re.compile(
        r"\b(?:now|no longer|any ?more|instead|actually|moved|switched|changed|updated|upgraded|downgraded|migrated"
        r"|renamed|replaced|rescheduled|postponed|extended|increased|decreased|raised|reduced|lowered|stopped)\b"
    ),
    NUMBER: re.compile(r"\d"),
}
_CAPITALISED = re.compile(r"(?<=[a-z,] )[\"'“]?([A-Z][a-z]+)")
_READ = 2000


def cues_of(text: str) -> int:
    """A long text is judged by its two ends: somewhere in between, it would show every sign."""
    sample = text if len(text) <= _READ else f"{text[: _READ // 2]}\n{text[-_READ // 2 :]}"
    lowered = sample.lower()
    return sum(cue for cue, pattern in _PATTERNS.items() if pattern.search(lowered)) | NAME * _names(sample)


def _names(text: str) -> bool:
    """A capital inside a sentence, other than on the name of someone who is being addressed."""
    return any(
        not (
            text[found.end() : found.end() + 1] in ",.!?"
            and _GREETS.search(text, max(found.start() - 8, 0), found.start())
        )
        for found in _CAPITALISED.finditer(text)
    )
