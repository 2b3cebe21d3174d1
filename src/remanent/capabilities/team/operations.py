"""Who may use a server: principals and their tokens."""

import json

from remanent.capabilities.team import tokens
from remanent.capabilities.team.capability import TeamCapability
from remanent.capabilities.team.results import Principal, PrincipalList, Token, TokenList, TokenResult
from remanent.core.erasure import tombstones
from remanent.core.erasure.principals import manages
from remanent.core.operation import Operations, operation
from remanent.core.policy import policies
from remanent.core.writing.writer import Writer
from remanent.errors import Conflict, Forbidden, InvalidArgument, NotFound
from remanent.model import times
from remanent.model.arguments import EndTime, Grants, Line, Name, PrincipalName
from remanent.model.callers import OWNER
from remanent.model.spaces import ROOT
from remanent.model.text import canonical, quoted
from remanent.store.removals import token_mark
from remanent.store.rows import SUSPENDED, TokenRow


class Team(Operations, family="team", capability=TeamCapability):
    @operation("admin", example={"principal": "ci-bot", "grants": ["acme/api=write"]})
    def token_create(
        self,
        principal: PrincipalName,
        *,
        grants: Grants,
        person: bool | None = None,
        relay: bool = False,
        expires_at: EndTime | None = None,
        label: Line | None = None,
    ) -> TokenResult:
        """Give a person or an agent a token for the server. Its secret is shown only once.

        A principal's first token creates the principal. You can grant only spaces that you administer.

        Args:
            principal: The name of the person or agent.
            grants: Each is SPACE=read, SPACE=write or SPACE=admin, and covers the space's descendants. /=metrics
                reads only the server's metrics.
            person: The principal is a person, whose own words have origin `user`. By default a new one is an agent.
            relay: Let it capture messages with origin `user`, as a chat back end must.
            expires_at: When the token stops working.
            label: What the token is for.
        """
        with self._call.write() as w:
            if expires_at and times.micros(expires_at) <= w.now:
                raise InvalidArgument("`expires_at` has passed, so the token would never work.", "Give a later time.")
            granted = {space: access for space, _, access in (grant.rpartition("=") for grant in grants)}
            _check_may_issue(w, principal, granted)
            known = w.tx.value("SELECT person FROM tokens WHERE principal = ? LIMIT 1", [principal])
            known = True if principal == OWNER else known
            if None not in (known, person) and known != person:
                raise Conflict(
                    f"{principal!r} is already {'a person' if known else 'an agent'}.", "Choose another name."
                )
            person = bool(known or person)
            if (person or relay) and w.caller.origin("user") != "user":
                raise Forbidden(
                    "An agent without `relay` cannot make a token that writes users' words.", "Ask a person."
                )
            return _issue(w, principal, granted, person, relay, times.micros(expires_at), label)

    @operation("admin", example={})
    def tokens(self, *, principal: Name | None = None) -> TokenList:
        """List the tokens for your spaces, with their grants and whether they still work. Secrets are not kept.

        Args:
            principal: Only this principal's tokens.
        """
        with self._call.read() as r:
            rows = [row for row in TokenRow.select(r.tx, "1 = 1 ORDER BY r.created_at") if manages(r.caller, row)]
            return TokenList(tokens=[_show(row, r.now) for row in rows if principal in (None, row.principal)])

    @operation("admin", example={})
    def principals(self) -> PrincipalList:
        """List the people and agents who have been given tokens, with the grants of their active tokens."""
        found: dict[str, Principal] = {}
        for token in self.tokens().tokens:
            entry = found.setdefault(token.principal, Principal(name=token.principal, person=token.person))
            if token.status == "active":
                entry.tokens += 1
                entry.grants = sorted({*entry.grants, *token.grants})
        return PrincipalList(principals=list(found.values()))

    @operation("admin", example={"principal": "ci-bot"})
    def token_revoke(
        self, id: Name | None = None, *, principal: Name | None = None, at: EndTime | None = None
    ) -> TokenList:
        """Permanently end the access of one token, or of all of a principal's tokens.

        Args:
            id: The token's id, as `tokens` lists it.
            principal: Revoke all of this principal's tokens.
            at: Expire it at this time instead of now, to allow a switch to a new token.
        """
        with self._call.write() as w:
            rows, end = _named_tokens(w, id, principal), times.micros(at)
            for row in rows:
                if end is None:
                    w.changes.update(row, revoked_at=row.revoked_at or w.now)
                else:
                    w.changes.update(row, expires_at=end if row.expires_at is None else min(end, row.expires_at))
            fate = ("revoked", 0) if end is None else ("expires", end)
            tombstones.add(w, {token_mark(row.id, *fate): row.chain for row in rows})
            _tell_tenants(w, rows)
            return TokenList(tokens=[_show(row, w.now) for row in rows])

    @operation("admin", example={"principal": "ci-bot"}, whole_store=True)
    def token_renew(self, id: Name | None = None, *, principal: Name | None = None) -> TokenList:
        """Let tokens work again that `recover` suspended because it could not tell whether they had been revoked.

        Args:
            id: The token's id, as `tokens` lists it.
            principal: Renew all of this principal's suspended tokens.
        """
        with self._call.write() as w:
            rows = _named_tokens(w, id, principal)
            for row in (row for row in rows if row.revoked_at == SUSPENDED):
                w.changes.update(row, revoked_at=None)
            return TokenList(tokens=[_show(row, w.now) for row in rows])


