"""The parts that one open store shares between all of its callers."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from remanent.background.supervisor import Job, Supervisor
from remanent.kernel.checkouts import Folders
from remanent.model.errors import InvalidArgument, Unavailable
from remanent.model.guards import Guard
from remanent.search.embedder import Embedder
from remanent.search.models import model_loader, reranker_loader
from remanent.search.ranker import SHIPPED, Ranker
from remanent.search.vectors import Indexer
from remanent.settings import Settings
from remanent.store.database import Database
from remanent.store.keys import Keys, SigningKey
from remanent.store.observations import Observations
from remanent.store.sqlite import SQLiteDatabase
from remanent.store.witness import Witness

_IDLE_SECONDS = 0.75
# A mistyped URL, a host and port, or libpq's other notation must not become the name of a file.
_NO_PATH = re.compile(
    r"://|^(?:postgres(?:ql)?|https?):|^[\w.-]+:\d+$|^(?:host|dbname|user|service)=|^(?::memory:)?$", re.IGNORECASE
)


def open_database(address: str) -> Database:
    if address.startswith(("postgresql://", "postgres://")):
        try:
            from remanent.store.postgres import PostgresDatabase
        except ImportError as error:
            raise Unavailable(
                f"PostgreSQL support is not installed: {error}.", "Install Remanent with its `postgres` extra."
            ) from error
        return PostgresDatabase(address)
    if _NO_PATH.search(address):
        raise InvalidArgument(
            "The store's address is not one that Remanent can open.",
            "Give the path of a file, or a URL that starts with postgresql://, http:// or https://.",
        )
    return SQLiteDatabase(Path(address))


def witness_for(database: Database, home: Path) -> Witness:
    return Witness(Path(f"{database.path}-heads") if database.path else home / "heads.db")


class Engine:
    def __init__(
        self, settings: Settings, supervisor: Supervisor, embedder: Embedder | None = None, guards: Sequence[Guard] = ()
    ) -> None:
        self.settings = settings
        self.supervisor = supervisor
        self.database = open_database(settings.db)
        self.keys = Keys(settings.home)
        self.guards = [*guards, *settings.guards]
        self.witness = witness_for(self.database, settings.home)
        self.identity = settings.identity(Path())
        self.loader = model_loader(embedder or settings.model, settings.model_key, offline=settings.offline)
        self.reranker = reranker_loader(settings.reranker, offline=settings.offline)
        self.indexer = Indexer(self.database, self.loader, supervisor)
        self.patience: float | None = 20.0
        """How long a recall waits for the model's first download before it answers by keyword."""
        self.observer: Callable[[str, str, float], None] | None = None
        """Told each operation's name, outcome and seconds."""
        self.is_upgraded = False
        """This process has seen that no upgrade is left to finish."""
        self.folders = Folders(self.database)
        self.observations = Observations(self.database, supervisor)

    def start(self, *, check: bool, background: bool) -> None:
        if check:
            with self.database.read():
                pass
        if self.settings.require_model:
            self.loader.get(patience=None)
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
        """What no backup or export may be written over."""
        stores = [path for path in (self.database.path, self.witness.path) if path]
        keys = {path.resolve() for path in (self.key.path, *self.key.path.parent.glob("*.key"))}
        return {Path(f"{path}{end}").resolve() for path in stores for end in ("", "-wal", "-shm")} | keys

    def close(self) -> None:
        self.supervisor.close()
        self.database.close()
        self.witness.close()
