"""Tracking each principal's usage in the spaces that have a quota."""

from collections.abc import Sequence

from remanent.core.policy.policies import Level
from remanent.model import spaces, times
from remanent.store import conditions
from remanent.store.database import Transaction
from remanent.store.rows import RecordRow, Row

ROW_BYTES = 64
"""The bytes charged for any change, in addition to its text."""

_TEXT_COLUMNS = ("text", "title", "data", "tags", "citations", "source_uri")


def size(row: Row) -> int:
    names = _TEXT_COLUMNS if isinstance(row, RecordRow) else ("reason",)
    return ROW_BYTES + sum(len(value.encode()) for name in names if (value := getattr(row, name, None)))


def charge(
    tx: Transaction, level: Level, space: str, principal: str, added: Sequence[RecordRow], cost: int
) -> str | None:
    """Add a write to the principal's usage. Return a message if that exceeds a quota.

    A quota on `/` applies to each top-level space separately.
    """
    scope, day = spaces.top(space) if level.space == spaces.ROOT else level.space, times.now() // times.DAY
    key = [scope, tx.keyed_hash("actor", principal).hex()]
    used = tx.rows(
        "UPDATE usage SET records = CASE WHEN day = ? THEN records ELSE 0 END + ?, bytes = bytes + ?, day = ?"
        " WHERE space = ? AND principal = ? RETURNING records, bytes",
        [day, len(added), cost, day, *key],
    )
    if not used:  # what the principal stored before there was a quota counts too
        where = conditions.in_spaces(tx, [scope]).also("(r.author = ? OR r.peer = ?)", principal, principal)
        lengths = " + ".join(f"COALESCE(octet_length(r.{name}), 0)" for name in _TEXT_COLUMNS)
        ((today, stored),) = tx.rows(
            f"SELECT count(*) FILTER (WHERE r.created_at >= ?), COALESCE(sum({lengths} + {ROW_BYTES}), 0)"
            f" FROM {tx.records} r WHERE {where.sql} AND NOT r.id IN ?",
            [day * times.DAY, *where.params, [row.id for row in added]],
        )
        used = [(today + len(added), int(stored) + cost)]
        tx.rows("INSERT INTO usage VALUES (?, ?, ?, ?, ?)", [*key, day, *used[0]])
    (records, stored), limits = used[0], level.policy
    if added and limits.records_per_day is not None and records > limits.records_per_day:
        return f"{principal!r} may add {limits.records_per_day:,} records a day in {scope!r}; that makes {records:,}."
    if limits.max_bytes is not None and stored > limits.max_bytes:
        return (
            f"That would make {stored:,} bytes by {principal!r} in {scope!r}, and `max_bytes` is {limits.max_bytes:,}."
        )
    return None


def refund(tx: Transaction, rows: Sequence[RecordRow]) -> None:
    """Subtract erased records' bytes from their authors' usage."""
    if not tx.value("SELECT 1 FROM usage LIMIT 1"):
        return
    tx.many(
        "UPDATE usage SET bytes = CASE WHEN bytes > ? THEN bytes - ? ELSE 0 END WHERE space = ? AND principal = ?",
        [
            (size(row), size(row), scope, tx.keyed_hash("actor", row.peer or row.author).hex())
            for row in rows
            for scope in spaces.lineage(row.space)
        ],
    )
