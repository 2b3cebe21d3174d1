"""Finding the value that a passage gives for a query's subject: the numbers and months nearest to its terms."""

import re
from typing import NamedTuple

from remanent.search.text.english import MONTHS
from remanent.search.text.terms import is_stop_word, terms
from remanent.store.arrays import Floats

_NEAR_WORDS = 15
"""A term or number within this many words of a value counts as near it."""
_WORD = re.compile(r"(\w+)(['’]s\b)?([^\w]*)")
_VALUE = re.compile(
    rf"\d|^(?:two|three|four|five|six|seven|eight|nine|ten|{'|'.join(m for m in MONTHS if m != 'may')})$"
)
_PROPOSED_OR_PAST = re.compile(
    r"(?:^|(?<=[.!?]\s))(?:(?:should|could|would|is|are|what if)\b[^.!?]*\?|(?:back in|years ago)\b[^.!?]*)",
    re.IGNORECASE,
)
"""Matches sentences that only propose a value, or recall a past one."""


class Value(NamedTuple):
    weight: float
    subject: frozenset[int]
    """The indexes of the query terms that appear near the value."""
    figures: frozenset[tuple[str, str | None]]
    """Each nearby number, with the stem of the word that it counts, if any."""
    owners: frozenset[str]
    """Whose value it is: "brother", in "my brother's rent"."""


def value_in(passage: str, asked: list[str], weights: Floats) -> Value | None:
    words = _WORD.findall(_PROPOSED_OR_PAST.sub(" ", passage))
    numbers = [at for at, (word, _, _) in enumerate(words) if _VALUE.search(word.lower())]
    if not numbers:
        return None
    stems = [terms(word) for word, _, _ in words]
    term_positions = [(at, asked.index(term)) for at, own in enumerate(stems) for term in own if term in asked]

    def unit(at: int) -> str | None:
        follows = words[at + 1][0] if words[at][2] == " " and at + 1 < len(words) else ""
        return stems[at + 1][0] if follows.isalpha() and follows.islower() and not is_stop_word(follows) else None

    figures = [(at, (words[at][0].lower(), unit(at))) for at in numbers if not set(stems[at]) <= set(asked)]
    owners = frozenset(
        stems[at - 1][0] for at, _ in term_positions if at and words[at - 1][1] and not is_stop_word(words[at - 1][0])
    ).difference(asked)
    values = []
    for place, _ in figures:
        subject = frozenset(term for at, term in term_positions if abs(at - place) <= _NEAR_WORDS)
        near = frozenset(figure for at, figure in figures if abs(at - place) <= _NEAR_WORDS)
        values.append(Value(sum(weights[term] for term in subject), subject, near, owners))
    return max(values, key=lambda value: value.weight, default=None)
