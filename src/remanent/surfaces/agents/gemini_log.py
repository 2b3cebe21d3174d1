"""Two things that only Gemini CLI's log tells: how its commands fared, and that it has compressed the conversation."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from remanent.capabilities.exchange.importers.tool_calls import Run
from remanent.capabilities.exchange.items import Json, listing, mapping
from remanent.patterns import regex
from remanent.surfaces.agents.bookmarks import Bookmarks

FAILED = regex(r"^Exit Code: [1-9]", re.MULTILINE)


def was_compressed(bookmarks: Bookmarks, path: Path) -> bool:
    """Gemini sends PreCompress before every request, whether or not it then compresses."""
    messages = (line for line in _new_lines(bookmarks, path, "compressed") if line.get("type") == "user")
    texts = [str(mapping(part).get("text")) for line in messages for part in listing(line.get("content"))]
    return any("<state_snapshot>" in text for text in texts)


def runs(bookmarks: Bookmarks, path: Path) -> list[Run]:
    found: dict[str, Run] = {}
    for call in (
        mapping(call) for line in _new_lines(bookmarks, path, "runs") for call in listing(line.get("toolCalls"))
    ):
        responses = (
            mapping(mapping(part).get("functionResponse")).get("response") for part in listing(call.get("result"))
        )
        output = "".join(str(mapping(response).get("output") or "") for response in responses)
        if call.get("name") in ("replace", "write_file"):
            found[str(call.get("id"))] = Run("")
        elif isinstance(command := mapping(call.get("args")).get("command"), str) and output:
            found[str(call.get("id"))] = Run(command, bool(FAILED.search(output)), output)
    return list(found.values())


def _new_lines(bookmarks: Bookmarks, path: Path, purpose: str) -> Iterator[Json]:
    if path.is_file():
        with path.open("rb") as file:
            file.seek(bookmarks.load(name := f"{purpose} {path}").get("offset", 0))
            for raw in file:
                with suppress(ValueError):  # a line that is still being written
                    yield mapping(json.loads(raw))
            bookmarks.save(name, {"offset": file.tell()})
