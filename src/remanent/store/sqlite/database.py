"""The store as one SQLite file in WAL mode, with FTS5 for keywords."""

import errno
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import apsw
from pydantic_core import to_json

from remanent.errors import Busy, DamagedStore, RemanentError, Unavailable
from remanent.store import migrations
from remanent.store.connections import Connections
from remanent.store.database import LOCK_WAIT, Database, Layout, Params, Transaction, VectorSearch, Where
from remanent.store.sqlite import rebuilding

if TYPE_CHECKING:
    from remanent.store.arrays import Vector
    from remanent.store.sqlite.postings import Numbers, PostingsCache
    from remanent.store.sqlite.vector_search import VectorCache

_APPLICATION_ID = int.from_bytes(b"RMNT")
_SCRUB_WAIT = 5.0

# Fixed planner statistics for each index: its row count, then the rows per distinct value of each longer prefix of its
# columns. Without them, the planner assumes that a space is as selective as a session.
# https://sqlite.org/optoverview.html#manual_control_of_query_plans_using_sqlite_stat_tables
_INDEX_STATISTICS = {
    "time": "1000000 20000 10 1",
    "space": "1000000 20000 10000 10",
    "arrival": "1000000 20000 10000 1",
    "knowledge": "10000 200 1 1",
    "kind": "10000 200 20 10 1 1",
    "important": "500 10 5",
    "session": "1000000 20000 30 10 1",
    "focus": "100 2 2 1",
    "efforts": "200 4 4",
}

DIALECT = migrations.Dialect(
    serial="INTEGER PRIMARY KEY AUTOINCREMENT",
    serial_key="",
    key="INTEGER PRIMARY KEY",
    name="TEXT",
    blob="BLOB",
    vector="BLOB",
    keyword_index=(
        "CREATE VIRTUAL TABLE keywords USING fts5"
        "(terms, content=passages, content_rowid=n, detail=none, columnsize=0, tokenize=ascii)",
        "CREATE TRIGGER passage_added AFTER INSERT ON passages BEGIN"
        " INSERT INTO keywords (rowid, terms) VALUES (new.n, new.terms); END",
        "CREATE TRIGGER passage_removed AFTER DELETE ON passages BEGIN"
        " INSERT INTO keywords (keywords, rowid, terms) VALUES ('delete', old.n, old.terms); END",
    ),
    tuning=("CREATE INDEX vectors_sketch ON vectors (model, chain, is_turn, n, space, sketch)",),
    statistics=(
        "ANALYZE sqlite_schema",
        "DELETE FROM sqlite_stat1",
        *(
            f"INSERT INTO sqlite_stat1 VALUES ('records', 'records_{name}', '{rows}')"
            for name, rows in _INDEX_STATISTICS.items()
        ),
    ),
)


@lru_cache(maxsize=512)
def _translate(sql: str) -> str:
    return sql.replace("IN ?", "IN (SELECT value FROM json_each(?))")


class SQLiteTransaction(Transaction):
    def __init__(self, database: "SQLiteDatabase", connection: apsw.Connection) -> None:
        self._database = database
        self._connection = connection

    def rows(self, sql: str, params: Params = ()) -> list[tuple[Any, ...]]:
        values = [to_json(value).decode() if type(value) is list else value for value in params]
        return self._connection.execute(_translate(sql), values).fetchall()

    def many(self, sql: str, rows: Iterable[Params]) -> None:
        self._connection.executemany(sql, rows)

    def lock(self, key: int) -> None:
        """Do nothing: a SQLite writer already locks the whole file."""

    def postings(self, token: str, within: Sequence[str]) -> "Numbers":
        from remanent.store.sqlite import postings

        if self._connection.txn_state() == apsw.SQLITE_TXN_WRITE:  # do not cache rows that may be rolled back
            return postings.read(self, token, within)
        return self._database.postings.postings(self, token, within)

    def vector_search(self, model: int, query: "Vector", centre: "Vector", where: Where) -> VectorSearch:
        return self._database.vectors.search(self, model, query, centre, where)

    def index_vectors(self, model: int, width: int) -> None:
        """Do nothing: a search scans every sketch, so a model needs no index of its own."""

    def pack(self, halves: bytes) -> bytes:
        return halves

    def unpack(self, stored: Any) -> bytes:
        return bytes(stored)

    def layout(self, table: str) -> Layout:
        found = self.rows("SELECT pk, name FROM pragma_table_info(?)", [table])
        return Layout([name for _, name in found], [name for place, name in sorted(found) if place])

    def resume_numbering(self, table: str) -> None:
        """Do nothing: AUTOINCREMENT already continues after the highest number."""

    def repair_index(self) -> None:
        rebuilding.renew(self)

    def clear_index(self) -> None:
        self.rows("DROP TRIGGER IF EXISTS passage_added; DROP TRIGGER IF EXISTS passage_removed")
        self.rows("DROP TABLE IF EXISTS keywords; DELETE FROM passages; DELETE FROM vectors")
        for statement in DIALECT.keyword_index:
            self.rows(statement)

    def faults(self) -> list[str]:
        try:
            # FTS5 checks its index against the layout that this connection last saw. A search brings that up to date.
            if self.value("SELECT 1 FROM sqlite_schema WHERE name = 'keywords'"):
                self.rows("SELECT rowid FROM keywords WHERE keywords MATCH '0'")
            return [line for line in self.column("PRAGMA quick_check(10)") if line != "ok"]
        except apsw.CorruptError as error:
            return [str(error)]


