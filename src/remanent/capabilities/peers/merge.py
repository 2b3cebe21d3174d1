"""Applying one of a peer's events through the write path.

Records, links and acts only ever accumulate, and standing and state are worked out from them again. So stores that have
had the same events agree, in whatever order those came.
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

_LATEST = 1900 * 365 * times.DAY
_ACTIONS = (*history.RETRACTING, *history.MOVING, *history.NOTICES, "revise")


def apply(w: Writer, peer: PeerRow, space: str, event: Event) -> bool:
    """Whether it changed anything. Raises `NotFound` if it names a record that has not come yet."""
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
        self._concerned: set[str] = set()
        self._acted_on: set[str] = set()

    def erase(self) -> list[str]:
        """Returns the ids that we never held, and now never will."""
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
        return self._bury(sorted(ids - {row.id for row in held}))

    def records(self) -> None:
        w, new = self._w, []
        for change in self._changes("records"):
            self._concerned.add(change.id)
            with w.tx.all_checkouts():
                is_known = bool(w.rows([change.id]))
            if change.hash and not is_known:
                row = w.draft(self._record(change))
                excerpted = self._sources_of(row) if row.origin == "derived" and row.kind in STRUCTURAL else []
                first = [] if w.versions([row.line]) else [row.line]  # a first version may have been erased alone
                marks = [tombstones.id_mark(w.tx, id) for id in (*first, *excerpted)]
                if tombstones.existing(w.tx, marks + tombstones.marks_of(w.tx, row)):
                    self._bury([row.id])
                else:
                    new.append(row)
        w.add(list({row.id: row for row in new}.values()))
        is_relayed = any(change.peer_event for change in self._body.changes)
        for change in self._changes("records"):
            if "expires_at" in change.set and not (change.hash or is_relayed) and (held := self._needed(change.id)):
                w.changes.update(held, expires_at=_time(change.set["expires_at"]))

    def links(self) -> None:
        w = self._w
        for change in self._changes("links"):
            given = self._event.rows[change.id]
            source, target = (self._needed(str(given.get(end)), own=end == "source") for end in ("source", "target"))
            self._concerned |= {row.id for row in (source, target) if row}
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
                change.hash and given.get("action") in _ACTIONS and (row := self._needed(str(given.get("record"))))
            ):
                continue
            self._concerned.add(row.id)
            if not w.tx.value("SELECT 1 FROM acts WHERE chain = ? AND id = ?", [self._chain, change.id]):
                act = self._row(ActRow, "act", change)
                if act.action == "transition" and act.state not in KINDS[row.kind].states:
                    raise InvalidArgument(f"A {row.kind} has no such state.")
                act.reason = act.reason and w.redactor.text(act.reason)
                act.after = None if given.get("after") is None else clean_all(str(given["after"]))[:10_000]
                w.changes.insert([act])
                self._acted_on.add(row.id)

    def settle(self) -> None:
        """Of concurrent acts, forgetting beats restoring."""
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
        conflicts.reconcile(w, w.rows(list(self._concerned)))
        sources = [link.target for link in w.links_from(ids, ["derives_from"])]
        linking.cascade_retraction(w, w.rows(list({*self._concerned, *sources})))

    def _changes(self, table: str) -> list[Change]:
        return [c for c in self._body.changes if c.table == table and c.id in self._event.rows and not c.erased]

    def _sources_of(self, row: RecordRow) -> list[str]:
        links = [given for given in self._event.rows.values() if given.get("relation") == "derives_from"]
        return [str(link.get("target")) for link in links if link.get("source") == row.id]

    def _row(self, table: type[R], kind: str, change: Change) -> R:
        """Checked as an export's entry is. Its author is whoever the peer says, and bears the peer's name."""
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
        """One that has lost an end is kept if it explains how the other stands."""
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

    def _needed(self, id: str, *, own: bool = True) -> RecordRow | None:
        """None if it has been erased, or will never come. Unless `own`, it may be in any of the peer's spaces."""
        for row in self._w.rows([clean_all(id)]):
            if row.private or spaces.top(row.space) not in ([self._space] if own else json.loads(self._peer.spaces)):
                raise Forbidden(f"It names {row.id}, which is beyond the peer's reach.")
            return row
        if id in self._event.lacking or tombstones.existing(self._w.tx, [tombstones.id_mark(self._w.tx, id)]):
            return None
        raise NotFound(f"It names the record {id[:20]}, which has not come yet.")

    def _bury(self, ids: list[str]) -> list[str]:
        marks = {tombstones.id_mark(self._w.tx, id): id for id in ids}
        fresh = marks.keys() - tombstones.existing(self._w.tx, list(marks))
        self._w.changes.insert([TombstoneRow(chain=self._chain, id=mark) for mark in sorted(fresh)])
        if fresh:
            erase_from_letters(self._w.tx, set(ids))
            traces.clear_refusals(self._w, set(ids))
        return sorted(marks[mark] for mark in fresh)


def _time(value: Any) -> int | None:
    if value is not None and not (isinstance(value, int) and abs(value) < _LATEST):
        raise InvalidArgument("A time in it is not valid.")
    return value


def erase_from_letters(tx: Transaction, ids: Collection[str]) -> None:
    """Take out of peers' waiting events the content of these records, of their other versions and of their acts."""
    for letter in LetterRow.select(tx, "kind = 'peer'"):
        event = json.loads(letter.payload)
        rows = {
            key: row
            for key, row in event["rows"].items()
            if all(not isinstance(row.get(name), str) or row[name] not in ids for name in ("id", "line", "record"))
        }
        if len(rows) < len(event["rows"]):
            letter.payload = json.dumps(event | {"rows": rows})
            letter.reason = letter.reason.partition(":")[0]  # the rest may quote them
            letter.save(tx)
