"""Applying a peer's bundle, each event once and in order, and keeping events that fail in the dead-letter list."""

import json
from dataclasses import replace

from remanent.capabilities.peers import bundles, merge
from remanent.capabilities.peers.bundles import Body, Bundle, CheckedEvent, Event, Forged
from remanent.capabilities.peers.results import SyncResult
from remanent.core.call import Call
from remanent.core.writing.writer import Writer
from remanent.errors import DamagedStore, RemanentError, Unavailable
from remanent.model import spaces
from remanent.model.callers import Access, Caller
from remanent.model.policy import Hold
from remanent.store import outbox
from remanent.store.database import Transaction
from remanent.store.head_bounds import Head
from remanent.store.journal import START
from remanent.store.outbox import LetterRow
from remanent.store.rows import PeerRow


def peer_named(tx: Transaction, name: str) -> PeerRow | None:
    return next(iter(PeerRow.select(tx, "r.name = ?", [name])), None)


def received_from(tx: Transaction, peer: PeerRow, space: str) -> dict[str, tuple[int, str]]:
    """Return the number and hash of the last event received from each of the peer's devices."""
    found = tx.rows(
        "SELECT device, seq, hash FROM places WHERE reader = ? AND chain = ?", [f"from {peer.name}", tx.chain(space)]
    )
    return {device: (seq, hash) for device, seq, hash in found}


def acknowledged_by(tx: Transaction, peer: PeerRow, space: str) -> Head:
    """Return the last of this store's events that all of the peer's devices have acknowledged."""
    found = tx.rows("SELECT seq, hash FROM places WHERE reader = ? AND chain = ?", [f"to {peer.name}", tx.chain(space)])
    return Head(*min(found, default=START))


def receive(call: Call, peer: PeerRow, line: str, result: SyncResult, allowed: list[str]) -> Bundle | None:
    """Apply a signed bundle and return it, or None if the peer did not sign it. Adds to the counts in `result`."""

    def refuse(why: str, count: int = 1, note: str = "") -> None:
        result.refused[why] = result.refused.get(why, 0) + count
        if note:
            call.degraded.append(f"Refused from {peer.name!r}: {note}")
            with call.for_bookkeeping().write() as w:
                w.add_space_act(why, f"From {peer.name}: {note}", spaces.ROOT)

    try:
        bundle = bundles.unseal(line, json.loads(peer.keys))
    except Forged as error:
        refuse("forged", note=str(error))
        return None
    with call.for_bookkeeping().write() as w:
        for space in set(allowed) & bundle.have.keys():
            head = Head(*bundle.have[space].get(w.tx.meta["store"], START))
            outbox.set_cursor(w.tx, f"to {peer.name}", w.tx.chain(space), head, bundle.device)
        for space in set(allowed).intersection(bundle.restarted):
            outbox.set_cursor(w.tx, f"from {peer.name}", w.tx.chain(space), START, bundle.device)
    for space, events in bundle.events.items():
        if space not in allowed:
            refuse("out_of_scope", len(events), f"It may not write in {space[:80]!r}.")
            continue
        for event in events:
            try:
                outcome = _apply_event(call, peer, space, bundle.device, bundles.check(bundle, event))
            except Forged as error:
                refuse("forged", note=str(error))
                break
            if outcome == "out_of_scope":
                refuse(outcome, note=f"An event of {space!r} writes elsewhere.")
            elif outcome in ("replayed", "out_of_order"):
                refuse(outcome)
            result.applied += outcome == "applied"
    return bundle


