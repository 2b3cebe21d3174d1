"""Taking back a record's last change of state, or its last reaffirmation."""

from dataclasses import replace

from remanent.core.provenance import linking
from remanent.core.writing.writer import Writer
from remanent.errors import Conflict, Forbidden
from remanent.model.ids import new_id
from remanent.model.kinds import KINDS
from remanent.store.rows import ActRow, LinkRow, RecordRow, new_salt

_UNDONE = "Undone"


def undo(w: Writer, row: RecordRow) -> list[RecordRow]:
    """Reverse what that act's transaction did to the record and to those linked to it. Return the records it changed.

    The rows of one transaction are known by their time, which they share.
    """
    acts = ActRow.select(w.tx, "r.record = ? AND r.action IN ? ORDER BY r.at", [row.id, ["transition", "reaffirm"]])
    if not acts or acts[-1].reason == _UNDONE:
        raise Conflict(f"{row.id} has no change of state or reaffirmation to undo.", "`get` shows its history.")
    if (act := acts[-1]).author != w.caller.name and not w.caller.may("admin", row.space):
        raise Forbidden("Only whoever made a change, or an admin, may undo it.", "Ask one of them.")
    near = [row.id, *(link.target for link in w.links_from([row.id], ["derives_from"]) if row.kind == "contradiction")]
    links = LinkRow.select(
        w.tx,
        "(r.source IN ? OR r.target IN ?) AND r.chain = ? AND (r.valid_from = ? OR r.valid_until = ?)",
        [near, near, row.chain, act.at, act.at],
    )
    others = w.rows(list({end for link in links for end in (link.source, link.target)} - {row.id}))
    made = [other for other in others if other.created_at == act.at]  # such as the fact of a confirmed hypothesis
    for link in links:
        if link.valid_until is None and link.source not in [other.id for other in made]:
            linking.disconnect(w, link)
        elif link.valid_until == act.at != link.valid_from:
            again = replace(
                link, id=new_id(), salt=new_salt(), valid_from=w.now, valid_until=None, filed=None, peer=None
            )
            w.changes.insert([again])
    w.add_act("forget", _UNDONE, retracted := linking.retract(w, made))
    if act.action == "reaffirm":
        w.add_act("reaffirm", _UNDONE, [row])
    moved = [one for one in w.rows([row.id, *(other.id for other in others)]) if _move_back(w, one, act.at)]
    return list({one.id: one for one in (row, *moved, *retracted)}.values())


def _move_back(w: Writer, row: RecordRow, at: int) -> bool:
    moves = ActRow.select(w.tx, "r.record = ? AND r.action = 'transition' ORDER BY r.at", [row.id])
    if not moves or moves[-1].at != at:
        return False
    kind = KINDS[row.kind]
    ways_in = [step.source for step in kind.transitions if step.to == row.state]
    # With no earlier move on record, it began in its kind's first state, unless it was written in another.
    state = moves[-2].state if moves[1:] else kind.first_state if kind.first_state in ways_in else ways_in[0]
    w.changes.update(row, state=state)
    w.add_act("transition", _UNDONE, [row], state=state)
    for capability in w.capabilities:
        capability.on_transition(w, row)
    return True
