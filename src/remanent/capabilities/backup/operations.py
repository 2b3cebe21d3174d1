"""Copying a whole store: to a backup, back from one, or to another database."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from remanent.capabilities.backup.copying import copy_store, copy_tenant
from remanent.capabilities.backup.results import BackupResult, MigrateResult, RecoverResult, RewindResult
from remanent.core import upgrade
from remanent.core.erasure import reapplying
from remanent.core.operation import Operations, operation
from remanent.core.writing.writer import Writer
from remanent.errors import Conflict, DamagedStore, InvalidArgument, NotFound, Unavailable, UnreadableInput
from remanent.files.atomic import replacing
from remanent.model import times
from remanent.model.arguments import File, Line, Space
from remanent.model.spaces import ROOT, top
from remanent.store import checkouts, journal, removals
from remanent.store.database import Transaction
from remanent.store.opening import head_bounds_for, open_database
from remanent.store.removals import Known
from remanent.store.rows import SUSPENDED, TokenRow
from remanent.store.sqlite.database import SQLiteDatabase
from remanent.store.verification import Verifier, all_chains


class Backup(Operations, family="recovery"):
    @operation("admin", example={"path": "memory-backup.db"}, on_disk=True, whole_store=True)
    def backup(self, path: File, *, overwrite: bool = False) -> BackupResult:
        """Copy the whole store, journal included, to one file, while it stays in use.

        Args:
            path: The file to write.
            overwrite: Replace the file if it exists.
        """
        with (
            replacing(Path(path), overwrite=overwrite, protected=self._call.engine.own_files()) as draft,
            closing(SQLiteDatabase(draft)) as copy,
            self._call.read() as r,
            copy.write() as target,
        ):
            copy_store(r.tx, target)
            if not r.tx.is_shared:  # every writer of a file keeps the same list, so it is whole from here on
                self._call.engine.removals.keep(r.tx)
            return BackupResult(path=str(Path(path).absolute()), **_counts(target))

    @operation(
        "admin",
        example={"path": "memory-backup.db"},
        on_disk=True,
        whole_store=True,
        needs_store=False,
        destructive=True,
    )
    def recover(self, path: File, *, space: Space | None = None) -> RecoverResult:
        """Replace the store, or one tenant, with a backup. What was erased or revoked since stays so.

        The journal records the rewind, and the old store is kept in a file.

        Args:
            path: A file that `backup` wrote.
            space: Restore only this top-level space.
        """
        space = None if space == ROOT else space
        if space and "/" in space:
            raise InvalidArgument("Only a whole top-level space can be restored alone.", f"Name {top(space)!r}.")
        self._call.governed = False  # the policies of the backup have no say in its return
        engine = self._call.engine
        path = Path(path).absolute()
        if not path.is_file() or not path.stat().st_size or path.resolve() in engine.own_files():
            raise UnreadableInput(f"{path} is not a backup.", "Name a file that `backup` wrote.")
        with _opened_copy(path, engine.settings.home) as backup:
            _check_backup(backup)
            with backup.read() as source:
                engine.check_all_is_claimed(source)
                lineage = removals.lineage_of(source)
                if space:
                    self._check_tenant(source, space)
            witnesses = [engine.removals.known(lineage)]
            previous = Path(f"{engine.set_aside_as}{time.time_ns() // 10**6}")
            try:
                self.backup(previous)
                with self._call.read() as r:
                    if faults := r.tx.faults():
                        raise DamagedStore(faults[0])
            except DamagedStore:
                if space or not isinstance(engine.database, SQLiteDatabase):
                    raise
                witnesses.append(self._salvaged(lineage))
                engine.database.set_aside(previous)
            with backup.read() as source, self._call.write(alone=True) as w:
                present = removals.known_to(w.tx) if removals.lineage_of(w.tx) == lineage else None
                policies = _policies(w.tx)
                if space:
                    copy_tenant(source, w.tx, space)
                else:
                    copy_store(source, w.tx)
                counts = _counts(w.tx)
                self._rewind(w, "recover", None, space)
                removed = self._remove_again(w, present, witnesses, int(source.meta.get(removals.LOST, 0)), space)
                if changed := sorted({name for name, _ in policies - _policies(w.tx)}):
                    self._call.degraded.append(
                        f"The policy of {', '.join(changed[:10])} is as it was in the backup. Check it with"
                        " `policy_get`."
                    )
        engine.is_upgraded = upgrade.finish_upgrade(self._call)
        return RecoverResult(path=str(path), previous=str(previous), **counts, **removed)

    @operation("admin", example={"reason": "the disk was restored from last night's snapshot"}, whole_store=True)
    def rewind(self, reason: Line) -> RewindResult:
        """Record that the store was rolled back without `recover`, so that `verify` passes again.

        Args:
            reason: What happened.
        """
        with self._call.write(alone=True) as w:
            return RewindResult(chains=self._rewind(w, "rewind", reason))

    @operation("admin", example={"to": "moved.db"}, on_disk=True, whole_store=True)
    def migrate(self, to: Line) -> MigrateResult:
        """Copy the whole store, with its journal, tokens and vectors, to an empty file or PostgreSQL database.

        The old store is left as it is, and stays in use until `db` names the new one. Stop its writers first.

        Args:
            to: A path, or a postgresql:// URL.
        """
        engine = self._call.engine
        with (
            closing(open_database(to)) as database,
            closing(head_bounds_for(database, engine.settings.home)) as head_bounds,
        ):
            with self._call.read() as r, database.write(alone=True) as target:
                if any(_counts(target).values()):
                    raise Conflict("The target already holds a store.", "Name an empty database, or a new file.")
                copy_store(r.tx, target)
                counts = _counts(target)
            for chain, head in engine.head_bounds.bounds(r.tx.meta["store"]).items():
                head_bounds.advance(target.meta["store"], chain, head, rewound=True)
        with self._call.read() as r:
            if _counts(r.tx) != counts:
                self._call.degraded.append(
                    "The store was written to meanwhile, and the copy lacks that. Migrate again."
                )
            if bound := sorted({checkout.path for checkout in checkouts.known(r.tx)}):
                self._call.degraded.append(
                    f"The copy is still bound to {', '.join(bound)}. A server on this machine would write its callers'"
                    " records there; `unbind` prevents that."
                )
        return MigrateResult(database=database.name, **counts)

    def _check_tenant(self, source: Transaction, space: str) -> None:
        with self._call.read() as r:
            if removals.lineage_of(r.tx) != removals.lineage_of(source):
                raise UnreadableInput("The backup is of another store.", "Use `export` and `import` to move a space.")
        if not journal.head_of(source, source.chain(space)).seq:
            raise NotFound(f"The backup has nothing in {space!r}.", "Check the name, or try a later backup.")

    def _salvaged(self, lineage: str) -> Known | None:
        """Return what a damaged store can still say of its removals."""
        try:
            with self._call.engine.database.read() as tx:
                return removals.known_to(tx) if removals.lineage_of(tx) == lineage else None
        except DamagedStore:
            return None

    def _remove_again(
        self, w: Writer, present: Known | None, others: list[Known | None], since: int, space: str | None
    ) -> dict[str, Any]:
        """Apply what the witnesses know to the restored store. `since` is when the backup's own knowledge begins."""
        witnesses = [known for known in (present, *others) if known]
        marks = {mark: chain for known in witnesses for mark, chain in known.marks.items()}
        done = reapplying.reapply(w, {m: c for m, c in marks.items() if not space or c == w.tx.chain(space)})
        done["records"] += reapplying.remove_names(w, marks) if space else 0  # the root's chain has these marks already
        result = {"erased_again": done["records"], "revoked_again": done["tokens"], "suspended": 0}
        removals.set_meta(w.tx, removals.RECOVERED)
        if not witnesses or any(known.since > since for known in witnesses):
            removals.set_meta(w.tx, removals.LOST, str(w.now))
            tokens = [] if space else TokenRow.select(w.tx, "r.revoked_at IS NULL")
            result["suspended"] = sum(w.changes.update(token, revoked_at=SUSPENDED) for token in tokens)
            self._call.degraded.append(
                "Neither the store nor a removal list says what was erased or revoked after this backup."
                " Records erased since then are back, so erase them again."
                + " Every token is suspended until `token_renew`, run on the database, renews it."
                * bool(tokens)
            )
        elif not present and w.tx.is_shared:
            self._call.degraded.append(
                f"The removal list here runs to {times.moment(witnesses[0].until):%Y-%m-%d %H:%M:%S} UTC."
                " Start every server again with its own home folder, and each applies any removal that only it"
                " knows of."
            )
        self._call.engine.removals.keep(w.tx, marks)
        return result

    def _rewind(self, w: Writer, action: str, reason: str | None, space: str | None = None) -> int:
        """Journal a rollback of the chains, with the head that each had reached, and return the number of chains.

        `recover` journals every chain, so a chain without a head bound gains one. `rewind` journals only the chains
        that have lost events.
        """
        engine, store = self._call.engine, w.tx.meta["store"]
        bounds = engine.head_bounds.bounds(store)
        chains = [w.tx.chain(space)] if space else sorted({*all_chains(w.tx), *bounds})
        if action == "rewind":
            chains = [chain for chain in chains if chain in bounds and not journal.reaches(w.tx, chain, bounds[chain])]
        # A SQLite file has its own file of head bounds, so bounds under another id are from a replaced store.
        if engine.database.path and engine.head_bounds.others(store):
            engine.head_bounds.drop_others(store)
            chains = chains or [w.tx.chain(ROOT)]
        for chain in chains:
            w.changes.rewound(chain, bounds.get(chain))
        w.add_chain_acts(action, reason, chains)
        return len(chains)


