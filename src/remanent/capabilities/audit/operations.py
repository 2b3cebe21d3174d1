"""Listing the journal, and replacing a signing key."""

from typing import Any

from remanent.capabilities.audit.results import AuditResult, KeyResult
from remanent.core import journal_events
from remanent.core.operation import Operations, operation
from remanent.errors import Forbidden, InvalidArgument
from remanent.model import spaces, times
from remanent.model.arguments import EndTime, Limit, Name, PrincipalName, Spaces, Time
from remanent.model.text import canonical
from remanent.store.database import Where
from remanent.store.keys import SigningKey


class Audit(Operations, family="auditing"):
    @operation(
        "admin", example={"operation": "forget", "limit": 20}, phrasings=("who changed or deleted this, and when",)
    )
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
    ) -> AuditResult:
        """List the journal, newest first: who did what and when, and what was refused, held or approved.

        Args:
            space: Top-level spaces; by default all that you administer.
            operation: Only this operation's events.
            actor: Only this principal's events.
            id: Only events that touched this record.
            decision: Only events with this decision, such as forbidden, guard_denied, held or action_deny.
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
            body_filters = {
                "operation": operation and self._call.engine.registry.named(operation).name,
                "actor": actor and r.tx.keyed_hash("actor", actor).hex(),
                "id": id and next((row.id for row in r.rows([id])), id),
            }
            conditions: tuple[tuple[Any, ...], ...] = (
                ("e.chain IN ?", chains),
                ("e.at >= ?", times.micros(since)),
                ("e.at <= ?", times.micros(until)),
                ("(e.at, e.chain, e.seq) < (?, ?, ?)", *_parse_cursor(cursor)),
                (
                    "EXISTS (SELECT 1 FROM acts a WHERE a.chain = e.chain AND a.record IS NULL"
                    " AND a.action = ? AND a.at = e.at)",
                    decision,
                ),
                *(
                    ("replace(e.body, ?, '') <> e.body", value and canonical({name: value})[1:-1])
                    for name, value in body_filters.items()
                ),
            )
            for sql, *values in conditions:
                where = where if values[0] is None else where.also(sql, *values)
            found = r.tx.rows(
                f"SELECT e.at, e.chain, e.seq, e.body FROM events e WHERE {where.sql}"
                " ORDER BY e.at DESC, e.chain DESC, e.seq DESC LIMIT ?",
                [*where.params, limit + 1],
            )
            events = journal_events.show(r.tx, [body for *_, body in found[:limit]], with_notes=True)
        return AuditResult(
            events=events, next_cursor="_".join(map(str, found[limit - 1][:3])) if found[limit:] else None
        )

    @operation("admin", example={"agent": "reviewer"}, on_disk=True, whole_store=True)
    def key_rotate(self, *, agent: PrincipalName | None = None) -> KeyResult:
        """Replace this installation's signing key, or give an agent a key of its own. Old events still verify.

        Args:
            agent: The agent's name, as given to `--as`. It need not have a key yet.
        """
        home = self._call.engine.settings.home
        old = SigningKey(home, agent)
        with self._call.write() as w:
            w.lock_space(spaces.ROOT)
            replaced = old.id if old.path.exists() else None
            w.add_space_act(
                "key", f"The key of {agent or 'this installation'}, {replaced or 'none'}, is replaced.", spaces.ROOT
            )
        old.rotate()
        new = SigningKey(home, agent)
        with self._call.for_bookkeeping().write() as w:
            w.add_space_act("key", f"The key of {agent or 'this installation'} is now {new.public.hex()}.", spaces.ROOT)
        return KeyResult(id=new.id, public_key=new.public.hex(), holder=agent, replaces=replaced)


def _parse_cursor(cursor: str | None) -> list[int | None]:
    parts = (cursor or "").split("_")
    if cursor and not (
        len(parts) == 3 and all(part.isascii() and part.isdigit() and int(part[:20]) < 2**63 for part in parts)
    ):
        raise InvalidArgument("`cursor` is not one that `audit` gave.", "Pass `next_cursor` unchanged.")
    return [*map(int, parts)] if cursor else [None]
