"""The hook that lets only a message's recipient change its state."""

from remanent.core.capability import Capability
from remanent.core.writing.writer import Writer
from remanent.errors import Forbidden
from remanent.model.kinds import MESSAGE
from remanent.store.rows import RecordRow


class MessagesCapability(Capability):
    kinds = (MESSAGE,)

    def on_transition(self, w: Writer, row: RecordRow) -> None:
        if row.kind == MESSAGE and row.fields.get("to") != w.caller.name:
            raise Forbidden("Only its recipient marks a message.", "Leave it for them.")
