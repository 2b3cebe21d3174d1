"""`Writer`, which authorises and masks records, and stores them with their keyword index and journal entries."""

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from remanent.core.reader import Reader
from remanent.core.writing.redaction import Redactor, refuse_secret
from remanent.errors import InvalidArgument, NotFound
from remanent.model.callers import Access, Caller
from remanent.model.kinds import kind_named
from remanent.model.policy import Act, PersonalNumber
from remanent.model.spaces import ROOT
from remanent.model.text import canonical
from remanent.search.index import keywords
from remanent.store import history
from remanent.store.database import Transaction
from remanent.store.journal_writer import Changes
from remanent.store.rows import ActRow, RecordRow

if TYPE_CHECKING:
    from remanent.core.call import Call


class Writer(Reader):
    def __init__(self, tx: Transaction, call: "Call", changes: Changes, caller: Caller | None = None) -> None:
        super().__init__(tx, call, caller)
        self.changes = changes
        self.redactor = Redactor()
        self._masks: dict[str, set[PersonalNumber]] = {}
        self.policy_checks: list[tuple[Act, RecordRow]] = []
        """Further actions that policy must check, although no changed row shows them."""
        self.policy_exempt: set[str] = set()
        """Records retracted or restored only because of a source in another top-level space. Policy skips them."""

    def acting_as(self, name: str, space: str = ROOT) -> "Writer":
        """Return a writer in the same transaction, for changes that Remanent itself makes under this name."""
        return Writer(self.tx, self.call, self.changes, Caller(name, person=False, grants=((space, "write"),)))

    def check_link(self, source: RecordRow, relation: str, target: RecordRow) -> None:
        """Let each capability refuse a link that a caller asks for."""
        for capability in self.capabilities:
            capability.check_link(source, relation, target)

    def changed_standing(self) -> list[str]:
        """Return the ids of the records that this transaction has ended, forgotten or brought back."""
        return [row.id for row, status in self.changes.updated if isinstance(row, RecordRow) and "standing" in status]

    def lock_space(self, space: str) -> int:
        """Check that the caller may write in a space, and become the only writer of its chain."""
        self.caller.require("write", space)
        self.changes.lock(chain := self.tx.chain(space))
        return chain

    def find_to_change(self, name: str, near: Sequence[str] | None = None, access: Access = "write") -> RecordRow:
        """Find a record, check the caller's access to it, and lock its chain so that it can be changed."""
        row = self.find(name, near, admin=access == "admin")
        self.caller.require(access, row.space)
        row = self.find(name, near, admin=access == "admin") if self.changes.lock(row.chain) else row
        # A statement that a model has reworded has expired and rests on the rewording, which its id now stands for.
        is_retired = row.expires_at is not None and "grounds" in row.fields
        reworded = [one for one in self.sources([row.id]) if "grounds" in one.fields] if is_retired else []
        return reworded[0] if reworded else row

    def lock_rows(self, rows: list[RecordRow]) -> list[RecordRow]:
        """Lock the chains of rows that were found some other way, and return the rows as they now are."""
        fresh = [self.changes.lock(chain) for chain in sorted({row.chain for row in rows})]
        return self.rows([row.id for row in rows]) if any(fresh) else rows

    def reread(self, row: RecordRow) -> RecordRow:
        for fresh in self.rows([row.id]):
            return fresh
        raise NotFound(f"The record {row.id} has just been erased.")

    def new(self, kind: str, space: str, text: str, **columns: Any) -> RecordRow:
        """Build a row with the caller as author and the current time. It is not yet authorised or stored."""
        own: dict[str, Any] = {
            "origin": self.caller.origin(),
            "author": self.caller.name,
            "at": self.now,
            "valid_from": self.now,
        }
        return RecordRow(kind=kind, space=space, text=text, created_at=self.now, **own | columns)

    def mask_as_in(self, spaces: Iterable[str]) -> None:
        """From now on, have `redactor` also mask the personal numbers that these spaces' policies name."""
        from remanent.core.policy import policies  # it imports this module

        if policies.MASKS in self.tx.meta:
            for space in (spaces := set(spaces)) - self._masks.keys():
                self._masks[space] = policies.masks(self.tx, space)
            self.redactor.numbers = {sort for space in spaces for sort in self._masks[space]}

    def draft(self, row: RecordRow) -> RecordRow:
        """Authorise, validate and mask a new row without storing it, so that it can be compared with stored rows."""
        row.chain = self.lock_space(row.space)
        row.line = row.line or row.id
        if row.kind in self.call.engine.unclaimed_kinds:
            raise InvalidArgument(f"This Remanent has no capability for the kind {row.kind}.", "Use another kind.")
        kind_named(row.kind).check_data(json.loads(row.data or "{}"))
        for name in ("space", "ref", "key", "session", "effort", "speaker", "recall_id"):
            refuse_secret(name, getattr(row, name))
        self.mask_as_in([row.space])
        for name in ("text", "title", "source_uri", *["speaker"] * bool(self.redactor.numbers)):
            if text := getattr(row, name):
                setattr(row, name, self.redactor.text(text))
        for name in ("data", "tags", "citations"):
            if packed := getattr(row, name):
                setattr(row, name, canonical(self.redactor.value(json.loads(packed))))
        if not row.text.strip():
            raise InvalidArgument(
                "All of the text is marked private, so there is nothing to store.", "Leave some unmarked."
            )
        for capability in self.capabilities:
            capability.on_draft(self, row)
        row.fingerprint = keywords.fingerprint(self.tx, row)
        return row

    def add(self, drafts: Sequence[RecordRow]) -> None:
        if not drafts:
            return
        for row in (row for row in drafts if row.fades):
            row.fades_from = min(row.fades_from or self.now, self.now)
        prepared = keywords.prepare(self.tx, drafts)
        self.changes.insert(drafts)
        numbers = dict(
            self.tx.rows(f"SELECT id, n FROM {self.tx.records} r WHERE id IN ?", [[row.id for row in drafts]])
        )
        for row in drafts:
            row.n = numbers[row.id]
        keywords.add(self.tx, drafts, prepared)
        for capability in self.capabilities:
            capability.on_add(self, drafts)

    def add_act(self, action: str, reason: str | None, rows: Sequence[RecordRow], **details: Any) -> None:
        """Record who did something to these records, and why."""
        self.mask_as_in({row.space for row in rows} if reason else ())
        reason = self.redactor.text(reason) if reason else None
        shared: dict[str, Any] = {
            "action": action,
            "at": self.now,
            "author": self.caller.name,
            "reason": reason,
            **details,
        }
        family = next((family for family in history.FAMILIES if action in family), None)
        known = history.by_record(self.tx, [row.id for row in rows], family) if family else None
        noted = [ActRow(chain=row.chain, record=row.id, **shared) for row in rows]
        for act, row in zip(noted, rows, strict=True):
            act.after = None if known is None else " ".join(earlier.id for earlier in history.latest(known[row.id]))
            act.state = row.retracted if action == "forget" else act.state
        self.changes.insert(noted)

    def add_space_act(self, action: str, reason: str | None, space: str, **details: Any) -> None:
        """Record a decision or a setting that concerns a space, not a record."""
        self.mask_as_in([space] if action != "policy" else ())
        shared: dict[str, Any] = {
            "action": action,
            "at": self.now,
            "author": self.caller.name,
            "reason": reason and self.redactor.text(reason),
        }
        self.changes.insert([ActRow(chain=self.tx.chain(space), record=None, space=space, **shared, **details)])

    def add_chain_acts(self, action: str, reason: str | None, chains: Sequence[int], state: str | None = None) -> None:
        """Record an act on each of these chains, for an action that leaves no record to attach it to."""
        reason = self.redactor.text(reason) if reason else None
        self.changes.insert(
            [
                ActRow(
                    chain=c,
                    record=None,
                    action=action,
                    at=self.now,
                    author=self.caller.name,
                    reason=reason,
                    state=state,
                )
                for c in chains
            ]
        )
