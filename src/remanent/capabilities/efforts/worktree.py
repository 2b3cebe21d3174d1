"""Code anchors, written path#symbol@commit, and what has become of the code that they name."""

import os
import re
import subprocess
import zlib
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Literal

Fate = Literal["code_gone", "code_rewritten"]

_ANCHOR = re.compile(r"`?(?P<path>[^#\n`]+?)(?:#(?P<symbol>[\w.:$#-]+))?(?:@(?P<commit>[0-9a-f]{7,64}))?`?")
_DECLARES = "def|class|fn|func|function|struct|enum|trait|impl|interface|type|module|const|let|var|val|static|define"
_SURVIVING = 0.5
"""Code is largely rewritten once less than this share of its lines is left."""
_LARGEST = 4 << 20
_BASELINE_LINES = 200
_LONG_QUOTE = re.compile("\"\"\"|'''|`")


class Unchecked(Exception):
    """The code cannot be compared with what it was."""


@dataclass(frozen=True)
class Anchor:
    path: str
    symbol: str | None
    commit: str | None

    @classmethod
    def read(cls, text: str) -> "Anchor | None":
        """From a citation's first line. None unless it names a path within a project."""
        found = _ANCHOR.fullmatch(text.strip().partition("\n")[0].strip()[:1000])
        path = PurePosixPath(found["path"] if found else "/")
        if not found or path.is_absolute() or ".." in path.parts or "://" in found["path"] or not path.parts:
            return None
        return cls(str(path), found["symbol"], found["commit"])

    def __str__(self) -> str:
        return self.path + f"#{self.symbol}" * bool(self.symbol) + f"@{self.commit}" * bool(self.commit)


class Worktree:
    """Good for one call: it remembers what it has seen."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._moves: dict[str, dict[str, str]] = {}

    def head(self) -> str:
        return _git(self.root, "rev-parse", "--verify", "HEAD").strip()[:12]

    def knows(self, commit: str) -> bool:
        try:
            return bool(_committed(self.root, "commit", commit))
        except Unchecked:
            return False

    def locate(self, anchor: Anchor) -> str:
        """Where its file is now, following a rename that Git knows of."""
        if not anchor.commit or os.path.lexists(self.root / anchor.path):
            return anchor.path
        if anchor.commit not in self._moves:
            options = ("--no-ext-diff", "--no-textconv", "-M", "--diff-filter=R", "--name-status", "-z")
            words = _git(self.root, "diff", *options, anchor.commit, "--").split("\0")
            self._moves[anchor.commit] = dict(zip(words[1::3], words[2::3], strict=False))
        return self._moves[anchor.commit].get(anchor.path, anchor.path)

    def fate(self, anchor: Anchor, baseline: str | None = None) -> Fate | None:
        """None if the code stands. It is compared with `baseline`, else with its commit. Raises `Unchecked`."""
        try:
            path = self.locate(anchor)
        except Unchecked:  # with no history, a file that has moved cannot be told from one that is gone
            return "code_gone"
        if (now := self._now(path, anchor.symbol)) is None:
            return "code_gone"
        if baseline and baseline.startswith(_mark(str(anchor))):
            then = Counter(re.findall("....", baseline[4:]))
        else:
            then = self._then(anchor) if anchor.commit and now else Counter()
        return "code_rewritten" if (then & now).total() < _SURVIVING * then.total() else None

    def baseline(self, anchor: Anchor) -> str | None:
        """Hashes of the code's lines, if its commit does not have them yet."""
        now = self._now(anchor.path, anchor.symbol)
        with suppress(Unchecked):  # the commit lacks the file
            if not now or now == self._then(anchor):
                return None
        return _mark(str(anchor)) + "".join(sorted((now or Counter()).elements())[:_BASELINE_LINES])

    def _now(self, path: str, symbol: str | None) -> Counter[str] | None:
        """None if it is gone. A folder, or a very large file, has no lines to compare."""
        try:
            file = (self.root / path).resolve()
            if not file.is_relative_to(self.root) or not file.exists():
                return None
            if not file.is_file() or file.stat().st_size > _LARGEST:
                return Counter()
            lines = definition(file.read_bytes().decode(errors="replace"), symbol)
        except (OSError, RuntimeError) as error:
            raise Unchecked(f"{path} cannot be read") from error
        return None if lines is None else _marks(lines) or Counter([""])

    def _then(self, anchor: Anchor) -> Counter[str]:
        return _marks(definition(_committed(self.root, "blob", f"{anchor.commit}:{anchor.path}"), anchor.symbol) or ())


def _marks(lines: Iterable[str]) -> Counter[str]:
    return Counter(_mark(words) for line in lines if (words := "".join(re.findall(r"\w+", line))))


def _mark(text: str) -> str:
    return f"{zlib.crc32(text.encode()) & 0xFFFF:04x}"


def definition(source: str, symbol: str | None) -> list[str] | None:
    """The lines that define a symbol, found by indentation so that it suits most languages. `A.b` is b within A."""
    lines = source.splitlines()
    *outer, name = [part for part in re.split(r"[.:#]+", symbol or "") if part] or [""]
    if not name:
        return lines
    for holder in outer:  # Go and C++ define a method outside its type, so the search goes on past it
        lines = lines[next(iter(_declarations(lines, holder)), 0) :]
    starts = _declarations(lines, name)
    # Overloads stand together, and the real definition is the longest.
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
        rf"\b(?:{_DECLARES})\s+(?:\([^)]*\)\s*)?\*?{word}",
        rf"^[\w\s*&:<>\[\],]*{word}\s*\([^;]*(?:[{{,(]|\)\s*)$",
        rf"""^\s*["']?{word}["']?\s*[=:]""",
    ):
        if found := [number for number, line in enumerate(lines) if name in line and re.search(pattern, line[:500])]:
            return found
    return []


def _block(lines: list[str], start: int) -> list[str]:
    depth, stop, quotes = _indent(lines[start]), start + 1, len(_LONG_QUOTE.findall(lines[start]))
    while stop < len(lines) and (quotes % 2 or _indent(lines[stop]) > depth or lines[stop].strip()[:1] in "{)"):
        quotes += len(_LONG_QUOTE.findall(lines[stop]))
        stop += 1
    return lines[start:stop]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


@lru_cache(maxsize=256)
def _committed(root: Path, kind: str, name: str) -> str:
    return _git(root, "cat-file", kind, name)


def _git(root: Path, *arguments: str) -> str:
    # A Git hook that runs us has variables that point Git elsewhere. A read takes no lock, and fetches nothing.
    environ = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environ |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "LC_ALL": "C"}
    command = ["git", "-C", str(root), "-c", "core.fsmonitor=false", *arguments]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=20, env=environ)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unchecked("Git cannot be run") from error
    if done.returncode:
        raise Unchecked(f"Git says: {done.stderr.decode(errors='replace').strip().partition(chr(10))[0][:200]}")
    return done.stdout.decode(errors="replace")
