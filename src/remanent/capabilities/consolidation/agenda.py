"""The agenda: which spaces have consolidation work, and when it is due.

It lets a run skip idle spaces. A space has one row for each stage in which it has work. Hold the lock of the space's
chain to change those rows.
"""

from collections.abc import Iterable, Mapping, Sequence

from remanent.store.conditions import in_spaces
from remanent.store.database import Transaction

NEW = "new"
"""A pseudo-stage: the space has new records that have not been offered to the stages yet."""
NEVER = 2**62
"""The due time of work that waits for an event, such as a retry, and not for a time."""


def add_new(tx: Transaction, places: Iterable[tuple[int, str]]) -> None:
    """Mark spaces as having new records. Each place is a (chain, space) pair."""
    tx.many(f"INSERT INTO agenda VALUES ('{NEW}', ?, ?, 0) ON CONFLICT DO NOTHING", set(places))


def of(tx: Transaction, space: str, stages: Iterable[str]) -> dict[str, int]:
    """Return when each of these stages is due in a space, for those that have work there."""
    sql = "SELECT stage, due FROM agenda WHERE stage IN ? AND chain = ? AND space = ?"
    return dict(tx.rows(sql, [list(stages), tx.chain(space), space]))


def replace(tx: Transaction, space: str, due: Mapping[str, int | None]) -> None:
    """Set when each of these stages is next due in a space. None means that the stage has no work there."""
    key = [tx.chain(space), space]
    stored = of(tx, space, due)
    for stage, time in due.items():
        if stored.get(stage) != time:
            tx.rows("DELETE FROM agenda WHERE stage = ? AND chain = ? AND space = ?", [stage, *key])
            tx.many("INSERT INTO agenda VALUES (?, ?, ?, ?)", [] if time is None else [(stage, *key, time)])


def due(tx: Transaction, scope: Sequence[str], stages: Sequence[str], now: int) -> dict[str, dict[str, int]]:
    """Map each space in `scope` that has work due now to those of `stages` that are due, each with since when."""
    found: dict[str, dict[str, int]] = {}
    where = in_spaces(tx, scope).also("r.stage IN ? AND r.due <= ?", list(stages), now)
    if tx.value("SELECT 1 FROM agenda WHERE stage IN ? AND due <= ? LIMIT 1", [list(stages), now]):
        sql = f"SELECT r.space, r.stage, r.due FROM agenda r WHERE {where.sql}"
        for space, stage, time in tx.rows(sql, where.params):
            found.setdefault(space, {})[stage] = time
    return found


def stages_with_work(tx: Transaction, scope: Sequence[str], stages: Sequence[str]) -> list[str]:
    """Return the stages, out of `stages`, that have work anywhere in `scope`, whether or not it is due."""
    subtrees = [in_spaces(tx, [space]) for space in scope]
    return [
        stage
        for stage in stages
        if any(
            tx.value(f"SELECT 1 FROM agenda r WHERE r.stage = ? AND {where.sql} LIMIT 1", [stage, *where.params])
            for where in subtrees
        )
    ]


def oldest_unread_turn(tx: Transaction, stage: str) -> int | None:
    """Return when the oldest turn was stored that has not been offered to the stages, or that waits for this one."""
    unoffered = tx.value(
        f"SELECT min((SELECT r.created_at FROM {tx.records} r WHERE r.chain = a.chain AND r.space = a.space"
        " AND r.n > COALESCE(c.n, 0) AND r.kind = 'turn' ORDER BY r.n LIMIT 1)) FROM agenda a"
        " LEFT JOIN cursors c ON c.chain = a.chain AND c.space = a.space WHERE a.stage = ?",
        [NEW],
    )
    waiting = tx.value(
        f"SELECT min(r.created_at) FROM agenda a CROSS JOIN work w CROSS JOIN {tx.records} r"
        " WHERE a.stage IN ? AND w.chain"
        " = a.chain AND w.space = a.space AND w.status = 'received' AND w.stage = ? AND r.id = w.record",
        [[NEW, stage], stage],
    )
    return min(filter(None, (unoffered, waiting)), default=None)
