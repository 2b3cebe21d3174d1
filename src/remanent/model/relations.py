"""The typed links between records, each declared once."""

from dataclasses import dataclass
from typing import Literal

Standing = Literal["live", "superseded", "invalidated", "retracted", "expired"]


@dataclass(frozen=True)
class Relation:
    name: str
    about: str
    acyclic: bool = False
    ends: Standing | None = None
    """The standing that the link gives its target. Both ends of such a link must be in one top-level space."""
    made_by: str = "link"
    within_effort: tuple[str, ...] | None = None
    """If not None, a target that is part of an effort can be linked only from the same effort.

    If the tuple is not empty, that target must also be of one of these kinds.
    """


RELATIONS = {
    relation.name: relation
    for relation in (
        Relation("related_to", "The two belong together."),
        # Declared before `invalidates`, so a record that is both reads as superseded and leads to its successor.
        Relation("supersedes", "The source replaces the target.", acyclic=True, ends="superseded", within_effort=()),
        Relation(
            "invalidates",
            "The source shows that the target was wrong.",
            ends="invalidated",
            within_effort=("finding", "decision"),
        ),
        Relation("updates", "The source is the later word on the target's subject, and may replace it."),
        Relation("repeats", "The source says again what the target says."),
        Relation("contradicts", "The two cannot both be true."),
        Relation("derives_from", "The source rests on the target, and is stale if the target dies.", acyclic=True),
        Relation("cites", "The source refers to the target without depending on it.", within_effort=("citation",)),
        Relation("causes", "The source brought about the target."),
        Relation("blob", "The target is the payload of the source, a citation.", within_effort=("blob",)),
        Relation("resolved_by", "The target settled the source, an issue.", made_by="transition", within_effort=()),
        Relation(
            "rejected_by",
            "The target was accepted in place of the source.",
            made_by="transition",
            within_effort=("decision",),
        ),
        Relation(
            "mitigated_by", "The target answers the source, a risk.", made_by="transition", within_effort=("decision",)
        ),
        Relation(
            "evidence", "The target shows why the source, a risk, was closed.", made_by="transition", within_effort=()
        ),
    )
}

ENDING = [relation.name for relation in RELATIONS.values() if relation.ends]
"""The relations that supersede or invalidate their target."""
JUSTIFYING = [relation.name for relation in RELATIONS.values() if relation.made_by == "transition"]
"""The relations that link a record to the evidence for its state."""