class SQLiteDatabase(Database):
    name = "sqlite"
    path: Path

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self._pool = Connections(self._connect, disown, file=self.path)
        self._log_seen: tuple[int, int] | None = None
        self._log_copied: tuple[int, int] | None = None

    @cached_property
    def vectors(self) -> "VectorCache":
        from remanent.store.sqlite.vector_search import VectorCache

        return VectorCache()

    @cached_property
    def postings(self) -> "PostingsCache":
        from remanent.store.sqlite.postings import PostingsCache

        return PostingsCache()

    def read(self) -> AbstractContextManager[Transaction]:
        return self._transaction("BEGIN", LOCK_WAIT, "ROLLBACK")  # COMMIT fails after a read finds corruption

    def write(
        self, *, wait: float | None = None, alone: bool = False, rehearse: bool = False
    ) -> AbstractContextManager[Transaction]:
        return self._transaction(
            "BEGIN IMMEDIATE", LOCK_WAIT if wait is None else wait, "ROLLBACK" if rehearse else "COMMIT"
        )

    def scrub(self) -> list[str]:
        # secure_delete zeroes a deleted cell, but not the copies that earlier page splits left behind. VACUUM does.
        try:
            with self.write() as tx:
                # 'optimize' would be quicker, but can keep a deleted term in its delete marker.
                tx.rows("INSERT INTO keywords (keywords) VALUES ('rebuild')")
                migrations.new_epoch(tx)
            with self._connection(LOCK_WAIT) as connection:
                connection.execute("VACUUM")
                connection.set_busy_timeout(int(_SCRUB_WAIT * 1000))
                connection.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
        except Unavailable as error:
            return [f"Erased text may remain in the store's files: {error.message} Run `scrub` later to finish."]
        return []

    def checkpoint_if_idle(self) -> None:
        """Copy the write-ahead log into the main file, if no process has written since the last call."""
        log = Path(f"{self.path}-wal")
        if not (self._pool.is_connected and log.exists()):
            return
        stat = log.stat()
        before, self._log_seen = self._log_seen, (stat.st_mtime_ns, stat.st_size)
        if self._log_copied != self._log_seen == before:
            with self._connection(0) as connection:
                pages, copied = connection.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_PASSIVE)
            self._log_copied = self._log_seen if pages == copied else None  # a long read can block some pages

    def size(self) -> int:
        return sum(file.stat().st_size for file in self._files() if file.exists())

    def set_aside(self, target: Path) -> None:
        """Move a damaged store out of the way, so that the next use starts an empty one."""
        self._pool.clear()
        for file in self._files():
            if file.exists():
                file.rename(f"{target}{file.name.removeprefix(self.path.name)}")

    def close(self) -> None:
        self._pool.close()

    def _files(self) -> list[Path]:
        return [Path(f"{self.path}{suffix}") for suffix in ("", "-wal", "-shm")]

    @contextmanager
    def _transaction(self, begin: str, wait: float, end: str = "COMMIT") -> Iterator[Transaction]:
        with self._connection(wait) as connection, _atomic(connection, begin, end):
            tx = SQLiteTransaction(self, connection)
            migrations.load_meta(tx)
            yield tx

    @contextmanager
    def _connection(self, wait: float) -> Iterator[apsw.Connection]:
        try:
            with self._pool.lend() as connection:
                try:
                    connection.set_busy_timeout(int(wait * 1000))
                    yield connection
                except apsw.IOError:
                    check_room(connection, self.path)
                    raise
        except apsw.Error as error:
            raise self._explain(error) from error

    def _connect(self) -> apsw.Connection:
        try:
            if not self.path.exists():
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                create_private(self.path)
        except OSError as error:
            raise Unavailable(
                f"Cannot create {self.path}: {error.strerror}.", "Name a path that you can write."
            ) from error
        connection = apsw.Connection(str(self.path))
        try:
            connection.set_busy_timeout(int(LOCK_WAIT * 1000))
            # Otherwise a statement is planned again whenever a bound value, such as its limit, changes.
            connection.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)
            with _atomic(connection, "BEGIN"):
                version = self._version(connection)
            # FULL syncs the log at every commit; fullfsync makes that true on macOS too.
            connection.execute("PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA secure_delete=ON").fetchall()
            connection.execute("PRAGMA cache_size=-32000; PRAGMA journal_size_limit=67108864").fetchall()
            use_wal(connection)
            if version < migrations.VERSION:
                with _atomic(connection, "BEGIN IMMEDIATE"):
                    migrations.migrate(SQLiteTransaction(self, connection), DIALECT, self._version(connection))
                    connection.execute(
                        f"PRAGMA application_id={_APPLICATION_ID}; PRAGMA user_version={migrations.VERSION}"
                    )
        except BaseException as error:
            with closing(connection):
                if isinstance(error, apsw.IOError):
                    check_room(connection, self.path)
            raise
        return connection

    def _version(self, connection: apsw.Connection) -> int:
        if not connection.execute("SELECT count(*) FROM sqlite_schema").get:
            return 0
        if connection.pragma("application_id") != _APPLICATION_ID:
            raise DamagedStore(
                f"{self.path} is another program's database. It was left untouched.", "Name another file."
            )
        version = int(connection.pragma("user_version"))
        migrations.check_version(version)
        return version

    def _explain(self, error: apsw.Error) -> RemanentError:
        if isinstance(error, apsw.BusyError | apsw.LockedError):
            return Busy(f"Another process is holding {self.path}.", "Try again once it has finished.")
        if isinstance(error, apsw.FullError):
            return Unavailable(f"The disk that holds {self.path} is full.", "Free some space and try again.")
        if isinstance(error, apsw.ReadOnlyError | apsw.CantOpenError | apsw.PermissionsError | apsw.IOError):
            return Unavailable(
                f"Cannot use {self.path}: {error}.", "Check that it is a file, and that it and its folder are writable."
            )
        return DamagedStore(
            f"{self.path} is damaged, or is not a Remanent store: {error}.",
            "Restore a backup with `remanent recover PATH`; if only search fails, try `remanent index --rebuild`.",
        )


