"""The hooks that read bound folders before a call, and write their files when a transaction commits."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from remanent.capabilities.folders import binding, proof_journal
from remanent.capabilities.folders.proof_folder import Folder
from remanent.core.call import Call
from remanent.core.capability import Capability
from remanent.core.engine import Engine
from remanent.core.writing.writer import Writer
from remanent.errors import (
    Conflict,
    Contended,
    DepthExceeded,
    Forbidden,
    GuardDenied,
    QuotaExceeded,
    Unavailable,
)
from remanent.files import git, project
from remanent.model import spaces
from remanent.model.callers import Caller
from remanent.model.kinds import EFFORT
from remanent.model.policy import Hold
from remanent.store import checkouts
from remanent.store.checkouts import Checkout
from remanent.store.database import Transaction
from remanent.store.rows import LinkRow, RecordRow

_READ_WAIT_SECONDS = 1.0
_WRITE_WAIT_SECONDS = 5.0
_INTAKE_WAIT_SECONDS = 5.0


class FoldersCapability(Capability):
    tables = ("checkouts", "manifest")

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.chosen: dict[str, Path] = {}
        """The folder that `bind` was given for each space in this process."""
        self._folders: dict[str, Folder] = {}

    @property
    def is_usable(self) -> bool:
        return EFFORT not in self.engine.unclaimed_kinds

    def has_new_checkouts(self, call: Call) -> bool:
        return self.is_usable and bool(binding.auto_bound_folders(call.caller))

    def checkouts(self, call: Call, *, force: bool, instead: Checkout | None = None) -> list[Checkout]:
        with self.engine.database.read() as tx:
            chosen, own = self._choose(tx, call.caller)
        if instead:
            chosen = [instead, *(c for c in chosen if c.space != instead.space and c.id != instead.id)]
        for checkout in (c for c in chosen if call.caller.may("read", c.space)):
            notes = []
            try:
                if checkout.is_here:
                    self._refresh(call, checkout, force=force)
                elif not checkout.host:
                    notes.append(f"{checkout.path} is gone, so its records are as they last were. `unbind` keeps them.")
            except (Unavailable, Forbidden, GuardDenied, QuotaExceeded, DepthExceeded, Hold) as error:
                if instead is checkout:
                    raise
                checkout.stamp = ""
                reason = f"{error} Run `bind` to ask for it." if isinstance(error, Hold) else error.message
                notes.append(f"Changes in {checkout.path} do not show yet. {reason}")
            concerns_call = checkout.space in own or spaces.overlap(
                [checkout.space], call.named or call.caller.defaults
            )
            if instead is checkout or concerns_call:
                call.degraded += notes
                call.faults += binding.faults_of(checkout)
        return chosen

    def use(self, call: Call, checkout: Checkout) -> None:
        """Make the call see the checkout's space through this checkout. Raise if its files cannot be loaded."""
        call.faults = []
        followed = [other for other in call.checkouts or () if other.follows]
        call.checkouts = self.checkouts(call, force=False, instead=checkout) + followed

    @contextmanager
    def committing(self, w: Writer) -> Iterator[None]:
        with ExitStack() as files:
            for checkout in _changed(w):
                files.enter_context(self._write_files(w, checkout))
            yield

    def _choose(self, tx: Transaction, caller: Caller) -> tuple[list[Checkout], set[str]]:
        """Choose one checkout for each bound space: the one in the caller's worktree, else the one bound last.

        Also return the spaces whose checkout is in the caller's worktree or was bound by this process.
        """
        known = checkouts.known(tx)
        wanted = list(self.chosen.items())
        automatic = binding.auto_bound_folders(caller)
        if (known or automatic) and caller.project and (root := git.worktree(caller.project)):
            names = project.own_spaces(root, self.engine.settings.home)
            own = [(c.space, root / c.place) for c in known if c.project in names and c.place]
            own = [(space, path) for space, path in own if path.resolve().is_relative_to(root)]
            wanted = own + wanted + [(names[0], path) for path in automatic]
        by_id = {checkout.id: checkout for checkout in known}
        chosen: dict[str, Checkout] = {}
        for space, path in wanted:
            fresh = binding.checkout_for(tx, path, space, self.engine.settings.home)
            checkout = by_id.setdefault(fresh.id, fresh)
            chosen.setdefault(checkout.space, checkout)
        own_spaces = set(chosen)
        for checkout in sorted(known, key=lambda checkout: not checkout.is_here):
            chosen.setdefault(checkout.space, checkout)
        return list(chosen.values()), own_spaces

    def _refresh(self, call: Call, checkout: Checkout, *, force: bool) -> None:
        """Load the folder's changes into the store. Raise `Unavailable` if that cannot be done now."""
        folder = self._folder(checkout)
        listing = folder.scan()
        unfinished = proof_journal.is_unfinished(folder.root)
        if listing.stamp == checkout.stamp and not (force or unfinished):
            return
        from remanent.capabilities.folders.intake import load_folder, new_in

        if self.engine.guards:
            with self.engine.database.read() as tx:
                new = new_in(tx, checkout.space, folder.files(listing)[0])
            call.for_bookkeeping().ask_guards(
                "folder",
                [checkout.space],
                (lambda: new) if new else None,
                lambda w: load_folder(w, replace(checkout), folder, listing),
            )
        asked_for = call.operation == "bind"
        with call.write_from_files("bind", asked_for=asked_for, wait=_INTAKE_WAIT_SECONDS) as w, ExitStack() as stack:
            w.changes.lock(w.tx.chain(checkout.space))
            if proof_journal.is_unfinished(folder.root):
                stack.enter_context(proof_journal.locked(folder.root, _READ_WAIT_SECONDS))
            if (now := folder.scan()).stamp != listing.stamp and self.engine.guards:
                raise Contended(f"The files in {folder.root} changed while the guards read them.", "Try again.")
            load_folder(w, checkout, folder, now)

    @contextmanager
    def _write_files(self, w: Writer, checkout: Checkout) -> Iterator[int]:
        """Write a transaction's changes to the folder, and yield the number of files written or deleted.

        The files are restored if the `with` block fails.
        """
        from remanent.capabilities.folders.intake import load_folder
        from remanent.capabilities.folders.output import Output

        if not checkout.is_here:
            raise Unavailable(
                f"The effort records of {checkout.space!r} are kept in {checkout.path}, which is not here.",
                "Work in a clone of the project, or `bind` the folder where it is now.",
            )
        folder = self._folder(checkout)
        with proof_journal.locked(folder.root, _WRITE_WAIT_SECONDS) as journal:
            listing = folder.scan()
            if listing.stamp != w.tx.value("SELECT stamp FROM checkouts WHERE id = ?", [checkout.id]):
                if not checkout.stamp:
                    raise Conflict(f"The changes in {folder.root} have not been taken in.", "Any read there says why.")
                raise Contended(f"The files in {folder.root} keep changing.", "Try again.")
            files = Output(w, checkout, folder.files(listing)[0], listing).files()
            with journal.writing(files) if files else ExitStack():
                load_folder(w, checkout, folder, folder.scan())
                yield len(files)

    def _folder(self, checkout: Checkout) -> Folder:
        return self._folders.setdefault(checkout.path, Folder(Path(checkout.path)))


def _changed(w: Writer) -> list[Checkout]:
    """Return the checkouts whose files this transaction may have to change."""
    if not w.call.checkouts:
        return []
    rows = [row for row in w.changes.touched if isinstance(row, RecordRow)]
    rows += w.rows([link.source for link in w.changes.touched if isinstance(link, LinkRow)])
    touched = {row.space for row in rows if row.in_effort and not row.private}
    return [checkout for checkout in w.call.checkouts if checkout.space in touched and not checkout.follows]
