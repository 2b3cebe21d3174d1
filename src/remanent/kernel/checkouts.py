"""Bound folders: which checkout of each a caller sees, and keeping its manifest in step with its files."""

import json
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from remanent.formats import project, proof_folder, proof_journal
from remanent.formats.proof_folder import Folder
from remanent.kernel.writer import Writer
from remanent.model.callers import Caller
from remanent.model.errors import Conflict, Contended, InvalidArgument, Unavailable
from remanent.store import manifest
from remanent.store.database import Database, Transaction
from remanent.store.manifest import Checkout

_READ_WAIT = 1.0
_WRITE_WAIT = 5.0

Admit = Callable[[list[dict[str, Any]], Callable[[Writer], object]], None]
"""Asks the guards, given the content of the new files and a way to rehearse taking them in."""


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


def is_here(checkout: Checkout) -> bool:
    """A folder that is missing from a worktree that is still there is empty, as on a branch that predates it."""
    path = Path(checkout.path)
    holder = (
        path.parents[len(Path(checkout.place).parts) - 1]
        if checkout.place not in (None, ".") and checkout.place
        else path
    )
    return checkout.host in ("", socket.gethostname()) and os.path.isdir(holder)  # noqa: PTH112 - never raises


def would_hide(new: Checkout, old: Checkout) -> bool:
    """An empty folder cannot take the place of one that has files, unless it is the same one in another worktree."""
    is_twin = new.project is not None and (new.project, new.place) == (old.project, old.place)
    return not is_twin and not Folder(Path(new.path)).look().stamps and bool(Folder(Path(old.path)).look().stamps)


class Folders:
    """What one process knows of bound folders."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.chosen: dict[str, Path] = {}
        """By space: the folders that `bind` was given in this process."""
        self._folders: dict[str, Folder] = {}

    def unbound(self, caller: Caller) -> list[Path]:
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

    def choose(self, tx: Transaction, caller: Caller) -> tuple[list[Checkout], set[str]]:
        """One checkout for each bound space: that of the caller's own worktree, else the one that was bound last.

        Also returns the spaces for which it is their own.
        """
        known = manifest.checkouts(tx)
        wanted = list(self.chosen.items())
        if caller.project and (root := project.worktree(caller.project)):
            names = project.default_spaces(root)[:-1]
            own = [(c.space, root / c.place) for c in known if c.project in names and c.place]
            own = [(space, path) for space, path in own if path.resolve().is_relative_to(root)]
            wanted = own + wanted + [(names[0], path) for path in self.unbound(caller)]
        by_id = {checkout.id: checkout for checkout in known}
        chosen: dict[str, Checkout] = {}
        for space, path in wanted:
            fresh = describe(tx, path, space)
            checkout = by_id.setdefault(fresh.id, fresh)
            chosen.setdefault(checkout.space, checkout)
        own_spaces = set(chosen)
        for checkout in sorted(known, key=lambda checkout: not is_here(checkout)):
            chosen.setdefault(checkout.space, checkout)
        return list(chosen.values()), own_spaces

    def refresh(
        self,
        checkout: Checkout,
        write: Callable[[], AbstractContextManager[Writer]],
        admit: Admit | None,
        *,
        force: bool = False,
    ) -> None:
        """Take in whatever has changed in the folder. Raises `Unavailable` if that cannot be done just now."""
        folder = self._folder(checkout)
        listing = folder.look()
        unfinished = proof_journal.is_unfinished(folder.root)
        if listing.stamp == checkout.stamp and not (force or unfinished):
            return
        from remanent.kernel.folder_intake import new_in, take_in

        if admit:
            with self._database.read() as tx:
                new = new_in(tx, checkout.space, folder.files(listing)[0])
            admit(new, lambda w: take_in(w, replace(checkout), folder, listing))
        with write() as w, ExitStack() as stack:
            w.changes.lock(w.tx.chain(checkout.space))
            if proof_journal.is_unfinished(folder.root):
                stack.enter_context(proof_journal.locked(folder.root, _READ_WAIT))
            if (now := folder.look()).stamp != listing.stamp and admit:
                raise Contended(f"The files in {folder.root} changed while the guards read them.", "Try again.")
            take_in(w, checkout, folder, now)

    @contextmanager
    def filing(self, w: Writer, checkout: Checkout) -> Iterator[int]:
        """Write a transaction's changes to the folder, and give the number of new files. Undone if the block fails."""
        from remanent.kernel.folder_intake import take_in
        from remanent.kernel.folder_output import Output

        if not is_here(checkout):
            raise Unavailable(
                f"The effort records of {checkout.space!r} are kept in {checkout.path}, which is not here.",
                "Work in a clone of the project, or `bind` the folder where it is now.",
            )
        folder = self._folder(checkout)
        with proof_journal.locked(folder.root, _WRITE_WAIT) as journal:
            listing = folder.look()
            if listing.stamp != w.tx.value("SELECT stamp FROM checkouts WHERE id = ?", [checkout.id]):
                if not checkout.stamp:
                    raise Conflict(f"The changes in {folder.root} have not been taken in.", "Any read there says why.")
                raise Contended(f"The files in {folder.root} keep changing.", "Try again.")
            files = Output(w, checkout, folder.files(listing)[0], listing).files()
            with journal.writing(files) if files else ExitStack():
                take_in(w, checkout, folder, folder.look())
                yield len(files)

    def _folder(self, checkout: Checkout) -> Folder:
        return self._folders.setdefault(checkout.path, Folder(Path(checkout.path)))
