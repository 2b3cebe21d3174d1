"""Describing a folder as a checkout, and finding the folders of a project that need no `bind`."""

import json
import os
import socket
from pathlib import Path

from remanent.capabilities.folders import proof_folder
from remanent.capabilities.folders.proof_folder import Folder
from remanent.errors import InvalidArgument
from remanent.files import project
from remanent.model.callers import Caller
from remanent.store.checkouts import Checkout
from remanent.store.database import Transaction


def describe(tx: Transaction, path: Path, space: str, bound_at: int = 0) -> Checkout:
    """A checkout that has not been read yet."""
    path = path.resolve()
    if not str(path).isprintable():
        raise InvalidArgument("The folder's path has characters that cannot be stored.", "Rename it.")
    host, root = socket.gethostname(), project.worktree(path)
    return Checkout(
        # One file's store is on one machine, whatever that is called today.
        id=int.from_bytes(tx.keyed("checkout", host if tx.is_shared else "", str(path))[:8]) >> 1,
        space=space,
        path=str(path),
        host=host if tx.is_shared else "",
        project=project.default_spaces(root)[0] if root else None,
        place=path.relative_to(root).as_posix() if root else None,
        bound_at=bound_at,
    )


def faults_of(checkout: Checkout) -> list[str]:
    return [f"{Path(checkout.path, path)} {fault}." for path, fault in json.loads(checkout.faults)]


def would_hide(new: Checkout, old: Checkout) -> bool:
    """An empty folder cannot take the place of one that has files, unless it is the same one in another worktree."""
    is_twin = new.project is not None and (new.project, new.place) == (old.project, old.place)
    return not is_twin and not Folder(Path(new.path)).look().stamps and bool(Folder(Path(old.path)).look().stamps)


def unbound(caller: Caller) -> list[Path]:
    """The folders of the caller's project that need no `bind`."""
    root = project.worktree(caller.project) if caller.project else None
    if not (root and caller.project):
        return []
    above = [
        folder
        for folder in (caller.project.resolve(), *caller.project.resolve().parents)
        if folder.is_relative_to(root)
    ]
    found = [folder / name for folder in above for name in proof_folder.NAMES]
    return [path for path in found if os.path.isdir(path) and not path.is_symlink()]  # noqa: PTH112
