"""Picking the sentences of a turn that will be worth knowing in a later conversation."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from remanent.capabilities.consolidation.lasting.classifiers import LABELS, LASTING, Array, Classifiers
from remanent.capabilities.consolidation.lasting.features import REPORT, WITHDRAWAL
from remanent.capabilities.consolidation.reasoning.answers import FactClaim, Quote
from remanent.patterns import regex
from remanent.search.text import sentences
from remanent.search.text.english import ACKNOWLEDGEMENTS
from remanent.search.text.sentences import Sentence
from remanent.search.text.terms import content_terms
from remanent.store.rows import RecordRow

KINDS = dict(zip(LASTING, ("constraint", "preference", "fact", "decision", "lesson", "todo"), strict=True))
MOST_SENTENCES = 2000
"""The most sentences that are read of one turn."""
_FROM_ASSISTANT, _SUREST = 0.84, 0.88
_ASSISTANTS_LESSON = (0.6, 0.1)
_USERS_FACT, _USERS_OTHER = (0.38, 0.05), (0.6, 0.1)
"""How probable it must be that a turn's only sentence lasts, and how much more for each doubling of their number.

Among many sentences one will pass by chance. A fact or preference is seldom mistaken for a one-off order, as a rule is.
"""
_WORTH_EMBEDDING = 0.1
"""A sentence whose words alone give it less than this chance of mattering is not embedded."""
_MOST_FROM_ASSISTANT = 3
_LONGEST = 600
_TERSE_WORDS = 8
_REFERS_BACK = regex(r"(?:(?:and|but|so|also),? )?(?:it|its|this|that|these|those|they|he|she|his|her)\b", re.I)
_SUPPOSES = regex(r"(?:what )?if\b|suppose\b|imagine\b", re.I)
_PLAIN_WORD = regex(r"`[^`]*` ?|(?<!\S)[(\"“*$€£]*\w+(?:['’.,:-]\w+){0,2}[)\"”*%.,;:!?]*(?: |$)")
_OPTION = regex(r"(?:^|\b(?:option|number|with|do|go|take|use) |#)(\d{1,2}|[a-h])(?=\W*$|[,.;)!]| please)", re.I)
_PUTS_OFF = regex(r"todo\b[\w ]{0,12}: \w|(?:let['’]s )?put a pin in\b", re.I)
_ASKS_FOR_A_REPLY = regex(
    r"(?:(?:ok|good|please|also|and|so|but|now|then),? )*(?:let['’]?s )?"
    r"(?:read|check|explain|tell me|show me|look|consider|review|verify|compare)\b",
    re.I,
)
_FOR_NOW = regex(r"\b(?:at this (?:time|point|stage)|for now|right now|this time|yet|today)\b", re.I)
_FOR_GOOD = regex(r"\b(?:always|never|from now|future|every|whenever|before|first|keep|stop|again)\b", re.I)
_ASKS_TO_CHOOSE = regex(
    r"(?:which|what|how|where)\b.*\b(?:should|shall|do you|would you)\b.*\b(?:use|prefer|be|store|go with)\b.*\?", re.I
)
_LEAD = r"(?:(?:please|also|and|but|no|ok),? )*"
_ALWAYS = regex(
    _LEAD + r"(?:always|never|do not) (?!(?:[a-z]{3,}(?:ed|ing)|mind|been|heard|seen|here|good|great|a)\b)", re.I
)
_LAYS_DOWN = regex(_LEAD + r"(?:.*\bfrom now on|going forward|in (?:the )?future|remember(?: that|:))", re.I)
_DICTATES = regex(r"\b(?:should|to|must|will) (?:say|read)$", re.I)
_TELLS_THEN_ASKS = regex(
    r"((?:I|we|my|our)\b[^?]{4,}?)(?:,| so| -| —),? (?:so |and |but )?"
    r"(?:(?:can|could|would|will|do) you|"
    r"(?:what|how|which|where)(?:['’]s| is| are| do| should| can| would)|any|should I)\b",
    re.I,
)
_SWITCHES = regex(
    r"\b(?:let['’]?s|we['’](?:ll|re|ve)|we) (?:switch|swap|migrat)\w* (?:over |from \S+ )?to (?!the\b|a\b)\w", re.I
)
_UNDOES = regex(r"\b(?:revert|undo|roll (?:\w+ )?back)\b", re.I)
_ANNOUNCES = regex(r"\b(?:next|following) (?:message|text)\b|\bI(?:['’]ll| will) (?:send|paste|play|be the)\b", re.I)
_ORDINALS = ("first", "second", "third", "fourth", "fifth")


class PickedClaim(FactClaim):
    score: float
    """The classifier's probability that it lasts."""
    only_as_a_new_figure: bool = False
    """By itself it is not worth keeping, but it is if it gives a known statement another number."""