def check_room(connection: apsw.Connection, path: Path) -> None:
    """Raise `Unavailable` if the last error was a lack of space.

    SQLite reports only "disk I/O error" when it hits a quota, or when the write-ahead log's index cannot grow.
    """
    if (number := connection.system_errno) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        raise Unavailable(f"Cannot write {path}: {os.strerror(number)}.", "Free some space and try again.")


def disown(connection: apsw.Connection) -> None:
    """Close a connection that was inherited from the parent process.

    While one is open, SQLite believes that this process holds the parent's locks, and takes none of its own:
    https://sqlite.org/howtocorrupt.html#_carrying_an_open_database_connection_across_a_fork_
    Without a checkpoint, closing it leaves the files alone.
    """
    connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
    connection.close()


def create_private(path: Path) -> None:
    """Create an empty file with mode 0600, unless it exists.

    An existing file is never opened, because closing a file that SQLite has open would drop SQLite's locks on it.
    """
    try:
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except FileExistsError:
        return


def use_wal(connection: apsw.Connection) -> None:
    # Changing the journal mode does not use the busy handler: https://sqlite.org/c3ref/busy_handler.html
    deadline = time.monotonic() + LOCK_WAIT
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL").fetchall()
            return
        except apsw.BusyError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.01)


@contextmanager
def _atomic(connection: apsw.Connection, begin: str, end: str = "COMMIT") -> Iterator[None]:
    connection.execute(begin)
    try:
        yield
        connection.execute(end)
    finally:
        if connection.in_transaction:
            connection.execute("ROLLBACK")
