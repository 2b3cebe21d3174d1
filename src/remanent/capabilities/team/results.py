"""The results of the operations on tokens."""

from datetime import datetime
from typing import Literal

from remanent.model.cards import Paint
from remanent.model.records import Shape
from remanent.model.rendering import inline
from remanent.model.results import (
    Result,
)
from remanent.model.text import counted, one_line


class Token(Shape):
    id: str
    principal: str
    person: bool
    relay: bool
    grants: list[str]
    label: str | None
    status: Literal["active", "expired", "revoked", "suspended"]
    created_at: datetime
    expires_at: datetime | None


class TokenResult(Result):
    secret: str
    token: Token

    def render(self, paint: Paint) -> str:
        return f"{_token(self.token, paint)}\nIts secret, shown this once: {paint(self.secret, 'strong')}"


class TokenList(Result):
    tokens: list[Token]

    def render(self, paint: Paint) -> str:
        return "\n".join(_token(token, paint) for token in self.tokens) or "There are no tokens."


class Principal(Shape):
    name: str
    person: bool
    tokens: int = 0
    """The number of active tokens."""
    grants: list[str] = []


class PrincipalList(Result):
    principals: list[Principal]

    def render(self, paint: Paint) -> str:
        lines = [
            f"{paint(one_line(found.name), 'id')} ({'person' if found.person else 'agent'}),"
            f" {counted(found.tokens, 'working token')}: {inline(found.grants) or 'no access'}"
            for found in self.principals
        ]
        return "\n".join(lines) or "Nobody has been given a token."


def _token(token: Token, paint: Paint) -> str:
    facts = [
        token.principal,
        "person" if token.person else "agent",
        *["relay"] * token.relay,
        *token.grants,
        token.status,
    ]
    facts += [f"until {token.expires_at:%Y-%m-%d %H:%M} UTC"] if token.expires_at else []
    return f"{paint(f'[{token.id}]', 'id')} {inline(facts + ([token.label] if token.label else []))}"
