"""Automatic capture for Codex: while `mcp --follow-codex` runs, it reads the project's rollouts as they grow."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

from remanent.background.supervisor import Job
from remanent.capabilities.exchange.documents import on_disk
from remanent.capabilities.exchange.importers.transcripts import Codex
from remanent.capabilities.exchange.items import Skipped
from remanent.capabilities.exchange.json_stream import objects
from remanent.files import project
from remanent.settings import Settings
from remanent.surfaces.agents.bookmarks import Bookmarks
from remanent.surfaces.agents.clients import codex_home
from remanent.surfaces.agents.following import as_relay, follow, pass_over
from remanent.surfaces.served_memory import ServedMemory

_POLL_SECONDS = 2.0
_JUST_BEFORE = 300
"""Codex may begin its rollout before it starts us. Anything older is history, which is the user's to import."""


@contextmanager
def following_codex(
    memory: ServedMemory, settings: Settings, folder: Path, environ: Mapping[str, str]
) -> Iterator[None]:
    follower = _Follower(memory, settings, folder, codex_home(environ) / "sessions")
    job = Job("codex_capture", follower.look, _POLL_SECONDS, at_once=True, at_stop=True, inherited=False)
    with memory.supervisor.running(job):
        yield


class _Follower:
    def __init__(self, memory: ServedMemory, settings: Settings, folder: Path, sessions: Path) -> None:
        spaces = list(memory.caller.defaults)
        is_default = spaces == project.default_spaces(folder)
        self._memory = as_relay(memory, "codex", project.conversation_spaces(folder) if is_default else spaces)
        self._project = project.conversation_spaces(folder)[0]
        self._sessions = sessions
        self._bookmarks = Bookmarks(settings, "read")
        self._since = time.time() - _JUST_BEFORE
        self._sizes: dict[Path, int] = {}

    def look(self) -> None:
        """A rollout that fails keeps no other waiting, and is tried again at the next look."""
        failures = []
        for path in self._sessions.glob("*/*/*/rollout-*.jsonl"):
            try:
                about = path.stat()
                if self._sizes.get(path) == about.st_size:
                    continue
                begun = self._bookmarks.load(str(path)).get("offset", about.st_size) < about.st_size
                if (begun or about.st_mtime > self._since) and (start := self._opening(path)):
                    follow(self._memory, self._bookmarks, path, start)
                self._sizes[path] = about.st_size
            except Exception as error:  # noqa: BLE001 - raised below
                failures.append(error)
        if failures:
            raise failures[0]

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
        return (
            replace(start, counts={}) if project.conversation_spaces(Path(start.folder))[0] == self._project else None
        )
