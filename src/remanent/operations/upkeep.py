"""Looking after the store: its index, its journal, its size and its backups."""

import time
from contextlib import closing
from pathlib import Path
from typing import Any

from remanent.formats.files import replacing
from remanent.kernel.reader import Reader
from remanent.kernel.writer import Writer
from remanent.model.arguments import File, Line, Name, Spaces
from remanent.model.errors import DamagedStore, Forbidden, ModelUnavailable, Unavailable, UnreadableInput
from remanent.model.results import Copied, Indexed, Recovered, Rewound, Signer, Stats, Verified
from remanent.model.spaces import ROOT
from remanent.model.text import counted
from remanent.operations.declaration import operation
from remanent.operations.family import Family
from remanent.search import keywords, vectors
from remanent.store import journal, schema, selection
from remanent.store.copying import copy_store
from remanent.store.database import Transaction
from remanent.store.sqlite import SQLiteDatabase
from remanent.store.verification import Verifier, all_chains


class Upkeep(Family):
    @operation("write", example={})
    def index(self, *, rebuild: bool = False) -> Indexed:
        """Give every record its vectors, downloading the embedding model if need be. Returns when that is done.

        Args:
            rebuild: First make the whole index again from the records, dropping every model's vectors. Admins only.
        """
        engine = self._call.engine
        if rebuild:
            self._call.caller.require("admin", ROOT)
            with engine.database.write(alone=True) as tx:
                keywords.rebuild(tx)
                schema.new_epoch(tx)
        with self._call.read() as r:
            where = selection.in_spaces(r.tx, r.caller.reach("write"))
        try:
            model = engine.loader.get(patience=None)
        except ModelUnavailable as error:
            return Indexed(
                indexed=0, backlog=self.stats().backlog, model=None, degraded=[f"No vectors were made. {error}"]
            )
        indexed = engine.indexer.drain(model, where, progress=self._call.progress)
        with self._call.read() as r:
            return Indexed(indexed=indexed, backlog=vectors.backlog(r.tx, model, where), model=model.label)

    @operation("read", example={})
    def stats(self, *, space: Spaces | None = None) -> Stats:
        """Count records and links, and give the store's size and how much waits to be indexed.

        Args:
            space: Only these and their descendants; by default all that you may read.
        """
        engine = self._call.engine
        with self._call.read() as r:
            where = r.where({"space": space or [ROOT]})

            def tally(what: str, tables: str = "", *params: int) -> dict[str, int]:
                sql = f"SELECT {what}, count(*) FROM records r {tables} WHERE {where.sql} GROUP BY 1 ORDER BY 2 DESC, 1"
                return dict(r.tx.rows(sql, [*params, *where.params]))

            expired = (
                f"CASE WHEN r.standing = 'live' AND NOT ({selection.UNEXPIRED}) THEN 'expired' ELSE r.standing END"
            )
            models = tally(
                "m.name || '@' || substr(m.revision, 1, 12)",
                "JOIN vectors v ON v.record = r.n JOIN models m ON m.id = v.model",
            )
            if model := engine.loader.loaded:
                done = models.get(model.label, 0)
            else:
                ours = (engine.loader.name, Path(engine.loader.name).name)
                done = max((count for label, count in models.items() if label.rpartition("@")[0] in ours), default=0)
            whole = r.caller.may("read", ROOT)
            return Stats(
                kinds=(kinds := tally("r.kind")),
                records=sum(kinds.values()),
                standings=tally(expired, "", r.now, r.now),
                origins=tally("r.origin"),
                links=sum(tally("l.relation", "JOIN links l ON l.source = r.id AND l.valid_until IS NULL").values()),
                backlog=sum(tally("r.kind", "JOIN passages p ON p.record = r.n").values()) - done,
                models=models,
                size=engine.database.size() if whole else None,
                events=r.tx.value("SELECT count(*) FROM events") if whole else None,
            )

    @operation("read", example={})
    def verify(self, id: Name | None = None) -> Verified:
        """Check the signed journal, and that what is stored is what it says was written. This exposes tampering.

        Args:
            id: Check only this record, and its chain.
        """
        engine = self._call.engine
        with self._call.read() as r:
            store = r.tx.meta["store"]
        try:
            bounds = engine.witness.bounds(store)  # before the snapshot, so that no bound is newer than it
        except Unavailable as error:
            bounds = {}
            self._call.degraded.append(str(error))
        with self._call.read() as r:
            row = r.find(id) if id else None
            verifier = Verifier(r.tx, only=row.id if row else None)
            everything = not row and r.caller.may("read", ROOT)
            chains = [row.chain] if row else sorted({*all_chains(r.tx), *bounds}) if everything else _own_chains(r)
            for chain in chains:
                verifier.check(chain, bounds.get(chain))
            for fault in r.tx.faults() if everything else ():
                verifier.report("damaged_store", fault)
            unbounded = [chain for chain in chains if chain not in bounds and journal.head_of(r.tx, chain).seq]
        if unbounded:
            self._call.degraded.append(
                f"No lower bound is kept here for {counted(len(unbounded), 'chain')}, so a cut tail would go unnoticed."
                " The next write to each starts one."
            )
        local = engine.key.id if engine.key.path.exists() else None
        return Verified(
            ok=not verifier.problems,
            events=verifier.signed.total(),
            problems=verifier.problems,
            signers=[
                Signer(id=str(key), events=count, local=key == local) for key, count in verifier.signed.items() if count
            ],
        )

    @operation("admin", example={"path": "memory-backup.db"}, on_disk=True)
    def backup(self, path: File, *, overwrite: bool = False) -> Copied:
        """Copy the whole store, journal included, to one file, while it stays in use.

        Args:
            path: The file to write.
            overwrite: Replace the file if it exists.
        """
        self._call.caller.require("admin", ROOT)
        with (
            replacing(Path(path), overwrite=overwrite, protected=self._call.engine.own_files()) as draft,
            closing(SQLiteDatabase(draft)) as copy,
            self._call.read() as r,
            copy.write() as target,
        ):
            copy_store(r.tx, target)
            return Copied(path=str(Path(path).absolute()), **_counts(target))

    @operation("admin", example={"path": "memory-backup.db"}, on_disk=True)
    def recover(self, path: File) -> Recovered:
        """Replace the whole store with a backup. The journal records the rewind, and the old store is kept in a file.

        Args:
            path: A file that `backup` wrote.
        """
        engine = self._call.engine
        self._call.caller.require("admin", ROOT)
        path = Path(path).absolute()
        if not path.is_file() or not path.stat().st_size or path.resolve() in engine.own_files():
            raise UnreadableInput(f"{path} is not a backup.", "Name a file that `backup` wrote.")
        with closing(SQLiteDatabase(path)) as backup:
            _check_backup(backup)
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
        return Recovered(path=str(path), previous=str(previous), **counts)

    @operation("admin", example={"reason": "the disk was restored from last night's snapshot"})
    def rewind(self, reason: Line) -> Rewound:
        """Put on record that the store was set back by other means than `recover`, so that `verify` passes again.

        Args:
            reason: What happened.
        """
        self._call.caller.require("admin", ROOT)
        with self._call.write(alone=True) as w:
            return Rewound(chains=self._rewind(w, "rewind", reason))

    def _rewind(self, w: Writer, action: str, reason: str | None) -> int:
        """Journal the head that each chain has lost. A chain that has no bound gains one."""
        bounds = self._call.engine.witness.bounds(w.tx.meta["store"])
        chains = sorted({*all_chains(w.tx), *bounds})
        if action == "rewind":
            chains = [chain for chain in chains if chain in bounds and not journal.reaches(w.tx, chain, bounds[chain])]
        for chain in chains:
            w.changes.rewound(chain, bounds.get(chain))
        w.note_chains(action, reason, chains)
        return len(chains)


def _own_chains(r: Reader) -> list[int]:
    chains = [r.tx.chain(space) for space in r.caller.reach("read") if "/" not in space]
    if not chains:
        raise Forbidden(
            "A chain covers a whole top-level space, and you may read none whole.", "Verify one record by id."
        )
    return chains


def _counts(tx: Transaction) -> dict[str, Any]:
    return {table: tx.value(f"SELECT count(*) FROM {table}") for table in ("records", "events")}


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
