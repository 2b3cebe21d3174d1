"""Streaming the objects of a JSON file, whether it is JSON Lines, an array, or an object that holds arrays."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import IO, Any

from remanent.capabilities.exchange.items import Json, Skipped
from remanent.files.text import json_lines

CUT_SHORT = "the rest of a JSON file that is cut short or malformed"

_LIST_KEYS = ("messages", "conversations", "results", "memories", "links", "entities", "relations")
_CHUNK_CHARACTERS = 1 << 20
_LARGEST_VALUE = 96 << 20
_WHITESPACE = re.compile(r"[\s\ufeff]*")


def objects(opener: Callable[[], AbstractContextManager[IO[str]]], skipped: Skipped) -> Iterator[Json]:
    with opener() as text:
        head = text.read(_CHUNK_CHARACTERS).lstrip()
    with opener() as text:
        if _is_lines(head):
            yield from json_lines(text, skipped)
            return
        try:
            for value in _Stream(text).values():
                if isinstance(value, dict):
                    yield value
                else:
                    skipped["an entry that is not a JSON object"] += 1
        except (ValueError, RecursionError):
            skipped[CUT_SHORT] += 1


def _is_lines(head: str) -> bool:
    """Guess from the start of a file whether it is JSON Lines.

    It is if a later line starts with an object, or if the first line is very long and has none of `_LIST_KEYS`.
    """
    if not head.startswith("{"):
        return not head.startswith("[") and "\n{" in head
    return "\n{" in head or (
        len(head) > _CHUNK_CHARACTERS // 2 and "\n" not in head and not any(f'"{key}"' in head for key in _LIST_KEYS)
    )


class _Stream:
    """A streaming parser of the outermost brackets. `json` parses each value, so lone surrogates and NaN still work."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self._buffer = ""
        self._position = 0
        self._decoder = json.JSONDecoder()

    def values(self) -> Iterator[Any]:
        while self._peek():
            yield from self._array() if self._peek() == "[" else self._object()

    def _object(self) -> Iterator[Any]:
        others: Json = {}
        listed = False
        self._expect("{")
        while self._peek() != "}":
            key = self._value()
            self._expect(":")
            if key in _LIST_KEYS and self._peek() == "[":
                listed = True
                yield from self._array()
            else:
                others[str(key)] = self._value()
            self._position += self._peek() == ","
        self._expect("}")
        if not listed:
            yield others

    def _array(self) -> Iterator[Any]:
        self._expect("[")
        while self._peek() != "]":
            yield self._value()
            self._position += self._peek() == ","
        self._expect("]")

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._position)
            except json.JSONDecodeError:
                if len(self._buffer) - self._position > _LARGEST_VALUE or not self._fill():
                    raise
            else:
                if end < len(self._buffer) or not self._fill():  # a number may continue in the next chunk
                    self._position = end
                    return value

    def _expect(self, character: str) -> None:
        if self._peek() != character:
            raise ValueError(f"expected {character}")
        self._position += 1

    def _peek(self) -> str:
        while True:
            if space := _WHITESPACE.match(self._buffer, self._position):
                self._position = space.end()
            if self._position < len(self._buffer) or not self._fill():
                return self._buffer[self._position : self._position + 1]

    def _fill(self) -> bool:
        """Read more text, and return whether there was any. The buffer doubles, so a large value is reparsed rarely."""
        more = self._text.read(max(len(self._buffer) - self._position, _CHUNK_CHARACTERS))
        if more:
            self._buffer, self._position = self._buffer[self._position :] + more, 0
        return bool(more)
