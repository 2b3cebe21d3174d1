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
    """The standing that it gives its target. Such a link never leaves a top-level space."""


RELATIONS = {
    relation.name: relation
    for relation in (
        Relation("related_to", "The two belong together."),
        # Declared before `invalidates`, so a record that is both reads as superseded and leads to its successor.
        Relation("supersedes", "The source replaces the target.", acyclic=True, ends="superseded"),
        Relation("invalidates", "The source shows that the target was wrong.", ends="invalidated"),
        Relation("contradicts", "The two cannot both be true."),
        Relation("derives_from", "The source rests on the target, and is stale if the target dies.", acyclic=True),
        Relation("cites", "The source refers to the target without depending on it."),
        Relation("causes", "The source brought about the target."),
    )
}

ENDING = [relation.name for relation in RELATIONS.values() if relation.ends]
