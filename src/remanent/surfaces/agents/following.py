"""Capturing a growing log's new turns, from the place that was saved."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from remanent.capabilities.exchange.documents import on_disk
from remanent.capabilities.exchange.importers.transcripts import ClaudeCode, Transcript, with_senders
from remanent.capabilities.exchange.items import TurnItem, batches, digest, parts_of, words_of
from remanent.capabilities.exchange.opted_out import OptedOutLines
from remanent.files import project
from remanent.files.text import encoding_of, json_lines
from remanent.model.arguments import Message
from remanent.model.text import clean
from remanent.surfaces.agents.bookmarks import Bookmarks
from remanent.surfaces.served_memory import ServedMemory

_STRIDE = 1 << 20
"""The place is saved after about this many bytes, so that a hook that runs out of time has still got further."""


def as_relay(memory: ServedMemory, client: str, spaces: list[str], project: Path | None = None) -> ServedMemory:
    """Hooks pass on the user's own words, under their client's name. On a server, the token decides instead."""
    caller = replace(memory.caller, defaults=tuple(spaces), project=project, unasked=True)
    return memory.as_caller(
        replace(caller, name=client, person=False, relay=True) if memory.engine else replace(caller, person=True)
    )


def follow(
    memory: ServedMemory,
    bookmarks: Bookmarks,
    path: Path,
    fresh: Transcript,
    reply: str | None = None,
    is_here: Callable[[str], bool] = lambda folder: True,
) -> None:
    """Capture what is new, and then `reply`: the last one, which the log may not have yet, or not whole.

    `is_here` says whether a folder belongs to the memory's default space. What was said before that goes to its own.
    """
    saved = bookmarks.load(str(path))
    size = path.stat().st_size if path.is_file() else 0
    offset = saved.get("offset", 0) if saved.get("offset", 0) <= size else 0
    transcript = type(fresh)(**saved["reader"]) if offset and "reader" in saved else fresh
    transcript.opted_out_lines = OptedOutLines(bookmarks.home)
    transcript.is_here = is_here
    transcript.is_off = bool(saved.get("passed_over")) or transcript.is_off
    told: str | None = saved.get("told")
    turns: list[TurnItem] = []

    def commit(place: int) -> None:
        _capture(memory, turns, is_here)
        turns.clear()
        bookmarks.save(str(path), {"offset": place, "reader": asdict(transcript), "told": told})

    # The place never passes a pending reply, which is read again next time with whatever has joined it.
    committed = safe = offset
    for start, stop, line in with_senders(_lines(path, offset, transcript), lambda entry: entry[2]) if size else ():
        if ended := transcript.ended(line):
            turns += (rest := _untold(transcript, ended, told))
            told = told if rest == [ended] else None
        safe = safe if transcript.pending else start
        turns += filter(None, [transcript.feed(line)])
        safe = safe if transcript.pending else stop
        if safe - committed > _STRIDE:
            commit(committed := safe)
    logged, late = _last(transcript, None if transcript.is_off else reply)
    turns += _untold(transcript, logged, told) if logged else []
    if late:
        turns.append(late)
        told = _wording(late.text)
    commit(safe)


def pass_over(bookmarks: Bookmarks, path: Path) -> None:
    """Note what was said while a project had opted out, so that neither a hook nor an import takes it afterwards."""
    if not path.is_file():
        return
    saved, size = bookmarks.load(str(path)), path.stat().st_size
    offset = saved.get("offset", 0) if saved.get("offset", 0) <= size else 0
    OptedOutLines(bookmarks.home).add(line for _, _, line in _lines(path, offset, ClaudeCode()))
    bookmarks.save(str(path), saved | {"offset": size, "passed_over": True})


def _wording(text: str) -> str:
    return digest("".join(text.split()))


def _untold(transcript: Transcript, said: TurnItem, told: str | None) -> list[TurnItem]:
    """A logged reply, less the ending that an event has delivered already."""
    parts = said.text.split("\n\n")
    for cut in range(min(len(parts), 20) if told else 0):
        if _wording("".join(parts[cut:])) == told:
            return [transcript.named(replace(said, text="\n\n".join(parts[:cut])))] if cut else []
    return [said]


def _last(transcript: Transcript, reply: str | None) -> tuple[TurnItem | None, TurnItem | None]:
    """The log's pending reply, if it is complete; and the event's, if the log lacks it."""
    pending = transcript.pending and transcript.named(transcript.pending)
    text = words_of(reply, "assistant", transcript.skipped)
    late = transcript.named(TurnItem("assistant", text, "", transcript.session))
    if (
        not text
        or transcript.last_reply == transcript.key(late)
        or (pending and "".join(text.split()) in "".join(pending.text.split()))
    ):
        return pending, None
    return None if pending and text.startswith(pending.text) else pending, late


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


def _capture(memory: ServedMemory, turns: list[TurnItem], is_here: Callable[[str], bool]) -> None:
    for (session, folder), together in groupby(turns, key=lambda turn: (turn.session, turn.folder)):
        space = project.conversation_spaces(Path(clean(folder)))[0] if folder and not is_here(folder) else None
        for batch in batches(together):
            messages = [
                Message(role=turn.role, text=text, ref=ref, at=turn.at)
                for turn in batch
                for ref, text in parts_of(turn.ref, turn.text)
            ]
            memory.capture(messages, space=space, session=session, on_conflict="skip")
