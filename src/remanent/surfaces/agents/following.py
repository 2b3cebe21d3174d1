"""Capturing a growing log's new turns, from the place that was saved."""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from remanent.formats.documents import on_disk
from remanent.formats.files import encoding_of, json_lines
from remanent.formats.items import Said, batches, parts_of, words_of
from remanent.formats.transcripts import Transcript
from remanent.model.arguments import Message
from remanent.operations.memory import Memory
from remanent.surfaces.agents.bookmarks import Bookmarks

_STRIDE = 1 << 20
"""The place is saved after about this many bytes, so that a hook that runs out of time has still got further."""


def as_relay(memory: Memory, client: str, spaces: list[str]) -> Memory:
    """Hooks pass on the user's own words, under their client's name. On a server, the token decides instead."""
    caller = replace(memory._caller, defaults=tuple(spaces))
    return memory._as(
        replace(caller, name=client, person=False, relay=True) if memory._engine else replace(caller, person=True)
    )


def follow(memory: Memory, bookmarks: Bookmarks, path: Path, fresh: Transcript, reply: str | None = None) -> None:
    """Capture what is new, and then `reply`: the last one, which the log may not have yet, or not whole."""
    saved = bookmarks.load(str(path))
    size = path.stat().st_size if path.exists() else 0
    offset = saved.get("offset", 0) if saved.get("offset", 0) <= size else 0
    transcript = type(fresh)(**saved["reader"]) if offset else fresh
    turns: list[Said] = []

    def commit(place: int) -> None:
        _capture(memory, turns)
        turns.clear()
        bookmarks.save(str(path), {"offset": place, "reader": asdict(transcript)})

    # The place never passes a pending reply, which is read again next time with whatever has joined it.
    committed = safe = offset
    for start, stop, line in _lines(path, offset, transcript) if size else ():
        turns += filter(None, [transcript.ended(line)])
        safe = safe if transcript.pending else start
        turns += filter(None, [transcript.feed(line)])
        safe = safe if transcript.pending else stop
        if safe - committed > _STRIDE:
            commit(committed := safe)
    commit(safe)
    _capture(memory, _last(transcript, reply))


def _last(transcript: Transcript, reply: str | None) -> list[Said]:
    pending = transcript.pending
    text = words_of(reply, "assistant", transcript.skipped)
    if not text:
        return [transcript.named(pending)] if pending else []
    if pending and "".join(text.split()) in "".join(pending.text.split()):
        return [transcript.named(pending)]
    late = Said("assistant", text, "", transcript.session)
    if transcript.last_reply == transcript.key(late):
        return []
    # A pending reply that is not this one's beginning came before it, and is complete.
    earlier = [transcript.named(pending)] if pending and not text.startswith(pending.text) else []
    return [*earlier, transcript.named(late)]


def _lines(path: Path, offset: int, transcript: Transcript) -> Iterator[tuple[int, int, dict[str, Any]]]:
    """Where each whole line starts and stops, and its object. A torn last line is left for next time."""
    with path.open("rb") as file:
        if encoding_of(file.read(4)) != "utf-8-sig":  # offsets are kept only in UTF-8, as the clients write it
            with on_disk(path).text() as text:
                yield from ((0, 0, line) for line in json_lines(text, transcript.skipped))
            return
        file.seek(offset)
        for raw in file:
            start, offset = offset, offset + len(raw)
            try:
                line = json.loads(raw.decode("utf-8-sig", "replace"))
            except (ValueError, RecursionError):
                line = None
            if isinstance(line, dict) or raw.endswith(b"\n"):
                yield start, offset, line if isinstance(line, dict) else {}


def _capture(memory: Memory, turns: list[Said]) -> None:
    for session, together in groupby(turns, key=lambda turn: turn.session):
        for batch in batches(together):
            messages = [
                Message(role=turn.role, text=text, ref=ref, at=turn.at)
                for turn in batch
                for ref, text in parts_of(turn.ref, turn.text)
            ]
            memory.capture(messages, session=session, on_conflict="skip")
