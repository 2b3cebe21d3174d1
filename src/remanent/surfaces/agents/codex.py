"""Automatic capture for Codex: `mcp --follow-codex` reads the project's rollouts (Codex's logs) as they grow."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

from remanent.background.supervisor import Job
from remanent.capabilities.exchange.documents import on_disk
from remanent.capabilities.exchange.importers.codex import Codex
from remanent.capabilities.exchange.items import Skipped
from remanent.capabilities.exchange.json_stream import objects
from remanent.files import project
from remanent.settings import Settings
from remanent.surfaces.agents.bookmarks import Bookmarks
from remanent.surfaces.agents.clients import codex_home
from remanent.surfaces.agents.following import as_relay, follow, mark_opted_out
from remanent.surfaces.served_memory import ServedMemory

_POLL_SECONDS = 2.0
_LOOKBACK_SECONDS = 300
"""Also follow rollouts last written up to this many seconds before start-up, since Codex may begin one first.

Anything older is history, which the user can choose to import.
"""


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
        is_default = spaces == project.default_spaces(folder, settings.home)
        of_project = project.conversation_spaces(folder, settings.home)
        self._memory, self._project = as_relay(memory, "codex", of_project if is_default else spaces), of_project[0]
        self._sessions = sessions
        self._bookmarks = Bookmarks(settings, "read")
        self._since = time.time() - _LOOKBACK_SECONDS
        self._sizes: dict[Path, int] = {}

    def look(self) -> None:
        """Capture new turns from each rollout. One that fails does not block the others, and is retried next time."""
        failures = []
        for path in self._sessions.glob("*/*/*/rollout-*.jsonl"):
            try:
                stat = path.stat()
                if self._sizes.get(path) == stat.st_size:
                    continue
                has_unread = self._bookmarks.load(str(path)).get("offset", stat.st_size) < stat.st_size
                if (has_unread or stat.st_mtime > self._since) and (parser := self._parser_for(path)):
                    follow(self._memory, self._bookmarks, path, parser)
                self._sizes[path] = stat.st_size
            except Exception as error:  # noqa: BLE001 - raised below
                failures.append(error)
        if failures:
            raise failures[0]

    def _parser_for(self, path: Path) -> Codex | None:
        """Return a parser primed with the rollout's session, or None if it is another project's or is opted out."""
        parser = Codex()
        for line in islice(objects(on_disk(path).text, Skipped()), 5):
            parser.feed(line)
        if parser.folder is None:
            return None
        if project.opted_out(Path(parser.folder)):
            mark_opted_out(self._bookmarks, path)
            return None
        is_here = project.own_spaces(Path(parser.folder), self._bookmarks.home)[0] == self._project
        return replace(parser, counts={}) if is_here else None
