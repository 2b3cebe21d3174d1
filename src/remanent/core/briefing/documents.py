"""The lines that documents and commits add for a prompt.

A repository has words for almost any prompt. So a passage must match far better than something that was said, and only
a few get a line.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from remanent.core.briefing import prompted
from remanent.core.briefing.lines import Line, clipped
from remanent.core.reader import Reader
from remanent.core.recall import Search
from remanent.files import git
from remanent.model.callers import Caller
from remanent.patterns import regex
from remanent.search.text.terms import content_terms
from remanent.store.rows import RecordRow

MOST = 3
_NEEDED, _SURE, _BEHIND = 0.62, 0.8, 0.15
_HEAD_START = 0.12
"""What a decision gains over other passages. Someone took the trouble to record it."""
_FEWEST_TERMS, _FOR_SO_FEW = 2, 0.12
"""A prompt needs this many words with a meaning.

With no more than that, as in "run the tests", it must match better.
"""
_OF_THE_PAST = regex(r"\b(?:why|when|who|was|were|did|used to|history|revert\w*|regress\w*)\b", re.IGNORECASE)
_SAYS_THE_SAME = 0.75
_LOADED_BY = {
    "claude-code": ("CLAUDE.md", "CLAUDE.local.md", ".claude/"),
    "codex": ("AGENTS.md", "AGENTS.override.md"),
    "opencode": ("AGENTS.md", "CLAUDE.md"),
    "gemini": ("GEMINI.md",),
}
_INCLUDED = regex(r"(?<!\S)@([\w./-]+\.md)\b")
_MOST_LOADED, _LARGEST_LOADED = 20, 1 << 20


def lines(r: Reader, search: Search) -> tuple[list[Line], list[Line]]:
    """Return the lines that go before all that was said, and those that go after it."""
    query, pool = search.query, search.with_documents
    terms = len(set(content_terms(query.text)))
    if pool is None or terms < _FEWEST_TERMS:
        return [], []
    needed = _NEEDED + _FOR_SO_FEW * (terms == _FEWEST_TERMS)
    for_commits = needed if _OF_THE_PAST.search(query.text) else _SURE
    found = [
        (score, one)
        for one in prompted.excerpts(r, pool, query.terms, needed - _HEAD_START)
        if one.row.is_document
        and (score := one.score + _HEAD_START * (one.row.kind == "decision"))
        >= (for_commits if one.row.kind == "event" else needed)
    ]
    found.sort(key=lambda pair: -pair[0])
    loaded = Loaded(r.caller)
    chosen: dict[str, tuple[float, Line]] = {}
    for score, one in found:
        row = r.head(one.row)
        line = Line.of(row)
        if row is one.row and row.kind == "note" and line.text.endswith("…"):  # a decision shows what was decided
            line = replace(line, text=clipped(f"{(row.title or '').rpartition(' › ')[2]}: {one.text}"))
        if score < found[0][0] - _BEHIND or len(chosen) == MOST:
            break
        if row.standing_at(r.now) == "live" and not loaded.holds(row, line.text):
            chosen.setdefault(row.id, (score, line))
    sure = [line for score, line in list(chosen.values())[:1] if score >= _SURE]
    return sure, [line for _, line in chosen.values()][len(sure) :]


class Loaded:
    """The files that a coding agent's client puts before the model by itself, with those that they link or include."""

    def __init__(self, caller: Caller) -> None:
        self._names = _LOADED_BY.get(caller.name, ())
        self._folder = git.real(caller.project) if caller.project else None
        self._paragraphs: list[set[str]] | None = None
        self._files: list[Path] = []

    def holds(self, row: RecordRow, shown: str) -> bool:
        """Return whether the client has the record's file, or words that say the same."""
        uri = row.source_uri or ""
        if posixpath.basename(uri) in self._names or any(n.endswith("/") and uri.startswith(n) for n in self._names):
            return True
        if self._paragraphs is None:
            self._paragraphs = [set(content_terms(part)) for text in self._texts() for part in re.split(r"\n#", text)]
        root = self._folder and git.worktree(self._folder)
        if any(file.as_uri() == uri or (root and file == root / uri) for file in self._files):
            return True
        terms = set(content_terms(shown))
        return any(len(terms & paragraph) >= _SAYS_THE_SAME * len(terms) for paragraph in self._paragraphs)

    def _texts(self) -> Iterator[str]:
        folders = [self._folder, *self._folder.parents] if self._folder else []
        waiting = [folder / name for folder in folders for name in self._names]
        while waiting and len(self._files) < _MOST_LOADED:
            file = git.real(waiting.pop(0))
            if file not in self._files and file.is_file() and file.stat().st_size < _LARGEST_LOADED:
                self._files.append(file)
                yield (text := git.read(file))
                waiting += [file.parent / name for name in _INCLUDED.findall(text)]
