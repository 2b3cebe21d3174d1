"""Changing a record's state, and whatever must change with it in the same transaction."""

from collections.abc import Callable, Sequence

from remanent.core.provenance import decisions, linking
from remanent.core.writing.writer import Writer
from remanent.errors import Conflict, EvidenceRequired, InvalidArgument
from remanent.model.kinds import KINDS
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
            w.check_link(row, step.relation, source)
        linking.connect(w, row, step.relation, source)
    w.changes.update(row, state=to)
    w.add_act("transition", reason, [row], state=to)
    if follow := _CONSEQUENCES.get(row.kind):
        follow(w, row, evidence)
    for capability in w.capabilities:
        capability.on_transition(w, row)


def _after_decision(w: Writer, row: RecordRow, evidence: Sequence[RecordRow]) -> None:
    if row.state == "proposed":
        decisions.reopen(w, row)


def _after_hypothesis(w: Writer, row: RecordRow, evidence: Sequence[RecordRow]) -> None:
    """When a hypothesis is confirmed, add a fact that rests on it and on the evidence.

    The fact takes the confidence of the strongest evidence, up to 0.95.
    """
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
    linking.rest_on(w, fact, [source.id for source in sources], waiving=False)


def _after_contradiction(w: Writer, row: RecordRow, evidence: Sequence[RecordRow]) -> None:
    if "record" in row.fields:
        raise InvalidArgument(
            "This is settled by a new transition of its record.", f"Transition {row.fields['record']}."
        )
    old, new = (w.find_to_change(str(row.fields.get(side))) for side in ("old", "new"))
    for link in w.links_from([new.id], ["contradicts", "updates"]):
        if link.target == old.id:
            linking.disconnect(w, link)
    endings = {
        "old": [(old, "invalidates", new)],
        "new": [(new, "supersedes", old)],
        "neither": [(row, "invalidates", side) for side in (old, new)],
    }
    for source, relation, target in endings.get(row.state or "", ()):
        if target.standing == "live":
            linking.connect(w, source, relation, target)
    for link in w.links_from([row.id], ["derives_from"]) if row.state in ("old", "new") else ():
        # Relink, so that the end of the losing side, which is the outcome, does not make the contradiction stale.
        linking.disconnect(w, link)
        linking.rest_on(w, row, [link.target])


_CONSEQUENCES: dict[str, Callable[[Writer, RecordRow, Sequence[RecordRow]], None]] = {
    "decision": _after_decision,
    "hypothesis": _after_hypothesis,
    "contradiction": _after_contradiction,
}
