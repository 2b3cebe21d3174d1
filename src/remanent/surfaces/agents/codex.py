"""Automatic capture for Codex: while `mcp --follow-codex` runs, it reads the project's rollouts as they grow."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

from remanent.formats import project
from remanent.formats.documents import on_disk
from remanent.formats.items import Skipped
from remanent.formats.json_stream import objects
from remanent.formats.transcripts import Codex
from remanent.model.errors import RemanentError
from remanent.operations.memory import Memory
from remanent.settings import Settings
from remanent.surfaces.agents.bookmarks import Bookmarks
from remanent.surfaces.agents.clients import codex_home
from remanent.surfaces.agents.following import as_relay, follow, pass_over
from remanent.surfaces.agents.hook import describe, log_fault

_POLL_SECONDS = 2.0
_JUST_BEFORE = 300
"""Codex may begin its rollout before it starts us. Anything older is history, which is the user's to import."""


@contextmanager
def following_codex(memory: Memory, settings: Settings, folder: Path, environ: Mapping[str, str]) -> Iterator[None]:
    follower = _Follower(memory, settings, folder, codex_home(environ) / "sessions")
    thread = threading.Thread(target=follower.run, name="remanent-codex", daemon=True)
    thread.start()
    try:
        yield
    finally:
        follower.stopping.set()
        thread.join()


class _Follower:
    def __init__(self, memory: Memory, settings: Settings, folder: Path, sessions: Path) -> None:
        self._memory = as_relay(memory, "codex", list(memory._caller.defaults))
        self._home = settings.home
        self._project = project.default_spaces(folder)[0]
        self._sessions = sessions
        self._bookmarks = Bookmarks(settings, "read")
        self._since = time.time() - _JUST_BEFORE
        self._sizes: dict[Path, int] = {}
        self._faults: set[str] = set()
        self.stopping = threading.Event()

    def run(self) -> None:
        self._look()
        while not self.stopping.wait(_POLL_SECONDS):
            self._look()
        self._look()

    def _look(self) -> None:
        for path in self._sessions.glob("*/*/*/rollout-*.jsonl"):
            try:
                about = path.stat()
                if self._sizes.get(path) == about.st_size:
                    continue
                begun = self._bookmarks.load(str(path)).get("offset", about.st_size) < about.st_size
                if (begun or about.st_mtime > self._since) and (start := self._opening(path)):
                    follow(self._memory, self._bookmarks, path, start)
                self._sizes[path] = about.st_size
            except (RemanentError, OSError) as error:  # it is tried again at the next look
                if (fault := f"Following Codex: {describe(error)}") not in self._faults:
                    self._faults.add(fault)
                    log_fault(str(self._home), fault)

    def _opening(self, path: Path) -> Codex | None:
        """A reader that knows the rollout's session, if it is one of this project's."""
        start = Codex()
        for line in islice(objects(on_disk(path).text, Skipped()), 5):
            start.feed(line)
        if start.folder is None:
            return None
        if project.opted_out(Path(start.folder)):
            pass_over(self._bookmarks, path)
            return None
        return replace(start, counts={}) if project.default_spaces(Path(start.folder))[0] == self._project else None
