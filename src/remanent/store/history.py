"""The causal order of the acts on a record, which depends on what each act's author had seen, and not on clocks."""

from collections import defaultdict
from collections.abc import Sequence

from remanent.store.database import Transaction
from remanent.store.rows import ActRow

RETRACTING = ("forget", "restore")
MOVING = ("transition",)
SOURCE_CHANGED = "source_changed"
"""The act that tells peers that a record is stale because of a source that they do not have."""
NOTICES = (SOURCE_CHANGED, "reaffirm")
FAMILIES = (RETRACTING, MOVING, NOTICES)
"""The groups of actions. Acts are ordered only against others in their group."""


def by_record(tx: Transaction, ids: Sequence[str], family: Sequence[str]) -> dict[str, list[ActRow]]:
    found = defaultdict(list)
    for act in ActRow.select(tx, "r.record IN ? AND r.action IN ? ORDER BY r.at, r.id", [list(ids), list(family)]):
        found[str(act.record)].append(act)
    return found


def predecessors(acts: Sequence[ActRow]) -> dict[str, list[str]]:
    """Return the ids of the acts that each act directly follows.

    An act from an import or a file names no predecessors, so it follows the previous act that also names none.
    """
    unordered = [act.id for act in acts if act.after is None]
    before = dict(zip(unordered[1:], unordered, strict=False))
    return {act.id: (act.after if act.after is not None else before.get(act.id, "")).split() for act in acts}


def latest(acts: Sequence[ActRow]) -> list[ActRow]:
    """Return the acts that no other act follows. If there are several, they are concurrent."""
    followed = {id for ids in predecessors(acts).values() for id in ids}
    return [act for act in acts if act.id not in followed]


def last_shared(acts: Sequence[ActRow]) -> ActRow | None:
    """Return the most recent common ancestor of the latest acts, if they have one."""
    before = predecessors(acts)

    def ancestors(id: str) -> set[str]:
        found, waiting = set(), list(before[id])
        while waiting:
            if (earlier := waiting.pop()) not in found:
                found.add(earlier)
                waiting += before.get(earlier, ())
        return found

    shared = set.intersection(*(ancestors(act.id) for act in latest(acts)))
    return min(latest([act for act in acts if act.id in shared]), key=lambda act: act.id, default=None)
