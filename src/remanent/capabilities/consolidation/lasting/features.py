"""What the classifiers see of a sentence, and of a pair of statements. Changing any of it needs new weights."""

import math
import re
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from itertools import pairwise

from remanent.patterns import regex
from remanent.search.text.cues import CHANGE, cues_of
from remanent.search.text.english import NEGATIONS
from remanent.search.text.terms import content_terms, is_stop_word, terms, words

_ADDS = regex(r"\b(?:also|another|as well|second|too(?=\W*$))\b", re.IGNORECASE)
REPORT = regex(
    r"^(?:I|we)(?:['’]ve| have)? (?:added|implemented|fixed|finished|wrote|written|removed)\b"
    r"| (?:done|finished|fixed|merged|complete)\W{0,3}$",
    re.IGNORECASE,
)
"""The plainest ways to say that some work is finished."""
WITHDRAWAL = regex(
    r"\b(?:forget|ignore|scratch|drop) (?:what I said|(?:that|the|my) rule)"
    r"|\b(?:that|the|my) rule\b.{0,60}\b(?:gone|dropped|lifted|no longer)",
    re.IGNORECASE,
)
"""The plainest ways to take a rule back."""
_TOKEN = regex(r"`[^`]*`|[^\W\d_]+(?:'[a-z]+)?|\d+|[?!:()\"=/—✅]|\*\*")


def word_features(text: str, role: str) -> dict[str, float]:
    """Return the values of a sentence's words, word pairs, stems and shape. `role` is `u` or `a`.

    Each word also pairs with the ending of its neighbour, so that "stop …ing" is learned apart from any verb.
    """
    typed = _TOKEN.findall(text.replace("’", "'"))
    tokens = ["<code>" if t[0] == "`" else "<n>" if t.isdigit() else t.lower().replace("'", "") for t in typed]
    whole, ends = ["^", *tokens, "$"], ["^", *map(_ending, tokens), "$"]
    found = {*tokens, *(f"^^{' '.join(start)}" for start in (tokens[:2], tokens[:1] + ends[2:3], ends[1:4]))}
    for left, right in ((whole, whole), (whole, ends), (ends, whole)):
        found.update(map(" ".join, zip(left, right[1:], strict=False)))
    found |= {part for token in tokens if len(token) > 5 for part in (token[:5] + "~", "~" + token[-3:])}
    found |= {f"{role}|{token}" for token in (*tokens, "^" + "".join(tokens[:1]))}
    names = sum(token[0].isupper() and token != "I" for token in typed[1:])
    shape = [
        f"{role}#",
        f"{role}#{min(int(math.log2(len(tokens) + 1) * 2), 11)}",
        f"{role}#end{text[-1:] if text[-1:] in '?:!' else ''}",
        f"{role}#names{min(names, 2)}",
    ]
    return dict.fromkeys(found, 2 / math.sqrt(len(found))) | dict.fromkeys(shape, 0.5)


@lru_cache(20_000)
def _ending(token: str) -> str:
    if not token.isalpha() or is_stop_word(token):
        return token
    return "~" + next((ending for ending in ("ing", "ed", "ly", "s") if token.endswith(ending)), "")


