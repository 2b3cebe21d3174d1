"""Parsing code anchors (path#symbol@commit), and checking whether the cited code is gone or rewritten."""

import os
import re
import zlib
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Literal

from remanent.files import git
from remanent.patterns import regex

Fate = Literal["code_gone", "code_rewritten"]

_ANCHOR = regex(r"`?(?P<path>[^#\n`]+?)(?:#(?P<symbol>[\w.:$#-]+))?(?:@(?P<commit>[0-9a-f]{7,64}))?`?")
_DECLARATION_KEYWORDS = (
    "def|class|fn|func|function|struct|enum|trait|impl|interface|type|module|const|let|var|val|static|define"
)
_MIN_SURVIVING_FRACTION = 0.5
"""Code counts as rewritten once less than this fraction of its original lines is left."""
_MAX_FILE_BYTES = 4 << 20
_BASELINE_LINES = 200
"""The most line hashes that a citation's baseline keeps."""
_MULTILINE_QUOTE = regex("\"\"\"|'''|`")


class CannotCheck(Exception):
    """The cited code could not be checked, because Git failed or a file was unreadable."""


@dataclass(frozen=True)
class Anchor:
    path: str
    symbol: str | None
    commit: str | None

    @classmethod
    def read(cls, text: str) -> "Anchor | None":
        """Parse the first line of a citation. Return None unless it names a relative path inside a project."""
        found = _ANCHOR.fullmatch(text.strip().partition("\n")[0].strip()[:1000])
        path = PurePosixPath(found["path"] if found else "/")
        if not found or path.is_absolute() or ".." in path.parts or "://" in found["path"] or not path.parts:
            return None
        return cls(str(path), found["symbol"], found["commit"])

    def __str__(self) -> str:
        return self.path + f"#{self.symbol}" * bool(self.symbol) + f"@{self.commit}" * bool(self.commit)


class Worktree:
    """A Git working tree. It caches the renames that it finds, so use a new instance for each call."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._renames: dict[str, dict[str, str]] = {}

    def head(self) -> str:
        return _git(self.root, "rev-parse", "--verify", "HEAD").strip()[:12]

    def knows(self, commit: str) -> bool:
        """Return whether the repository has this commit."""
        try:
            return bool(_cat_file(self.root, "commit", commit))
        except CannotCheck:
            return False

    def locate(self, anchor: Anchor) -> str:
        """Return the current path of the anchor's file, following any rename that Git detects."""
        if not anchor.commit or os.path.lexists(self.root / anchor.path):
            return anchor.path
        if anchor.commit not in self._renames:
            options = ("--no-ext-diff", "--no-textconv", "-M", "--diff-filter=R", "--name-status", "-z")
            words = _git(self.root, "diff", *options, anchor.commit, "--").split("\0")
            self._renames[anchor.commit] = dict(zip(words[1::3], words[2::3], strict=False))
        return self._renames[anchor.commit].get(anchor.path, anchor.path)

    def fate(self, anchor: Anchor, baseline: str | None = None) -> Fate | None:
        """Return whether the cited code is gone or rewritten, or None if it is neither.

        The code is compared with `baseline` if that was made for this anchor, else with the anchor's commit. Raises
        `CannotCheck` if the comparison cannot be made.
        """
        try:
            path = self.locate(anchor)
        except CannotCheck:  # without Git history, a moved file looks the same as a deleted one
            return "code_gone"
        if (now := self._current_hashes(path, anchor.symbol)) is None:
            return "code_gone"
        if baseline and baseline.startswith(_short_hash(str(anchor))):
            then = Counter(re.findall("....", baseline[4:]))
        else:
            then = self._committed_hashes(anchor) if anchor.commit and now else Counter()
        return "code_rewritten" if (then & now).total() < _MIN_SURVIVING_FRACTION * then.total() else None

    def baseline(self, anchor: Anchor) -> str | None:
        """Return a hash of the anchor followed by hashes of the cited lines, or None if the commit has those lines."""
        now = self._current_hashes(anchor.path, anchor.symbol)
        with suppress(CannotCheck):  # the commit lacks the file
            if not now or now == self._committed_hashes(anchor):
                return None
        return _short_hash(str(anchor)) + "".join(sorted((now or Counter()).elements())[:_BASELINE_LINES])

    def _current_hashes(self, path: str, symbol: str | None) -> Counter[str] | None:
        """Count the hashes of the cited lines in the working tree. Return None if the file or symbol is gone.

        A folder or a very large file gives an empty count, since it has no lines to compare.
        """
        try:
            file = (self.root / path).resolve()
            if not file.is_relative_to(self.root) or not file.exists():
                return None
            if not file.is_file() or file.stat().st_size > _MAX_FILE_BYTES:
                return Counter()
            lines = definition(file.read_bytes().decode(errors="replace"), symbol)
        except (OSError, RuntimeError) as error:
            raise CannotCheck(f"{path} cannot be read") from error
        return None if lines is None else _line_hashes(lines) or Counter([""])

    def _committed_hashes(self, anchor: Anchor) -> Counter[str]:
        return _line_hashes(
            definition(_cat_file(self.root, "blob", f"{anchor.commit}:{anchor.path}"), anchor.symbol) or ()
        )


