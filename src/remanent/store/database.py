"""What the rest of Remanent needs from a database. Each query is written once, against `Transaction`."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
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

POSITION_BITS = 20
"""The low bits of a slot hold a turn's position; the rest stand for its session."""

PASSAGE_BITS = 13
"""A passage's number is its record's, and below that its position there. So the keyword index names records too."""

PLACE = "COALESCE(r.slot, -8 * r.n)"
"""A number for each record such that consecutive turns of a session differ by one, and other records by more."""


def as_halves(vector: "NDArray[np.float32]") -> bytes:
    return vector.astype("<f2").tobytes()


@dataclass(frozen=True)
class Where:
    """A condition on `records AS r`, within some subtrees of spaces."""

    scope: tuple[str, ...]
    sql: str
    params: tuple[Any, ...]
    turns: bool = True
    """A turn may meet it. If not, a search passes over the turns, which are most of a large store."""

    @cached_property
    def probe(self) -> str:
        """The same, for rows found by another key. Unary plus keeps a planner from scanning the whole space."""
        return self.sql.replace("r.chain", "+r.chain")

    def also(self, sql: str, *params: Any) -> "Where":
        return Where(self.scope, f"{self.sql} AND {sql}", (*self.params, *params), self.turns)

    def without_turns(self) -> "Where":
        """Spelt out, so that a planner sees that the partial index applies."""
        return Where(self.scope, f"{self.sql} AND r.kind <> 'turn'", self.params, turns=False)


class Layout(NamedTuple):
    columns: list[str]
    key: list[str]
    """The columns of the primary key, in its order."""


class VectorSearch(Protocol):
    """One query vector held against the vectors of one model."""

    query: "NDArray[np.float32]"

    def nearest(self, count: int) -> list[tuple[int, int]]:
        """The number and place of the closest records that meet the condition, closest first."""

    def cosines(self, records: list[int]) -> "tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float32]]":
        """Record, passage and cosine for each passage of these records that has a vector."""


class Transaction(ABC):
    """One snapshot, or one atomic write. SQL takes `?` for a value and `IN ?` for a list."""

    meta: dict[str, str]
    is_shared: ClassVar[bool] = False
    """Other machines may open this store."""
    view: "View | None" = None
    """The checkouts through which queries see records and links. With none, they see every row as it is stored."""

    @property
    def records(self) -> str:
        """What a query puts after FROM or JOIN to read records through the view. It must give this an alias."""
        return self.table("records")

    @property
    def links(self) -> str:
        return self.table("links")

    def table(self, name: str) -> str:
        return self.view.table(name) if self.view else name

    @contextmanager
    def all_checkouts(self) -> Iterator[None]:
        """Within this, queries see the files of every checkout."""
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
        """The numbers of the passages that hold a token, in order. Some may be of passages that no longer exist.

        `within` lists tokens of which a passage must hold one; empty means no such demand.
        """

    @abstractmethod
    def vector_search(
        self, model: int, query: "NDArray[np.float32]", centre: "NDArray[np.float32]", where: Where
    ) -> VectorSearch:
        """`centre` is the one that the model's sketches were made with."""

    @abstractmethod
    def index_vectors(self, model: int, width: int) -> None:
        """Make ready to search a model's vectors."""

    @abstractmethod
    def pack(self, halves: bytes) -> Any:
        """A vector, given as by `as_halves`, as this database stores it."""

    @abstractmethod
    def unpack(self, stored: Any) -> bytes: ...

    @abstractmethod
    def layout(self, table: str) -> Layout: ...

    @abstractmethod
    def resume_numbering(self, table: str) -> None:
        """After rows were inserted with numbers of their own, have new ones follow them."""

    @abstractmethod
    def clear_index(self) -> None:
        """Empty the keyword index and the vectors, even if they are damaged."""

    def mend_index(self) -> None:  # noqa: B027 - on PostgreSQL, `clear_index` is enough
        """Replace the derived tables and the indexes without reading them. `scrub` must follow the commit."""

    @abstractmethod
    def faults(self) -> list[str]:
        """What the database's own checks find wrong."""

    def value(self, sql: str, params: Params = ()) -> Any:
        found = self.rows(sql, params)
        return found[0][0] if found else None

    def column(self, sql: str, params: Params = ()) -> list[Any]:
        return [row[0] for row in self.rows(sql, params)]

    def keyed(self, *parts: str) -> bytes:
        """A hash that only this store can compute, which stands for a string where the string may not be kept."""
        key = bytes.fromhex(self.meta["secret"])
        return hashlib.blake2b("\0".join(parts).encode(), key=key, digest_size=16).digest()

    def chain(self, space: str) -> int:
        """The opaque number of a space's top-level space."""
        return int.from_bytes(self.keyed("chain", spaces.top(space))[:8]) >> 1


class Database(ABC):
    name: ClassVar[str]
    beyond_erasure: ClassVar[tuple[str, ...]] = ()
    path: Path | None = None

    @abstractmethod
    def read(self) -> AbstractContextManager[Transaction]: ...

    @abstractmethod
    def write(
        self, *, wait: float | None = None, alone: bool = False, rehearse: bool = False
    ) -> AbstractContextManager[Transaction]:
        """A transaction that is durable once it returns.

        `alone` excludes every other writer, whatever it locks. With `rehearse`, it is rolled back.
        """

    @abstractmethod
    def scrub(self) -> list[str]:
        """Remove what deleted rows left behind in files. Returns what could not be done."""

    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def close(self) -> None: ...
