"""Reading text and JSON Lines files in the encodings that editors save them in."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import IO, Any

from remanent.patterns import regex

NOT_JSON = "a line that is not a JSON object"

NOT_UNICODE = "text that is not UTF-8 or UTF-16 (save the file as UTF-8)"

_MAX_LINE_CHARACTERS = 64 << 20
_NOT_TEXT = regex("[\0\udc80-\udcff]")


def is_garbled(text: str) -> bool:
    """Return whether text that was decoded with `surrogateescape` came from bytes in some other encoding."""
    return bool(_NOT_TEXT.search(text))


def json_lines(text: IO[str], skipped: Counter[str]) -> Iterator[dict[str, Any]]:
    """Yield the JSON object on each line. Ignore blank lines, and count any other line in `skipped`."""
    while line := text.readline(_MAX_LINE_CHARACTERS):
        if not line.strip():
            continue
        try:
            value = json.loads(line.lstrip("\ufeff"))
        except (ValueError, RecursionError):
            value = None
        if isinstance(value, dict) and not line.isascii() and is_garbled(line):
            skipped[NOT_UNICODE] += 1
        elif isinstance(value, dict):
            yield value
        else:
            skipped[NOT_JSON if line.endswith("\n") else "a torn last line"] += 1