@dataclass
class Picks:
    """What one turn gives."""

    claims: list[PickedClaim] = field(default_factory=list)
    mentions: list[str] = field(default_factory=list)
    """Sentences that do not last, but may echo a statement or report that open work is done."""
    is_cut: bool = False
    """The turn has more than `MOST_SENTENCES`."""


class Picker:
    def __init__(self, classifiers: Classifiers) -> None:
        self._classifiers = classifiers
        self.vectors: dict[str, Array] = {}
        """Of the sentences that were embedded, so that comparing and indexing need not embed them again."""
        self._chances: dict[tuple[str, str], dict[str, float]] = {}

    def pick(self, turns: Sequence[RecordRow], before: Mapping[str, RecordRow]) -> dict[str, Picks]:
        """`before` gives, by a turn's id, the turn that precedes it in its conversation, and so for that turn too."""
        found = {turn.id: [] if self._was_announced(turn, before) else _sentences_of(turn) for turn in turns}
        answered = {
            turn.id: _sentences_of(before[turn.id])
            for turn in turns
            if _may_answer(turn, found[turn.id], before.get(turn.id))
        }
        self._classify(
            {(sentence.text, _role(turn)) for turn in turns for sentence in found[turn.id][:MOST_SENTENCES]}
            | {(sentence.text, "a") for offered in answered.values() for sentence in offered[:MOST_SENTENCES]}
        )
        picked = {}
        for turn in turns:
            picks = picked[turn.id] = self._from_own_words(turn, found[turn.id][:MOST_SENTENCES], before.get(turn.id))
            picks.is_cut = len(found[turn.id]) > MOST_SENTENCES
            if turn.id in answered:
                picks.claims += self._from_answer(turn, found[turn.id][0], before[turn.id], answered[turn.id])
        return picked

    def _was_announced(self, turn: RecordRow, before: Mapping[str, RecordRow]) -> bool:
        """Return whether the user's previous turn said that this one would be handed over, as to translate."""
        earlier = before.get(reply.id) if turn.role == "user" and (reply := before.get(turn.id)) else None
        if earlier is None or earlier.role != "user" or len(earlier.text) > _LONGEST:
            return False
        said = [sentence.text for sentence in _sentences_of(earlier)] if _ANNOUNCES.search(earlier.text) else []
        return (
            bool(said)
            and self._classifiers.by_words.labels(said, "u" * len(said), None)[:, LABELS.index("hand")].max() >= 0.2
        )

    def _classify(self, asked: set[tuple[str, str]]) -> None:
        keys = sorted(asked - self._chances.keys(), key=lambda key: (len(key[0]), key))
        texts, roles = [text for text, _ in keys], [role for _, role in keys]
        chances = self._classifiers.by_words.labels(texts, roles, None)
        if model := self._classifiers.model:
            matters = 1 - chances[:, LABELS.index("no")] >= _WORTH_EMBEDDING
            rows = [row for row in np.flatnonzero(matters).tolist() if model.reads(texts[row])]
            if rows:
                vectors = model.embed(chosen := [texts[row] for row in rows])
                self.vectors.update(zip(chosen, vectors, strict=True))
                chances[rows] = self._classifiers.labels(chosen, [roles[row] for row in rows], vectors)
        self._chances |= {
            key: dict(zip(LABELS, row, strict=True)) for key, row in zip(keys, chances.tolist(), strict=True)
        }

    def _from_own_words(self, turn: RecordRow, found: list[Sentence], before: RecordRow | None) -> Picks:
        picks, role = Picks(), _role(turn)
        allowed = LASTING if turn.origin == "user" else [label for label in LASTING if label not in ("rule", "pref")]
        heard = set(content_terms(before.text[:2000])) if before and (role, before.role) == ("a", "user") else set()
        previous = None
        for sentence in self._not_handed_over(found) if role == "u" else found:
            chances = self._chances[sentence.text, role]
            score, label = sum(chances[label] for label in allowed), max(allowed, key=chances.__getitem__)
            if turn.origin == "user" and (marked := _marked_as(sentence.text, score, label)):
                score, label = max(score, _SUREST), marked
            # A question asserts nothing, though a rhetorical one may be a complaint that sets a rule.
            asserts = _is_prose(sentence) and (label == "rule" or not sentence.text.endswith("?"))
            asserts = asserts and not (label in ("fact", "decision") and _SUPPOSES.match(sentence.text))
            asserts = asserts and not (role == "u" and _is_one_off(sentence.text, label))
            if asserts and score >= _bar(role, label, len(found)):
                picks.claims.append(_claim(KINDS[label], score, (turn, _with_antecedent(turn, sentence, previous))))
                previous = None
                continue
            if asserts and turn.origin == "user" and score >= _WORTH_EMBEDDING and _is_a_short_figure(sentence):
                claim = _claim("fact", score, (turn, sentence.text))
                picks.claims.append(claim.model_copy(update={"only_as_a_new_figure": True}))
            if chances["done"] >= 0.25 or REPORT.search(sentence.text) or (heard and _echoes(sentence, heard)):
                picks.mentions.append(sentence.text)
            previous = sentence
        if role == "a":
            best = sorted(picks.claims, key=lambda claim: -claim.score)[:_MOST_FROM_ASSISTANT]
            picks.claims = [claim for claim in picks.claims if claim in best]
        return picks

    def _not_handed_over(self, found: list[Sentence]) -> list[Sentence]:
        """Leave out what the user hands over to translate, rewrite, act out or look at."""
        for place, sentence in enumerate(found):
            lead, colon, _ = sentence.text.partition(": ")
            chance = self._chances[sentence.text, "u"]["hand"]
            if colon:
                chance = max(
                    chance, self._classifiers.by_words.labels([lead + ":"], "u", None)[0, LABELS.index("hand")]
                )
            if (chance >= 0.4 or (colon and _DICTATES.search(lead))) and not _PUTS_OFF.match(sentence.text):
                points_back = sentence is found[-1] and not colon  # "… Translate that to German."
                return [] if points_back else found[:place]
        return found

    def _from_answer(
        self, turn: RecordRow, reply: Sentence, question: RecordRow, offered: list[Sentence]
    ) -> Iterator[PickedClaim]:
        """A terse reply decides what the assistant offered in the turn before."""
        chances = self._chances[reply.text, "u"]
        agrees = chances["yes"] > chances["nah"]
        if len(offered) == 1 and _ASKS_TO_CHOOSE.fullmatch(question.text):
            if set(content_terms(reply.text)) - ACKNOWLEDGEMENTS and not reply.text.endswith("?"):
                claim = _claim("decision", 0.6, (question, offered[0].text), (turn, reply.text))
                claim.text = f"Chose “{reply.text}”: {offered[0].text}"
                yield claim
            return
        if chances["yes"] + chances["nah"] < 0.5:
            return
        subjects = ("offer", "decision") if agrees else ("offer", "decision", "done")

        def weight(sentence: Sentence) -> float:
            return sum(self._chances[sentence.text, "a"][label] for label in subjects)

        offered = offered[:MOST_SENTENCES]
        if agrees and (option := _chosen_option(reply.text, offered)):
            subject, least = option, 0.1
        else:
            subject = max(reversed(offered), key=weight)
            least = 0 if not agrees and _UNDOES.search(reply.text) else 0.5
        if weight(subject) >= least:
            place = offered.index(subject)
            is_bare = place > 0 and subject.text.endswith("?") and len(content_terms(subject.text)) < 3  # "Keep it?"
            words = question.text[offered[place - 1].start : subject.end] if is_bare else subject.text
            claim = _claim("decision", max(weight(subject), 0.6), (question, words), (turn, reply.text))
            claim.text = f"{'Agreed' if agrees else 'Declined'} (“{reply.text}”): {words}"
            yield claim


