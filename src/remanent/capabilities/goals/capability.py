"""The hooks that check a goal's parent on writing, and complete the parent when its last child completes."""

from remanent.capabilities.goals import tree
from remanent.core.capability import Capability
from remanent.core.writing.request import WriteRequest
from remanent.core.writing.writer import Writer
from remanent.store.rows import RecordRow


class GoalsCapability(Capability):
    kinds = ("goal",)

    def complete(self, w: Writer, request: WriteRequest) -> None:
        row, old = request.row, request.revises
        if old is None or row.fields.get("parent") != old.fields.get("parent"):
            tree.set_parent(w, row)

    def on_transition(self, w: Writer, row: RecordRow) -> None:
        if row.kind == "goal":
            tree.complete_parent(w, row)
