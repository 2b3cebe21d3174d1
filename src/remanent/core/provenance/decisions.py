"""Accepting a decision rejects its rivals: the proposed decisions that answer the same question."""

from collections.abc import Sequence

from remanent.core.provenance import linking
from remanent.core.writing.writer import Writer
from remanent.errors import Conflict, InvalidArgument
from remanent.store.rows import LinkRow, RecordRow


def accept(w: Writer, row: RecordRow, named: Sequence[RecordRow], *, keep_rivals: bool) -> list[RecordRow]:
    """Reject a decision's rivals and the `named` decisions, and return them.

    Refuse if another decision has already been accepted for the same question.
    """
    sources = w.sources([row.id])
    questions = [s.id for s in sources if s.kind == "issue" and s.fields.get("kind") == "question"]
    siblings = [
        other
        for other in w.dependants(questions)
        if (other.kind, other.space, other.effort) == (row.kind, row.space, row.effort) and w.sees(other)
    ]
    rejecters = w.rows(
        [link.target for link in LinkRow.select(w.tx, "r.source = ? AND r.relation = 'rejected_by'", [row.id])]
    )
    for other in (*siblings, *rejecters):
        if other.id != row.id and other.label == "accepted":
            raise Conflict(
                f"{other.id} has been accepted as the answer to the same question.",
                f"If this one replaces it, first link it: {row.id} supersedes {other.id}.",
            )
    for other in named:
        if (other.kind, other.label, other.space, other.effort) != ("decision", "proposed", row.space, row.effort):
            raise InvalidArgument(
                f"{other.id} is no other proposed decision of the same effort.", "Leave it out of `rejects`."
            )
    rivals = [] if keep_rivals else [other for other in siblings if other.label == "proposed"]
    rejected = list({other.id: other for other in (*rivals, *named) if other.id != row.id}.values())
    for other in rejected:
        w.changes.update(other, state="rejected")
        linking.connect(w, other, "rejected_by", row)
    w.add_act("transition", f"{row.id} was accepted", rejected, state="rejected")
    return rejected


def reopen(w: Writer, row: RecordRow) -> None:
    for link in w.links_from([row.id], ["rejected_by"]):
        linking.disconnect(w, link)