@lru_cache(4096)  # the same turns come up for prompt after prompt
def lasting_score(text: str, role: str) -> float:
    """Return how probably the likeliest sentence of a text lasts. It reads words alone, so it is quick."""
    found = [sentence.text for sentence in sentences.split(text) if len(sentence.text) > 15][:4]
    return float(Classifiers(None).labels(found, role * len(found), None)[:, : len(LASTING)].sum(axis=1).max(initial=0))


def _role(turn: RecordRow) -> str:
    return "u" if turn.role == "user" else "a"


def _sentences_of(turn: RecordRow) -> list[Sentence]:
    split = sentences.split(turn.text)
    found = (
        one for one in (map(_without_question, split) if turn.role == "user" else split) if len(one.text) <= _LONGEST
    )
    return [sentence for sentence, _ in zip(found, range(MOST_SENTENCES + 1), strict=False)]


def _without_question(sentence: Sentence) -> Sentence:
    """People tell something and ask in one breath: "I'm vegan, what should I cook?"."""
    if told := sentence.text.endswith("?") and _TELLS_THEN_ASKS.match(sentence.text[: 2 * _LONGEST]):
        return sentence._replace(text=told[1], end=sentence.start + told.end(1))
    return sentence


def _bar(role: str, label: str, sentences_in_turn: int) -> float:
    if role == "a" and label != "lesson":
        return _FROM_ASSISTANT
    least, per_doubling = (
        _ASSISTANTS_LESSON if role == "a" else _USERS_FACT if label in ("fact", "pref") else _USERS_OTHER
    )
    return min(least + per_doubling * math.log2(sentences_in_turn), _SUREST if role == "u" else _FROM_ASSISTANT)