def _line_hashes(lines: Iterable[str]) -> Counter[str]:
    return Counter(_short_hash(words) for line in lines if (words := "".join(re.findall(r"\w+", line))))


def _short_hash(text: str) -> str:
    return f"{zlib.crc32(text.encode()) & 0xFFFF:04x}"


def definition(source: str, symbol: str | None) -> list[str] | None:
    """Return the lines that define a symbol, all lines if `symbol` is None, or None if the symbol is not found.

    The definition's end is found by indentation, which suits most languages. `A.b` means b within A.
    """
    lines = source.splitlines()
    *outer, name = [part for part in re.split(r"[.:#]+", symbol or "") if part] or [""]
    if not name:
        return lines
    for holder in outer:  # Go and C++ define a method outside its type, so search to the file's end
        lines = lines[next(iter(_declarations(lines, holder)), 0) :]
    starts = _declarations(lines, name)
    # Overloads are declared next to each other, and the longest of them is the implementation.
    blocks = [_block(lines, start) for start in starts[:1]]
    for previous, start in pairwise(starts):
        if (
            start - previous > len(blocks[-1]) + 3
            or _indent(lines[start]) != _indent(lines[previous])
            or len(blocks[-1]) > 8
        ):
            break
        blocks.append(_block(lines, start))
    return max(blocks, key=len, default=None)


def _declarations(lines: list[str], name: str) -> list[int]:
    word = rf"(?<![\w$]){re.escape(name)}(?![\w$])"
    for pattern in (
        rf"\b(?:{_DECLARATION_KEYWORDS})\s+(?:\([^)]*\)\s*)?\*?{word}",
        rf"^[\w\s*&:<>\[\],]*{word}\s*\([^;]*(?:[{{,(]|\)\s*)$",
        rf"""^\s*["']?{word}["']?\s*[=:]""",
    ):
        if found := [number for number, line in enumerate(lines) if name in line and re.search(pattern, line[:500])]:
            return found
    return []


def _block(lines: list[str], start: int) -> list[str]:
    depth, stop, quotes = _indent(lines[start]), start + 1, len(_MULTILINE_QUOTE.findall(lines[start]))
    while stop < len(lines) and (quotes % 2 or _indent(lines[stop]) > depth or lines[stop].strip()[:1] in "{)"):
        quotes += len(_MULTILINE_QUOTE.findall(lines[stop]))
        stop += 1
    return lines[start:stop]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


@lru_cache(maxsize=256)
def _cat_file(root: Path, kind: str, name: str) -> str:
    return _git(root, "cat-file", kind, name)


def _git(root: Path, *arguments: str) -> str:
    try:
        return git.run(root, *arguments).decode(errors="replace")
    except git.Failed as error:
        raise CannotCheck(str(error)) from error
