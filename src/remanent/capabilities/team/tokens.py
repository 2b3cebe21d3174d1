"""Creating and checking the tokens that identify remote callers. Only a hash of each secret is stored."""

import hashlib
import json
import secrets

from remanent.errors import Unauthenticated
from remanent.model import spaces, times
from remanent.model.callers import Caller
from remanent.store.database import Database
from remanent.store.rows import TokenRow


def new_secret() -> str:
    return f"rmn_{secrets.token_hex(24)}"


def hash_of(secret: str) -> str:
    """Hash a secret for storage. A secret is 192 random bits, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def authenticate(database: Database, secret: str | None) -> Caller:
    """Return the caller that a secret belongs to, or raise `Unauthenticated`.

    Every request looks the token up again, so a revoked token stops working on every server at once.
    """
    if not secret:
        raise Unauthenticated(
            "This server needs a token.", "Send `Authorization: Bearer TOKEN`, or set REMANENT_TOKEN."
        )
    with database.read() as tx:
        found = TokenRow.select(tx, "r.hash = ?", [hash_of(secret)])
    if not found or (status := found[0].status_at(times.now())) != "active":
        problem = f"is {status}" if found else "is not one of this store's"
        hint = "Ask the owner to run `token-renew`." if problem == "is suspended" else "Ask an admin for a new one."
        raise Unauthenticated(f"The token {problem}.", hint)
    return caller_of(found[0])


def caller_of(token: TokenRow) -> Caller:
    caller = Caller(
        token.principal,
        bool(token.person),
        tuple(json.loads(token.grants).items()),
        relay=bool(token.relay),
        remote=True,
    )
    return caller.preferring([spaces.PERSONAL])
