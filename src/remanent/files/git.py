"""Reading a repository. Only `run` needs Git: the rest reads its files, as a hook has no time to start it."""

import os
import re
from pathlib import Path

from remanent.patterns import regex

_LONGEST_PATH = 4096
_REMOTE = regex(r'^\s*\[remote "([^"]+)"\][^\[]*?^\s*url\s*=\s*([^\n]+?)\s*$', re.MULTILINE | re.IGNORECASE)
_BEFORE_COMMENT = regex(r'(?:"[^"]*"|[^"#;])*')
_ADDRESS = regex(
    r"(?:[a-z+]+://(?:[^/]*@)?(?P<host>[^/:]+)(?::\d*)?/|(?:[^/@]+@)?(?P<scp>[^/:]{2,}):(?!//))(?P<path>.+)"
)


class Failed(Exception):
    """Git could not be run, or reported an error."""


def run(root: Path, *arguments: str) -> bytes:
    import subprocess

    # Drop GIT_* variables: inside a Git hook they can point at another repository. Do not take locks or fetch objects.
    environ = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environ |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "LC_ALL": "C"}
    command = ["git", "-C", str(root), "-c", "core.fsmonitor=false", "-c", "log.showSignature=false", *arguments]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=20, env=environ)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failed("Git cannot be run") from error
    if done.returncode:
        raise Failed(f"Git says: {done.stderr.decode(errors='replace').strip().partition(chr(10))[0][:200]}")
    return done.stdout


def head_mark(root: Path) -> str:
    """Return a text that changes whenever the worktree's HEAD does."""
    pointer = read(root / ".git")
    own = root / (pointer.removeprefix("gitdir:").strip() if pointer.startswith("gitdir:") else ".git")
    shared, head = own / read(own / "commondir").strip(), read(own / "HEAD")
    if not head.startswith("ref:"):
        return head
    ref = head.removeprefix("ref:").strip()
    if loose := read(shared / ref).strip():
        return loose
    packed = re.search(rf"^(\w+) {re.escape(ref)}$", read(shared / "packed-refs"), re.MULTILINE)
    tables = read(own / "reftable/tables.list") + read(shared / "reftable/tables.list")
    return packed[1] if packed else tables


def git_folder(folder: Path) -> Path | None:
    """Return the Git directory that all of the repository's worktrees share, or None outside a repository."""
    return _repository(folder)[1]


def worktree(folder: Path) -> Path | None:
    """Return the root of the worktree that contains a folder, or None outside a repository."""
    return _repository(folder)[0]


def superproject(folder: Path) -> Path | None:
    """Return the worktree that has this folder's repository as a submodule."""
    inner = worktree(folder)
    if inner is None or (outer := worktree(inner.parent)) is None or outer == inner:
        return None
    paths = re.findall(r'^\s*path\s*=\s*"?(.+?)"?\s*$', read(outer / ".gitmodules"), re.MULTILINE)
    return outer if inner.relative_to(outer).as_posix() in paths else None


def remote(git: Path) -> list[str]:
    """Return the address of `origin`, or else of the first remote, in one form for HTTPS and SSH.

    If a comment follows it, return it also with the comment, which stores of format 1 took for part of the address.
    """
    remotes = dict(reversed(_REMOTE.findall(read(git / "config"))))
    line = remotes.get("origin") or remotes[min(remotes)] if remotes else ""
    url = found[0].strip().replace('"', "") if (found := _BEFORE_COMMENT.match(line)) else ""
    return [_normalise(one, git.parent) for one in dict.fromkeys([url, line.strip('"')]) if url]


def real(path: Path) -> Path:
    """Resolve a path from a transcript, which may be too long to walk up, or have a loop that `resolve` rejects."""
    return Path(os.path.realpath(str(path)[:_LONGEST_PATH]))


def read(path: Path) -> str:
    """Return a file's text, or "" on failure: most files tried do not exist, and an unreadable one marks no project."""
    try:
        return path.read_text(encoding="utf-8", errors="surrogateescape")
    except OSError:
        return ""


def _repository(folder: Path) -> tuple[Path | None, Path | None]:
    folder = real(folder)
    for parent in (folder, *folder.parents):
        marker = parent / ".git"
        if (pointer := read(marker)).startswith("gitdir:"):
            marker = parent / pointer.removeprefix("gitdir:").strip()
        if read(marker / "HEAD"):
            return parent, real(marker / read(marker / "commondir").strip())
    return None, None


def _normalise(url: str, base: Path) -> str:
    """Reduce a remote's URL to one form, with or without credentials, a port or `.git`."""
    if match := _ADDRESS.fullmatch(url.lower()):
        return f"{match['host'] or match['scp']}/{match['path'].strip('/').removesuffix('.git')}"
    return real(base / url.removeprefix("file://")).as_posix().removesuffix(".git").rstrip("/")
