"""Keeping goals in a tree, and completing a parent along with its last child."""

from remanent.core.provenance import transitions
from remanent.core.reader import Reader
from remanent.core.writing.writer import Writer
from remanent.errors import Conflict, InvalidArgument
from remanent.model.kinds import TURN
from remanent.store import conditions
from remanent.store.rows import RecordRow, pack


def set_parent(w: Writer, row: RecordRow) -> None:
    """Validate a goal's `parent`, given as an id or ref, and store it as the id of the parent's first version.

    That id stays the same when the parent is revised.
    """
    if row.kind == "goal" and (name := row.fields.get("parent")):
        parent = w.head(w.find(name, [row.space]))
        if (parent.kind, parent.state, parent.standing, parent.space) != ("goal", "active", "live", row.space):
            raise InvalidArgument("A goal's parent must be an active goal in the same space.", "`goals` lists them.")
        ancestor: RecordRow | None = parent
        while ancestor and ancestor.line != row.line:
            ancestor = next((w.head(first) for first in w.rows([ancestor.fields.get("parent", "")])), None)
        if ancestor:
            raise Conflict("A goal cannot lie beneath itself.", "Name another parent.")
        row.data = pack(row.fields | {"parent": parent.line})


def complete_parent(w: Writer, row: RecordRow) -> None:
    """Complete a goal's parent if all of its children are completed. An abandoned child prevents that."""
    for first in filter(w.sees, w.rows([row.fields.get("parent", "")])):
        parent = w.head(first)
        if (
            parent.state == "active"
            and parent.standing == "live"
            and all(c.state == "completed" for c in _children(w, parent))
        ):
            transitions.move(w, parent, "completed", "all of its goals are complete", [])


def _children(r: Reader, goal: RecordRow) -> list[RecordRow]:
    where = conditions.matching(
        conditions.in_spaces(r.tx, [goal.space]), {"kinds": ["goal"], "where": {"parent": goal.line}}
    )
    return r.select(where.also(f"r.kind <> '{TURN}' AND r.standing IN ('live', 'retracted')"))
