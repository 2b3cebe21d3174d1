"""Recording concurrent revisions and transitions as contradictions, which are called *disputes* here.

Each store finds the same disputes by itself, and gives them the same ids.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

from remanent.core.erasure import tombstones
from remanent.core.provenance import linking
from remanent.core.writing.writer import Writer
from remanent.model.callers import SYNC
from remanent.model.ids import contradiction_id, derived_id
from remanent.model.kinds import COMPACTION, KINDS, TURN
from remanent.store import graph, history
from remanent.store.rows import ActRow, RecordRow, pack

_MOST_HEADS = 12
"""The most concurrent versions of one record that are compared in pairs."""


def agreed_state(row: RecordRow, moves: Sequence[ActRow]) -> str | None:
    """Return a record's state after its transitions. If concurrent ones disagree, return the state from before them."""
    states = {act.state for act in history.latest(moves)}
    shared = None if len(states) == 1 else history.last_shared(moves)
    return states.pop() if len(states) == 1 else shared.state if shared else KINDS[row.kind].first_state


def reconcile(writer: Writer, rows: Sequence[RecordRow]) -> None:
    """Open a dispute for each conflict that these records are in, and close the disputes that are resolved."""
    w = writer.acting_as(SYNC)
    for row in (row for row in rows if row.kind != COMPACTION and not (row.kind == TURN and row.line == row.id)):
        if row.author == SYNC:
            _update_dispute(w, row)
            continue
        related = _related_versions(w, row)
        heads = sorted((other for other in related if other.ended_at is None), key=lambda other: other.id)
        for old, new in combinations(heads[:_MOST_HEADS], 2):
            if (old.kind, old.title, old.text, old.data) != (new.kind, new.title, new.text, new.data):
                text = f"“{old.text[:400]}” and “{new.text[:400]}” were written concurrently"
                _open_dispute(w, contradiction_id(old.id, new.id), text, [old, new], {"old": old.id, "new": new.id})
        if id_and_states := _state_conflict(w, row):
            text = f"“{row.text[:400]}” was concurrently made {' and '.join(id_and_states[1])}; transition it again"
            _open_dispute(w, id_and_states[0], text, [row], {"record": row.id, "states": id_and_states[1]})
        dependants = w.dependants([other.id for other in related])
        for dispute in (other for other in dependants if other.author == SYNC):
            _update_dispute(w, dispute)


def _related_versions(w: Writer, row: RecordRow) -> list[RecordRow]:
    """Return the records that may conflict with `row`: those that share its key, its ref or an earlier version."""
    ancestors = graph.ancestors(w.tx, row.id)
    found = w.rows([*ancestors, *(head for id in ancestors for head in graph.successors(w.tx, id))])
    for name in (name for name in ("key", "ref") if getattr(row, name)):
        found += RecordRow.select(
            w.tx, f"r.{name} = ? AND r.chain = ? AND r.space = ?", [getattr(row, name), row.chain, row.space]
        )
    return list({other.id: other for other in found if not other.private and other.filed is None}.values())


def _state_conflict(w: Writer, row: RecordRow) -> tuple[str, list[str]] | None:
    """If a record's latest transitions disagree, return the id for that dispute and the conflicting states."""
    latest = (
        history.latest(history.by_record(w.tx, [row.id], history.MOVING)[row.id])
        if row.state and row.ended_at is None
        else []
    )
    states = sorted({str(act.state) for act in latest})
    return (derived_id("parted", *sorted(act.id for act in latest)), states) if len(states) > 1 else None


def _open_dispute(w: Writer, id: str, text: str, sides: Sequence[RecordRow], data: dict[str, Any]) -> None:
    if w.rows([id]) or tombstones.existing(w.tx, [tombstones.id_mark(w.tx, id)]):
        return
    row = w.new(
        "contradiction", sides[0].space, text, id=id, origin="derived", state="open", data=pack(data | {"method": SYNC})
    )
    w.add([w.draft(row)])
    linking.rest_on(w, row, [side.id for side in sides], waiving=False)
    linking.cascade_retraction(w, list(sides))


def _update_dispute(w: Writer, dispute: RecordRow) -> None:
    """Expire a dispute whose conflict is over. Keep a `contradicts` link between its sides only while it is open."""
    sides = w.rows([id for name in ("old", "new", "record") if (id := dispute.fields.get(name))])
    sides.sort(key=lambda side: side.id)
    if "record" in dispute.fields:
        still_conflicts = any((conflict := _state_conflict(w, side)) and conflict[0] == dispute.id for side in sides)
    else:
        still_conflicts = len(sides) == 2 and all(side.ended_at is None for side in sides)
    is_open = still_conflicts and dispute.state == "open"
    w.changes.update(dispute, expires_at=None if still_conflicts else dispute.expires_at or w.now)
    if len(sides) == 2:
        links = [link for link in w.links_from([sides[1].id], ["contradicts"]) if link.target == sides[0].id]
        if is_open and not links:
            linking.connect(w, sides[1], "contradicts", sides[0])
        for link in (link for link in links if link.author == SYNC and not is_open):
            linking.disconnect(w, link)
