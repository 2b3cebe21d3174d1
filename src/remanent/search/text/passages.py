"""Cutting a long text into passages, each short enough for the embedding model to read whole."""

import re

from remanent.store.database import PASSAGE_BITS

_PASSAGE_BYTES = 700
_MAX_PASSAGES = 1 << PASSAGE_BITS
_BREAKS = tuple(map(re.compile, (r"\n\s*\n", r"\n", r"[.!?…]\s+|[。！？]", r"\s+")))


def split(text: str) -> list[tuple[int, int]]:
    """Return the start and stop of each passage. Passages cover the text, and end at the strongest nearby break."""
    spans: list[tuple[int, int]] = []
    start = 0
    while True:
        stop = start + len(text[start : start + _PASSAGE_BYTES].encode()[:_PASSAGE_BYTES].decode(errors="ignore"))
        if stop >= len(text) or len(spans) == _MAX_PASSAGES - 1:
            return [*spans, (start, len(text))]
        for pattern in _BREAKS:
            if ends := [match.end() for match in pattern.finditer(text, (start + stop) // 2, stop)]:
                stop = ends[-1]
                break
        spans.append((start, stop))
        start = stop


def with_context(role: str | None, speaker: str | None, title: str | None, passage: str) -> str:
    """Return a passage as models read it: prefixed with its record's title or speaker, for context."""
    lead = title or (speaker if speaker != role else None)
    return f"{lead[:200]}: {passage}" if lead else passage
