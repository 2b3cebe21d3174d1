"""The interface that both databases implement, so that each query is written once, against `Transaction`."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

from remanent.model import spaces

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from remanent.store.checkouts import View

Params = Sequence[Any]

LOCK_WAIT = 60.0
"""Seconds that a writer waits for a lock, by default."""

POSITION_BITS = 20
"""The number of low bits of a slot that hold the turn's position. The other bits identify its session."""

PASSAGE_BITS = 13
"""The number of low bits of a passage's number that hold its position in its record.

The other bits are the record's number, so the keyword index identifies records too.
"""

PLACE = "COALESCE(r.slot, -8 * r.n)"
"""SQL for a record's *place*: its slot, or a negative number if it has none.

The places of consecutive turns in a session differ by one, and those of any other two records by more.
"""


def to_float16_bytes(vector: "NDArray[np.float32]") -> bytes:
    """Return a vector as little-endian 16-bit floats."""
    return vector.astype("<f2").tobytes()


@dataclass(frozen=True)
class Where:
    """A condition on `records AS r`, within some subtrees of spaces."""

    scope: tuple[str, ...]
    sql: str
    params: tuple[Any, ...]
    turns: bool = True
    """Whether a turn can meet the condition. If not, a search skips turns, which are most of a large store."""

    @cached_property
    def probe(self) -> str:
        """The condition, for a query that finds rows by another key. Unary plus stops a scan of the whole space."""
        return self.sql.replace("r.chain", "+r.chain")

    def also(self, sql: str, *params: Any) -> "Where":
        return Where(self.scope, f"{self.sql} AND {sql}", (*self.params, *params), self.turns)

    def without_turns(self) -> "Where":
        """Exclude turns. The kind is a literal, so that the query planner can use the partial index."""
        return Where(self.scope, f"{self.sql} AND r.kind <> 'turn'", self.params, turns=False)


class Layout(NamedTuple):
    columns: list[str]
    key: list[str]
    """The columns of the primary key, in its order."""


class VectorSearch(Protocol):
    """A search of one model's vectors for one query vector."""

    query: "NDArray[np.float32]"

    def looking_ahead(self, count: int) -> AbstractContextManager[object]:
        """While the block runs, do that part of `nearest` which needs no transaction."""
        return nullcontext()

    def nearest(self, count: int) -> list[tuple[int, int]]:
        """Return the number and place of the closest records that meet the condition, closest first."""

    def cosines(self, records: list[int]) -> "tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float32]]":
        """Return arrays of record number, passage number and cosine, for these records' embedded passages."""


class Transaction(ABC):
    """One snapshot, or one atomic write. SQL takes `?` for a value and `IN ?` for a list."""

    meta: dict[str, str]
    is_shared: ClassVar[bool] = False
    """Whether other machines may open this store."""
    view: "View | None" = None
    """The checkouts through which queries see records and links. If None, they see every row as it is stored."""

    @property
    def records(self) -> str:
        """The SQL to put after FROM or JOIN to read records through the view. The query must give it an alias."""
        return self.table("records")

    @property
    def links(self) -> str:
        return self.table("links")

    def table(self, name: str) -> str:
        return self.view.table(name) if self.view else name

    @contextmanager
    def all_checkouts(self) -> Iterator[None]:
        """Make queries inside the block see the rows of every checkout."""
        view, self.view = self.view, None
        try:
            yield
        finally:
            self.view = view

    @abstractmethod
    def rows(self, sql: str, params: Params = ()) -> list[tuple[Any, ...]]:
        """Run a statement and return whatever rows it gives."""

    @abstractmethod
    def many(self, sql: str, rows: Iterable[Params]) -> None: ...

    @abstractmethod
    def lock(self, key: int) -> None:
        """Exclude other writers that take the same key, until this transaction ends."""

    @abstractmethod
    def postings(self, token: str, within: Sequence[str]) -> "NDArray[np.int64]":
        """Return the sorted numbers of the passages that contain a token. Some of them may have been deleted.

        If `within` is not empty, a passage must also contain at least one of its tokens.
        """

    @abstractmethod
    def vector_search(
        self, model: int, query: "NDArray[np.float32]", centre: "NDArray[np.float32]", where: Where
    ) -> VectorSearch:
        """Start a vector search. `centre` must be the one with which the model's sketches were made."""

    @abstractmethod
    def index_vectors(self, model: int, width: int) -> None:
        """Create any index that is needed to search a model's vectors."""

    @abstractmethod
    def pack(self, halves: bytes) -> Any:
        """Convert a vector from the form that `to_float16_bytes` returns to the form that this database stores."""

    @abstractmethod
    def unpack(self, stored: Any) -> bytes: ...

    @abstractmethod
    def layout(self, table: str) -> Layout: ...

    @abstractmethod
    def resume_numbering(self, table: str) -> None:
        """Advance a table's sequence past the rows that were inserted with explicit numbers."""

    @abstractmethod
    def clear_index(self) -> None:
        """Empty the keyword index and the vectors, even if they are damaged."""

    def repair_index(self) -> None:  # noqa: B027 - on PostgreSQL, `clear_index` is enough
        """Replace the derived tables and the indexes without reading them. `scrub` must follow the commit."""

    @abstractmethod
    def faults(self) -> list[str]:
        """Return the problems that the database's own integrity checks find."""

    def lacks(self) -> list[str]:
        """Return a warning for each part of the set-up that is missing, but that does no harm to the data."""
        return []

    def value(self, sql: str, params: Params = ()) -> Any:
        found = self.rows(sql, params)
        return found[0][0] if found else None

    def column(self, sql: str, params: Params = ()) -> list[Any]:
        return [row[0] for row in self.rows(sql, params)]

    def keyed_hash(self, *parts: str) -> bytes:
        """Return a hash keyed with the store's secret, to store in place of a string that must not be kept."""
        key = bytes.fromhex(self.meta["secret"])
        return hashlib.blake2b("\0".join(parts).encode(), key=key, digest_size=16).digest()

    def chain(self, space: str) -> int:
        """Return the number of a space's chain: an opaque hash of its top-level space."""
        return int.from_bytes(self.keyed_hash("chain", spaces.top(space))[:8]) >> 1


class Database(ABC):
    name: ClassVar[str]
    beyond_erasure: ClassVar[tuple[str, ...]] = ()
    """Descriptions of the places where this database may keep data that erasure cannot remove."""
    path: Path | None = None

    @abstractmethod
    def read(self) -> AbstractContextManager[Transaction]: ...

    @abstractmethod
    def write(
        self, *, wait: float | None = None, alone: bool = False, rehearse: bool = False
    ) -> AbstractContextManager[Transaction]:
        """Open a write transaction, which is durable once the block has ended.

        `alone` excludes every other writer, whatever it locks. With `rehearse`, the transaction is rolled back.
        """

    @abstractmethod
    def scrub(self) -> list[str]:
        """Remove traces of deleted rows from the database's files. Return a warning for anything that failed."""

    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def close(self) -> None: ...
