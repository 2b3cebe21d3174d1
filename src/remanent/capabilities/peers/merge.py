"""Applying one of a peer's events through the write path.

Merging adds records, links and acts, and then recomputes standing and state from them. Stores that have received the
same events therefore agree, in whatever order the events arrived.
"""

import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import ValidationError

from remanent.capabilities.peers import conflicts
from remanent.capabilities.peers.bundles import Body, Change, Event
from remanent.capabilities.peers.outgoing import UNSHARED
from remanent.core import entries
from remanent.core.entries import ENTRIES
from remanent.core.erasure import copies, removal, retention, tombstones, traces
from remanent.core.provenance import linking
from remanent.core.provenance.staleness import ERASED
from remanent.core.writing.writer import Writer
from remanent.errors import Forbidden, InvalidArgument, NotFound
from remanent.model import spaces, times
from remanent.model.kinds import KINDS, STRUCTURAL
from remanent.model.relations import ENDING
from remanent.model.text import MAX_NESTING, clean_all
from remanent.store import history
from remanent.store.database import Transaction
from remanent.store.outbox import LetterRow
from remanent.store.rows import ActRow, LinkRow, PeerRow, RecordRow, TombstoneRow

R = TypeVar("R", RecordRow, LinkRow, ActRow)

_MAX_TIME_MICROS = 1900 * 365 * times.DAY
_ACTIONS = (*history.RETRACTING, *history.MOVING, *history.NOTICES, "revise")


def apply(w: Writer, peer: PeerRow, space: str, event: Event) -> bool:
    """Apply an event, and return whether it changed anything. Raise `NotFound` if it needs a row not yet received."""
    body = Body.model_validate_json(event.body)
    if body.operation in UNSHARED:
        return False
    merge = _Merge(w, peer, space, event, body)
    unknown = merge.erase()
    merge.records()
    merge.links()
    merge.acts()
    merge.settle()
    if changed := bool(w.changes.touched):
        w.changes.enclose(w.tx.chain(space), {"body": event.body, "signature": event.signature}, unknown)
    return changed


