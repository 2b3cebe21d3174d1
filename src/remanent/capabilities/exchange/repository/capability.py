"""When a followed repository is looked at: before a read, in the background, and just before a file is quoted."""

import posixpath
import socket
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from remanent.background.supervisor import Job
from remanent.core.call import Call
from remanent.core.capability import Capability
from remanent.core.engine import Engine
from remanent.core.erasure import tombstones
from remanent.core.reader import Reader
from remanent.core.writing.writer import Writer
from remanent.errors import Conflict, DepthExceeded, Forbidden, GuardDenied, Outdated, QuotaExceeded, Unavailable
from remanent.files import git, project
from remanent.model import spaces
from remanent.model.callers import FOLDER
from remanent.model.policy import Hold
from remanent.store import checkouts
from remanent.store.checkouts import Checkout
from remanent.store.database import Transaction
from remanent.store.rows import RecordRow

_MANY_FILES, _REST = 1000, 20
"""A scan of more files than this is followed by a rest of this many times its length."""
_WAIT_SECONDS = 2.0
_REFUSALS = (Unavailable, Forbidden, GuardDenied, QuotaExceeded, DepthExceeded, Hold, git.Failed)


@dataclass
class _Watch:
    """What this process knows of one checkout."""

    rests_until: float = 0
    outdated: dict[int, str | None] = field(default_factory=dict)
    """The files that are known to have changed, with their paths. None stands for a change that needs a full scan."""
    warnings: list[str] = field(default_factory=list)


def checkout_at(tx: Transaction, root: Path, like: Checkout) -> Checkout:
    """Return the checkout of a worktree, for the same space, project and paths as `like`."""
    host = socket.gethostname() if tx.is_shared else ""
    id = int.from_bytes(tx.keyed_hash("worktree", host, like.space, str(like.project), str(root))[:8]) >> 1
    return replace(like, id=id, path=str(root), host=host)