class Wording:
    """The words of a statement, in the forms in which two statements are compared."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.content = content_terms(text)
        self.terms = frozenset(self.content)

    @cached_property
    def sequence(self) -> list[str]:
        return terms(self.text)

    @cached_property
    def numbers(self) -> frozenset[str]:
        return frozenset(term for term in self.terms if any(map(str.isdigit, term)))

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(t for word in words(self.text)[1:] if word not in (word.lower(), "I") for t in terms(word))

    @cached_property
    def is_negated(self) -> bool:
        lowered = self.text.lower().replace("’", "'")
        return "n't" in lowered or not NEGATIONS.isdisjoint(words(lowered))

    @cached_property
    def announces_change(self) -> bool:
        return bool(cues_of(self.text) & CHANGE)

    @cached_property
    def adds(self) -> bool:
        return bool(_ADDS.search(self.text))

    def swaps(self, other: "Wording") -> bool:
        """Return whether two words have changed sides around a third, as in "tabs over spaces" and its reverse."""
        a, b = self.sequence, other.sequence
        if len(self.terms & other.terms) < 0.7 * len(self.terms):
            return False
        for pivot in set(a) & set(b):
            i, j = a.index(pivot), b.index(pivot)
            moved_right = (self.terms - set(a[i:])) & (other.terms - set(b[: j + 1]))
            if moved_right and (self.terms - set(a[: i + 1])) & (other.terms - set(b[j:])):
                return True
        return False

    def disagrees(self, other: "Wording") -> bool:
        """Return whether the words alone rule out that the two say the same thing."""
        return (
            self.is_negated != other.is_negated
            or bool(self.numbers - other.numbers and other.numbers - self.numbers)
            or bool(self.names - other.terms and other.names - self.terms)
            or self.swaps(other)
        )

    def reverses(self, other: "Wording") -> bool:
        """Return whether the two have the same words, and one denies the other or turns it round."""
        is_denial = (
            len(self.terms ^ other.terms) <= 2
            and bool(self.terms & other.terms)
            and self.is_negated != other.is_negated
        )
        return is_denial or (self.terms == other.terms and self.swaps(other))

    def differs_in_value(self, other: "Wording") -> bool:
        """Return whether the two differ only in a number, or start with the same few words as "I live in…" does."""
        if self.terms - self.numbers == other.terms - other.numbers and self.numbers and other.numbers:
            return self.numbers != other.numbers and self.content[0] == other.content[0]
        a, b = self.sequence, other.sequence
        start = _common_start(a, b)
        ends = [wording.terms.intersection(wording.sequence[start:]) for wording in (self, other)]
        has_subject = start >= 2 and not self.terms.isdisjoint(a[:start])
        return has_subject and all(0 < len(end) <= 3 for end in ends) and ends[0].isdisjoint(ends[1])

    def keeps_subject_in(self, later: "Wording") -> bool:
        """Return whether a later statement shares a word, and has a name or number wherever it drops one."""
        lost, new = self.terms - later.terms, later.terms - self.terms
        pairs = (self.numbers, later.numbers), (self.names, later.names)
        is_like = all(lost.isdisjoint(ours) or not new.isdisjoint(theirs) for ours, theirs in pairs)
        return is_like and not self.terms.isdisjoint(later.terms)

    def overlap(self, other: "Wording", rarity: Callable[[str], float]) -> float:
        """Return the cosine of the two sets of terms, each term weighted by its rarity."""
        shared, ours, theirs = (
            sum(rarity(term) ** 2 for term in held) for held in (self.terms & other.terms, self.terms, other.terms)
        )
        return shared / math.sqrt(ours * theirs) if shared else 0.0


def pair_features(
    earlier: Wording, later: Wording, closeness: float, nearest: Sequence[float], rarity: Callable[[str], float]
) -> list[float]:
    """`nearest` has the closeness of the five statements that are closest to the one being placed, closest first."""
    shared = earlier.terms & later.terms
    dropped, added = earlier.terms - shared, later.terms - shared
    a, b = earlier.sequence, later.sequence
    shortest = max(min(len(a), len(b)), 1)
    start, end = _common_start(a, b), _common_start(a[::-1], b[::-1])
    first, last = ([(wording.content or [""])[place] for wording in (earlier, later)] for place in (0, -1))
    is_nearest = closeness >= nearest[0]
    edits = [
        (bool(dropped.intersection(a[i:j])), bool(added.intersection(b[k:m])), bool(shared.intersection(a[j:])))
        for tag, i, j, k, m in SequenceMatcher(None, a, b, autojunk=False).get_opcodes()
        if tag != "equal"
    ]
    exchanges = [precedes_shared for drops, adds, precedes_shared in edits if drops and adds]
    return [
        1.0,
        # How close they are, in themselves and beside the other statements.
        closeness,
        closeness**2,
        closeness - nearest[0],
        (closeness - nearest[1]) * is_nearest,
        is_nearest,
        closeness - nearest[4],
        # Which words they share.
        len(shared) / max(len(earlier.terms), 1),
        len(shared) / max(len(later.terms), 1),
        min(len(shared), 4) / 4,
        not shared,
        sum(map(rarity, shared)) / 3,
        max(map(rarity, shared), default=0),
        not dropped,
        not added,
        min(len(dropped), 6) / 6,
        min(len(added), 6) / 6,
        # Whether a value differs.
        bool(earlier.numbers - later.numbers and later.numbers - earlier.numbers),
        bool(earlier.numbers & later.numbers),
        bool(earlier.numbers) != bool(later.numbers),
        bool(earlier.names - later.terms and later.names - earlier.terms),
        bool((earlier.names | later.names) & shared),
        bool(earlier.names - later.terms),
        bool(later.names - earlier.terms),
        earlier.is_negated != later.is_negated,
        (earlier.is_negated != later.is_negated) * len(shared) / max(len(earlier.terms), 1),
        later.is_negated,
        earlier.is_negated,
        earlier.swaps(later),
        earlier.reverses(later),
        earlier.differs_in_value(later),
        later.announces_change,
        later.announces_change and first[0] == first[1],
        later.adds,
        # Where the difference lies. A sentence mostly starts with its subject and ends with its value.
        start / shortest,
        end / shortest,
        min(start, 3) / 3,
        first[0] in later.terms,
        first[1] in earlier.terms,
        first[0] == first[1],
        last[0] in later.terms,
        last[1] in earlier.terms,
        min(len(set(pairwise(a)) & set(pairwise(b))), 4) / 4,
        len(exchanges) == 1,
        len(exchanges) > 1,
        any(exchanges),
        any(drops and not adds and precedes_shared for drops, adds, precedes_shared in edits),
        any(adds and not drops and precedes_shared for drops, adds, precedes_shared in edits),
        math.log1p(len(a)) / 3,
        math.log1p(len(b)) / 3,
    ]


def _common_start(a: Sequence[str], b: Sequence[str]) -> int:
    return next(
        (place for place, pair in enumerate(zip(a, b, strict=False)) if pair[0] != pair[1]), min(len(a), len(b))
    )
