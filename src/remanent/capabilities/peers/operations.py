"""Exchanging signed events with other stores."""

import json
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from remanent.capabilities.peers import bundles, incoming, notices, outgoing
from remanent.capabilities.peers.capability import PEERED, PeersCapability
from remanent.capabilities.peers.results import BundleResult, Peer, PeerList, SyncResult
from remanent.core.operation import Operations, operation
from remanent.core.reader import Reader
from remanent.core.results.upkeep import Signer, VerifyResult
from remanent.errors import Conflict, InvalidArgument, NotFound
from remanent.files.atomic import replacing
from remanent.model import spaces
from remanent.model.arguments import File, Line, Name, Names, PrincipalName, Space, Spaces
from remanent.model.callers import OWNER, SYNC, Caller
from remanent.model.ids import new_id
from remanent.model.results import Problem
from remanent.model.text import canonical, quoted
from remanent.store import conditions, migrations
from remanent.store.head_bounds import Head
from remanent.store.journal import START
from remanent.store.outbox import LetterRow
from remanent.store.rows import PeerRow


class Peers(Operations, family="peers", capability=PeersCapability):
    @operation("admin", example={"name": "team", "keys": ["PUBLIC_KEY"], "space": ["acme"]}, whole_store=True)
    def peer_add(
        self,
        name: PrincipalName,
        *,
        keys: Names = (),
        space: Spaces | None = None,
        url: Line | None = None,
        relay: bool | None = None,
    ) -> PeerList:
        """Enrol another store, such as a laptop's or the team's, to sync with. Enrolling it again adds keys and spaces.

        Args:
            name: The peer's principal in this store. On a server, it must match the peer's token.
            keys: The public key of each of the peer's devices, as `peers` shows it there.
            space: The top-level spaces to exchange.
            url: The peer's server, if it has one.
            relay: Trust the peer's `user` origins. Otherwise those records arrive with origin `agent`.
        """
        keys = bundles.check_keys(keys)
        if name == OWNER or any(top != spaces.top(top) or top == spaces.ROOT for top in space or ()):
            raise InvalidArgument(
                "A peer is not the owner, and shares whole top-level spaces.", "Check the name and spaces."
            )
        with self._call.write() as w:
            chain, old = w.lock_space(spaces.ROOT), incoming.peer_named(w.tx, name)
            before = _show(old) if old else Peer(name=name, spaces=[], keys=[], url=None, relay=False)
            if not (keys or before.keys) or not (space or before.spaces):
                raise InvalidArgument("A new peer needs `keys` and `space`.", "`peers` shows a store's public key.")
            for other in PeerRow.select(w.tx, "r.name <> ?", [name]):
                if set(keys).intersection(json.loads(other.keys)):
                    raise Conflict(f"That key is pinned for {other.name!r}.", "Use that name, or remove the key there.")
            w.changes.delete([old] if old else [])
            row = PeerRow(
                chain=chain,
                name=name,
                spaces=canonical(sorted({*before.spaces, *(space or ())})),
                keys=canonical(sorted({*before.keys, *keys})),
                url=w.redactor.text(url) if url else before.url,
                relay=int(before.relay if relay is None else relay),
            )
            w.changes.insert([row])
            migrations.switch_on(w.tx, PEERED)
            return self._peers(w)

    @operation("admin", example={}, whole_store=True)
    def peers(self) -> PeerList:
        """List the stores that this one syncs with, and show its own public key."""
        with self._call.read() as r:
            return self._peers(r)

    @operation("admin", example={"name": "team"}, whole_store=True)
    def peer_remove(self, name: Name, *, keys: Names = ()) -> PeerList:
        """Stop trusting a peer, or some of its keys. Records already received are kept.

        Args:
            name: The peer.
            keys: Remove only these keys, as when a device is lost.
        """
        with self._call.write() as w:
            w.lock_space(spaces.ROOT)
            old = _peer(w, name)
            if unknown := set(bundles.check_keys(keys)).difference(json.loads(old.keys)):
                raise NotFound(f"{name!r} has no key {unknown.pop()}.", "`peers` lists them.")
            w.changes.delete([old])
            w.tx.rows("DELETE FROM places WHERE reader IN ?", [[f"to {name}", *[f"from {name}"] * (not keys)]])
            if keys and (left := sorted(set(json.loads(old.keys)).difference(bundles.check_keys(keys)))):
                w.changes.insert([replace(old, id=new_id(), keys=canonical(left))])
            else:
                w.tx.rows("DELETE FROM letters WHERE kind = 'peer' AND name = ?", [name])
            return self._peers(w)

    @operation("admin", example={"peer": "team", "send": "to-team.bundle"}, on_disk=True, destructive=True)
    def sync(
        self,
        peer: Name,
        *,
        token: Name | None = None,
        receive: File | None = None,
        send: File | None = None,
        overwrite: bool = False,
    ) -> SyncResult:
        """Exchange changes with a peer, through its server or by files, from where the last exchange ended.

        Args:
            peer: The peer's name.
            token: The token for the peer's server; by default the `token` setting.
            receive: Read this file from the peer.
            send: Write the events that the peer has not acknowledged to this file.
            overwrite: Replace the `send` file if it exists.
        """
        call, result = self._call, SyncResult()
        call.caller.require("admin", spaces.ROOT)
        with call.for_bookkeeping().read() as r:
            shared = json.loads((known := _peer(r, peer)).spaces)
        for line in bundles.lines(Path(receive)) if receive else ():
            incoming.receive(call, known, line, result, shared)
        notices.post(call)
        if not (receive or send):
            self._exchange_with_server(known, shared, token or call.engine.settings.token, result)
        self._retry_and_report(known, shared, result)
        if send:
            with (
                replacing(Path(send), overwrite=overwrite, protected=call.engine.own_files()) as draft,
                draft.open("w", encoding="utf-8") as file,
                call.for_bookkeeping().read() as r,
            ):
                result.sent = outgoing.write_all(r, call.engine.key, file, *_sync_positions(r, known, shared))
        return result

    @operation("write", example={"bundle": "BUNDLE"})
    def sync_exchange(self, bundle: str) -> SyncResult:
        """The server side of `sync`. A peer's `sync` calls this with that peer's token.

        Args:
            bundle: The peer's events, signed.
        """
        call, result = self._call, SyncResult()
        with call.for_bookkeeping().read() as r:
            peer = _peer(r, call.caller.name)
        allowed = [space for space in json.loads(peer.spaces) if call.caller.may("write", space)]
        if (theirs := incoming.receive(call, peer, bundle, result, allowed)) is None:
            return result
        self._retry_and_report(peer, allowed, result)
        notices.post(call)
        with call.for_bookkeeping().read() as r:
            shared = [
                space for space in json.loads(peer.spaces) if space in theirs.have and call.caller.may("read", space)
            ]
            after = {space: Head(*theirs.have[space].get(r.tx.meta["store"], START)) for space in shared}
            ours = outgoing.page(r, after, _sync_positions(r, peer, shared)[1])
        result.sent = sum(map(len, ours.events.values()))
        result.bundle = bundles.seal(ours, call.engine.key.public, call.engine.key.sign)
        return result

    @operation("admin", example={"path": "personal.bundle"}, on_disk=True, family="auditing")
    def bundle_export(self, path: File, *, space: Space | None = None, overwrite: bool = False) -> BundleResult:
        """Write a top-level space's signed journal, with its records, to a file that an auditor can check offline.

        Args:
            path: The file to write.
            space: A top-level space.
            overwrite: Replace the file if it exists.
        """
        engine, top = self._call.engine, spaces.top(space or self._call.caller.defaults[0])
        self._call.caller.require("admin", top)
        with (
            replacing(Path(path), overwrite=overwrite, protected=engine.own_files()) as draft,
            draft.open("w", encoding="utf-8") as file,
            self._call.for_bookkeeping().read() as r,
        ):
            return BundleResult(
                path=str(Path(path).absolute()), events=outgoing.write_all(r, engine.key, file, {top: START}, {})
            )

    @operation(
        "read",
        example={"path": "personal.bundle", "keys": ["PUBLIC_KEY"]},
        on_disk=True,
        family="auditing",
        needs_store=False,
    )
    def bundle_verify(self, path: File, *, keys: Names) -> VerifyResult:
        """Check an exported bundle from public keys alone. No store is needed.

        Args:
            path: A file from `bundle_export` or `sync`.
            keys: The exporter's trusted public keys, as `peers` shows them.
        """
        signed, faults, notes = bundles.verify(Path(path), bundles.check_keys(keys))
        return VerifyResult(
            ok=not faults,
            events=signed.total(),
            problems=[Problem(code=code, message=message) for code, message in faults[:200]],
            signers=[Signer(id=id, events=count, local=False) for id, count in signed.items()],
            degraded=notes,
        )

    def _exchange_with_server(self, peer: PeerRow, shared: list[str], token: str | None, result: SyncResult) -> None:
        from remanent.core.remote import Remote

        call = self._call
        if not peer.url:
            raise InvalidArgument(
                f"{peer.name!r} has no server.", "Give `peer_add` its `url`, or use `send` and `receive`."
            )
        with closing(Remote(peer.url, token)) as server:
            last = None
            while True:
                with call.for_bookkeeping().read() as r:
                    ours = outgoing.page(r, *_sync_positions(r, peer, shared))
                sealed = bundles.seal(ours, call.engine.key.public, call.engine.key.sign)
                answer = server.run(Peers.sync_exchange, {"bundle": sealed}, Caller.local(None, ()))
                if answer.pending:
                    raise Conflict(
                        f"The server holds the exchange for approval, as {answer.pending}.", "Ask its admin."
                    )
                call.degraded += [f"The server says: {note}" for note in answer.degraded]
                result.sent += answer.applied
                for why in answer.refused.keys() & {"forged", "out_of_scope"}:
                    result.refused[why] = result.refused.get(why, 0) + answer.refused[why]
                theirs = incoming.receive(call, peer, answer.bundle, result, shared) if answer.bundle else None
                if (
                    theirs is None
                    or result.failed
                    or not (ours.more or theirs.more or "out_of_order" in answer.refused)
                ):
                    return
                if (ours.have, ours.events, theirs.have) == last:
                    raise Conflict(
                        "The exchange is making no progress.", "Remove the peer on both sides, and enrol it again."
                    )
                last = ours.have, ours.events, theirs.have

    def _retry_and_report(self, peer: PeerRow, shared: list[str], result: SyncResult) -> None:
        """Retry every peer's waiting events in these spaces, and report what still waits or conflicts in `result`.

        The rows that those events needed may just have arrived.
        """
        with self._call.for_bookkeeping().read() as r:
            chains = [r.tx.chain(space) for space in shared]
            waiting = LetterRow.select(r.tx, "kind = 'peer' AND chain IN ? ORDER BY at, id", [chains])
        result.applied += incoming.retry(self._call, waiting, as_caller=False)
        with self._call.for_bookkeeping().read() as r:
            result.waiting = r.tx.value("SELECT count(*) FROM letters WHERE kind = 'peer' AND name = ?", [peer.name])
            where = conditions.live(conditions.in_spaces(r.tx, shared), r.now).also(
                "r.kind <> 'turn' AND r.author = ?", SYNC
            )
            result.contradictions = r.tx.column(
                f"SELECT r.id FROM {r.tx.records} r WHERE {where.sql} AND r.state = 'open'", where.params
            )
        if result.waiting:
            self._call.degraded.append(f"{result.waiting:,} of {peer.name}'s events wait; `dead_letters` says why.")

    def _peers(self, r: Reader) -> PeerList:
        found = PeerRow.select(r.tx, "1 = 1 ORDER BY r.name")
        return PeerList(peers=list(map(_show, found)), public_key=self._call.engine.key.public.hex())


def _peer(r: Reader, name: str) -> PeerRow:
    if (found := incoming.peer_named(r.tx, name)) is None:
        raise NotFound(f"No peer is named {quoted(name)}.", "An admin enrols one with `peer_add`.")
    return found


def _sync_positions(r: Reader, peer: PeerRow, shared: list[str]) -> tuple[dict[str, Head], outgoing.Have]:
    """Return, by space, the last event that the peer has acknowledged, and the last ones received from its devices."""
    after = {space: incoming.acknowledged_by(r.tx, peer, space) for space in shared}
    return after, {space: incoming.received_from(r.tx, peer, space) for space in shared}


def _show(row: PeerRow) -> Peer:
    return Peer(
        name=row.name, spaces=json.loads(row.spaces), keys=json.loads(row.keys), url=row.url, relay=bool(row.relay)
    )