class RepositoryCapability(Capability):
    tables = ("followed",)

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._watches: dict[int, _Watch] = {}
        self._due: dict[int, tuple[Call, Checkout]] = {}
        self._job = Job("scan of documents", self._scan_those_due, 1, inherited=False)

    def checkouts(self, call: Call, *, force: bool) -> list[Checkout]:
        with self.engine.database.read() as tx:
            known = checkouts.known(tx, followed=True)
            chosen = self._choose(tx, call, known) if known else []
        is_read = self._is_a_read(call)
        for place, (checkout, sibling) in enumerate(chosen):
            concerns_call = spaces.overlap([checkout.space], call.named or call.caller.defaults)
            may_look = (concerns_call or force) and call.caller.may("read", checkout.space) and checkout.is_here
            if sibling and not (may_look and self._begin(call, checkout, sibling)):
                chosen[place] = sibling, None
                continue
            watch = self._watches.setdefault(checkout.id, _Watch())
            is_due = may_look and is_read and (force or time.monotonic() >= watch.rests_until)
            if is_due and not call.caller.is_hook:
                self._refresh(call, checkout, None)
            elif watch.outdated:
                paths = list(watch.outdated.values())
                self._refresh(call, checkout, None if None in paths else list(filter(None, paths)))
            elif may_look and call.caller.is_hook and self.engine.indexer.is_running:
                self._due[checkout.id] = call.for_bookkeeping(), checkout
                self.engine.supervisor.start(self._job)
            checkout.hidden = tuple(watch.outdated)
            call.degraded += watch.warnings if may_look and is_read else []
        return [checkout for checkout, _ in chosen]

    def check_followed(self, r: Reader, rows: Sequence[RecordRow]) -> None:
        from remanent.capabilities.exchange.repository import listing

        here = {c.id: c for c in r.call.checkouts or () if c.follows and c.is_here}
        if not (here and r.tx.view and self._is_a_read(r.call)) or isinstance(r, Writer):
            return
        uris = {row.id: row.source_uri or "" for row in rows}
        files = {
            (checkout, file): (uris[id], *signs)
            for id, checkout, file, *signs in r.tx.rows(
                "SELECT m.id, m.checkout, m.file, f.stamp, f.content, f.ignores, f.neighbours FROM manifest m"
                " JOIN followed f ON f.checkout = m.checkout AND f.file = m.file WHERE m.id IN ?",
                [list(uris)],
            )
            if checkout in here
        }
        changed = []
        for (checkout, file), (uri, stamp, content, ignores, neighbours) in files.items():
            root, path = here[checkout].path, listing.COMMITS if uri.startswith("git:") else uri
            if listing.file_number(here[checkout], path) != file:  # a secret in its name was masked
                continue
            may_be_ignored = ignores != listing.ignore_rules(root, posixpath.dirname(path))
            now = None if may_be_ignored else listing.stamp(root, path)
            is_same = now is not None and ((now and now == stamp) or listing.content(root, path) == content)
            if not is_same or (
                neighbours is not None and neighbours != listing.neighbours(root, posixpath.dirname(path))
            ):
                # A file that is gone may have been renamed. Only a full scan tells that, or what is ignored.
                self._watches.setdefault(checkout, _Watch()).outdated[file] = None if now is None else path
                changed.append(path)
        if changed:
            raise Outdated(f"{changed[0]} keeps changing.", "Try again.")

    def on_transition(self, w: Writer, row: RecordRow) -> None:
        if row.is_followed:
            raise Conflict(f"The state of {row.id} comes from {row.source_uri}.", "Change the status in that file.")

    def on_erase(self, w: Writer, rows: Sequence[RecordRow]) -> None:
        from remanent.capabilities.exchange.repository.intake import erased_mark

        if not (followed := [row for row in rows if row.is_followed]):
            return
        tombstones.add(w, {erased_mark(w.tx, row.space, row.text): row.chain for row in followed})
        w.tx.rows("DELETE FROM manifest WHERE id IN ?", [[row.id for row in followed]])
        for checkout in checkouts.known(w.tx, followed=True):
            left = "SELECT 1 FROM manifest WHERE checkout = ? AND standing IS NOT NULL LIMIT 1"
            if any(row.space == checkout.space for row in followed) and not w.tx.value(left, [checkout.id]):
                checkouts.drop(w.tx, checkout)

    def _is_a_read(self, call: Call) -> bool:
        registry = self.engine.registry
        return call.operation in registry and registry[call.operation].access == "read"

    def _choose(self, tx: Transaction, call: Call, known: list[Checkout]) -> list[tuple[Checkout, Checkout | None]]:
        """Choose one checkout of each repository: the caller's worktree, else the one that was imported last.

        A worktree that the store does not know yet comes with a known one.
        """
        root = git.worktree(call.caller.project) if call.caller.project else None
        names = project.own_spaces(root, self.engine.settings.home) if root else []
        by_id = {checkout.id: checkout for checkout in known}
        chosen: dict[tuple[str, str | None], tuple[Checkout, Checkout | None]] = {}
        for checkout in sorted(known, key=lambda checkout: not checkout.is_here):
            if (key := (checkout.space, checkout.project)) not in chosen:
                chosen[key] = checkout, None
                if root and checkout.project in names and str(root).isprintable():
                    own = checkout_at(tx, root, replace(checkout, bound_at=checkout.bound_at - 1))
                    chosen[key] = (by_id[own.id], None) if own.id in by_id else (own, checkout)
        return list(chosen.values())

    def _begin(self, call: Call, checkout: Checkout, sibling: Checkout) -> bool:
        from remanent.capabilities.exchange.repository.intake import Intake

        try:
            with call.write_from_files("import", asked_for=False, wait=_WAIT_SECONDS) as w:
                for gone in checkouts.known(w.tx, followed=True):
                    is_gone = gone.host == checkout.host and gone.id != sibling.id and not gone.is_here
                    if is_gone and (gone.space, gone.project) == (checkout.space, checkout.project):
                        checkouts.drop(w.tx, gone)
                Intake(checkout).begin(w.acting_as(FOLDER, checkout.space), sibling)
        except _REFUSALS as error:
            call.degraded.append(f"The documents are those of {sibling.path}, not of this worktree. {error}")
            return False
        return True

    def _scan_those_due(self) -> list[str]:
        warnings = []
        for id, (call, checkout) in list(self._due.items()):
            if time.monotonic() >= self._watches[id].rests_until:
                del self._due[id]
                self._refresh(call, checkout, None)
                warnings += self._watches[id].warnings
        return warnings

    def _refresh(self, call: Call, checkout: Checkout, only: Collection[str] | None) -> None:
        """Take in the changes of these files, or of all. If that is refused, their old words stay hidden."""
        from remanent.capabilities.exchange.items import batches, for_guards
        from remanent.capabilities.exchange.repository.intake import Intake
        from remanent.capabilities.exchange.repository.scan import Change, Scan

        def take(batch: list[Change], w: Writer) -> None:
            Intake(checkout).take(w.acting_as(FOLDER, checkout.space), batch)

        watch, began, writing = self._watches[checkout.id], time.monotonic(), 0.0
        outdated = list(watch.outdated)
        try:
            with self.engine.database.read() as tx:
                scan = Scan(tx, checkout)
            for batch in batches(scan.changes(only)):
                before = time.monotonic()
                if self.engine.guards and any(change.notes for change in batch):
                    shown = partial(for_guards, batch)
                    call.for_bookkeeping().ask_guards("import", [checkout.space], shown, partial(take, batch))
                with call.write_from_files("import", asked_for=False, wait=_WAIT_SECONDS) as w:
                    take(batch, w)
                writing += time.monotonic() - before
        except _REFUSALS as error:
            watch.warnings = [f"Changes in {checkout.path} do not show yet. {error}"]
        else:
            call.degraded += [reason for reason in scan.skipped if reason.startswith("Cannot read")]
            watch.warnings = []
            for file in outdated:
                watch.outdated.pop(file, None)
            if only is None and len(scan.paths) + scan.skipped.total() > _MANY_FILES:
                watch.rests_until = time.monotonic() + _REST * min(time.monotonic() - began - writing, 1)
