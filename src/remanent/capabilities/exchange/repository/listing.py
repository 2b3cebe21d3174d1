"""Which of a worktree's files are documents, and cheap signs that one has changed."""

import hashlib
import os
import re
import stat
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from remanent.capabilities.exchange.documents import IGNORED_NAMES
from remanent.capabilities.exchange.items import Skipped
from remanent.capabilities.exchange.sources import TEXT
from remanent.files import git, project
from remanent.patterns import regex
from remanent.store.checkouts import Checkout

COMMITS = ":commits"
"""The history counts as one more file, with this path."""
NOT_A_DOCUMENT = "a file that is not a document"

_OTHERS_FOLDERS = {*IGNORED_NAMES, "vendor", "third_party", "fixtures", "testdata", "__snapshots__", "site-packages"}
_READ_THOUGH_HIDDEN = (".github", ".claude", ".cursor", ".adr")
_NOT_PROSE = regex(
    r"(?:^|/)(?:(?:requirements|constraints)\b.*\.txt|(?:cmakelists|robots)\.txt|(?:licen[cs]e|copying)\b[^/]*"
    r"|(?:[^/]*[_-])?template\.\w+|issue_template/.*)$",
    re.I,
)
_SETTLED_NANOSECONDS = 50_000_000


def documents(root: Path, places: Sequence[str], others: Sequence[str], skipped: Skipped) -> list[str]:
    """Return the documents at or below these places that Git does not ignore. `others` are folders to pass over."""
    wanted = [f":(literal){place}" for place in places if "" not in places]
    listed = git.run(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *wanted)

    @cache
    def why_not(folder: str) -> str | None:
        parent, _, name = folder.rpartition("/")
        if os.path.lexists(root / folder / project.OPT_OUT):
            return "a file in a folder that has opted out"
        if folder in places or not folder:
            return None
        is_hidden = name.startswith(".") and name not in _READ_THOUGH_HIDDEN
        is_others = is_hidden or name in _OTHERS_FOLDERS or folder in others
        return "a file in a hidden, vendored or bound folder" if is_others else why_not(parent)

    found = []
    for path in filter(None, dict.fromkeys(listed.decode(errors="surrogateescape").split("\0"))):
        is_named = path in places
        if not path.lower().endswith(TEXT) or (_NOT_PROSE.search(path) and not is_named):
            skipped[NOT_A_DOCUMENT] += 1
        elif not path.isprintable():
            skipped["a file whose name is not text"] += 1
        elif not is_named and (reason := why_not(path.rpartition("/")[0])):
            skipped[reason] += 1
        else:
            found.append(path)
    return found + [COMMITS] * ("" in places)


def file_number(checkout: Checkout, path: str) -> int:
    """Return the number by which the manifest knows a file, which keeps the file's name out of it."""
    return _number(f"{checkout.project}\0{checkout.space}\0{path}".encode(errors="replace"))


def stamp(root: str, path: str) -> str | None:
    """Return a text that changes when the file does, or None if there is no such file.

    A file that has only just changed may change again within one tick of the clock. It gets "", which matches nothing.
    """
    if path == COMMITS:
        return git.head_mark(Path(root)) or "none"
    try:
        status = os.lstat(f"{root}/{path}")
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode):  # a link could lead out of the repository
        return None
    is_settled = abs(time.time_ns() - status.st_ctime_ns) > _SETTLED_NANOSECONDS
    return f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_size}" * is_settled


def ignore_rules(root: str, folder: str) -> int:
    """Return a hash of the `.gitignore` files that apply to a folder."""
    own = git.read(Path(root, folder, ".gitignore"))
    above = ignore_rules(root, folder.rpartition("/")[0]) if folder else git.read(Path(root, ".git/info/exclude"))
    return _number(f"{above}\0{own}".encode(errors="replace"))


def content(root: str, path: str) -> int:
    """Return a hash of a file's bytes, or 0 if they cannot be read."""
    if path == COMMITS:
        return _number(git.head_mark(Path(root)).encode())
    try:
        with Path(root, path).open("rb") as file:
            return _number(hashlib.file_digest(file, "sha256").digest())
    except OSError:
        return 0


def neighbours(root: str, folder: str) -> int:
    """Return a hash that changes with any file in a folder, since one decision's file can replace another's."""
    try:
        with os.scandir(Path(root, folder)) as entries:
            stats = {entry.name: entry.stat(follow_symlinks=False) for entry in entries}
    except OSError:
        return 0
    return _number(repr(sorted((name, one.st_ctime_ns, one.st_size) for name, one in stats.items())).encode())


def _number(data: bytes) -> int:
    return int.from_bytes(hashlib.sha256(data).digest()[:7]) + 1
