"""Telling where one text holds the words of another."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from remanent.search.text.english import ACKNOWLEDGEMENTS, MONTHS, WEEKDAYS
from remanent.search.text.terms import is_stop_word, placed_words
from remanent.store.rows import RecordRow

Run = tuple[str, ...]
"""Consecutive words."""
Span = tuple[int, int]

QUOTATION = 8
"""So many words in a row make a quotation. So does the whole of a shorter text."""
_LEAST_VALUE = 3
"""A field that is not a record's text must have so many words to count as a quotation."""
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]++(?=@\w)")
_CALENDAR = {*MONTHS, *WEEKDAYS}


def strings_in(value: Any) -> Iterator[str]:
    """Every string and number in a JSON value, keys too."""
    if isinstance(value, dict | list):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from strings_in(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def fields_of(row: RecordRow) -> list[str]:
    """All the strings that a record holds, other than its text."""
    packed = [json.loads(value) for value in (row.data, row.tags, row.citations) if value]
    return list(strings_in([row.title, row.source_uri, *packed]))


def quotes(row: RecordRow, source: RecordRow, also_said: Sequence[RecordRow] = ()) -> bool:
    """Whether any part of a record has words of a source that are not in `also_said` too."""
    theirs = [_words(source.text), *(found for found in map(_words, fields_of(source)) if len(found) >= QUOTATION)]
    fields = [_words(text) for text in fields_of(row)]
    own = [_words(row.text), *(found for found in fields if len(found) >= _LEAST_VALUE or found == theirs[0])]
    others = [_words(other.text) for other in also_said]

    @cache
    def runs(words: Run, length: int) -> set[Run]:
        return {words[start : start + length] for start in range(len(words) - length + 1)}

    for ours, original in ((a, b) for a in own for b in theirs if a and b):
        length = min(QUOTATION, len(ours), len(original))
        shared = runs(ours, length) & runs(original, length)
        if any(_telling(run) and not any(run in runs(other, length) for other in others) for run in shared):
            return True
    return False


def spans_quoting(texts: Sequence[str], sources: Iterable[str], length: int) -> list[list[Span]]:
    """For each text: where it has `length` words of any source in a row, or the whole of a shorter source."""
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
            if run in places(size) and _telling(run) >= (1 if size == len(words) else 3):
                for number, span in places(size).pop(run):
                    found[number].append(span)
    return found


def names_in(text: str) -> set[str]:
    """The words that look like a name or a code: capitalised within a sentence, long with a digit, or in an address."""
    return {
        word
        for word, start, _ in placed_words(text)
        if (len(word) >= 5 and any(map(str.isdigit, word)))
        or (len(word) >= 3 and text[start].isupper() and text[max(start - 3, 0) : start].strip()[-1:] not in ".!?:")
        if not is_stop_word(word) and word not in _CALENDAR
    } | {word for address in _ADDRESS.findall(text) for word, _, _ in placed_words(address)}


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


def _telling(run: Run) -> int:
    return sum(not is_stop_word(word) and word not in ACKNOWLEDGEMENTS for word in run)
