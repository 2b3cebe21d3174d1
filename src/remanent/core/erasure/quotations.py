"""Detecting where one text quotes another."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from remanent.patterns import regex
from remanent.search.text.english import ACKNOWLEDGEMENTS, MONTHS, WEEKDAYS
from remanent.search.text.terms import is_stop_word, placed_words
from remanent.store.rows import RecordRow

Run = tuple[str, ...]
"""Consecutive words."""
Span = tuple[int, int]

QUOTATION = 8
"""The number of consecutive shared words that counts as a quotation. A shorter text counts if all of it is shared."""
_MIN_FIELD_WORDS = 3
"""The fewest words that a field other than `text` must have to count as a quotation."""
_EMAIL_LOCAL_PART = regex(r"(?<![\w.+-])[\w.+-]++(?=@\w)")
_CALENDAR = {*MONTHS, *WEEKDAYS}


def strings_in(value: Any) -> Iterator[str]:
    """Yield every string and number in a JSON value, including keys."""
    if isinstance(value, dict | list):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from strings_in(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def fields_of(row: RecordRow) -> list[str]:
    """Return the strings in a record's title, source URI, data, tags and citations."""
    packed = [json.loads(value) for value in (row.data, row.tags, row.citations) if value]
    return list(strings_in([row.title, row.source_uri, *packed]))


def quotes(row: RecordRow, source: RecordRow, also_said: Sequence[RecordRow] = ()) -> bool:
    """Return whether a record's text or fields quote `source`, ignoring phrases that `also_said` contains too."""
    theirs = [_words(source.text), *(found for found in map(_words, fields_of(source)) if len(found) >= QUOTATION)]
    fields = [_words(text) for text in fields_of(row)]
    own = [_words(row.text), *(found for found in fields if len(found) >= _MIN_FIELD_WORDS or found == theirs[0])]
    others = [_words(other.text) for other in also_said]

    @cache
    def runs(words: Run, length: int) -> set[Run]:
        return {words[start : start + length] for start in range(len(words) - length + 1)}

    for ours, original in ((a, b) for a in own for b in theirs if a and b):
        length = min(QUOTATION, len(ours), len(original))
        shared = runs(ours, length) & runs(original, length)
        if any(_count_content_words(run) and not any(run in runs(other, length) for other in others) for run in shared):
            return True
    return False


def spans_quoting(texts: Sequence[str], sources: Iterable[str], length: int) -> list[list[Span]]:
    """For each text, return the spans that match `length` consecutive words of a source, or all of a shorter source."""
    placed = [placed_words(text) for text in texts]
    found: list[list[Span]] = [[] for _ in texts]

    @cache
    def places(size: int) -> dict[Run, list[tuple[int, Span]]]:
        index = defaultdict(list)
        for number, words in enumerate(placed):
            for run in (words[start : start + size] for start in range(len(words) - size + 1)):
                index[tuple(word for word, _, _ in run)].append((number, (run[0][1], run[-1][2])))
        return index

    for words in filter(None, map(_words, sources)) if texts else ():
        size = min(length, len(words))
        for run in (words[start : start + size] for start in range(len(words) - size + 1)):
            if run in places(size) and _count_content_words(run) >= (1 if size == len(words) else 3):
                for number, span in places(size).pop(run):
                    found[number].append(span)
    return found


def names_in(text: str) -> set[str]:
    """Return the words that look like a name or a code.

    Such a word is capitalised in mid-sentence, is long and has a digit, or comes before the @ of an email address.
    """
    return {
        word
        for word, start, _ in placed_words(text)
        if (len(word) >= 5 and any(map(str.isdigit, word)))
        or (len(word) >= 3 and text[start].isupper() and text[max(start - 3, 0) : start].strip()[-1:] not in ".!?:")
        if not is_stop_word(word) and word not in _CALENDAR
    } | {word for address in _EMAIL_LOCAL_PART.findall(text) for word, _, _ in placed_words(address)}


def masked(text: str, spans: Sequence[Span], mask: str) -> str:
    parts: list[str] = []
    done = 0
    for start, stop in sorted(spans):
        if not parts or text[done:start].strip():
            parts += [text[done:start], mask]
        done = max(done, stop)
    return "".join([*parts, text[done:]])


def _words(text: str) -> Run:
    return tuple(word for word, _, _ in placed_words(text))


def _count_content_words(run: Run) -> int:
    return sum(not is_stop_word(word) and word not in ACKNOWLEDGEMENTS for word in run)
