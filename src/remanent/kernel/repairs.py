"""The journalled part of an upgrade from format 1: mending what that release's faults left in a store."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from remanent.kernel import contradictions, settling, standing
from remanent.kernel.call import Call
from remanent.kernel.reader import Reader
from remanent.kernel.staleness import CURRENT, Cause
from remanent.kernel.writer import Writer
from remanent.model import speech
from remanent.model.callers import CONSOLIDATION, MAINTAINER
from remanent.model.errors import DamagedStore, Unavailable
from remanent.model.kinds import TURN
from remanent.model.relations import ENDING, RELATIONS
from remanent.store import schema
from remanent.store.rows import ActRow, LinkRow, RecordRow, pack

_BATCH = 500
_ENVELOPES = ("<cross-session-message", "<agent-message", "<channel ")


def finish_upgrade(call: Call) -> bool:
    """False if the store cannot be written just now. Each batch commits by itself, and all are safe to repeat."""
    call = replace(call.aside(), caller=MAINTAINER, principal=None, operation="maintain")
    with call.read() as r:
        if schema.NEEDS_REPAIR not in r.tx.meta:
            return True
    try:
        for find, mend in _REPAIRS:
            with call.read() as r:
                found = find(r)
            for start in range(0, len(found), _BATCH):
                with call.write(alone=True) as w:
                    mend(w, found[start : start + _BATCH])
        with call.write() as w:
            w.tx.rows("DELETE FROM meta WHERE name = ?", [schema.NEEDS_REPAIR])
    except (Unavailable, DamagedStore):  # the call goes on, and says so
        return False
    return True


def _facts_that_do_not_fade(r: Reader) -> list[str]:
    condition = f"r.kind <> '{TURN}' AND r.kind = 'fact' AND r.origin = 'derived' AND r.fades_from IS NULL"
    return [row.id for row in RecordRow.select(r.tx, condition) if row.fades]


def _start_fading(w: Writer, ids: list[str]) -> None:
    """Their stored confidence has been lowered week by week until now."""
    for row in w.rows(ids):
        w.changes.update(row, **row.fading(row.fades_from or w.now))


def _settled_records(r: Reader) -> list[str]:
    """Those that were revised or reaffirmed while stale. A bound folder's links are its files', and are left alone."""
    return r.tx.column(
        "SELECT DISTINCT l.source FROM links l JOIN records s ON s.id = l.source WHERE s.ended_at IS NULL"
        " AND l.relation = 'derives_from' AND l.valid_until IS NULL AND l.filed IS NULL"
        " AND (l.waived IS NOT NULL OR l.target_standing <> 'live' OR l.target_state IN ('rejected', 'deprecated'))"
        " AND EXISTS (SELECT 1 FROM acts a WHERE a.record = l.source AND a.action IN ('revise', 'reaffirm')"
        " AND a.at = l.valid_from)"
    )


def _rest_on_what_was_current(w: Writer, ids: list[str]) -> None:
    """Link each as it would be linked today. If its source has changed again since, it is then stale."""
    for row in w.rows(ids):
        for link in w.links("source", [row.id], ["derives_from"]):
            waived: set[Cause] = {(id, fate) for id, fate in json.loads(link.waived or "[]")}
            if link.filed is not None or any(fate == CURRENT for _, fate in waived):
                continue
            own = {(link.target, str(fate)) for fate in (link.target_standing, link.target_state)}
            over = {(id, fate) for id, fate in waived | own if _has_come_back(w, id, fate, link.valid_from)}
            found = {id: _head_at(w, id, link.valid_from) for id, fate in waived | own if fate == "superseded"}
            heads = {id: head for id, head in found.items() if head and head.id != id and head.line != row.line}
            head = heads.pop(link.target, None)
            kept = (waived - over) | {(later.id, CURRENT) for later in heads.values()}
            changes: dict[str, Any] = {"waived": pack(sorted(kept))} if kept != waived else {}
            if head and settling.may_rest_on(w, row, head):
                changes |= {"target": head.id, "target_standing": "live", "target_state": None}
            changes |= {"target_standing": "live"} if (link.target, link.target_standing) in over else {}
            changes |= {"target_state": None} if (link.target, link.target_state) in over else {}
            if changes:
                settling.relink(w, link, **changes)


def _has_come_back(r: Reader, id: str, fate: str, since: int) -> bool:
    if fate in ("superseded", "invalidated"):
        relation = next(name for name in ENDING if RELATIONS[name].ends == fate)
        return bool(
            LinkRow.select(r.tx, "r.target = ? AND r.relation = ? AND r.valid_until > ?", [id, relation, since])
        )
    action = {"retracted": "restore", "rejected": "transition"}.get(fate)
    return bool(action and ActRow.select(r.tx, "r.record = ? AND r.action = ? AND r.at > ?", [id, action, since]))


def _head_at(r: Reader, id: str, moment: int) -> RecordRow | None:
    while later := [link for link in r.links("target", [id], ["supersedes"]) if link.valid_from <= moment]:
        id = later[-1].source
    return next(iter(r.rows([id])), None)


def _other_agents_messages(r: Reader) -> list[str]:
    """Turns that were stored as the user's, though their envelope shows that another agent or a program sent them."""
    marked = " OR ".join(["replace(r.text, ?, '') <> r.text"] * len(_ENVELOPES))
    found = RecordRow.select(
        r.tx, f"r.role = 'user' AND r.origin = 'user' AND r.standing = 'live' AND ({marked})", _ENVELOPES
    )
    return [row.id for row in found if not speech.spoken(row.text, "user")]


def _forget(w: Writer, ids: list[str]) -> None:
    w.note("forget", "It is another agent's message, not the user's.", standing.retract(w, w.rows(ids)))


def _open_contradictions(r: Reader) -> list[str]:
    return r.tx.column(f"SELECT id FROM records WHERE kind <> '{TURN}' AND kind = 'contradiction' AND state = 'open'")


def _surplus_contradictions(r: Reader) -> list[str]:
    """A new value was set against every earlier one. It keeps its contradiction with the latest of them."""
    opened = [row for row in r.rows(_open_contradictions(r)) if row.author == CONSOLIDATION and row.standing == "live"]
    sides = {row.id: row for row in r.rows([str(row.fields.get(side)) for row in opened for side in ("old", "new")])}
    against = defaultdict(list)
    for row in opened:
        old, new = (sides.get(str(row.fields.get(side))) for side in ("old", "new"))
        if old and new and old.subject and old.subject == new.subject and old.standing == "live":
            against[new.id].append((old.order, row.id))
    return [id for pile in against.values() for _, id in sorted(pile)[:-1]]


def _close(w: Writer, ids: list[str]) -> None:
    for row in (row for row in w.rows(ids) if row.state == "open"):
        contradictions.close(w, row)
        for link in w.links("source", [str(row.fields["new"])], ["contradicts"]):
            if link.target == row.fields["old"]:
                standing.disconnect(w, link)


_REPAIRS: tuple[tuple[Callable[[Reader], list[str]], Callable[[Writer, list[str]], None]], ...] = (
    (_facts_that_do_not_fade, _start_fading),
    (_other_agents_messages, _forget),
    (_settled_records, _rest_on_what_was_current),
    (_surplus_contradictions, _close),
    (_open_contradictions, lambda w, ids: contradictions.review(w, w.rows(ids))),
)
