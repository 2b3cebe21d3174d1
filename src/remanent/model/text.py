"""Limits on text, and making any string safe to store, count and print."""

import difflib
import hashlib
import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from remanent.errors import InvalidArgument, TooLarge
from remanent.patterns import regex

MAX_TEXT = 1 << 20
MAX_QUERY = 32 << 10
MAX_MESSAGES = 10_000
MAX_NESTING = 32

_UNSTORABLE = regex("[\x00\ud800-\udfff]")
# Control characters move a terminal's cursor; the bidirectional ones reorder what a reader sees.
_UNPRINTABLE = regex("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_SURROGATE_ESCAPE = re.compile(rb"(?i)\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f][0-9a-f]{2})")
_ASCII_PER_TOKEN = 3.5


def clean(text: str) -> str:
    """Replace NUL and lone surrogates, which UTF-8 or PostgreSQL cannot hold, with U+FFFD."""
    if not _UNSTORABLE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\x00", "\ufffd")


def clean_all(value: Any, spare_levels: int = MAX_NESTING) -> Any:
    """Clean every string in a JSON-like value, refusing one that nests too deeply."""
    if isinstance(value, str):
        return clean(value)
    if not isinstance(value, Mapping | list | tuple):
        return value
    if spare_levels == 0:
        raise TooLarge(f"JSON is nested more than {MAX_NESTING} levels deep.", "Flatten it.")
    if isinstance(value, Mapping):
        return {clean_all(key): clean_all(item, spare_levels - 1) for key, item in value.items()}
    return [clean_all(item, spare_levels - 1) for item in value]


def check_size(text: str, limit: int, what: str) -> str:
    if len(text) * 4 > limit and (size := len(text.encode())) > limit:
        raise TooLarge(f"{what} is {size:,} bytes; the limit is {limit:,}.", "Shorten it, or split it into parts.")
    return text


def canonical(value: Any) -> str:
    """Return a value's canonical JSON, for hashing and comparing."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False)


def parse_json(text: str | bytes, what: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise TooLarge(f"{what} is nested more than {MAX_NESTING} levels deep.", "Flatten it.") from None
    except ValueError as error:
        raise InvalidArgument(f"{what} is not valid JSON: {error}.", "Check its quotes and brackets.") from None


def replace_lone_surrogates(text: bytes) -> bytes:
    """Replace escaped lone surrogates, which strict JSON parsers refuse."""
    return _SURROGATE_ESCAPE.sub(lambda match: b"\\ufffd" if match[1] else match[0], text)


def printable(text: str) -> str:
    """Escape control characters, so that stored text cannot control a terminal."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def quoted(text: str) -> str:
    """Quote a caller's value for an error message, cutting it to 80 characters."""
    return repr(text if len(text) <= 80 else text[:80] + "…")


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return an error hint for an unknown name: the closest choice, or else all of the choices."""
    names = list(choices)
    close = ["constraint"] * (word == "rule" and "constraint" in names) or difflib.get_close_matches(
        word[:100], names, n=1
    )
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(names)}."


def count_tokens(text: str) -> int:
    """Estimate tokens without a tokenizer: one per 3.5 ASCII characters or one other. This errs high for prose."""
    plain = len(text.encode("ascii", "ignore"))
    return math.ceil(plain / _ASCII_PER_TOKEN) + len(text) - plain


def cut_to_tokens(text: str, tokens: int) -> str:
    """Return the longest prefix of a text that fits in `tokens`."""
    low, high = 0, min(len(text), int(max(tokens, 0) * _ASCII_PER_TOKEN))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if count_tokens(text[:middle]) <= tokens else (low, middle - 1)
    return text[:low]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def digest_of(value: Any) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()


_MAX_TITLE_LENGTH = 100


def title_of(title: str | None, text: str) -> str:
    """Return the title, or else the start of the text: a file must have a title, but a record need not."""
    first = text.strip().partition("\n")[0].strip()
    return (title or "").strip() or (
        first if len(first) <= _MAX_TITLE_LENGTH else first[:_MAX_TITLE_LENGTH].rsplit(" ", 1)[0]
    )