def retry(call: Call, waiting: list[LetterRow], *, as_caller: bool) -> int:
    """Retry waiting events until no more succeed, and return how many were applied.

    With `as_caller`, policy judges each event as the caller's own write, not the peer's.
    """
    applied = 0
    while waiting:
        left = []
        for letter in waiting:
            with call.for_bookkeeping().read() as r:
                peer = peer_named(r.tx, letter.name)
            payload = json.loads(letter.payload)
            if peer is None or payload["space"] not in json.loads(peer.spaces):
                continue
            try:
                with _call_as_peer(call, peer, payload["space"], Event(**payload), as_caller).write() as w:
                    w.lock_space(payload["space"])
                    for current in LetterRow.select(
                        w.tx, "id = ?", [letter.id]
                    ):  # reread: an erasure may have edited it
                        merge.apply(w, peer, payload["space"], Event(**json.loads(current.payload)))
                        current.drop(w.tx)
                        applied += 1
            except (RemanentError, Hold) as error:
                if isinstance(error, Unavailable | DamagedStore) or (as_caller and isinstance(error, Hold)):
                    raise
                with call.for_bookkeeping().write() as w:
                    w.tx.rows(
                        "UPDATE letters SET attempts = attempts + 1, reason = ? WHERE id = ?",
                        [_reason(error), letter.id],
                    )
                left.append(letter)
        waiting = left if len(left) < len(waiting) else []
    return applied


def _apply_event(call: Call, peer: PeerRow, space: str, device: str, found: CheckedEvent) -> str:
    """Apply one event or save it as a dead letter, and return a word for the outcome."""

    def advance(w: Writer) -> str | None:
        """Record this event as received if it is the next one expected. Otherwise return the reason to refuse it."""
        w.changes.lock(chain := w.tx.chain(space))
        last = outbox.get_cursor(w.tx, f"from {peer.name}", chain, device)
        if last != (found.body.seq - 1, found.body.previous):
            return "replayed" if found.body.seq <= last.seq else "out_of_order"
        outbox.set_cursor(w.tx, f"from {peer.name}", chain, Head(found.body.seq, found.hash), device)
        return None

    if any(spaces.top(str(row["space"])) != space for row in found.event.rows.values() if "space" in row):
        with call.for_bookkeeping().write() as w:
            return advance(w) or "out_of_scope"
    try:
        with _call_as_peer(call, peer, space, found.event, as_caller=False).write() as w:
            return advance(w) or ("applied" if merge.apply(w, peer, space, found.event) else "known")
    except (RemanentError, Hold) as error:
        if isinstance(error, Unavailable | DamagedStore):
            raise
        with call.for_bookkeeping().write() as w:
            if refusal := advance(w):
                return refusal
            payload = json.dumps(found.event.model_dump() | {"space": space})
            LetterRow(w.tx.chain(space), "peer", peer.name, payload, attempts=1, reason=_reason(error)).save(w.tx)
        if isinstance(error, RemanentError):
            replace(call, caller=_caller(peer, space, "write")).note_refusal(error, list(found.event.rows))
        return "waiting"


def _call_as_peer(call: Call, peer: PeerRow, space: str, event: Event, as_caller: bool) -> Call:
    """Return the call under which a peer's event is applied, after asking the guards about the event.

    Its caller is an admin, so that the peer's erasure can reach every copy. Policy still judges the peer as a principal
    with only write access, or judges the original caller if `as_caller`.
    """
    principal = call.caller if as_caller else _caller(peer, space, "write")
    acting = replace(
        call,
        caller=_caller(peer, spaces.ROOT, "admin"),
        principal=principal,
        operation="sync",
        grant=call.grant if as_caller else None,
    )
    if event.rows or any(change.erased for change in Body.model_validate_json(event.body).changes):
        shown = ("id", "space", "kind", "role", "title", "text")
        acting.ask_guards(
            "peer",
            [space],
            lambda: [{name: row.get(name) for name in shown} for row in event.rows.values() if "text" in row],
            lambda w: merge.apply(w, peer, space, event),
        )
    return acting


def _caller(peer: PeerRow, space: str, access: Access) -> Caller:
    return Caller(
        peer.name, person=False, grants=((space, access),), relay=bool(peer.relay), defaults=(space,), remote=True
    )


def _reason(error: RemanentError | Hold) -> str:
    return f"{error.code}: {error.message}" if isinstance(error, RemanentError) else f"approval: {error}"
