"""Which spaces have work for consolidation, and from when. So a run never looks at a space that has none.

A space has a row for each stage in which it has work. Hold its chain's lock to change them.
"""

from collections.abc import Iterable, Mapping, Sequence

from remanent.store.conditions import in_spaces
from remanent.store.database import Transaction

NEW = "new"
"""Records have been added that no stage has been offered."""
NEVER = 2**62
"""For work that waits for something other than time."""


def add_new(tx: Transaction, places: Iterable[tuple[int, str]]) -> None:
    """Each place is a chain and a space."""
    tx.many(f"INSERT INTO agenda VALUES ('{NEW}', ?, ?, 0) ON CONFLICT DO NOTHING", set(places))


def replace(tx: Transaction, space: str, due: Mapping[str, int | None]) -> None:
    """Say when each of these stages next has work in a space; None, if it has none."""
    key = [tx.chain(space), space]
    held = dict(tx.rows("SELECT stage, due FROM agenda WHERE stage IN ? AND chain = ? AND space = ?", [[*due], *key]))
    for stage, time in due.items():
        if held.get(stage) != time:
            tx.rows("DELETE FROM agenda WHERE stage = ? AND chain = ? AND space = ?", [stage, *key])
            tx.many("INSERT INTO agenda VALUES (?, ?, ?, ?)", [] if time is None else [(stage, *key, time)])


def due(tx: Transaction, scope: Sequence[str], stages: Sequence[str], now: int) -> dict[str, set[str]]:
    """The spaces in which any of these stages has work now, each with those stages."""
    found: dict[str, set[str]] = {}
    where = in_spaces(tx, scope).also("r.stage IN ? AND r.due <= ?", list(stages), now)
    if tx.value("SELECT 1 FROM agenda WHERE stage IN ? AND due <= ? LIMIT 1", [list(stages), now]):
        for space, stage in sorted(tx.rows(f"SELECT r.space, r.stage FROM agenda r WHERE {where.sql}", where.params)):
            found.setdefault(space, set()).add(stage)
    return found


def stages_with_work(tx: Transaction, scope: Sequence[str], stages: Sequence[str]) -> list[str]:
    """Those that have work in any of these subtrees, due or not."""
    subtrees = [in_spaces(tx, [space]) for space in scope]
    return [
        stage
        for stage in stages
        if any(
            tx.value(f"SELECT 1 FROM agenda r WHERE r.stage = ? AND {where.sql} LIMIT 1", [stage, *where.params])
            for where in subtrees
        )
    ]
