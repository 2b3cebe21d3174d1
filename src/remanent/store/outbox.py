"""Letters (webhook deliveries, and peers' events that could not be applied), and each reader's journal position."""

from dataclasses import astuple, dataclass, field
from typing import Literal, Self

from remanent.model import times
from remanent.model.ids import new_id
from remanent.store.database import Params, Transaction
from remanent.store.head_bounds import Head
from remanent.store.journal import START


@dataclass
class LetterRow:
    chain: int
    kind: Literal["webhook", "peer"]
    name: str
    payload: str
    id: str = field(default_factory=new_id)
    at: int = field(default_factory=times.now)
    attempts: int = 0
    due: int | None = None
    """When to try the letter next. None for a dead letter."""
    reason: str = ""

    @classmethod
    def select(cls, tx: Transaction, condition: str, params: Params = ()) -> list[Self]:
        return [
            cls(*row)
            for row in tx.rows(f"SELECT {', '.join(cls.__dataclass_fields__)} FROM letters WHERE {condition}", params)
        ]

    def save(self, tx: Transaction) -> None:
        names = self.__dataclass_fields__
        self.drop(tx)
        tx.rows(f"INSERT INTO letters ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})", astuple(self))

    def drop(self, tx: Transaction) -> None:
        tx.rows("DELETE FROM letters WHERE id = ?", [self.id])


def get_cursor(tx: Transaction, reader: str, chain: int, device: str = "") -> Head:
    """Return the position in a chain that a reader, such as a webhook or a peer, has reached."""
    found = tx.rows(
        "SELECT seq, hash FROM places WHERE reader = ? AND chain = ? AND device = ?", [reader, chain, device]
    )
    return Head(*found[0]) if found else START


def set_cursor(tx: Transaction, reader: str, chain: int, head: Head, device: str = "") -> None:
    """Save a reader's position in a chain."""
    tx.rows(
        "INSERT INTO places VALUES (?, ?, ?, ?, ?) ON CONFLICT (reader, chain, device)"
        " DO UPDATE SET seq = excluded.seq, hash = excluded.hash",
        [reader, chain, device, *head],
    )