def first_token(w: Writer) -> str | None:
    """Create an admin token for the owner and return its secret. Return None if the owner has ever had a token."""
    w.lock_space(ROOT)
    if w.tx.value("SELECT 1 FROM tokens WHERE principal = ? LIMIT 1", [OWNER]):
        return None
    return _issue(w, OWNER, {ROOT: "admin"}, True, False, None, "made at the first start").secret


def _check_may_issue(w: Writer, principal: str, grants: dict[str, str]) -> None:
    """A tenant's admin may not reach other spaces, nor take a name that is in use there or in a policy above."""
    for space in grants:
        w.caller.require("admin", space)
    w.changes.lock(w.tx.chain(ROOT))
    if w.caller.may("admin", ROOT):
        return
    approvers = {v.policy.approver for v in policies.within(w.tx, [ROOT], []) if not w.caller.may("admin", v.space)}
    others = [token for token in TokenRow.select(w.tx, "r.principal = ?", [principal]) if not manages(w.caller, token)]
    if others or principal in (OWNER, *approvers):
        raise Conflict(
            f"The name {quoted(principal)} is taken.", "Choose another, such as one that starts with your space."
        )


def _tell_tenants(w: Writer, rows: list[TokenRow]) -> None:
    """Tokens are on the root's chain, which a tenant cannot audit. So note what its admin does on its own chain too."""
    if not w.caller.may("admin", ROOT):
        for row in rows:
            for space in json.loads(row.grants):
                w.add_space_act("token", row.id, space)


def _issue(
    w: Writer,
    principal: str,
    grants: dict[str, str],
    person: bool,
    relay: bool,
    expires_at: int | None,
    label: str | None,
) -> TokenResult:
    secret = tokens.new_secret()
    row = TokenRow(
        chain=w.tx.chain(ROOT),
        hash=tokens.hash_of(secret),
        principal=principal,
        person=int(person),
        relay=int(relay),
        grants=canonical(grants),
        label=label and w.redactor.text(label),
        created_at=w.now,
        expires_at=expires_at,
    )
    w.changes.insert([row])
    _tell_tenants(w, [row])
    return TokenResult(secret=secret, token=_show(row, w.now))


def _named_tokens(w: Writer, id: str | None, principal: str | None) -> list[TokenRow]:
    if (id is None) == (principal is None):
        raise InvalidArgument("Give either a token's `id` or a `principal`.", "`tokens` lists both.")
    w.changes.lock(w.tx.chain(ROOT))
    rows = TokenRow.select(w.tx, f"r.{'id' if id else 'principal'} = ? ORDER BY r.created_at", [id or principal])
    if not (rows := [row for row in rows if manages(w.caller, row)]):
        raise NotFound(f"No token matches {quoted(w.redactor.text(id or principal or ''))}.", "`tokens` lists them.")
    return rows


def _show(row: TokenRow, now: int) -> Token:
    return Token(
        id=row.id,
        principal=row.principal,
        person=bool(row.person),
        relay=bool(row.relay),
        grants=[f"{space}={access}" for space, access in json.loads(row.grants).items()],
        label=row.label,
        status=row.status_at(now),
        created_at=times.moment(row.created_at),
        expires_at=times.moment(row.expires_at),
    )
