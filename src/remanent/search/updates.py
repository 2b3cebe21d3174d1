"""Where two hits say different things about one subject, the later leads. Both stay, since wording can mislead."""

import re
from typing import NamedTuple

from remanent.search import cues
from remanent.search.found import Found
from remanent.search.matches import Floats
from remanent.search.query import Query
from remanent.search.terms import terms

AS_RELEVANT = 0.06
_SAME_SUBJECT = 0.5
_CLAUSE = 15
_NUMBER = re.compile(r"\d|^(?:two|three|four|five|six|seven|eight|nine|ten)$")


class _Value(NamedTuple):
    """The numbers in a passage that lie closest to a query's terms."""

    weight: float
    subject: frozenset[int]
    """The positions of those terms in the query."""
    numbers: frozenset[str]


def let_later_lead(chosen: list[Found], query: Query, weights: Floats) -> None:
    """The later takes the earlier one's place, and says so in its shares."""
    spoken = [found for found in chosen if found.row.speaker and query.asks_value]
    values = {found.row.n: value for found in spoken if (value := _value(found, query.terms, weights))}
    for position in range(1, len(chosen)):
        later = chosen[position]
        for ahead, earlier in enumerate(chosen[:position]):
            if _follows(later, earlier) and (_restates(later, earlier) or _revalues(later, earlier, values, weights)):
                later.lift = earlier.score - later.score
                later.score = earlier.score
                chosen.insert(ahead, chosen.pop(position))
                break


def _follows(later: Found, earlier: Found) -> bool:
    a, b = later.row, earlier.row
    if (a.at, a.n) <= (b.at, b.n) or a.standing != "live" or a.is_part:  # an effort's records say what they replace
        return False
    return not (a.role and b.role and a.speaker != b.speaker) and (a.feedback or 0) >= min(b.feedback or 0, 0)


def _restates(later: Found, earlier: Found) -> bool:
    """Much the same words, in a note or with a change announced."""
    row = later.row
    if later.terms != earlier.terms or row.cues & cues.ASKS:
        return False
    is_note = not row.role and not row.cues & (cues.DERIVED | cues.ATOM)
    announced = row.cues & cues.CHANGE or (is_note and later.relevance >= earlier.relevance - AS_RELEVANT)
    return bool(announced) and later.wording.overlap(earlier.wording) >= _SAME_SUBJECT


def _revalues(later: Found, earlier: Found, values: dict[int, _Value], weights: Floats) -> bool:
    """Another number for the same subject. One that lacks the subject's rarest term is about something else."""
    new, old = values.get(later.row.n), values.get(earlier.row.n)
    if not new or not old or later.row.speaker != earlier.row.speaker or new.numbers <= old.numbers:
        return False
    return len(new.subject & old.subject) > 1 and bool(later.terms[max(old.subject, key=weights.__getitem__)])


def _value(found: Found, asked: list[str], weights: Floats) -> _Value | None:
    said = terms(found.row.text[slice(*found.span)])
    numbers = [(at, term) for at, term in enumerate(said) if _NUMBER.search(term) and term not in asked]
    held = [(at, asked.index(term)) for at, term in enumerate(said) if term in asked]
    values = []
    for place, _ in numbers:
        subject = frozenset(term for at, term in held if abs(at - place) <= _CLAUSE)
        near = frozenset(number for at, number in numbers if abs(at - place) <= _CLAUSE)
        values.append(_Value(sum(weights[term] for term in subject), subject, near))
    return max(values, key=lambda value: value.weight, default=None)
