"""Removing an end user's access and name, after their records have been erased."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from remanent.core.erasure import tombstones
from remanent.core.erasure.traces import MASK
from remanent.core.policy.approvals import StoredRequest
from remanent.core.reader import Reader
from remanent.core.writing.writer import Writer
from remanent.errors import Forbidden, InvalidArgument
from remanent.model import spaces
from remanent.model.callers import OWNER, Caller
from remanent.model.kinds import ADDRESSED
from remanent.model.text import counted, quoted
from remanent.store import conditions, removals
from remanent.store.rows import ActRow, LinkRow, PolicyRow, RecordRow, TokenRow, WebhookRow


@dataclass
class Receipt:
    tokens: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    """What still names the user, and why."""


def manages(caller: Caller, token: TokenRow) -> bool:
    """Return whether the caller is an admin of everything that a token reaches."""
    return all(caller.may("admin", space) for space in json.loads(token.grants))


def records_of(w: Writer, principal: str, until: int) -> tuple[list[RecordRow], list[RecordRow]]:
    """Return what a principal wrote or was sent: whole records, and then their versions of others' records."""
    where = w.where({"space": [spaces.ROOT]}, "admin").also("r.created_at <= ?", until)
    sent = [row for row in w.select(where.also("r.kind IN ?", ADDRESSED)) if row.fields.get("to") == principal]
    written = w.lock_rows(w.select(where.also("r.author = ?", principal)))
    shared = {row.line for row in w.versions([row.line for row in written]) if row.author != principal}
    return [*sent, *(row for row in written if row.line not in shared)], [row for row in written if row.line in shared]


def tokens_to_remove(w: Writer, principal: str | None, emptied: Sequence[str]) -> list[TokenRow]:
    """Return the principal's tokens, and other callers' tokens that reach nothing but the emptied spaces."""
    if principal in (OWNER, w.caller.name):
        raise InvalidArgument(f"{quoted(principal)} cannot be removed by this caller.", "Name another principal.")
    w.changes.lock(w.tx.chain(spaces.ROOT))
    tokens = [token for token in TokenRow.select(w.tx, "1 = 1") if token.principal not in (OWNER, w.caller.name)]
    if not all(manages(w.caller, token) for token in tokens if token.principal == principal):
        raise Forbidden(f"{quoted(str(principal))} has access beyond your spaces.", "Ask an admin of all of them.")
    return [
        token
        for token in tokens
        if token.principal == principal
        or all(any(spaces.contains(parent, space) for parent in emptied) for space in json.loads(token.grants))
    ]


def remove(w: Writer, tokens: Sequence[TokenRow], principal: str | None = None) -> Receipt:
    """Delete tokens, and the name of each principal who is left with none."""
    w.changes.delete(tokens)
    w.changes.erased += [token.id for token in tokens]
    tombstones.add(w, {removals.token_mark(token.id, "gone"): token.chain for token in tokens})
    receipt = Receipt([token.id for token in tokens])
    for name in dict.fromkeys([*(token.principal for token in tokens), *filter(None, [principal])]):
        if not w.tx.value("SELECT 1 FROM tokens WHERE principal = ? LIMIT 1", [name]):
            _remove_name(w, name, receipt, had_token=any(token.principal == name for token in tokens))
    return receipt


def remove_settings(w: Writer, scope: Sequence[str]) -> None:
    """Delete the policies, webhooks and history of a removed user's own spaces, since they bear the spaces' names."""
    where = conditions.in_spaces(w.tx, scope)
    for table in (PolicyRow, WebhookRow, ActRow):
        rows = table.select(w.tx, f"{where.sql} AND r.space IS NOT NULL", where.params)
        w.changes.delete(rows)
        w.changes.erased += [row.id for row in rows]


def _remove_name(w: Writer, name: str, receipt: Receipt, *, had_token: bool) -> None:
    where = conditions.in_spaces(w.tx, [spaces.top(space) for space in w.caller.reach("admin")])
    chains = None if spaces.ROOT in where.scope else [w.tx.chain(space) for space in where.scope]
    within, params = ("1 = 1", []) if chains is None else ("r.chain IN ?", [chains])
    if chains is not None and not had_token:  # the name may be that of an agent who works for other tenants too
        receipt.kept.append("The name itself, since it had no token in your spaces")
        return
    for table in (LinkRow, ActRow, PolicyRow):
        for row in table.select(w.tx, f"r.author = ? AND {within}", [name, *params]):
            w.changes.redact(row, author=MASK, **({"reason": None} if isinstance(row, ActRow) else {}))
    word = re.compile(rf"(?<![\w@.-]){re.escape(name)}(?![\w@-])")
    for act in ActRow.select(w.tx, f"replace(r.reason, ?, '') <> r.reason AND {within}", [name, *params]):
        if act.action != "policy" and (reason := word.sub(MASK, str(act.reason))) != act.reason:
            w.changes.redact(act, reason=reason)
    _clear_requests(w, name)
    hashed = w.tx.keyed_hash("actor", name).hex()
    w.tx.rows("DELETE FROM calibrations WHERE author IN ?", [[name, hashed]])
    w.tx.rows("DELETE FROM claims WHERE holder = ?", [f"agent {name}"])
    w.changes.erased += w.tx.column("DELETE FROM actors WHERE hash = ? RETURNING hash", [hashed])
    tombstones.add(w, {tombstones.dated(tombstones.principal_mark(w.tx, name), w.now): w.tx.chain(spaces.ROOT)})
    receipt.names.append(name)
    receipt.kept += _still_naming(w, name)


def _clear_requests(w: Writer, name: str) -> None:
    for request in StoredRequest.select(w.tx, "1 = 1"):
        if request.caller.name == name:
            w.tx.rows("DELETE FROM requests WHERE id = ?", [request.id])
        elif any(vote.principal == name for vote in request.votes):
            request.votes = [vote for vote in request.votes if vote.principal != name]
            request.save(w.tx)


def _still_naming(r: Reader, name: str) -> Iterable[str]:
    where = r.where({"space": [spaces.ROOT]}, "admin")
    if written := RecordRow.select(r.tx, f"{where.sql} AND r.author = ?", [*where.params, name]):
        yield f"{counted(len(written), 'record')} by {quoted(name)} in other spaces. `principal` erases those too."
    for policy in PolicyRow.select(r.tx, "r.ended_at IS NULL"):
        if json.loads(policy.fields).get("approver") == name and r.caller.may("admin", policy.space):
            yield f"The policy of {policy.space!r}, which names {quoted(name)} as its approver"
