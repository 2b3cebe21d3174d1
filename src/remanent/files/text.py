"""Reading text and JSON Lines files in the encodings that editors save them in."""

import codecs
import json
from collections import Counter
from collections.abc import Iterator
from typing import IO, Any

NOT_JSON = "a line that is not a JSON object"

_MAX_LINE_CHARACTERS = 64 << 20


def encoding_of(start: bytes) -> str:
    """Detect UTF-8 or UTF-16, with or without a byte order mark, from a file's first bytes."""
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if start[:4].count(0) == 2 and (start[1:4:2] == b"\0\0" or start[0:4:2] == b"\0\0"):
        return "utf-16-le" if start[0] else "utf-16-be"
    return "utf-8-sig"


def decode(content: bytes) -> str:
    return content.decode(encoding_of(content), "replace")


def json_lines(text: IO[str], skipped: Counter[str]) -> Iterator[dict[str, Any]]:
    """Yield the JSON object on each line. Ignore blank lines, and count any other line in `skipped`."""
    while line := text.readline(_MAX_LINE_CHARACTERS):
        if not line.strip():
            continue
        try:
            value = json.loads(line.lstrip("\ufeff"))
        except (ValueError, RecursionError):
            value = None
        if isinstance(value, dict):
            yield value
        else:
            skipped[NOT_JSON if line.endswith("\n") else "a torn last line"] += 1
