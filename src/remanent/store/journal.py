"""Reading the signed journal: a hash chain for each top-level space, written atomically with the rows it records."""

from remanent.store.database import Transaction
from remanent.store.head_bounds import Head

START = Head(0, "0" * 64)


def head_of(tx: Transaction, chain: int) -> Head:
    found = tx.rows("SELECT seq, hash FROM events WHERE chain = ? ORDER BY seq DESC LIMIT 1", [chain])
    return Head(*found[0]) if found else START


def reaches(tx: Transaction, chain: int, bound: Head) -> bool:
    """Return whether a chain still contains the event that `bound` names."""
    return bool(tx.value("SELECT hash FROM events WHERE chain = ? AND seq = ?", [chain, bound.seq]) == bound.hash)
