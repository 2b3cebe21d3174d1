"""The part for one prompt: the sentences that bear on it, from statements, notes and turns alike.

A prompt is mostly an order and not a question, so this does not use the ranker, which is fitted on questions.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from remanent.core.briefing.lines import LONGEST, Line, clipped, gist
from remanent.core.provenance.aftermath import statements_in
from remanent.core.reader import Reader
from remanent.core.recall import Search
from remanent.model import speech
from remanent.model.text import MAX_QUERY
from remanent.patterns import regex
from remanent.search.ranking.candidates import Pool
from remanent.search.ranking.query import Query
from remanent.search.text import cues, sentences
from remanent.search.text.english import ACKNOWLEDGEMENTS
from remanent.search.text.terms import content_terms, is_grammar, is_stop_word, terms, words
from remanent.store.arrays import Floats
from remanent.store.rows import RecordRow

DEPTH = 60
"""How many candidates to take from each index."""
_READ = 70
"""How many of the best candidates are read, sentence by sentence."""
_NEEDED = {"ours": (0.08, 0.0), "mine": (0.15, 0.2), "task": (0.08, 0.33), "question": (0.6, 0.5)}
"""The relevance and the cosine that the best candidate must reach, by the sort of prompt.

A prompt that points at "the" or "our" something is about the project, and one with "my" about the user. Any other task
may stand alone, and a question mostly does.
"""
_SURE = 0.6
_WORDS, _LASTING, _USER = 0.35, 0.2, 0.08
"""What a sentence gains, beside its passage's cosine, for the prompt's words, for lasting, and for being the user's."""
_LEAST, _BEHIND = 0.25, 0.45
"""A line needs this score, and may be this far behind the best."""
_CARRIED = 0.5
"""The share of its question's lead that an answer gains."""
_EXCERPT = 200
_ASKS = regex(r"\W*(?:\w+, )?(?:what|whats|how|why|when|which|who|is|does|explain|define)\b", re.IGNORECASE)
_OF_OUR_WORK = regex(
    r"\b(?:we|our|us|this|these|here|again"
    r"|did|was|were|last)\b|\w[_/]\w",
    re.IGNORECASE,
)
_OF_THE_USER = regex(r"\b(?:my|(?<!how )(?:do|am|have|should|can) I|for me|about me)\b", re.IGNORECASE)
_DEFINITE = regex(r"\b(?:the|my|it|them)\b", re.IGNORECASE)
_NO_SUBJECT = ACKNOWLEDGEMENTS | {"morning", "afternoon", "evening", "night", "today", "claude", "codex", "gemini"}


class _Excerpt(NamedTuple):
    row: RecordRow
    text: str
    score: float


