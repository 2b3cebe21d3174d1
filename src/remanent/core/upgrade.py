"""The journalled part of an upgrade from format 1, which repairs the data left by that release's bugs."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from remanent.core.call import Call
from remanent.core.provenance import linking, reaffirmation
from remanent.core.provenance.staleness import CURRENT, Cause
from remanent.core.reader import Reader
from remanent.core.writing.writer import Writer
from remanent.errors import DamagedStore, Unavailable
from remanent.model import speech
from remanent.model.callers import MAINTAINER
from remanent.model.relations import ENDING, RELATIONS
from remanent.store import migrations
from remanent.store.rows import ActRow, LinkRow, RecordRow, pack

_BATCH_SIZE = 500
_ENVELOPES = ("<cross-session-message", "<agent-message", "<channel ")


class Repair(NamedTuple):
    find: Callable[[Reader], list[str]]
    """Returns the ids of the records that need the repair."""
    mend: Callable[[Writer, list[str]], None]
    """Repairs one batch of those ids. Each batch has its own transaction."""


def finish_upgrade(call: Call) -> bool:
    """Run any outstanding repairs. Return False if the store cannot be written just now.

    Each batch commits separately, and is safe to repeat.
    """
    call = replace(call.for_bookkeeping(), caller=MAINTAINER, principal=None, operation="maintain")
    with call.read() as r:
        call.engine.check_all_is_claimed(r.tx)
        if migrations.NEEDS_REPAIR not in r.tx.meta:
            return True
    try:
        for find, mend in (*_REPAIRS, *(repair for c in call.engine.capabilities for repair in c.repairs)):
            with call.read() as r:
                found = find(r)
            for start in range(0, len(found), _BATCH_SIZE):
                with call.write(alone=True) as w:
                    mend(w, found[start : start + _BATCH_SIZE])
        with call.write() as w:
            w.tx.rows("DELETE FROM meta WHERE name = ?", [migrations.NEEDS_REPAIR])
    except (Unavailable, DamagedStore):  # the call continues, with a warning
        return False
    return True


def _settled_records(r: Reader) -> list[str]:
    """Return the ids of the records that were revised or reaffirmed while stale.

    Links that come from a bound folder's files are left alone.
    """
    return r.tx.column(
        f"SELECT DISTINCT l.source FROM {r.tx.links} l JOIN {r.tx.records} s ON s.id = l.source"
        " WHERE s.ended_at IS NULL"
        " AND l.relation = 'derives_from' AND l.valid_until IS NULL AND l.filed IS NULL"
        " AND (l.waived IS NOT NULL OR l.target_standing <> 'live' OR l.target_state IN ('rejected', 'deprecated'))"
        " AND EXISTS (SELECT 1 FROM acts a WHERE a.record = l.source AND a.action IN ('revise', 'reaffirm')"
        " AND a.at = l.valid_from)"
    )


def _rest_on_what_was_current(w: Writer, ids: list[str]) -> None:
    """Relink each record to the versions that were current when it was settled, so later changes make it stale."""
    for row in w.rows(ids):
        for link in w.links_from([row.id], ["derives_from"]):
            waived: set[Cause] = {(id, fate) for id, fate in json.loads(link.waived or "[]")}
            if link.filed is not None or any(fate == CURRENT for _, fate in waived):
                continue
            target_fates = {(link.target, str(fate)) for fate in (link.target_standing, link.target_state)}
            undone = {(id, fate) for id, fate in waived | target_fates if _was_revived(w, id, fate, link.valid_from)}
            found = {id: _head_at(w, id, link.valid_from) for id, fate in waived | target_fates if fate == "superseded"}
            heads = {id: head for id, head in found.items() if head and head.id != id and head.line != row.line}
            head = heads.pop(link.target, None)
            kept = (waived - undone) | {(later.id, CURRENT) for later in heads.values()}
            changes: dict[str, Any] = {"waived": pack(sorted(kept))} if kept != waived else {}
            if head and reaffirmation.may_rest_on(w, row, head):
                changes |= {"target": head.id, "target_standing": "live", "target_state": None}
            changes |= {"target_standing": "live"} if (link.target, link.target_standing) in undone else {}
            changes |= {"target_state": None} if (link.target, link.target_state) in undone else {}
            if changes:
                reaffirmation.relink(w, link, **changes)


def _was_revived(r: Reader, id: str, fate: str, since: int) -> bool:
    if fate in ("superseded", "invalidated"):
        relation = next(name for name in ENDING if RELATIONS[name].ends == fate)
        return bool(
            LinkRow.select(r.tx, "r.target = ? AND r.relation = ? AND r.valid_until > ?", [id, relation, since])
        )
    action = {"retracted": "restore", "rejected": "transition"}.get(fate)
    return bool(action and ActRow.select(r.tx, "r.record = ? AND r.action = ? AND r.at > ?", [id, action, since]))


def _head_at(r: Reader, id: str, moment: int) -> RecordRow | None:
    while later := [link for link in r.links_to([id], ["supersedes"]) if link.valid_from <= moment]:
        id = later[-1].source
    return next(iter(r.rows([id])), None)


def _other_agents_messages(r: Reader) -> list[str]:
    """Return the turns stored as the user's whose envelope shows that another agent or a program sent them."""
    marked = " OR ".join(["replace(r.text, ?, '') <> r.text"] * len(_ENVELOPES))
    found = RecordRow.select(
        r.tx, f"r.role = 'user' AND r.origin = 'user' AND r.standing = 'live' AND ({marked})", _ENVELOPES
    )
    return [row.id for row in found if not speech.spoken(row.text, "user")]


def _forget(w: Writer, ids: list[str]) -> None:
    w.add_act("forget", "It is another agent's message, not the user's.", linking.retract(w, w.rows(ids)))


_REPAIRS = (Repair(_other_agents_messages, _forget), Repair(_settled_records, _rest_on_what_was_current))
