"""The spaces of the project that contains a folder.

A repository gets a random id in its Git directory, which moves with it. Under that id, the home folder lists every
space that the repository has had, and marks the space of its path as taken.
"""

import hashlib
import logging
import os
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from remanent.files import git
from remanent.model.spaces import PERSONAL

log = logging.getLogger("remanent")

OPT_OUT = ".remanent-off"
_ID_FILE = "remanent-id"


def conversation_spaces(folder: Path, home: Path) -> list[str]:
    """Return the space that stores a conversation in this folder, followed by the other spaces that it reads.

    A project's space is its name and a hash of its remote, or of its first path if it has no remote. So clones,
    worktrees and subfolders share a space, and namesakes do not. It also reads the spaces that it had before, and
    those of a project whose submodule it is. A folder outside any Git project counts as a project of its own.
    """
    outer = git.superproject(folder)
    return list(
        dict.fromkeys([*own_spaces(folder, home), *(conversation_spaces(outer, home) if outer else [PERSONAL])])
    )


def own_spaces(folder: Path, home: Path) -> list[str]:
    """Return the project's present space, and then those that it had before."""
    known = home / "projects"
    if repository := git.git_folder(folder):
        return _spaces_of(repository, known)
    # A folder that is gone may have been the repository that took this path's space.
    return [next(one for one in _path_spaces(git.real(folder)) if not (_is_folder(folder) and git.read(known / one)))]


def default_spaces(folder: Path, home: Path) -> list[str]:
    """Like `conversation_spaces`, but for explicit writes, which go to `personal` outside any Git project."""
    spaces = conversation_spaces(folder, home)
    return spaces if git.git_folder(folder) or not _is_folder(folder) else spaces[::-1]


def is_project_space(space: str) -> bool:
    return bool(re.fullmatch(r"[\w.-]+-[0-9a-f]{8}", space))


def opted_out(folder: Path) -> bool:
    """Return whether the folder, one above it, or its repository's main worktree has an `OPT_OUT` file."""
    return opted_out_since(folder) is not None


def opted_out_since(folder: Path) -> float | None:
    """Return the modification time of the oldest `OPT_OUT` file that applies to the folder, or None."""
    folder, repository = git.real(folder), git.git_folder(folder)
    markers = [parent / OPT_OUT for parent in (folder, *folder.parents, *([repository.parent] if repository else ()))]
    return min((marker.lstat().st_mtime for marker in markers if os.path.lexists(marker)), default=None)


def _spaces_of(repository: Path, known: Path) -> list[str]:
    by_remote = [_space(address) for address in git.remote(repository)]
    root = repository.parent if repository.name == ".git" else repository
    try:
        id = _id_of(repository, known)
        listed = git.read(known / id)
        spaces = listed.splitlines()[1:] or [
            next(one for one in _path_spaces(root) if _write_once(known / one, id) == id)
        ]
        spaces = list(dict.fromkeys([*by_remote, *spaces]))
        if listed != (text := "\n".join([str(repository), *spaces])):
            _draft(known / id, text).replace(known / id)
    except OSError as error:  # a read-only checkout or home folder
        log.debug("The project is known by its present remote and path alone: %s", error)
        return [*by_remote, next(_path_spaces(root))]
    return spaces


def _id_of(repository: Path, known: Path) -> str:
    """Return the repository's id. A copy, whose original is still in its place, gets one of its own."""
    id = git.read(marker := repository / _ID_FILE)
    if re.fullmatch("[0-9a-f]{32}", id):
        seen_at = git.read(known / id).partition("\n")[0]
        if not seen_at or Path(seen_at) == repository or git.read(Path(seen_at, _ID_FILE)) != id:
            return id
    if id:
        marker.unlink(missing_ok=True)
    return _write_once(marker, os.urandom(16).hex())


def _write_once(path: Path, text: str) -> str:
    """Write a file unless it exists, and return its text. A client starts its hook and its server at the same time."""
    draft = _draft(path, text)
    try:
        with suppress(FileExistsError):
            path.hardlink_to(draft)
    finally:
        draft.unlink()
    return git.read(path)


def _draft(path: Path, text: str) -> Path:
    for folder in (path.parent.parent, path.parent):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{os.getpid()}-{threading.get_ident()}")
    draft.write_text(text, encoding="utf-8", errors="surrogateescape")
    return draft


def _path_spaces(path: Path) -> Iterator[str]:
    """Yield the space of the first project at a path, then that of the second, and so on."""
    return (_space(path.as_posix(), f"#{number}" * (number > 1)) for number in count(1))


def _space(identity: str, suffix: str = "") -> str:
    name = re.sub(r"[^\w.-]+", "-", identity.rpartition("/")[2].lower()).strip(".-")[:40] or "project"
    return f"{name}-{hashlib.sha256((identity + suffix).encode(errors='surrogateescape')).hexdigest()[:8]}"


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 - never raises
