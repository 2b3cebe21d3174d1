"""Finding the Git project that contains a folder, and its space, by reading Git's files: Git need not be installed."""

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
    """Return the space that stores a conversation in this folder, followed by the other spaces that it reads.

    A project's space is its name and a hash of its remote, or of its path if it has no remote. So clones, worktrees and
    subfolders share a space, and unrelated projects with the same name do not. The space that a project had before it
    got a remote is still read. A folder outside any Git project counts as a project of its own.
    """
    git = git_folder(folder)
    if git is None:
        return [_space(_real(folder).as_posix()), PERSONAL]
    identities = [(git.parent if git.name == ".git" else git).as_posix()]
    if remotes := dict(reversed(_REMOTE.findall(_read(git / "config")))):
        identities.insert(0, _normalise(remotes.get("origin") or remotes[min(remotes)], git.parent))
    return [*map(_space, identities), PERSONAL]


def default_spaces(folder: Path) -> list[str]:
    """Like `conversation_spaces`, but for explicit writes, which go to `personal` outside any Git project."""
    spaces = conversation_spaces(folder)
    return spaces if git_folder(folder) or not os.path.isdir(folder) else spaces[::-1]  # noqa: PTH112 - never raises


def opted_out(folder: Path) -> bool:
    """Return whether the folder, one above it, or its repository's main worktree has an `OPT_OUT` file."""
    return opted_out_since(folder) is not None


def opted_out_since(folder: Path) -> float | None:
    """Return the modification time of the oldest `OPT_OUT` file that applies to the folder, or None."""
    folder, git = _real(folder), git_folder(folder)
    markers = [parent / OPT_OUT for parent in (folder, *folder.parents, *([git.parent] if git else ()))]
    return min((marker.lstat().st_mtime for marker in markers if os.path.lexists(marker)), default=None)


def _space(identity: str) -> str:
    name = re.sub(r"[^\w.-]+", "-", identity.rpartition("/")[2].lower()).strip(".-")[:40] or "project"
    return f"{name}-{hashlib.sha256(identity.encode(errors='surrogateescape')).hexdigest()[:8]}"


def git_folder(folder: Path) -> Path | None:
    """Return the Git directory that all of the repository's worktrees share, or None outside a repository."""
    return _repository(folder)[1]


def worktree(folder: Path) -> Path | None:
    """Return the root of the worktree that contains a folder, or None outside a repository."""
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
    """Reduce a remote's URL to one form for HTTPS and SSH, with or without credentials, a port or `.git`."""
    if match := _ADDRESS.fullmatch(url.lower()):
        return f"{match['host'] or match['scp']}/{match['path'].strip('/').removesuffix('.git')}"
    return _real(base / url.removeprefix("file://")).as_posix().removesuffix(".git").rstrip("/")


def _real(path: Path) -> Path:
    """Resolve a path from a transcript, which may be too long to walk up, or have a loop that `resolve` rejects."""
    return Path(os.path.realpath(str(path)[:_LONGEST_PATH]))


def _read(path: Path) -> str:
    """Return a file's text, or "" on failure: most files tried do not exist, and an unreadable one marks no project."""
    try:
        return path.read_text(encoding="utf-8", errors="surrogateescape")
    except OSError:
        return ""
