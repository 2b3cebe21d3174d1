"""Copying a whole store: to a backup, back from one, or to another database."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from remanent.capabilities.backup.copying import copy_store
from remanent.capabilities.backup.results import BackupResult, MigrateResult, RecoverResult, RewindResult
from remanent.core import upgrade
from remanent.core.operation import Operations, operation
from remanent.core.writing.writer import Writer
from remanent.errors import Conflict, DamagedStore, Unavailable, UnreadableInput
from remanent.files.atomic import replacing
from remanent.model.arguments import File, Line
from remanent.model.spaces import ROOT
from remanent.store import checkouts, journal
from remanent.store.database import Transaction
from remanent.store.opening import head_bounds_for, open_database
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
            return BackupResult(path=str(Path(path).absolute()), **_counts(target))

    @operation(
        "admin",
        example={"path": "memory-backup.db"},
        on_disk=True,
        whole_store=True,
        needs_store=False,
        destructive=True,
    )
    def recover(self, path: File) -> RecoverResult:
        """Replace the whole store with a backup. The journal records the rewind, and the old store is kept in a file.

        Args:
            path: A file that `backup` wrote.
        """
        engine = self._call.engine
        path = Path(path).absolute()
        if not path.is_file() or not path.stat().st_size or path.resolve() in engine.own_files():
            raise UnreadableInput(f"{path} is not a backup.", "Name a file that `backup` wrote.")
        with _opened_copy(path, engine.settings.home) as backup:
            _check_backup(backup)
            with backup.read() as source:
                engine.check_all_is_claimed(source)
            previous = Path(
                f"{engine.database.path or engine.settings.home / 'store'}.before-recover-{time.time_ns() // 10**6}"
            )
            try:
                self.backup(previous)
                with self._call.read() as r:
                    if faults := r.tx.faults():
                        raise DamagedStore(faults[0])
            except DamagedStore:
                if not isinstance(engine.database, SQLiteDatabase):
                    raise
                engine.database.set_aside(previous)
            with backup.read() as source, self._call.write(alone=True) as w:
                copy_store(source, w.tx)
                counts = _counts(w.tx)
                self._rewind(w, "recover", None)
        engine.is_upgraded = upgrade.finish_upgrade(self._call)
        return RecoverResult(path=str(path), previous=str(previous), **counts)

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

    def _rewind(self, w: Writer, action: str, reason: str | None) -> int:
        """Journal a rollback of the chains, with the head that each had reached, and return the number of chains.

        `recover` journals every chain, so a chain without a head bound gains one. `rewind` journals only the chains
        that have lost events.
        """
        engine, store = self._call.engine, w.tx.meta["store"]
        bounds = engine.head_bounds.bounds(store)
        chains = sorted({*all_chains(w.tx), *bounds})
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
