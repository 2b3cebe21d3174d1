"""The operations that index, measure and verify the store."""

from pathlib import Path

from remanent.core.operation import Operations, operation
from remanent.core.policy import approvals, policies
from remanent.core.reader import Reader
from remanent.core.results.upkeep import IndexResult, Signer, StatsResult, VerifyResult
from remanent.errors import Forbidden, ModelUnavailable, Unavailable
from remanent.model import spaces
from remanent.model.arguments import Name, Spaces
from remanent.model.policy import DECISIONS
from remanent.model.spaces import ROOT
from remanent.model.text import counted
from remanent.search.index import keywords, vectors
from remanent.store import conditions, journal, migrations
from remanent.store.database import Where
from remanent.store.verification import Verifier, all_chains

_REPLACED = (
    "This file once held another store. If it was emptied or replaced on purpose, `remanent rewind REASON` puts that on"
    " record."
)


class Upkeep(Operations, family="upkeep"):
    @operation("write", example={})
    def index(self, *, rebuild: bool = False) -> IndexResult:
        """Embed every record that lacks vectors, downloading the embedding model if needed. Returns when done.

        Args:
            rebuild: First rebuild the whole index from the records, dropping every model's vectors. Admins only.
        """
        engine = self._call.engine
        if rebuild:
            self._call.caller.require("admin", ROOT)
            # Check in a separate transaction, because SQLite lets no transaction write once it has met damage.
            with engine.database.read() as tx:
                is_damaged = bool(tx.faults())
            with engine.database.write(alone=True) as tx:
                if is_damaged:
                    tx.repair_index()
                keywords.rebuild(tx)
                migrations.new_epoch(tx)
            self._call.degraded += engine.database.scrub() if is_damaged else []
        with self._call.read() as r:
            where = conditions.in_spaces(r.tx, r.caller.reach("write"))
        try:
            model = engine.loader.get(download_wait=None)
        except ModelUnavailable as error:
            return IndexResult(
                indexed=0, backlog=self.stats().backlog, model=None, degraded=[f"No vectors were made. {error}"]
            )
        indexed = engine.indexer.drain(model, where, progress=self._call.progress)
        with self._call.read() as r:
            is_lacking = r.tx.lacks() and r.caller.may("admin", ROOT)
        if is_lacking:
            with engine.database.write(alone=True) as tx:
                for id, width in tx.rows("SELECT id, width FROM models"):
                    tx.index_vectors(id, width)
        with self._call.read() as r:
            self._call.degraded += r.tx.lacks()
            return IndexResult(indexed=indexed, backlog=vectors.backlog(r.tx, model, where), model=model.label)

    @operation("read", example={}, phrasings=("how many memories are there?", "how much space does the store take?"))
    def stats(self, *, space: Spaces | None = None) -> StatsResult:
        """Show how much is stored: counts of records and links, the size on disk, and what waits to be indexed.

        Args:
            space: Only these and their descendants; by default all that you may read.
        """
        engine = self._call.engine
        with self._call.read() as r:
            where = r.where({"space": space or [ROOT]})

            def tally(what: str, tables: str = "", *params: int) -> dict[str, int]:
                sql = (
                    f"SELECT {what}, count(*) FROM {r.tx.records} r {tables}"
                    f" WHERE {where.sql} GROUP BY 1 ORDER BY 2 DESC, 1"
                )
                return dict(r.tx.rows(sql, [*params, *where.params]))

            expired = (
                f"CASE WHEN r.standing = 'live' AND NOT ({conditions.UNEXPIRED}) THEN 'expired' ELSE r.standing END"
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
            return StatsResult(
                kinds=(kinds := tally("r.kind")),
                records=sum(kinds.values()),
                standings=tally(expired, "", r.now, r.now),
                origins=tally("r.origin"),
                links=_count_links(r, where),
                backlog=sum(tally("r.kind", "JOIN passages p ON p.record = r.n").values()) - done,
                models=models,
                size=engine.database.size() if whole else None,
                events=r.tx.value("SELECT count(*) FROM events") if whole else None,
                rules=sum(len(level.policy.rules) for level in _levels(r, where, self._call.degraded)),
                approvals=sum(request.expires_at > r.now for request in approvals.visible(r, ["pending"])),
                decisions=_count_decisions(r, where),
            )

    @operation("read", example={})
    def verify(self, id: Name | None = None) -> VerifyResult:
        """Check the signed journal, and that the stored data matches it. This exposes tampering.

        It also lists every fault in the files of a bound folder.

        Args:
            id: Check only this record, and its chain.
        """
        engine = self._call.engine
        self._call.named = [ROOT] if not self._call.caller.project else self._call.named
        self._call.choose_checkouts(force=True)
        faults, self._call.faults = self._call.faults, []
        with self._call.read() as r:
            store = r.tx.meta["store"]
        try:
            bounds = engine.head_bounds.bounds(store)  # read before the snapshot, so that no bound is newer than it
            replaced = bool(engine.database.path and engine.head_bounds.others(store))
        except Unavailable as error:
            bounds, replaced = {}, False
            self._call.degraded.append(str(error))
        with self._call.read() as r:
            row = r.find(id) if id else None
            r.tx.view = None
            verifier = Verifier(r.tx, only=row.id if row else None)
            everything = not row and r.caller.may("read", ROOT)
            chains = [row.chain] if row else sorted({*all_chains(r.tx), *bounds}) if everything else _own_chains(r)
            for chain in chains:
                verifier.check(chain, bounds.get(chain))
            if everything and replaced:
                verifier.report("cut_tail", _REPLACED)
            for fault in r.tx.faults() if everything else ():
                verifier.report("damaged_store", fault)
            self._call.degraded += r.tx.lacks() if everything else []
            for fault in [] if row else faults:
                verifier.report("bad_file", fault)
            unbounded = [chain for chain in chains if chain not in bounds and journal.head_of(r.tx, chain).seq]
        if unbounded:
            self._call.degraded.append(
                f"For {counted(len(unbounded), 'chain')} no lower bound is kept here, so a cut tail would not show."
                " The next write to each starts one."
            )
        local = engine.key.id if engine.key.path.exists() else None
        return VerifyResult(
            ok=not verifier.problems,
            events=verifier.signed.total(),
            problems=verifier.problems,
            signers=[
                Signer(id=str(key), events=count, local=key == local) for key, count in verifier.signed.items() if count
            ],
        )


def _count_links(r: Reader, where: Where) -> int:
    """Count the current links from these records, except those to records that the caller may not read."""
    readable = r.where({"space": [ROOT]})
    return int(
        r.tx.value(
            f"SELECT count(*) FROM {r.tx.records} r JOIN {r.tx.links} l ON l.source = r.id WHERE {where.sql}"
            " AND l.valid_until IS NULL"
            f" AND NOT EXISTS (SELECT 1 FROM {r.tx.records} r WHERE r.id = l.target AND NOT ({readable.probe}))",
            [*where.params, *readable.params],
        )
    )


def _levels(r: Reader, where: Where, notes: list[str]) -> list[policies.Level]:
    unreadable: list[str] = []
    levels = policies.within(r.tx, where.scope, unreadable)
    notes += [f"The policy of {space!r} cannot be read, so its rules are not counted." for space in unreadable]
    return levels


def _count_decisions(r: Reader, where: Where) -> dict[str, int]:
    scope = conditions.in_spaces(r.tx, spaces.overlap(where.scope, r.caller.reach("admin")))
    sql = f"SELECT r.action, count(*) FROM acts r WHERE r.record IS NULL AND {scope.sql} AND r.action IN ? GROUP BY 1"
    return dict(r.tx.rows(sql, [*scope.params, list(DECISIONS)]))


def _own_chains(r: Reader) -> list[int]:
    chains = [r.tx.chain(space) for space in r.caller.reach("read") if "/" not in space]
    if not chains:
        raise Forbidden(
            "A chain covers a whole top-level space, and you may read none whole.", "Verify one record by id."
        )
    return chains
