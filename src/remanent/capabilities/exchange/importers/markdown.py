"""The importer for Markdown and plain text, which makes a passage of each section."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from urllib.parse import unquote

from remanent.capabilities.exchange.items import FileItem, NoteItem, digest, parts_of
from remanent.model import speech
from remanent.model.text import clean

_MARK = re.compile(
    r"^ {0,3}(?:(?P<fence>`{3,}+(?!.*`)|~{3,}+).*|(?P<level>#{1,6})[ \t]+(?P<heading>.*))$"
    r"|(?:\A|(?<=\n\n))(?P<underlined>\w.*)\n(?P<line>={3,}+|-{3,}+)[ \t]*$",
    re.MULTILINE,
)
_HIDDEN = "\0"


def passages(text: str, uri: str, modified: datetime | None) -> FileItem:
    """Split a file into passages. Spans count characters, with no byte order mark and each line ending as one."""
    text = _hide_private(clean(text))
    labels, body = _front_matter(text)
    name, prefix = unquote(uri.rpartition("/")[2]), f"file{digest(uri)}"
    seen: Counter[tuple[str, ...]] = Counter()
    notes = []
    for path, start, stop in _sections(text, body):
        seen[path] += 1
        title = " › ".join((name, *path))[:500]
        position = start
        for ref, part in parts_of(prefix + digest(path, seen[path]), text[start:stop]):
            position = text.index(part.strip(), position)
            span = position, (position := position + len(part.strip()))
            if words := part.replace(_HIDDEN, "").strip():
                notes.append(NoteItem(ref, words, title=title, at=modified, tags=labels, source_uri=uri, span=span))
    return FileItem(prefix, notes)


def _front_matter(text: str) -> tuple[list[str], int]:
    """Return the tags in the front matter, and the offset at which the body starts."""
    from remanent.files import front_matter  # YAML is slow to import

    keys, body = front_matter.read_leniently(text.replace(_HIDDEN, " "))
    tags = keys.get("tags") or []
    joined = " ".join(map(str, tags)) if isinstance(tags, list) else str(tags)
    return [tag[:200] for tag in re.findall(r"\w[\w/-]*", joined)], body


def _hide_private(text: str) -> str:
    """Overwrite private text with `_HIDDEN`, keeping every offset. This precedes splitting, as it may span headings."""
    parts, done = [], 0
    for start, stop in speech.private_spans(text):
        parts += [text[done:start], _HIDDEN * (stop - start)]
        done = stop
    return "".join([*parts, text[done:]])


def _sections(text: str, start: int) -> Iterator[tuple[tuple[str, ...], int, int]]:
    """Yield the heading path, start and end of each section that has a body. The span includes its own heading."""
    headings: dict[int, str] = {}
    body, fence = start, ""
    for mark in _MARK.finditer(text, start):
        if mark["fence"]:
            fence = "" if fence and mark["fence"].startswith(fence) else fence or mark["fence"]
        elif not fence:
            if text[body : mark.start()].replace(_HIDDEN, "").strip():
                yield tuple(headings.values()), start, mark.start()
            level = len(mark["level"]) if mark["level"] else 1 + mark["line"].startswith("-")
            heading = (mark["heading"] or mark["underlined"] or "").replace(_HIDDEN, "").rstrip("# \t")
            headings = {depth: name for depth, name in headings.items() if depth < level} | {level: heading[:200]}
            start, body = mark.start(), mark.end()
    if text[body:].replace(_HIDDEN, "").strip() or (body > start and len(headings) == 1):
        yield tuple(headings.values()), start, len(text)
