"""Building the `Checkout` for a folder, and finding the project folders that are bound automatically."""

import json
import os
import socket
from pathlib import Path

from remanent.capabilities.folders import proof_folder
from remanent.capabilities.folders.proof_folder import Folder
from remanent.errors import InvalidArgument
from remanent.files import git, project
from remanent.model.callers import Caller
from remanent.store.checkouts import Checkout
from remanent.store.database import Transaction


def checkout_for(tx: Transaction, path: Path, space: str, home: Path, bound_at: int = 0) -> Checkout:
    """Build a `Checkout` for a folder, without reading its files."""
    path = path.resolve()
    if not str(path).isprintable():
        raise InvalidArgument("The folder's path has characters that cannot be stored.", "Rename it.")
    host, root = socket.gethostname(), git.worktree(path)
    return Checkout(
        # A SQLite store is used from one machine, so leave out the host name, which can change.
        id=int.from_bytes(tx.keyed_hash("checkout", host if tx.is_shared else "", str(path))[:8]) >> 1,
        space=space,
        path=str(path),
        host=host if tx.is_shared else "",
        project=project.own_spaces(root, home)[0] if root else None,
        place=path.relative_to(root).as_posix() if root else None,
        bound_at=bound_at,
    )


def faults_of(checkout: Checkout) -> list[str]:
    return [f"{Path(checkout.path, path)} {fault}." for path, fault in json.loads(checkout.faults)]


def would_hide(new: Checkout, old: Checkout) -> bool:
    """Return whether binding `new` would hide the records of `old`, because `new` is empty and `old` has files.

    The same folder in another worktree of the project is exempt.
    """
    is_twin = new.project is not None and (new.project, new.place) == (old.project, old.place)
    return not is_twin and not Folder(Path(new.path)).scan().stamps and bool(Folder(Path(old.path)).scan().stamps)


def auto_bound_folders(caller: Caller) -> list[Path]:
    """Return the `.remanent` and `.flatbread-proof` folders from the caller's folder up to the project's root.

    These are bound automatically, without `bind`.
    """
    root = git.worktree(caller.project) if caller.project else None
    if not (root and caller.project):
        return []
    above = [
        folder
        for folder in (caller.project.resolve(), *caller.project.resolve().parents)
        if folder.is_relative_to(root)
    ]
    found = [folder / name for folder in above for name in proof_folder.NAMES]
    return [path for path in found if os.path.isdir(path) and not path.is_symlink()]  # noqa: PTH112
