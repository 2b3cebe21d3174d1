"""The parts that one open store shares between all of its callers."""

import glob
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from remanent.background.supervisor import Job, Supervisor
from remanent.core.capability import Capability
from remanent.core.follow_ups import FollowUps
from remanent.core.registry import Registry
from remanent.errors import NewerStore, RemanentError
from remanent.model.callers import Caller
from remanent.model.guards import Guard
from remanent.model.kinds import KINDS, TURN
from remanent.model.results import Result
from remanent.search.embedding.embedder import Embedder
from remanent.search.embedding.models import model_loader, reranker_loader
from remanent.search.index.vectors import Indexer
from remanent.search.ranking.ranker import SHIPPED, Ranker
from remanent.settings import Settings
from remanent.store import tables
from remanent.store.database import Transaction
from remanent.store.keys import Keys, SigningKey
from remanent.store.opening import head_bounds_for, open_database, removal_list_for
from remanent.store.rows import RecordRow
from remanent.store.sqlite.database import SQLiteDatabase

C = TypeVar("C", bound=Capability)

_OPTIONAL_POLICY_FIELDS = ("rules",)
_CORE_TABLES = (
    *("meta", "signers", "events", "actors", "records", "links", "acts", "tombstones"),
    *("policies", "usage", "requests"),
    *("passages", "totals", "aliases", "models", "vectors", "backlog"),
)
_IDLE_SECONDS = 0.75


class Engine:
    def __init__(
        self,
        settings: Settings,
        supervisor: Supervisor,
        registry: Registry,
        embedder: Embedder | None,
        guards: Sequence[Guard],
    ) -> None:
        self.registry = registry
        self.settings = settings
        self.supervisor = supervisor
        self.database = open_database(settings.db)
        self.keys = Keys(settings.home)
        self.guards = [*guards, *settings.guards]
        self.head_bounds = head_bounds_for(self.database, settings.home)
        self.removals = removal_list_for(self.database, settings.home)
        self.identity = settings.identity(Path())
        self.loader = model_loader(embedder or settings.model, settings.model_key, offline=settings.offline)
        self.reranker = reranker_loader(settings.reranker, offline=settings.offline)
        self.indexer = Indexer(self.database, self.loader, supervisor)
        self.follow_ups = FollowUps(supervisor)
        self.download_wait: float | None = 20.0
        """Seconds that a recall waits for the model's first download before searching by keyword. None is no limit."""
        self.observer: Callable[[Caller, str, Result | RemanentError, float], None] | None = None
        """Called after each operation with its caller, its name, its outcome and its duration in seconds."""
        self.is_upgraded = False
        """Whether this process has checked that the store has no unfinished upgrade."""
        self.capabilities = [capability(self) for capability in registry.capabilities]
        claimed = {name for capability in self.capabilities for name in capability.kinds}
        self.unclaimed_kinds = [name for name, kind in KINDS.items() if kind.optional and name not in claimed]

    def capability(self, cls: type[C]) -> C:
        return next(capability for capability in self.capabilities if isinstance(capability, cls))

    def check_all_is_claimed(self, tx: Transaction) -> None:
        """Refuse a store that holds data of a capability that is not loaded, because erasure would miss that data."""
        claimed = {*_CORE_TABLES, *(table for capability in self.capabilities for table in capability.tables)}
        if not tx.value("SELECT 1 FROM checkouts WHERE follows IS NULL LIMIT 1"):  # the rest go with `followed`
            claimed |= {"checkouts", "manifest"}
        found = [
            f"rows in the table {table}"
            for table in tables.NAMES
            if table not in claimed and tx.value(f"SELECT 1 FROM {table} LIMIT 1")
        ]
        found += [
            f"records of the kind {kind}"
            for kind in self.unclaimed_kinds
            if RecordRow.select(tx, f"r.kind <> '{TURN}' AND r.kind = ? LIMIT 1", [kind])
        ]
        found += [
            f"a policy that sets `{name}`"
            for name in _OPTIONAL_POLICY_FIELDS
            if not any(name in capability.policy_fields for capability in self.capabilities)
            if tx.value("SELECT 1 FROM policies WHERE ended_at IS NULL AND fields LIKE ?", [f'%"{name}":%'])
        ]
        if found:
            raise NewerStore(
                f"This store has {found[0]}, and no capability of this Remanent claims that. It was not opened.",
                "Put back the capability whose `capability.py` names that. Without it, erasure would miss its data.",
            )

    def start(self, *, check: bool, background: bool) -> None:
        if check:
            with self.database.read() as tx:
                self.check_all_is_claimed(tx)
        if self.settings.require_model:
            self.loader.get(download_wait=None)
        if isinstance(self.database, SQLiteDatabase):
            self.supervisor.start(Job("checkpoint", self.database.checkpoint_if_idle, _IDLE_SECONDS))
        if background:
            self.indexer.start()

    @property
    def key(self) -> SigningKey:
        return self.keys.of(None)

    @cached_property
    def ranker(self) -> Ranker:
        return Ranker(Path(self.settings.weights).expanduser() if self.settings.weights else SHIPPED)

    def own_files(self) -> set[Path]:
        """Return the store's files and signing keys, which a backup or export must not overwrite."""
        stores = [path for path in (self.database.path, self.head_bounds.path, self.removals.path) if path]
        keys = {path.resolve() for path in (self.key.path, *self.key.path.parent.glob("*.key"))}
        return {Path(f"{path}{end}").resolve() for path in stores for end in ("", "-wal", "-shm")} | keys

    @property
    def set_aside_as(self) -> Path:
        """How the name begins of each file in which `recover` keeps the store that it replaced."""
        return Path(f"{self.database.path or self.settings.home / 'store'}.before-recover-")

    def set_aside(self) -> list[Path]:
        return sorted(self.set_aside_as.parent.glob(f"{glob.escape(self.set_aside_as.name)}*[0-9]"))

    def close(self) -> None:
        self.follow_ups.finish()
        self.supervisor.close()
        self.database.close()
        self.head_bounds.close()
        self.removals.close()
