"""The log lines that were written while `.remanent-off` existed, so that they are still skipped after it is removed.

They are kept as hashes in the home folder, shared by all stores. Offsets would not work, because a resumed conversation
repeats lines.
"""

import json
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from remanent.capabilities.exchange.items import Json, digest, mapping
from remanent.errors import Unavailable


class OptedOutLines:
    def __init__(self, home: Path) -> None:
        self._path = home / "opted-out"

    def __contains__(self, line: Json) -> bool:
        return bool(self._hashes) and _hash(line) in self._hashes

    def add(self, lines: Iterable[Json]) -> None:
        if new := set(map(_hash, lines)) - self._hashes:
            try:
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with self._path.open("a") as file:
                    file.write("\n" + "\n".join(new))
            except OSError as error:
                raise Unavailable(f"Cannot write {self._path}: {error.strerror}.", "Check its folder.") from error
            self._hashes.update(new)

    @cached_property
    def _hashes(self) -> set[str]:
        return set(self._path.read_text().split()) if self._path.exists() else set()


def _hash(line: Json) -> str:
    fields = {
        name: line.get(name) for name in ("uuid", "timestamp", "type", "message", "attachment", "content", "payload")
    }
    fields["message"] = mapping(fields["message"]).get("content")  # a copy of the line may have different token counts
    return digest(json.dumps(fields, sort_keys=True))
