"""Proving what was done: the journal, bundles of it that verify anywhere, and the keys that sign it."""

from pathlib import Path
from typing import Any

from remanent.formats import bundles
from remanent.formats.files import replacing
from remanent.kernel import auditing, sending
from remanent.model import spaces, times
from remanent.model.arguments import EndTime, File, Limit, Name, Names, PrincipalName, Space, Spaces, Time
from remanent.model.errors import Forbidden, InvalidArgument
from remanent.model.governance import Audited, Bundled, Key
from remanent.model.results import Problem, Signer, Verified
from remanent.model.text import canonical
from remanent.operations.declaration import operation, operation_named
from remanent.operations.family import Family
from remanent.store.database import Where
from remanent.store.journal import START
from remanent.store.keys import SigningKey


class Auditing(Family):
    @operation("admin", example={"operation": "forget", "limit": 20})
    def audit(
        self,
        *,
        space: Spaces | None = None,
        operation: Name | None = None,
        actor: Name | None = None,
        id: Name | None = None,
        decision: Name | None = None,
        since: Time | None = None,
        until: EndTime | None = None,
        limit: Limit = 50,
        cursor: Name | None = None,
    ) -> Audited:
        """List the journal, newest first: who did what and when, and what was refused, held or approved.

        Args:
            space: Top-level spaces; by default all that you administer.
            operation: Only this operation's events.
            actor: Only this principal's.
            id: Only those that touched this record.
            decision: Only those with this decision, such as forbidden, guard_denied, held or action_deny.
            since: From this time.
            until: Up to this time.
            limit: Most events on a page.
            cursor: The `next_cursor` of the page before.
        """
        with self._call.read() as r:
            chains = r.own_chains()
            if space and spaces.ROOT not in space:
                for name in space:
                    r.caller.require("admin", spaces.top(name))
                chains = list(map(r.tx.chain, space))
            if chains == []:
                raise Forbidden(
                    "A journal covers a whole top-level space, and you administer none whole.", "Ask an admin."
                )
            where = Where((), "1 = 1", ())
            spelt = {
                "operation": operation and operation_named(operation).name,
                "actor": actor and r.tx.keyed("actor", actor).hex(),
                "id": id and next((row.id for row in r.rows([id])), id),
            }
            conditions: tuple[tuple[Any, ...], ...] = (
                ("e.chain IN ?", chains),
                ("e.at >= ?", times.micros(since)),
                ("e.at <= ?", times.micros(until)),
                ("(e.at, e.chain, e.seq) < (?, ?, ?)", *_place(cursor)),
                (
                    "EXISTS (SELECT 1 FROM acts a WHERE a.chain = e.chain AND a.record IS NULL"
                    " AND a.action = ? AND a.at = e.at)",
                    decision,
                ),
                *(
                    ("replace(e.body, ?, '') <> e.body", value and canonical({name: value})[1:-1])
                    for name, value in spelt.items()
                ),
            )
            for sql, *values in conditions:
                where = where if values[0] is None else where.also(sql, *values)
            found = r.tx.rows(
                f"SELECT e.at, e.chain, e.seq, e.body FROM events e WHERE {where.sql}"
                " ORDER BY e.at DESC, e.chain DESC, e.seq DESC LIMIT ?",
                [*where.params, limit + 1],
            )
            events = auditing.show(r.tx, [body for *_, body in found[:limit]], with_notes=True)
        return Audited(events=events, next_cursor="_".join(map(str, found[limit - 1][:3])) if found[limit:] else None)

    @operation("admin", example={"path": "personal.bundle"}, on_disk=True)
    def bundle_export(self, path: File, *, space: Space | None = None, overwrite: bool = False) -> Bundled:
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
            self._call.aside().read() as r,
        ):
            return Bundled(
                path=str(Path(path).absolute()), events=sending.write_all(r, engine.key, file, {top: START}, {})
            )

    @operation("read", example={"path": "personal.bundle", "keys": ["PUBLIC_KEY"]}, on_disk=True)
    def bundle_verify(self, path: File, *, keys: Names) -> Verified:
        """Check an exported bundle from public keys alone. No store is needed.

        Args:
            path: A file from `bundle_export` or `sync`.
            keys: The public keys that you trust to have exported it, as `peers` shows them.
        """
        signed, faults, notes = bundles.verify(Path(path), bundles.check_keys(keys))
        return Verified(
            ok=not faults,
            events=signed.total(),
            problems=[Problem(code=code, message=message) for code, message in faults[:200]],
            signers=[Signer(id=id, events=count, local=False) for id, count in signed.items()],
            degraded=notes,
        )

    @operation("admin", example={"agent": "reviewer"}, on_disk=True, whole_store=True)
    def key_rotate(self, *, agent: PrincipalName | None = None) -> Key:
        """Replace this installation's signing key, or give an agent a key of its own. Old events still verify.

        Args:
            agent: The agent, as `--as` names it. Its first key is made this way too.
        """
        home = self._call.engine.settings.home
        old = SigningKey(home, agent)
        with self._call.write() as w:
            w.enter(spaces.ROOT)
            replaced = old.id if old.path.exists() else None
            w.note_space(
                "key", f"The key of {agent or 'this installation'}, {replaced or 'none'}, is replaced.", spaces.ROOT
            )
        old.rotate()
        new = SigningKey(home, agent)
        with self._call.aside().write() as w:
            w.note_space("key", f"The key of {agent or 'this installation'} is now {new.public.hex()}.", spaces.ROOT)
        return Key(id=new.id, public_key=new.public.hex(), holder=agent, replaces=replaced)


def _place(cursor: str | None) -> list[int | None]:
    parts = (cursor or "").split("_")
    if cursor and not (
        len(parts) == 3 and all(part.isascii() and part.isdigit() and int(part[:20]) < 2**63 for part in parts)
    ):
        raise InvalidArgument("`cursor` is not one that `audit` gave.", "Pass `next_cursor` unchanged.")
    return [*map(int, parts)] if cursor else [None]
