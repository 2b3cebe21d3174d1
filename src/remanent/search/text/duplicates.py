"""Comparing two records' wording, to detect when they say the same thing and when one may update the other."""

import re
from functools import cached_property, lru_cache

from remanent.search.text.english import NEGATIONS
from remanent.search.text.terms import is_stop_word, terms, words
from remanent.store.rows import RecordRow

_MAX_CHARACTERS = 4000
# Small words, many of them stop words in a search, that change what a sentence claims.
_SIGNIFICANT = frozenset(
    {"on", "off", "up", "down", "before", "after", "above", "under", "over", "only", "more", "from"}
)
_SIGNIFICANT |= {"he", "she", "his", "her", "was", "were", "will", "if", "or", "all", "some", "must", "may", "out"}
_SIGNIFICANT |= {"seldom", "sometimes", "maybe", "perhaps", "might", "stop", "former", "false", "wrong", "less", "few"}
_SIGNS = re.compile(r"[+<>=≤≥≠%$€£¥₹?]|(?<![^\W\d])-(?=\d)|-(?![\w-])(?<=\w-)")


@lru_cache(maxsize=1 << 14)
def _classify(word: str) -> tuple[str, bool] | None:
    """Return a word's stem and whether omitting it would change a claim, or None for a word that can be ignored."""
    lower = word.lower()
    is_name = lower != word and word != "I" and (len(word) == 1 or not is_stop_word(word))
    significant = (
        lower in NEGATIONS or lower in _SIGNIFICANT or is_name or not word.isalpha() or lower.endswith(("ly", "ed"))
    )
    return ("".join(terms(word)), significant) if significant or not is_stop_word(word) else None


class Wording:
    def __init__(self, row: RecordRow) -> None:
        self.row = row
        self._unstemmed = frozenset(row.text[:_MAX_CHARACTERS].lower().replace(",", " ").replace(".", " ").split())

    @cached_property
    def sequence(self) -> list[tuple[str, bool]]:
        """Each meaningful word's stem, and whether leaving it out would change the claim."""
        first, *rest = words(f"{self.row.title or ''} {self.row.text[:_MAX_CHARACTERS]}") or [""]
        return [entry for word in (first.lower(), *rest) if (entry := _classify(word))]

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(stem for stem, _ in self.sequence)

    def repeats(self, other: "Wording") -> bool:
        """Return whether two records have the same words in the same order, apart from a few unimportant ones.

        Names, numbers, signs, hedges and negations must all match. Hiding a record that disagrees is far worse than
        showing one twice, so similar meaning is not enough.
        """
        a, b = self.row, other.row
        if (fewest := min(len(self._unstemmed), len(other._unstemmed))) > 4 and len(
            self._unstemmed & other._unstemmed
        ) < fewest * (0.6 if fewest > 10 else 0.4):
            return False  # most pairs end here, without the cost of stemming
        if (a.standing, a.state, a.data) != (b.standing, b.state, b.data) or (
            a.role and b.role and a.speaker != b.speaker
        ):
            return False
        if (a.title, a.text) == (b.title, b.text):
            return True
        if max(a.words, b.words) > 2 * min(a.words, b.words) + 4 or max(len(a.text), len(b.text)) > _MAX_CHARACTERS:
            return False
        if _SIGNS.findall(a.text) != _SIGNS.findall(b.text):
            return False
        short, long = sorted((self, other), key=lambda wording: len(wording.sequence))
        extra_words = len(long.sequence) - len(short.sequence)
        if len(short.sequence) < 2 or extra_words > max(1, len(short.sequence) // 5) or not short.stems <= long.stems:
            return False
        position = 0
        for stem, significant in long.sequence:
            if position < len(short.sequence) and stem == short.sequence[position][0]:
                position += 1
            elif significant:
                return False
        return position == len(short.sequence)

    def overlap(self, other: "Wording") -> float:
        """Return the share of the shorter record's stems that the other record also has."""
        return len(self.stems & other.stems) / max(min(len(self.stems), len(other.stems)), 1)