def _policies(tx: Transaction) -> set[tuple[str, str]]:
    return set(tx.rows("SELECT space, fields FROM policies WHERE ended_at IS NULL"))


def _counts(tx: Transaction) -> dict[str, Any]:
    return {table: tx.value(f"SELECT count(*) FROM {table}") for table in ("records", "events")}


@contextmanager
def _opened_copy(backup: Path, home: Path) -> Iterator[SQLiteDatabase]:
    """Open a temporary copy of a backup. Opening upgrades an older format, and the backup itself must not change."""
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = tempfile.TemporaryDirectory(dir=home, prefix="recovering-")
    except OSError as error:
        raise Unavailable(f"Cannot write in {home}: {error.strerror}.", "Check that folder.") from error
    with folder, closing(SQLiteDatabase(Path(folder.name, backup.name))) as copy:
        try:
            for file in (file for file in (backup, Path(f"{backup}-wal")) if file.exists()):
                shutil.copyfile(file, Path(folder.name, file.name))
        except OSError as error:
            raise Unavailable(f"Cannot copy {backup} to {home}: {error.strerror}.", "Check both.") from error
        yield copy


def _check_backup(backup: SQLiteDatabase) -> None:
    try:
        with backup.read() as tx:
            verifier = Verifier(tx)
            for chain in all_chains(tx):
                verifier.check(chain, None)
            faults = tx.faults() + [problem.message for problem in verifier.problems]
    except DamagedStore as error:
        faults = [error.message]
    if faults:
        raise UnreadableInput(
            f"The backup is not sound, and the store was left as it is. {faults[0]}", "Try an earlier backup."
        )
