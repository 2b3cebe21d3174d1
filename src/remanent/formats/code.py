"""Code anchors, written path#symbol@commit, and what has become of the code that they name."""

import os
import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Literal

Fate = Literal["code_gone", "code_rewritten"]

_ANCHOR = re.compile(r"`?(?P<path>[^#\n`]+?)(?:#(?P<symbol>[\w.:$#-]+))?(?:@(?P<commit>[0-9a-f]{7,64}))?`?")
_DECLARES = "def|class|fn|func|function|struct|enum|trait|impl|interface|type|module|const|let|var|val|static|define"
_SURVIVING = 0.5
"""Code is largely rewritten once less than this share of its lines is left."""
_LARGEST = 4 << 20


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

    def fate(self, anchor: Anchor) -> Fate | None:
        """None if the code stands. Raises `Unchecked`."""
        try:
            path = self.locate(anchor)
        except Unchecked:  # with no history, a file that has moved cannot be told from one that is gone
            return "code_gone"
        try:
            file = (self.root / path).resolve()
            if not file.is_relative_to(self.root) or not file.exists():
                return "code_gone"
            if not file.is_file() or file.stat().st_size > _LARGEST:
                return None
            now = definition(file.read_bytes().decode(errors="replace"), anchor.symbol)
        except (OSError, RuntimeError) as error:
            raise Unchecked(f"{path} cannot be read") from error
        if now is None:
            return "code_gone"
        then = definition(self.committed(anchor), anchor.symbol) if anchor.commit else None
        before, after = (Counter(filter(None, ("".join(re.findall(r"\w+", x)) for x in c or ()))) for c in (then, now))
        return "code_rewritten" if (before & after).total() < _SURVIVING * before.total() else None

    def committed(self, anchor: Anchor) -> str:
        return _committed(self.root, "blob", f"{anchor.commit}:{anchor.path}")


def definition(source: str, symbol: str | None) -> list[str] | None:
    """The lines that define a symbol, found by indentation so that it suits most languages. `A.b` is b within A."""
    lines = source.splitlines()
    for name in filter(None, re.split(r"[.:#]+", symbol or "")):
        word = rf"(?<![\w$]){re.escape(name)}(?![\w$])"
        patterns = (
            rf"\b(?:{_DECLARES})\s+(?:\([^)]*\)\s*)?\*?{word}",
            rf"^[\w\s*&:<>\[\],]*{word}\s*\([^;]*(?:[{{,(]|\)\s*)$",
            rf"""^\s*["']?{word}["']?\s*[=:]""",
        )
        found = next((i for p in patterns for i, line in enumerate(lines) if re.search(p, line[:500])), None)
        if found is None:
            if name != re.split(r"[.:#]+", symbol or "")[-1]:  # Go and C++ define a method outside its type
                continue
            return None
        depth = _indent(lines[found])
        stop = found + 1
        while stop < len(lines) and (_indent(lines[stop]) > depth or lines[stop].strip()[:1] in "{)"):
            stop += 1
        lines = lines[found:stop] if (symbol or "").endswith(name) else lines[found:]
    return lines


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
