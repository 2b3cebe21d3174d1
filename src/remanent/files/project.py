"""The space of the Git project that a folder lies in. Git's own files are read, so Git need not be installed."""

import hashlib
import os
import re
from pathlib import Path

from remanent.model.spaces import PERSONAL

OPT_OUT = ".remanent-off"

_LONGEST_PATH = 4096
_REMOTE = re.compile(r'^\s*\[remote "([^"]+)"\][^\[]*?^\s*url\s*=\s*"?([^"\n]+?)"?\s*$', re.MULTILINE | re.IGNORECASE)
_ADDRESS = re.compile(
    r"(?:[a-z+]+://(?:[^/]*@)?(?P<host>[^/:]+)(?::\d*)?/|(?:[^/@]+@)?(?P<scp>[^/:]{2,}):(?!//))(?P<path>.+)"
)


def conversation_spaces(folder: Path) -> list[str]:
    """Where a conversation in this folder is stored, and then what else it reads.

    A project's space is its name and a hash of its remote, else of its path: clones, worktrees and subfolders agree,
    and namesakes differ. What it remembered before it had a remote is still read. A folder outside any Git project is a
    project of its own.
    """
    git = git_folder(folder)
    if git is None:
        return [_space(_real(folder).as_posix()), PERSONAL]
    identities = [(git.parent if git.name == ".git" else git).as_posix()]
    if remotes := dict(reversed(_REMOTE.findall(_read(git / "config")))):
        identities.insert(0, _normalise(remotes.get("origin") or remotes[min(remotes)], git.parent))
    return [*map(_space, identities), PERSONAL]


def default_spaces(folder: Path) -> list[str]:
    """The same for what is remembered on purpose, which outside any Git project goes to `personal`."""
    spaces = conversation_spaces(folder)
    return spaces if git_folder(folder) or not os.path.isdir(folder) else spaces[::-1]  # noqa: PTH112 - never raises


def opted_out(folder: Path) -> bool:
    """Whether the folder, one above it, or its repository's main worktree holds the marker."""
    return opted_out_since(folder) is not None


def opted_out_since(folder: Path) -> float | None:
    """When the oldest such marker was written."""
    folder, git = _real(folder), git_folder(folder)
    markers = [parent / OPT_OUT for parent in (folder, *folder.parents, *([git.parent] if git else ()))]
    return min((marker.lstat().st_mtime for marker in markers if os.path.lexists(marker)), default=None)


def _space(identity: str) -> str:
    name = re.sub(r"[^\w.-]+", "-", identity.rpartition("/")[2].lower()).strip(".-")[:40] or "project"
    return f"{name}-{hashlib.sha256(identity.encode(errors='surrogateescape')).hexdigest()[:8]}"


def git_folder(folder: Path) -> Path | None:
    """The folder that all of a repository's worktrees share."""
    return _repository(folder)[1]


def worktree(folder: Path) -> Path | None:
    """The top of the worktree that a folder lies in."""
    return _repository(folder)[0]


def _repository(folder: Path) -> tuple[Path | None, Path | None]:
    folder = _real(folder)
    for parent in (folder, *folder.parents):
        marker = parent / ".git"
        if (pointer := _read(marker)).startswith("gitdir:"):
            marker = parent / pointer.removeprefix("gitdir:").strip()
        if _read(marker / "HEAD"):
            return parent, _real(marker / _read(marker / "commondir").strip())
    return None, None


def _normalise(url: str, base: Path) -> str:
    """The same for HTTPS and SSH, with or without credentials, a port or `.git`."""
    if match := _ADDRESS.fullmatch(url.lower()):
        return f"{match['host'] or match['scp']}/{match['path'].strip('/').removesuffix('.git')}"
    return _real(base / url.removeprefix("file://")).as_posix().removesuffix(".git").rstrip("/")


def _real(path: Path) -> Path:
    """A transcript may name any path: one that loops, which `resolve` refuses, or one too long to walk up."""
    return Path(os.path.realpath(str(path)[:_LONGEST_PATH]))


def _read(path: Path) -> str:
    """Most of the files that are tried here do not exist, and one that cannot be read marks no project."""
    try:
        return path.read_text(encoding="utf-8", errors="surrogateescape")
    except OSError:
        return ""
