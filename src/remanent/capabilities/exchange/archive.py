"""Remanent's own export: JSON Lines with a header, the records, their links and acts, and a closing count."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from remanent.capabilities.exchange.documents import Document
from remanent.core.entries import ENTRIES, Entry
from remanent.errors import RemanentError, UnreadableInput
from remanent.files.text import json_lines
from remanent.model.text import MAX_NESTING, clean_all

FORMAT = "remanent"
VERSION = 1


def header() -> dict[str, Any]:
    return {"type": "header", "format": FORMAT, "version": VERSION}


def footer(entries: int) -> dict[str, Any]:
    return {"type": "end", "entries": entries}


class Archive:
    """An export file. It can be iterated more than once; `skipped` and `complete` describe the latest pass."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self.skipped: Counter[str] = Counter()
        self.complete = False

    def __iter__(self) -> Iterator[Entry]:
        self.skipped, self.complete = Counter(), False
        with self._document.text() as text:
            lines = json_lines(text, self.skipped)
            self._check_header(next(lines, {}))
            count = 0
            for line in lines:
                kind = str(line.pop("type", None))
                if kind in ("header", "end"):  # several exports may have been concatenated
                    self.complete, count = kind == "end" and line.get("entries") == count, 0
                elif kind not in ENTRIES:
                    self.skipped["a line of an unknown type"] += 1
                else:
                    count += 1
                    try:
                        yield ENTRIES[kind].model_validate(clean_all(line, MAX_NESTING + 1))
                    except ValidationError as error:
                        self.skipped[f"a {kind} whose `{str(error.errors()[0]['loc'][0])[:40]}` is not valid"] += 1
                    except RemanentError as error:
                        self.skipped[f"a {kind} that is not valid ({error.code})"] += 1

    def _check_header(self, line: dict[str, Any]) -> None:
        if line.get("format") != FORMAT:
            raise UnreadableInput(
                f"{self._document.name} is not a Remanent export.", "Name a file that `export` wrote."
            )
        if str(line.get("version")) != str(VERSION):
            raise UnreadableInput(
                f"{self._document.name} has format version {str(line.get('version'))[:20]}, not {VERSION}.",
                "Upgrade Remanent.",
            )
