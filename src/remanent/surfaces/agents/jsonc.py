"""Editing JSON in place, so that its comments, trailing commas and layout stay. No well-kept library does this."""

import json
import re
from typing import Any, NamedTuple

from remanent.patterns import regex

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = regex(rf"({_STRING})|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = regex(rf"({_STRING})|,(?=\s*[\]}}])")
_BETWEEN = regex(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Item(NamedTuple):
    key: str | int
    start: int
    value_start: int
    end: int
    value: Any


def plain(text: str) -> str:
    """Return strict JSON in which every value stands where it did."""
    return _blank(_TRAILING_COMMA, _blank(_COMMENT, text))


def edited(text: str, wanted: dict[str, Any]) -> str:
    """Return the text with as few changes as make it hold `wanted`."""
    text = text if plain(text).strip() else f"{text.rstrip()}\n{{}}\n".lstrip()
    unit = found[1] if (found := re.search(r'\n([ \t]+)"', text)) else "  "
    while (changed := _Editor(text, unit).step(plain(text).index("{"), wanted, 0)) is not None:
        text = changed
    return text


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: found[1] or " " * len(found[0]), text)


class _Editor:
    def __init__(self, text: str, unit: str) -> None:
        self._text, self._unit, self._newline = text, unit, "\r\n" if "\r\n" in text else "\n"
        self._bare = _blank(_COMMENT, text)
        self._plain = _blank(_TRAILING_COMMA, self._bare)

    def step(self, start: int, wanted: dict[str, Any] | list[Any], depth: int) -> str | None:
        """Make the first change that the object or array at `start` needs. Return None if it needs none."""
        items, close = self._items(start)
        values: dict[Any, Any] = wanted if isinstance(wanted, dict) else dict(enumerate(wanted))
        for item in items:
            differs = item.key not in values or values[item.key] != item.value
            if item.key not in values or (differs and isinstance(wanted, list) and len(items) > len(wanted)):
                return self._without(item, start, close)
            if differs and type(item.value) is type(values[item.key]) and isinstance(item.value, dict | list):
                return self.step(item.value_start, values[item.key], depth + 1)
            if differs:
                return self._text[: item.value_start] + self._written(values[item.key], depth) + self._text[item.end :]
        for key in (key for key in values if key not in [item.key for item in items]):
            name = f"{json.dumps(key)}: " * isinstance(wanted, dict)
            return self._with(name + self._written(values[key], depth), items, close, depth)
        return None

    def _items(self, start: int) -> tuple[list[_Item], int]:
        items: list[_Item] = []
        place = self._skip(start + 1)
        while self._plain[place] not in "]}":
            is_object = self._plain[start] == "{"
            key, after_key = _DECODER.raw_decode(self._plain, place) if is_object else (len(items), place)
            value, end = _DECODER.raw_decode(self._plain, value_start := self._skip(after_key))
            items.append(_Item(key, place, value_start, end, value))
            place = self._skip(end)
        return items, place

    def _skip(self, place: int) -> int:
        return found.end() if (found := _BETWEEN.match(self._plain, place)) else place

    def _written(self, value: Any, depth: int) -> str:
        return json.dumps(value, indent=self._unit, ensure_ascii=False).replace("\n", self._line(depth + 1))

    def _line(self, depth: int) -> str:
        return self._newline + self._unit * depth

    def _with(self, written: str, items: list[_Item], close: int, depth: int) -> str:
        text, last = self._text, items[-1].end if items else close
        has_comma = "," in self._bare[last:close]
        end = len(text[:close].rstrip())
        closing = text[end:close] if "\n" in text[end:close] else self._line(depth)
        before = text[:last] + "," + text[last:end] if items and not has_comma else text[:end]
        return before + self._line(depth + 1) + written + "," * has_comma + closing + text[close:]

    def _without(self, item: _Item, start: int, close: int) -> str:
        text, first = self._text, len(self._text[: item.start].rstrip())
        # The line break after a comment must stay, unless another follows.
        keeps_line = self._bare[first - 1] == " " and not re.match(r",?[ \t]*\r?\n", text[item.end :])
        after, before = self._bare.find(",", item.end, self._skip(item.end)), len(self._bare[: item.start].rstrip()) - 1
        rest = text[item.end : after] + text[after + 1 :] if after >= 0 else text[item.end :]
        kept = text[: item.start if keeps_line else first]
        if after < 0 and self._bare[before] == ",":
            kept = kept[:before] + kept[before + 1 :]
        return kept + (rest.lstrip() if len(kept) == start + 1 and rest.lstrip()[:1] == text[close] else rest)
