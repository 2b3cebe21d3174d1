"""The order of what was done to a record, by what each act's author knew of. No clock decides."""

from collections import defaultdict
from collections.abc import Sequence

from remanent.store.database import Transaction
from remanent.store.rows import ActRow

RETRACTING = ("forget", "restore")
MOVING = ("transition",)
SOURCE_CHANGED = "source_changed"
"""Tells peers that a record is stale through a source that they do not have."""
NOTICES = (SOURCE_CHANGED, "reaffirm")
FAMILIES = (RETRACTING, MOVING, NOTICES)


def by_record(tx: Transaction, ids: Sequence[str], family: Sequence[str]) -> dict[str, list[ActRow]]:
    found = defaultdict(list)
    for act in ActRow.select(tx, "r.record IN ? AND r.action IN ? ORDER BY r.at, r.id", [list(ids), list(family)]):
        found[str(act.record)].append(act)
    return found


def predecessors(acts: Sequence[ActRow]) -> dict[str, list[str]]:
    """An act from an import or a file names none, and follows the last such act before it."""
    unordered = [act.id for act in acts if act.after is None]
    before = dict(zip(unordered[1:], unordered, strict=False))
    return {act.id: (act.after if act.after is not None else before.get(act.id, "")).split() for act in acts}


def latest(acts: Sequence[ActRow]) -> list[ActRow]:
    """Those that nothing follows. Several are concurrent."""
    followed = {id for ids in predecessors(acts).values() for id in ids}
    return [act for act in acts if act.id not in followed]


def last_shared(acts: Sequence[ActRow]) -> ActRow | None:
    """The last act that all of the latest follow."""
    before = predecessors(acts)

    def past(id: str) -> set[str]:
        found, waiting = set(), list(before[id])
        while waiting:
            if (earlier := waiting.pop()) not in found:
                found.add(earlier)
                waiting += before.get(earlier, ())
        return found

    shared = set.intersection(*(past(act.id) for act in latest(acts)))
    return min(latest([act for act in acts if act.id in shared]), key=lambda act: act.id, default=None)
