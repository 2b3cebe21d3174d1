"""Signing in to the web page, with codes and secrets that exist only in this process's memory."""

import secrets
import time
from collections.abc import Callable

from remanent.capabilities.team.tokens import hash_of
from remanent.errors import Unauthenticated
from remanent.model.callers import Caller

LINK_MINUTES = 5
_HINT = "Press Enter in the terminal where `remanent ui` runs, and open the link that it prints."


class Sessions:
    """One-time link codes and session secrets. Only hashes are kept, so lookup timing reveals nothing of a secret."""

    def __init__(self, caller: Caller, clock: Callable[[], float] = time.time) -> None:
        self._caller = caller
        self._clock = clock
        self._deadlines: dict[str, float] = {}
        self._open: set[str] = set()

    def new_code(self) -> str:
        code = secrets.token_urlsafe(24)
        self._deadlines[hash_of(code)] = self._clock() + LINK_MINUTES * 60
        return code

    def trade(self, code: str) -> str:
        """Exchange a link's one-time code for a new session secret."""
        deadline = self._deadlines.pop(hash_of(code), None)
        if deadline is None or deadline < self._clock():
            raise Unauthenticated(f"This link has been used, or is over {LINK_MINUTES} minutes old.", _HINT)
        secret = secrets.token_urlsafe(32)
        self._open.add(hash_of(secret))
        return secret

    def authenticate(self, secret: str) -> Caller:
        if hash_of(secret) not in self._open:
            raise Unauthenticated("This tab is not signed in.", _HINT)
        return self._caller