def _marked_as(text: str, score: float, label: str) -> str | None:
    """Return the label that a sentence's own words announce. Few training sentences have such words."""
    if _PUTS_OFF.match(text):
        return "open"
    if WITHDRAWAL.search(text) or (_ALWAYS.match(text) and score >= (0.25 if text.endswith("!") else 0.03)):
        return "rule"
    if score >= 0.15 and _LAYS_DOWN.match(text):
        return label if label in ("pref", "fact", "decision") else "rule"
    return "decision" if score >= 0.15 and _SWITCHES.search(text) else None


def _is_one_off(text: str, label: str) -> bool:
    """Return whether the words limit an order to the moment, which the classifier often overlooks."""
    is_limited = _ASKS_FOR_A_REPLY.match(text) or (label == "rule" and _FOR_NOW.search(text))
    return bool(is_limited) and not _FOR_GOOD.search(text)


def _is_a_short_figure(sentence: Sentence) -> bool:
    """A change of a number, as in "port is 9090 now", is often too terse to seem lasting."""
    return len(sentence.text.split()) <= 1.5 * _TERSE_WORDS and any(map(str.isdigit, sentence.text))


def _is_prose(sentence: Sentence) -> bool:
    """A heading is not, and nor is a command or a line of output that was pasted without a code fence."""
    in_words = sum(len(found[0]) for found in _PLAIN_WORD.finditer(sentence.text))
    return not sentence.is_heading and sentence.text.count("  ") < 2 and in_words >= 0.5 * len(sentence.text)


def _may_answer(turn: RecordRow, found: list[Sentence], before: RecordRow | None) -> bool:
    is_terse = bool(found) and len(found[0].text.split()) <= _TERSE_WORDS
    return (
        is_terse
        and turn.origin == "user"
        and before is not None
        and _role(before) == "a"
        and bool(_sentences_of(before))
    )


def _chosen_option(reply: str, offered: list[Sentence]) -> Sentence | None:
    """The first sentence of the option that a reply names by its number or letter, in the last list that has it."""
    ordinal = next((str(place) for place, word in enumerate(_ORDINALS, 1) if word in reply.lower()), None)
    if not (name := found[1].lower() if (found := _OPTION.search(reply)) else ordinal):
        return None
    labelled = re.compile(rf"\W*option {name}\b", re.IGNORECASE)
    firsts = {sentence.line: sentence for sentence in reversed(offered)}
    return next((first for first in firsts.values() if first.option == name or labelled.match(first.text)), None)


def _with_antecedent(turn: RecordRow, sentence: Sentence, previous: Sentence | None) -> str:
    """A sentence that starts with a pronoun makes no sense without the one before it."""
    refers_back = previous and previous.line == sentence.line and _REFERS_BACK.match(sentence.text)
    if previous and refers_back and sentence.end - previous.start <= _LONGEST // 2:
        return turn.text[previous.start : sentence.end]
    return sentence.text


def _echoes(sentence: Sentence, heard: set[str]) -> bool:
    own = set(content_terms(sentence.text))
    return len(own & heard) >= max(2, 0.4 * len(own)) and not sentence.text.endswith("?")


def _claim(kind: str, score: float, *quoted: tuple[RecordRow, str]) -> PickedClaim:
    evidence = [Quote(id=turn.id, quote=words) for turn, words in quoted]
    return PickedClaim.model_validate(
        {"kind": kind, "text": quoted[0][1], "evidence": evidence, "score": round(score, 2)}
    )
