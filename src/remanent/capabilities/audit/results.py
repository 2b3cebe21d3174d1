"""The results of reading the journal and replacing a key."""

from remanent.core.results.upkeep import JournalEvent
from remanent.model.cards import Paint
from remanent.model.rendering import cut, inline
from remanent.model.results import Result
from remanent.model.text import one_line


class AuditResult(Result):
    events: list[JournalEvent]
    next_cursor: str | None

    def render(self, paint: Paint) -> str:
        lines = []
        for event in self.events:
            lines.append(
                f"{event.at:%Y-%m-%d %H:%M:%S} {paint(event.operation, 'strong')} by {one_line(event.actor)}"
                + paint(f", signed by {event.signer}", "quiet")
            )
            lines += [f"  {name}: {cut(inline(ids), 200)}" for name, ids in event.changes.items()]
            lines += [f"  {cut(one_line(note), 400)}" for note in event.notes[:5]]
        return (
            "\n".join(lines + [f"(More follow with cursor {self.next_cursor})"] * bool(self.next_cursor))
            or "No events match."
        )


class KeyResult(Result):
    id: str
    public_key: str
    holder: str | None
    """The agent that owns the key, or null for this installation's key."""
    replaces: str | None = None
