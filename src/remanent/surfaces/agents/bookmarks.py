"""Small files of state that hooks keep for each conversation: how far its log was read, and what was injected into it.

They hold ids, hashes and paths, never message text. Losing one only repeats work, because capture is idempotent.
"""

import json
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from remanent.capabilities.exchange.items import digest
from remanent.settings import Settings

_KEPT_SECONDS = 60 * 24 * 3600


class Bookmarks:
    def __init__(self, settings: Settings, purpose: str) -> None:
        self.home = settings.home
        self._folder = settings.home / "bookmarks"
        self._prefix = f"{purpose}-{digest(settings.db)[:8]}-"

    def load(self, name: str) -> dict[str, Any]:
        return _read(self._path(name))

    def save(self, name: str, bookmark: dict[str, Any]) -> None:
        self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        draft = self._folder / f"draft-{os.getpid()}-{threading.get_ident()}"
        draft.write_text(json.dumps(bookmark))
        draft.replace(self._path(name))

    def remove(self, name: str) -> None:
        self._path(name).unlink(missing_ok=True)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return filter(None, map(_read, self._folder.glob(f"{self._prefix}*")))

    def prune(self) -> None:
        for path in self._folder.glob(f"{self._prefix}*"):
            if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                path.unlink(missing_ok=True)

    def _path(self, name: str) -> Path:
        return self._folder / f"{self._prefix}{digest(name)}"


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}
