"""Splitting a message into the sentences that its speaker wrote: no code blocks, tables or quoted passages."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from remanent.patterns import regex

_NOT_PROSE = regex(
    r"```.*?(?:```|\Z)"  # a code block
    r"|^[ \t]*[>|][^\n]*"  # a quoted line, or a row of a table
    r"|[\"“](?=[^\"“”]{0,2000}?[.!?] )(?=\S)[^\"“”]{1,2000}(?<=\S)[\"”]",  # a quotation of several sentences
    re.DOTALL | re.MULTILINE,
)
_MARKER = regex(r"[ \t]*(?:(?P<heading>#{1,6})|[-*•+]|(?P<number>\d{1,2}|[A-Ha-h])[.)])[ \t]+|[ \t]*")
_ABBREVIATION = r"(?:(?<=\b(?:Dr|Mr|Ms|St|Mt|Jr|vs))|(?<=\bMrs)|(?<=\bProf)|(?<=\be\.g)|(?<=\bi\.e))\."
_ARGUMENT = r"(?<= )\.\.?(?= +[^A-Z\s])"  # as in "git add . in this repository"
SENTENCE = regex(rf"[^\s.!?](?:`[^`\n]{{1,200}}`|[^\n.!?]|{_ABBREVIATION}|{_ARGUMENT}|[.!?](?![\s.!?]|\Z))*+[.!?]*")
_LINE = regex(r"[^\n]+")


class Sentence(NamedTuple):
    text: str
    start: int
    end: int
    line: int
    """Where its line starts. Sentences of one paragraph or list item share this."""
    option: str | None
    """The number or letter of its list item or heading, in lower case."""
    is_heading: bool


def split(text: str) -> Iterator[Sentence]:
    prose = _NOT_PROSE.sub(lambda found: "\n" * len(found[0]), text)  # every position stays as it was
    for line in _LINE.finditer(prose):
        marker = _MARKER.match(prose, line.start(), line.end())
        start, option = (marker.end(), marker["number"]) if marker else (line.start(), None)
        for found in SENTENCE.finditer(prose, start, line.end()):
            if any(map(str.isalnum, words := found[0].rstrip())):
                is_heading = bool(marker and marker["heading"])
                end = found.start() + len(words)
                yield Sentence(words, found.start(), end, line.start(), option and option.lower(), is_heading)
