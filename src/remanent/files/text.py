"""Reading text files as people's tools save them, and writing files whole or not at all."""

import codecs
import json
import os
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from remanent.errors import Conflict, InvalidArgument, Unavailable

NOT_JSON = "a line that is not a JSON object"

_LONGEST_LINE = 64 << 20


def encoding_of(start: bytes) -> str:
    """UTF-8 or UTF-16, with or without a byte order mark."""
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if start[:4].count(0) == 2 and (start[1:4:2] == b"\0\0" or start[0:4:2] == b"\0\0"):
        return "utf-16-le" if start[0] else "utf-16-be"
    return "utf-8-sig"


def decode(content: bytes) -> str:
    return content.decode(encoding_of(content), "replace")


def json_lines(text: IO[str], skipped: Counter[str]) -> Iterator[dict[str, Any]]:
    """Each line's object. Blank lines are passed over; any other line that is no object is counted."""
    while line := text.readline(_LONGEST_LINE):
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


@contextmanager
def replacing(path: Path, *, overwrite: bool, protected: Collection[Path] = ()) -> Iterator[Path]:
    """Gives an empty file, for its owner alone, that takes the place of `path` once the block has succeeded."""
    try:
        if path.resolve() in protected or (path.exists() and not path.is_file()):
            raise InvalidArgument(f"{path} is part of the store, or is not a plain file.", "Name a new file.")
        if path.exists() and path.stat().st_size and not overwrite:
            raise Conflict(f"{path} exists already.", "Name a new file, or set `overwrite`.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".remanent-") as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(path)
    except OSError as error:
        raise Unavailable(f"Cannot write {path}: {error.strerror}.", "Name a path that you can write.") from error
