"""Listing the journal, and replacing a signing key."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from remanent.capabilities.audit.results import AuditResult, KeyResult
from remanent.core import journal_events
from remanent.core.erasure.tombstones import space_mark
from remanent.core.operation import Operations, operation
from remanent.errors import InvalidArgument
from remanent.model import spaces, times
from remanent.model.arguments import EndTime, Limit, Name, PrincipalName, Spaces, Time
from remanent.model.text import canonical
from remanent.store.database import Transaction, Where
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
            space: Spaces, with their descendants; by default all that you administer.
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
            scope = r.caller.scope(space or [spaces.ROOT], "admin")
            chains = None if spaces.ROOT in scope else list({r.tx.chain(name) for name in scope})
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
            found = list(islice(_events(r.tx, where, scope, _parse_cursor(cursor), limit + 1), limit + 1))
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


def _events(
    tx: Transaction, where: Where, scope: Sequence[str], before: Sequence[int | None], page: int
) -> Iterator[tuple[Any, ...]]:
    """Yield each event's time, chain, number and body, newest first, with only its changes in these spaces."""
    whole = None if spaces.ROOT in scope else {tx.chain(space) for space in scope if "/" not in space}
    while True:
        older = where if before[0] is None else where.also("(e.at, e.chain, e.seq) < (?, ?, ?)", *before)
        found = tx.rows(
            f"SELECT e.at, e.chain, e.seq, e.body FROM events e WHERE {older.sql}"
            " ORDER BY e.at DESC, e.chain DESC, e.seq DESC LIMIT ?",
            [*older.params, page],
        )
        for *place, body in found:
            if shown := body if whole is None or place[1] in whole else _part_in(tx, body, scope):
                yield *place, shown
        if len(found) < page:
            return
        before, page = found[-1][:3], 500


def _part_in(tx: Transaction, body: str, scope: Sequence[str]) -> str | None:
    """Return an event with only the rows that are in these spaces, or None if it has none. Erased rows are in none."""
    event = json.loads(body)
    ids = [[entry["id"] for entry in event["changes"] if "table" in entry]]
    chain = [int(event["chain"], 16)]
    placed = tx.rows(f"SELECT id, space FROM {tx.records} r WHERE id IN ?", ids)
    for table, end in (("links", "source"), ("acts", "record")):
        joined = f"SELECT t.id, r.space FROM {table} t JOIN {tx.records} r ON r.id = t.{end}"
        placed += tx.rows(f"{joined} WHERE t.chain = ? AND t.id IN ?", chain + ids)
    for table in ("acts", "policies", "webhooks"):
        placed += tx.rows(
            f"SELECT id, space FROM {table} WHERE chain = ? AND id IN ? AND space IS NOT NULL", chain + ids
        )
    inside = {id for id, space in placed if any(spaces.contains(parent, space) for parent in scope)}
    erasures = tx.rows("SELECT id, state FROM acts WHERE chain = ? AND id IN ? AND action = 'erase'", chain + ids)
    inside |= {id for id, hashes in erasures if any(space_mark(tx, space) in (hashes or "") for space in scope)}
    changes = [entry for entry in event["changes"] if entry.get("id") in inside]
    return json.dumps(event | {"changes": changes}) if changes else None


def _parse_cursor(cursor: str | None) -> list[int | None]:
    parts = (cursor or "").split("_")
    if cursor and not (
        len(parts) == 3 and all(part.isascii() and part.isdigit() and int(part[:20]) < 2**63 for part in parts)
    ):
        raise InvalidArgument("`cursor` is not one that `audit` gave.", "Pass `next_cursor` unchanged.")
    return [*map(int, parts)] if cursor else [None]