def subject_of(prompt: str) -> str:
    """Return the words of a prompt, or none if it names no subject, as "OK, go ahead" does not."""
    prompt = speech.without_private(speech.spoken(prompt, "user"))[: MAX_QUERY // 4]
    if prompt.startswith("/"):  # a command's name is no subject
        prompt = prompt.partition(" ")[2]
    plain = [word for word in words(prompt) if not (is_stop_word(word.lower()) or word.lower() in _NO_SUBJECT)]
    return "" if all(term.isdigit() or is_grammar(term) for term in content_terms(" ".join(plain))) else prompt


def lines(r: Reader, search: Search) -> list[Line]:
    """Return the lines for a search that has gathered its candidates, best first."""
    query, pool = search.query, search.ranking.pool
    if pool is None or not _is_needed(r, query, pool):
        return []
    # An earlier prompt in the same words matches best, and tells nothing.
    known = {*query.terms, *content_terms(" ".join(_NO_SUBJECT))}
    found = excerpts(r, pool, query.terms)
    best = _with_boosts(
        r,
        [one for one in found if not (one.row.role and len(gist(one.text)[0] - known) < 1 + (one.row.role != "user"))],
    )
    # A reply such as "Will do." tells nothing either.
    best = [one for one in best if one.row.role != "assistant" or len(one.text) > 40 or subject_of(one.text)]
    least = max(_LEAST * bool(query.model), best[0].score - _BEHIND) if best else 0
    best = [one for one in best if one.score >= least]
    drawn: dict[str, list[RecordRow]] = defaultdict(list)
    for turn, statement in statements_in(r, list({one.row.id: one.row for one in best if one.row.role}.values())):
        drawn[turn.id] += [statement] * (statement.standing_at(r.now) != "expired")
    return [line for one in best for line in _lines_of(r, one, drawn[one.row.id])]


def _is_needed(r: Reader, query: Query, pool: Pool) -> bool:
    is_question = _ASKS.match(query.text)
    is_ours = _OF_OUR_WORK.search(query.text) or (not is_question and _DEFINITE.search(query.text))
    is_mine = _OF_THE_USER.search(query.text)
    relevance, cosine = _NEEDED["ours" if is_ours else "mine" if is_mine else "question" if is_question else "task"]
    best = r.call.engine.ranker.relevance(query, pool).max()
    is_close = np.isnan(pool.cosines).all() or np.nanmax(pool.cosines) >= cosine
    is_sure = pool.matches.coverage.max(initial=0) > 0.9 if is_question else best >= _SURE
    return bool(best >= relevance and (is_close or is_sure))


def excerpts(r: Reader, pool: Pool, wanted: list[str], least: float = -1) -> Iterator[_Excerpt]:
    """Yield the best part of each of the best candidates that may score `least` or more."""
    matches = pool.matches
    rows_of = matches.rows(pool.places)
    trust = min(matches.coverage.max() / 0.5, 1)  # the best of several poor matches is still poor
    keywords: Floats = trust * matches.bm25[rows_of] / max(matches.bm25.max(), 1e-9)
    cosines = np.where(np.isnan(pool.cosines), 0.4 * keywords, pool.cosines)
    # An answer often shares nothing with the prompt, and is found through the turn that it answers.
    of_place = dict(zip(pool.places.tolist(), (cosines + _WORDS * keywords).tolist(), strict=True))
    asked = np.array([of_place.get(place - 1, 0) if place > 0 else 0 for place in pool.places.tolist()])
    cosines = cosines + (carried := _CARRIED * np.maximum(asked - cosines - _WORDS * keywords, 0))
    likely = cosines + _WORDS * keywords + _USER * (pool.cues & cues.FROM_USER > 0) + _LASTING * (pool.places < 0)
    best = [
        i for i in np.argsort(-likely)[:_READ].tolist() if cosines[i] > 0 and cosines[i] + _WORDS * keywords[i] >= least
    ]
    rows = {row.n: row for row in RecordRow.select(r.tx, "r.n IN ?", [pool.records[best].tolist()])}
    spans = defaultdict(list)
    long = [n for n, row in rows.items() if len(row.text) > LONGEST]
    for passage, n, start, stop in r.tx.rows("SELECT n, record, start, stop FROM passages WHERE record IN ?", [long]):
        spans[n].append((pool.passage_cosines.get(passage, 0.0), start, stop, passage))
    rarity = dict(zip(wanted, matches.topical.tolist(), strict=True))

    def held(text: str) -> float:
        return sum(rarity[term] for term in rarity.keys() & terms(text))

    for i in best:
        row = rows[int(pool.records[i])]
        if row.n not in spans:
            yield _Excerpt(row, clipped(row.text), cosines[i] + _WORDS * keywords[i])
            continue
        whole = float((matches.counts[rows_of[i]] > 0) @ matches.topical) or 1.0
        closest = sorted(spans[row.n], reverse=True)
        parts = [
            (cosine + carried[i] if cosine else cosines[i], _WORDS * keywords[i] * held(part) / whole, part)
            for cosine, start, stop, _ in (closest[:3] if closest[0][0] else closest[:200])
            for part in _parts(row.text[start:stop])
        ]
        for cosine, gain, part in sorted(parts, key=lambda part: -part[0] - part[1])[
            : 3 if row.origin == "user" else 1
        ]:
            yield _Excerpt(row, clipped(part), cosine + gain)


def _parts(passage: str) -> Iterator[str]:
    """Yield runs of whole sentences, each short enough for a line."""
    found = list(sentences.split(passage))
    start = 0
    for end, sentence in enumerate(found, 1):
        if end == len(found) or found[end].end - found[start].start > _EXCERPT:
            yield passage[found[start].start : sentence.end]
            start = end
    yield from [passage] * (not found)


def _with_boosts(r: Reader, excerpts: list[_Excerpt]) -> list[_Excerpt]:
    """Return them best first. Whatever was written down or picked counts as lasting."""
    said = [(one.text, one.row.role) for one in excerpts if one.row.role]
    scores = next(filter(None, (c.lasting_scores(said) for c in r.capabilities)), [0.0] * len(said))
    lasting = dict(zip(said, scores, strict=True))

    def boosted(one: _Excerpt) -> _Excerpt:
        row = one.row
        picked = row.fields.get("score") if row.origin == "derived" else None
        lasts = lasting[one.text, row.role] if row.role else picked if isinstance(picked, float) else 1.0
        return one._replace(score=one.score + _LASTING * math.sqrt(max(lasts, 0)) + _USER * row.is_users)

    return sorted(map(boosted, excerpts), key=lambda one: (-one.score, -one.row.at))


def _lines_of(r: Reader, excerpt: _Excerpt, drawn: list[RecordRow]) -> Iterator[Line]:
    """A sentence that was kept as a statement is shown as that, or as what has replaced it, or not at all."""
    row, text = excerpt.row, excerpt.text
    if row.standing != "live" or (not row.role and len(row.text) <= LONGEST):
        yield from _current(r, row)
        return
    for statement in drawn:
        quotes = [item.get("quote") for item in statement.fields.get("evidence", ()) if isinstance(item, dict)]
        for quote in (" ".join(str(quote).split()) for quote in quotes or [statement.text]):
            if text and (quote in text or text.removesuffix("…") in quote):
                text = text.replace(quote, "…") if quote in text else ""
                yield from _current(r, statement)
    if text == excerpt.text or len(words(text)) >= 4:
        yield replace(Line.of(row), text=text)


def _current(r: Reader, row: RecordRow) -> Iterator[Line]:
    if (head := r.head(row)).standing_at(r.now) == "live" and (head.kind, head.state) != ("todo", "done"):
        yield Line.of(head)
