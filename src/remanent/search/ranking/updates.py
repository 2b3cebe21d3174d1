"""Where two hits say different things about one subject, the later leads. Both stay, since wording can mislead."""

from functools import cache

from remanent.search.ranking.match import Match
from remanent.search.ranking.query import Query
from remanent.search.text import cues
from remanent.search.text.terms import terms, words
from remanent.search.text.values import Value, value_in
from remanent.store.arrays import Floats

AS_RELEVANT = 0.06
_SAME_SUBJECT = 0.5


def move_updates_up(chosen: list[Match], query: Query, weights: Floats) -> None:
    """The later takes the earlier one's place, and says so in its shares."""
    by_number = {found.row.n: found for found in chosen}

    @cache
    def value(n: int) -> Value | None:
        return value_in(by_number[n].passage, query.terms, weights) if query.asks_value else None

    def outdates(later: Match, earlier: Match) -> bool:
        if not _follows(later, earlier):
            return False
        new, old = value(later.row.n), value(earlier.row.n)
        differs = _restates(later, earlier) or (new and old and _revalues(later, new, earlier, old, query, weights))
        return bool(differs) and _about_the_same(later, earlier, query)

    for position in range(1, len(chosen)):
        later = chosen[position]
        for ahead, earlier in enumerate(chosen[:position]):
            if outdates(later, earlier):
                later.lift = earlier.score - later.score
                later.score = earlier.score
                chosen.insert(ahead, chosen.pop(position))
                break


def _follows(later: Match, earlier: Match) -> bool:
    a, b = later.row, earlier.row
    if (a.at, a.n) <= (b.at, b.n) or a.standing != "live" or a.in_effort:  # an effort's records say what they replace
        return False
    return not (a.role and b.role and a.speaker != b.speaker) and (a.feedback or 0) >= min(b.feedback or 0, 0)


def _restates(later: Match, earlier: Match) -> bool:
    """Much the same words, in a note or with a change announced."""
    row = later.row
    if later.terms != earlier.terms or row.cues & cues.ASKS:
        return False
    is_note = not row.role and not row.cues & (cues.DERIVED | cues.ATOM)
    announced = row.cues & cues.CHANGE or (is_note and later.relevance >= earlier.relevance - AS_RELEVANT)
    return bool(announced) and later.wording.overlap(earlier.wording) >= _SAME_SUBJECT


def _revalues(later: Match, new: Value, earlier: Match, old: Value, query: Query, weights: Floats) -> bool:
    """Another number for the same subject. One that lacks the subject's rarest term is about something else."""
    if later.row.speaker != earlier.row.speaker or new.owners != old.owners:
        return False
    if len(new.subject & old.subject) < min(len(query.terms), 2):
        return False
    needed = [max(old.subject, key=weights.__getitem__)] if later.row.speaker else old.subject
    known, units = {number for number, _ in old.figures}, {None, *query.terms, *terms(earlier.passage)}
    return all(later.terms[term] for term in needed) and any(n not in known and of in units for n, of in new.figures)


def _about_the_same(later: Match, earlier: Match, query: Query) -> bool:
    """Shared terms are not enough: a letter may name the subject, and a note may mention it only in passing."""
    letters = {word for word in words(query.text)[1:] if len(word) == 1 and word.isupper() and word != "I"}
    if not letters.intersection(words(earlier.passage)) <= set(words(later.passage)):
        return False
    if later.row.speaker or later.row.cues & cues.CHANGE:
        return True
    opening = [next((term for term in terms(found.passage) if term in query.terms), None) for found in (later, earlier)]
    return opening[0] == opening[1]
