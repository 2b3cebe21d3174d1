"""Streaming the objects of a JSON file, whether it is JSON Lines, an array, or an object that holds arrays."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from decimal import Decimal
from typing import IO, Any

from remanent.capabilities.exchange.items import MORE_PAGES, Json, Skipped
from remanent.files.text import NOT_UNICODE, json_lines
from remanent.model.text import MAX_NESTING
from remanent.patterns import regex

CUT_SHORT = "the rest of a JSON file that is cut short or malformed"

_LIST_KEYS = ("messages", "conversations", "results", "memories", "links", "entities", "relations")
_CHUNK_CHARACTERS = 1 << 20
_LARGEST_VALUE = 96 << 20
_DEEPEST = 8 * MAX_NESTING
_HALF_A_PAIR = regex(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))", re.IGNORECASE)
_NOT_A_NUMBER = regex(r'(?<=\w)": ?(?:NaN|-?Infinity)\b')


def objects(opener: Callable[[], AbstractContextManager[IO[str]]], skipped: Skipped) -> Iterator[Json]:
    import ijson

    with opener() as text:
        head = text.read(_CHUNK_CHARACTERS).lstrip()
    with opener() as text:
        if not head or _is_lines(head):
            yield from json_lines(text, skipped)
            return
        feed = _Feed(text)
        try:
            for value in _entries(ijson.basic_parse(feed, multiple_values=True), skipped):
                feed.size = 0
                if isinstance(value, dict):
                    yield value
                else:
                    skipped["an entry that is not a JSON object"] += 1
        except (ijson.JSONError, ValueError) as error:
            skipped[NOT_UNICODE if isinstance(error, UnicodeError) or "UTF8" in str(error) else CUT_SHORT] += 1


def _is_lines(head: str) -> bool:
    """Guess from the start of a file whether it is JSON Lines.

    It is if a later line starts with an object, or if the first line is very long and has none of `_LIST_KEYS`.
    """
    if not head.startswith("{"):
        return not head.startswith("[") and "\n{" in head
    return "\n{" in head or (
        len(head) > _CHUNK_CHARACTERS // 2 and "\n" not in head and not any(f'"{key}"' in head for key in _LIST_KEYS)
    )


def _entries(events: Iterator[tuple[str, Any]], skipped: Skipped) -> Iterator[Any]:
    """Yield the items of the outermost array or of the outermost object's lists, or else that object itself."""
    for event, value in events:
        if event != "start_map":
            yield from _items(events, 1) if event == "start_array" else [value]
            continue
        others, is_listed = {}, False
        while (key := next(events))[0] != "end_map":
            if (first := next(events))[0] == "start_array" and key[1] in _LIST_KEYS:
                is_listed = True
                yield from _items(events, 2)
            else:
                others[key[1]] = _value(*first, events, 1)
        if not is_listed:
            yield others
        elif others.get("next"):
            skipped[MORE_PAGES] += 1


def _items(events: Iterator[tuple[str, Any]], depth: int) -> Iterator[Any]:
    for event, value in events:
        if event == "end_array":
            return
        yield _value(event, value, events, depth)


def _value(event: str, value: Any, events: Iterator[tuple[str, Any]], depth: int) -> Any:
    if depth > _DEEPEST:
        raise ValueError("nested too deeply")
    if event == "start_array":
        return list(_items(events, depth + 1))
    if event != "start_map":
        return float(value) if isinstance(value, Decimal) else value
    found = {}
    while (key := next(events))[0] != "end_map":
        found[key[1]] = _value(*next(events), events, depth + 1)
    return found


class _Feed:
    """Gives `ijson` strict JSON. Real exports also hold NaN, and half an emoji where a text was cut."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self.size = 0
        """The characters read since the last whole entry."""

    def read(self, size: int) -> bytes:
        parts = [self._text.read(size)]
        # Never stop within an escape, or just after a key.
        while re.search(r'[\\"]', parts[-1][-12:]) and len(parts) < _CHUNK_CHARACTERS // 4:
            parts.append(self._text.read(61))
        chunk = "".join(parts)
        self.size += len(chunk)
        if self.size > _LARGEST_VALUE:
            raise ValueError("an entry is too large")
        if "\\ud" in chunk or "\\uD" in chunk:
            chunk = _HALF_A_PAIR.sub(lambda found: "" if found[1] else found[0], chunk)
        if "NaN" in chunk or "Infinity" in chunk:
            chunk = _NOT_A_NUMBER.sub('": null', chunk)
        return chunk.encode(errors="surrogateescape")
