"""The signed journal: one hash chain for each top-level space. Changing a row and journalling it are one act."""

from remanent.store.database import Transaction
from remanent.store.head_bounds import Head

START = Head(0, "0" * 64)


def head_of(tx: Transaction, chain: int) -> Head:
    found = tx.rows("SELECT seq, hash FROM events WHERE chain = ? ORDER BY seq DESC LIMIT 1", [chain])
    return Head(*found[0]) if found else START


def reaches(tx: Transaction, chain: int, bound: Head) -> bool:
    return bool(tx.value("SELECT hash FROM events WHERE chain = ? AND seq = ?", [chain, bound.seq]) == bound.hash)
