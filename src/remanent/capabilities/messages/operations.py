"""Sending and reading messages, and sharing a record into another space."""

from remanent.capabilities.messages.capability import MessagesCapability
from remanent.core.operation import Operations, operation
from remanent.core.operations.reading import Reading
from remanent.core.provenance import linking
from remanent.core.results.reading import RecordList
from remanent.core.results.writing import WriteResult
from remanent.errors import Conflict, InvalidArgument
from remanent.model.arguments import Limit, Line, Name, PrincipalName, Space, Spaces, Text
from remanent.model.callers import RECALLED
from remanent.model.ids import derived_id
from remanent.model.kinds import KINDS, MESSAGE
from remanent.model.spaces import ROOT
from remanent.store.rows import pack


class Messages(Operations, family="messages", capability=MessagesCapability):
    @operation("write", example={"to": "reviewer", "text": "The migration is ready for you."})
    def notify(
        self, to: PrincipalName, text: Text, *, title: Line | None = None, space: Space | None = None
    ) -> WriteResult:
        """Send a message to another agent or person, who finds it in their `inbox`.

        Anyone who may read the space can read the message too.

        Args:
            to: The recipient's name.
            text: The message.
            title: Its subject.
            space: A space that the recipient may read.
        """
        with self._call.write() as w:
            row = w.new(
                MESSAGE, w.caller.target(space), text, title=title or None, data=pack({"to": to}), state="unread"
            )
            w.add([w.draft(row)])
            return WriteResult(record=w.record(row), changed=True, redacted=w.redactor.count)

    @operation("read", example={})
    def inbox(
        self, *, space: Spaces | None = None, history: bool = False, limit: Limit = 25, cursor: Name | None = None
    ) -> RecordList:
        """Read the unread messages that were sent to you, oldest first.

        `transition` a message to `read` when you have dealt with it.

        Args:
            space: Spaces, with their descendants; by default all that you may read.
            history: Include messages already read.
            limit: Most messages on a page.
            cursor: The `next_cursor` of the page before.
        """
        return Reading.records.function(
            self,
            space=space or [ROOT],
            kinds=[MESSAGE],
            state=None if history else ["unread"],
            where={"to": self._call.caller.name},
            order="oldest",
            limit=limit,
            cursor=cursor,
        )

    @operation("write", example={"id": "ID", "to": "acme/shared"}, space_arguments=["to"])
    def share(self, id: Name, to: Space) -> WriteResult:
        """Copy a record into another space, such as a team's.

        The copy names its source, turns stale if the source is replaced, and is forgotten with it.

        Args:
            id: The record's id or ref.
            to: The destination space.
        """
        with self._call.write() as w:
            source = w.find_to_change(id)
            if source.origin not in RECALLED or source.kind == "skill" or source.space == to:
                raise InvalidArgument(
                    "Only what a person or agent said, or what was drawn from that, is shared; and into another space.",
                    "Export and register a skill; `remember` what a tool showed.",
                )
            if source.standing_at(w.now) != "live":
                raise Conflict(f"{source.id} is no longer live.", "`get` with `head` gives its newest version.")
            w.lock_space(to)
            for copy in w.rows([copy_id := derived_id("shared", source.id, to)]):
                return WriteResult(record=w.record(copy), changed=False)
            keeps_kind = KINDS[source.kind].made_by == "remember" and source.kind not in ("effort", "goal")
            provenance = {name: getattr(source, name) for name in ("id", "space", "kind", "author", "origin", "peer")}
            row = w.new(
                source.kind if keeps_kind else "note",
                to,
                source.text,
                id=copy_id,
                origin="derived",
                state=source.state if keeps_kind else None,
                data=pack((source.fields if keeps_kind else {}) | {"label": "shared", "shared_from": provenance}),
                depth=source.depth + 1,
                confidence=source.confidence_at(w.now),
                **{name: getattr(source, name) for name in ("title", "tags", "at", "expires_at", "valid_until")},
            )
            w.add([w.draft(row)])
            linking.rest_on(w, row, [source.id], waiving=False)
            w.policy_checks.append(("promote", source))
            return WriteResult(record=w.record(row), changed=True)
