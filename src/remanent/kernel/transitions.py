"""Changing a record's state, and whatever must change with it in the same transaction."""

from collections.abc import Callable, Sequence

from remanent.kernel import decisions, disputes, efforts, staleness, standing
from remanent.kernel.reader import Reader
from remanent.kernel.writer import Writer
from remanent.model.errors import Conflict, EvidenceRequired, Forbidden, InvalidArgument
from remanent.model.kinds import KINDS, TURN
from remanent.store import selection
from remanent.store.rows import RecordRow, pack


def move(w: Writer, row: RecordRow, to: str, reason: str | None, evidence: Sequence[RecordRow]) -> None:
    evidence = [source for source in evidence if source.line != row.line]
    step = KINDS[row.kind].check_transition(row.state, to, reason=bool(reason), evidence=bool(evidence))
    if row.standing != "live":
        head = w.head(row)
        raise Conflict(
            f"{row.id} is {row.standing}.",
            f"Use {head.id}." if head is not row else "Only a live record changes state.",
        )
    if step.needs and not any(s.kind == step.needs[0] and s.label == (step.needs[1] or "live") for s in evidence):
        wanted = " ".join(filter(None, ("live", *reversed(step.needs))))
        raise EvidenceRequired(f"Going to {to!r} needs a {wanted} as evidence.", "Give its id as `evidence`.")
    if step.relation == "mitigated_by" and len({source.id for source in evidence}) > 1:
        raise InvalidArgument("One decision mitigates a risk.", "Give only that as `evidence`.")
    for source in evidence:
        if step.relation != "cites":
            efforts.check_link(row, step.relation, source)
        standing.connect(w, row, step.relation, source)
    w.changes.update(row, state=to)
    w.note("transition", reason, [row], state=to)
    if follow := _CONSEQUENCES.get(row.kind):
        follow(w, row, evidence)
    if staleness.PEERED in w.tx.meta:
        disputes.reconcile(w, [row])


def place_goal(w: Writer, row: RecordRow) -> None:
    """A goal's `parent` may be given as an id or ref. It is kept as the parent's first id, which survives revisions."""
    if row.kind == "goal" and (name := row.fields.get("parent")):
        parent = w.head(w.find(name, [row.space]))
        if (parent.kind, parent.state, parent.standing, parent.space) != ("goal", "active", "live", row.space):
            raise InvalidArgument("A goal's parent must be an active goal in the same space.", "`goals` lists them.")
        above: RecordRow | None = parent
        while above and above.line != row.line:
            above = next((w.head(first) for first in w.rows([above.fields.get("parent", "")])), None)
        if above:
            raise Conflict("A goal cannot lie beneath itself.", "Name another parent.")
        row.data = pack(row.fields | {"parent": parent.line})


def _decision(w: Writer, row: RecordRow, evidence: Sequence[RecordRow]) -> None:
    if row.state == "proposed":
        decisions.reopen(w, row)


def _message(w: Writer, row: RecordRow, evidence: Sequence[RecordRow]) -> None:
    if row.fields.get("to") != w.caller.name:
        raise Forbidden("Only its recipient marks a message.", "Leave it for them.")


def _goal(w: Writer, row: RecordRow, evidence: Sequence[RecordRow]) -> None:
    """A parent is complete when all of its children are. One that was abandoned is no success."""
    for first in filter(w.sees, w.rows([row.fields.get("parent", "")])):
        parent = w.head(first)
        if (
            parent.state == "active"
            and parent.standing == "live"
            and all(c.state == "completed" for c in _children(w, parent))
        ):
            move(w, parent, "completed", "all of its goals are complete", [])


def _children(r: Reader, goal: RecordRow) -> list[RecordRow]:
    where = selection.matching(
        selection.in_spaces(r.tx, [goal.space]), {"kinds": ["goal"], "where": {"parent": goal.line}}
    )
    return RecordRow.select(
        r.tx, f"{where.sql} AND r.kind <> '{TURN}' AND r.standing IN ('live', 'retracted')", where.params
    )


def _hypothesis(w: Writer, row: RecordRow, evidence: Sequence[RecordRow]) -> None:
    """Confirmed, it becomes a fact that rests on it and on the evidence, and is as sure as that evidence."""
    if row.state != "confirmed":
        return
    if any(source.standing != "live" for source in evidence):
        raise EvidenceRequired("The evidence is no longer live.", "Name records that still stand.")
    sources = [row, *{source.id: source for source in evidence}.values()]
    fact = RecordRow(
        space=row.space,
        kind="fact",
        origin="derived",
        author=w.caller.name,
        text=row.text,
        data=pack({"label": "confirmed", "method": "hypothesis"}),
        at=w.now,
        valid_from=w.now,
        created_at=w.now,
        confidence=min(0.95, max(source.confidence_at(w.now) for source in evidence)),
        private=row.private,
        depth=max(source.depth for source in sources) + 1,
    )
    w.add([w.draft(fact)])
    standing.rest_on(w, fact, [source.id for source in sources], waiving=False)


def _contradiction(w: Writer, row: RecordRow, evidence: Sequence[RecordRow]) -> None:
    if "record" in row.fields:
        raise InvalidArgument(
            "This is settled by a new transition of its record.", f"Transition {row.fields['record']}."
        )
    old, new = (w.take(str(row.fields.get(side))) for side in ("old", "new"))
    for link in w.links("source", [new.id], ["contradicts"]):
        if link.target == old.id:
            standing.disconnect(w, link)
    endings = {
        "old": [(old, "invalidates", new)],
        "new": [(new, "supersedes", old)],
        "neither": [(row, "invalidates", side) for side in (old, new)],
    }
    for source, relation, target in endings.get(row.state or "", ()):
        if target.standing == "live":
            standing.connect(w, source, relation, target)
    for link in w.links("source", [row.id], ["derives_from"]) if row.state in ("old", "new") else ():
        standing.disconnect(w, link)  # that the losing side has ended is its outcome, and makes it no staler
        standing.rest_on(w, row, [link.target])


_CONSEQUENCES: dict[str, Callable[[Writer, RecordRow, Sequence[RecordRow]], None]] = {
    "decision": _decision,
    "message": _message,
    "goal": _goal,
    "hypothesis": _hypothesis,
    "contradiction": _contradiction,
}