class _Merge:
    def __init__(self, w: Writer, peer: PeerRow, space: str, event: Event, body: Body) -> None:
        self._w, self._peer, self._space, self._event, self._body = w, peer, space, event, body
        self._chain = w.lock_space(space)
        self._affected: set[str] = set()
        self._acted_on: set[str] = set()

    def erase(self) -> list[str]:
        """Apply the event's erasures. Return the ids that this store never held, and has now made tombstones for."""
        w, changes = self._w, self._body.changes
        ids = {c.id for c in changes if c.table == "records" and c.erased} | {
            id for c in changes for id in c.erased_elsewhere
        }
        with w.tx.all_checkouts():
            held = w.rows(list(ids))
            ours = [row for row in held if row.chain == self._chain and not row.private]
            alone = {change.id for change in changes if change.alone}
            if ours:
                erasure = copies.find(w, [r for r in ours if r.id not in alone], [r for r in ours if r.id in alone])
                removal.erase(w, replace(erasure, from_peer=True))
        return self._add_tombstones(sorted(ids - {row.id for row in held}))

    def records(self) -> None:
        w, new = self._w, []
        for change in self._changes("records"):
            self._affected.add(change.id)
            with w.tx.all_checkouts():
                is_known = bool(w.rows([change.id]))
            if change.hash and not is_known:
                row = w.draft(self._record(change))
                excerpted = self._sources_of(row) if row.origin == "derived" and row.kind in STRUCTURAL else []
                # Check the first version's tombstone only if no version is left: it may have been erased by itself.
                first = [] if w.versions([row.line]) else [row.line]
                marks = [tombstones.id_mark(w.tx, id) for id in (*first, *excerpted)]
                if tombstones.existing(w.tx, marks + tombstones.marks_of(w.tx, row)):
                    self._add_tombstones([row.id])
                else:
                    new.append(row)
        w.add(list({row.id: row for row in new}.values()))
        is_relayed = any(change.peer_event for change in self._body.changes)
        for change in self._changes("records"):
            if change.hash or is_relayed or change.set.keys().isdisjoint(("expires_at", "pin")):
                continue
            if held := self._referenced_record(change.id):
                status = {"expires_at": _time(change.set.get("expires_at")), "pin": int(bool(change.set.get("pin")))}
                w.changes.update(held, **{name: value for name, value in status.items() if name in change.set})

    def links(self) -> None:
        w = self._w
        for change in self._changes("links"):
            given = self._event.rows[change.id]
            source, target = (
                self._referenced_record(str(given.get(end)), own=end == "source") for end in ("source", "target")
            )
            self._affected |= {row.id for row in (source, target) if row}
            link = next(iter(LinkRow.select(w.tx, "r.chain = ? AND r.id = ?", [self._chain, change.id])), None)
            if link is None and change.hash:
                link = self._link(self._row(LinkRow, "link", change), source, target)
            elif link is None and source and target:
                raise NotFound(f"It ends the link {change.id}, which has not come yet.")
            if link and link.valid_until is None and change.set.get("valid_until") is not None:
                linking.disconnect(w, link, _time(change.set["valid_until"]))

    def acts(self) -> None:
        w = self._w
        for change in self._changes("acts"):
            given = self._event.rows[change.id]
            if not (
                change.hash
                and given.get("action") in _ACTIONS
                and (row := self._referenced_record(str(given.get("record"))))
            ):
                continue
            self._affected.add(row.id)
            if not w.tx.value("SELECT 1 FROM acts WHERE chain = ? AND id = ?", [self._chain, change.id]):
                act = self._row(ActRow, "act", change)
                if act.action == "transition" and act.state not in KINDS[row.kind].states:
                    raise InvalidArgument(f"A {row.kind} has no such state.")
                act.reason = act.reason and w.redactor.text(act.reason)
                act.after = None if given.get("after") is None else clean_all(str(given["after"]))[:10_000]
                w.changes.insert([act])
                self._acted_on.add(row.id)

    def settle(self) -> None:
        """Recompute the affected records' standing, state and disputes. A forget wins over a concurrent restore."""
        w, ids = self._w, list(self._acted_on)
        retracting = history.by_record(w.tx, ids, history.RETRACTING)
        for row in w.rows(list(retracting)):
            ways = {act.state or "directly" for act in history.latest(retracting[row.id]) if act.action == "forget"}
            if "directly" in ways:
                linking.update_standing(w, row, retracted="directly")
            elif not w.links_from([row.id], ["derives_from"]):  # its sources are in a space that is not shared
                linking.update_standing(w, row, retracted="with_sources" if ways else None)
            elif row.retracted == "directly":
                linking.update_standing(w, row, retracted=None)
        for id, moves in history.by_record(w.tx, ids, history.MOVING).items():
            (row,) = w.rows([id])
            w.changes.update(row, state=conflicts.agreed_state(row, moves))
        conflicts.reconcile(w, w.rows(list(self._affected)))
        sources = [link.target for link in w.links_from(ids, ["derives_from"])]
        linking.cascade_retraction(w, w.rows(list({*self._affected, *sources})))

    def _changes(self, table: str) -> list[Change]:
        return [c for c in self._body.changes if c.table == table and c.id in self._event.rows and not c.erased]

    def _sources_of(self, row: RecordRow) -> list[str]:
        links = [given for given in self._event.rows.values() if given.get("relation") == "derives_from"]
        return [str(link.get("target")) for link in links if link.get("source") == row.id]

    def _row(self, table: type[R], kind: str, change: Change) -> R:
        """Build a row from the event, validating it like an entry of an export.

        The author is the name that the peer claims, with `@` and the peer's name appended.
        """
        try:
            status = {name: value for name, value in change.set.items() if name in table.STATUS}
            entry = entries.entry_of(kind, table(**self._event.rows[change.id] | status))
            row = table(**entries.columns_of(ENTRIES[kind].model_validate(clean_all(entry, MAX_NESTING + 1))))
        except (ValidationError, TypeError, ValueError, OverflowError):
            raise InvalidArgument(f"A {kind} in it is not valid, or is of a newer version.") from None
        if row.id != change.id:
            raise InvalidArgument(f"A {kind} in it is not the one that the event names.")
        row.chain, row.author = self._chain, f"{row.author}@{self._peer.name}"[-500:]
        if not isinstance(row, ActRow):
            row.signer, row.peer = (row.peer and row.signer) or self._body.signer, self._peer.name
        return row

    def _record(self, change: Change) -> RecordRow:
        row = self._row(RecordRow, "record", change)
        elsewhere = [first for first in self._w.rows([row.line]) if first.chain != self._chain or first.private]
        if row.private or spaces.top(row.space) != self._space or elsewhere:
            raise Forbidden(f"The record {row.id} does not belong in {self._space!r}.")
        if row.state not in (*KINDS[row.kind].states, None):
            raise InvalidArgument(f"A {row.kind} has no such state.")
        row.origin = self._w.caller.origin("user") if row.origin == "user" else row.origin
        row.standing, row.ended_at, row.feedback = "retracted" if row.retracted else "live", None, None
        row.created_at = self._w.now
        return row

    def _link(self, link: LinkRow, source: RecordRow | None, target: RecordRow | None) -> LinkRow | None:
        """Store a link and return it, or return None if it is dropped.

        A link with a missing end is kept only if it explains why the other end is stale, superseded or invalidated.
        """
        if source and target:
            linking.check_link(self._w, source, link.relation, target, new=link.valid_until is not None)
        elif not (link.relation == "derives_from" if source else target and link.relation in ENDING):
            return None
        if link.relation in ENDING and target and target.chain != self._chain:
            raise Forbidden(f"The link {link.id} reaches out of {self._space!r}.")
        if not target and tombstones.existing(self._w.tx, [retention.mark_of(self._w.tx, link.target)]):
            link.target_standing, link.target_state = ERASED, None
        self._w.changes.insert([link])
        linking.update_target_standing(self._w, link)
        return link

    def _referenced_record(self, id: str, *, own: bool = True) -> RecordRow | None:
        """Return a record that the event refers to, or None if it was erased or will never be sent.

        With `own`, the record must be in the event's space. Otherwise it may be in any space shared with the peer.
        """
        for row in self._w.rows([clean_all(id)]):
            if row.private or spaces.top(row.space) not in ([self._space] if own else json.loads(self._peer.spaces)):
                raise Forbidden(f"It names {row.id}, which is beyond the peer's reach.")
            return row
        if id in self._event.lacking or tombstones.existing(self._w.tx, [tombstones.id_mark(self._w.tx, id)]):
            return None
        raise NotFound(f"It names the record {id[:20]}, which has not come yet.")

    def _add_tombstones(self, ids: list[str]) -> list[str]:
        """Add tombstones for these record ids, and return the ids that had none."""
        marks = {tombstones.id_mark(self._w.tx, id): id for id in ids}
        fresh = marks.keys() - tombstones.existing(self._w.tx, list(marks))
        self._w.changes.insert([TombstoneRow(chain=self._chain, id=mark) for mark in sorted(fresh)])
        if fresh:
            erase_from_letters(self._w.tx, set(ids))
            traces.clear_refusals(self._w, set(ids))
        return sorted(marks[mark] for mark in fresh)


def _time(value: Any) -> int | None:
    if value is not None and not (isinstance(value, int) and abs(value) < _MAX_TIME_MICROS):
        raise InvalidArgument("A time in it is not valid.")
    return value


def erase_from_letters(tx: Transaction, ids: Collection[str]) -> None:
    """Remove these records, their other versions and their acts from the peer events in the dead-letter list."""
    for letter in LetterRow.select(tx, "kind = 'peer'"):
        event = json.loads(letter.payload)
        rows = {
            key: row
            for key, row in event["rows"].items()
            if all(not isinstance(row.get(name), str) or row[name] not in ids for name in ("id", "line", "record"))
        }
        if len(rows) < len(event["rows"]):
            letter.payload = json.dumps(event | {"rows": rows})
            letter.reason = letter.reason.partition(":")[0]  # keep the error code; the message may quote erased text
            letter.save(tx)
