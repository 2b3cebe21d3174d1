"""Capturing the new turns of a growing log, starting from a saved offset."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from remanent.capabilities.exchange.documents import on_disk
from remanent.capabilities.exchange.importers.tool_calls import Run
from remanent.capabilities.exchange.importers.transcripts import ClaudeCode, Transcript, with_senders
from remanent.capabilities.exchange.items import TurnItem, batches, digest, parts_of, words_of
from remanent.capabilities.exchange.opted_out import OptedOutLines
from remanent.files import project
from remanent.files.text import json_lines
from remanent.model.arguments import Message
from remanent.model.text import clean
from remanent.surfaces.agents import lessons
from remanent.surfaces.agents.bookmarks import Bookmarks
from remanent.surfaces.served_memory import ServedMemory

_SAVE_EVERY_BYTES = 1 << 20
"""Save the offset after about this many bytes, so that a hook that times out still makes progress."""


def as_relay(memory: ServedMemory, client: str, spaces: list[str], project: Path | None = None) -> ServedMemory:
    """Return a handle that relays the user's own words under the client's name.

    With a remote server, the token decides the name and the origin instead.
    """
    caller = replace(memory.caller, defaults=tuple(spaces), project=project, is_hook=True)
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
    """Capture the log's new turns, and then `reply`: the agent's last reply, which the log may not yet have in full.

    `is_here` returns whether a folder belongs to the memory's default space. Turns from any other folder go to that
    folder's own space.
    """
    saved = bookmarks.load(str(path))
    size = path.stat().st_size if path.is_file() else 0
    offset = saved.get("offset", 0) if saved.get("offset", 0) <= size else 0
    transcript = type(fresh)(**saved["reader"]) if offset and "reader" in saved else fresh
    transcript.opted_out_lines = OptedOutLines(bookmarks.home)
    transcript.is_here = is_here
    transcript.is_off = bool(saved.get("passed_over")) or transcript.is_off
    delivered: str | None = saved.get("told")
    turns: list[TurnItem] = []
    runs: list[Run] = []
    transcript.on_run = lambda run: runs.extend([run] * (not transcript.folder or is_here(transcript.folder)))

    def commit(position: int) -> None:
        capture_turns(memory, turns, bookmarks.home, is_here)
        lessons.learn(memory, runs, transcript.session)
        turns.clear()
        runs.clear()
        bookmarks.save(str(path), {"offset": position, "reader": asdict(transcript), "told": delivered})

    # The saved offset never passes a pending reply, so the next call reads that again with any lines added to it.
    committed = safe_offset = offset
    for start, stop, line in with_senders(_lines(path, offset, transcript), lambda entry: entry[2]) if size else ():
        if ended := transcript.ended(line):
            turns += (rest := _undelivered(transcript, ended, delivered))
            delivered = delivered if rest == [ended] else None
        safe_offset = safe_offset if transcript.pending else start
        turns += transcript.feed(line)
        safe_offset = safe_offset if transcript.pending else stop
        if safe_offset - committed > _SAVE_EVERY_BYTES:
            commit(committed := safe_offset)
    logged, from_event = _final_replies(transcript, None if transcript.is_off else reply)
    turns += _undelivered(transcript, logged, delivered) if logged else []
    if from_event:
        turns.append(from_event)
        delivered = _text_hash(from_event.text)
    commit(safe_offset)


def mark_opted_out(bookmarks: Bookmarks, path: Path) -> None:
    """Mark a log's unread lines as opted out, so that neither a hook nor an import captures them later."""
    if not path.is_file():
        return
    saved, size = bookmarks.load(str(path)), path.stat().st_size
    offset = saved.get("offset", 0) if saved.get("offset", 0) <= size else 0
    OptedOutLines(bookmarks.home).add(line for _, _, line in _lines(path, offset, ClaudeCode()))
    bookmarks.save(str(path), saved | {"offset": size, "passed_over": True})


def _text_hash(text: str) -> str:
    return digest("".join(text.split()))


def _undelivered(transcript: Transcript, reply: TurnItem, delivered: str | None) -> list[TurnItem]:
    """Return a logged reply without the ending that an event already delivered, whose hash is `delivered`."""
    parts = reply.text.split("\n\n")
    for cut in range(min(len(parts), 20) if delivered else 0):
        if _text_hash("".join(parts[cut:])) == delivered:
            return [transcript.named(replace(reply, text="\n\n".join(parts[:cut])))] if cut else []
    return [reply]


def _final_replies(transcript: Transcript, reply: str | None) -> tuple[TurnItem | None, TurnItem | None]:
    """Return the log's pending reply if it is complete, and the event's reply if the log lacks it. Each may be None."""
    pending = transcript.pending and transcript.named(transcript.pending)
    text = words_of(reply, "assistant", transcript.skipped)
    from_event = transcript.named(TurnItem("assistant", text, "", transcript.session))
    if (
        not text
        or transcript.last_reply == transcript.key(from_event)
        or (pending and "".join(text.split()) in "".join(pending.text.split()))
    ):
        return pending, None
    return None if pending and text.startswith(pending.text) else pending, from_event


def _lines(path: Path, offset: int, transcript: Transcript) -> Iterator[tuple[int, int, dict[str, Any]]]:
    """Yield each line's start offset, end offset and object. A partly written last line is left for the next call."""
    with path.open("rb") as file:
        if "utf-8" not in json.detect_encoding(file.read(4)):  # offsets work only for UTF-8, which the clients write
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


def capture_turns(
    memory: ServedMemory, turns: list[TurnItem], home: Path, is_here: Callable[[str], bool] = bool
) -> None:
    for (session, folder), group in groupby(turns, key=lambda turn: (turn.session, turn.folder)):
        space = project.conversation_spaces(Path(clean(folder)), home)[0] if folder and not is_here(folder) else None
        for batch in batches(group):
            messages = [
                Message(role=turn.role, text=text, ref=ref, at=turn.at)
                for turn in batch
                for ref, text in parts_of(turn.ref, turn.text)
            ]
            memory.capture(messages, space=space, session=session, on_conflict="skip")
