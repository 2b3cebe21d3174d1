"""Signing in to the page. Codes and secrets live in this process alone, and end with it."""

import secrets
import time
from collections.abc import Callable

from remanent.capabilities.team.tokens import hash_of
from remanent.errors import Unauthenticated
from remanent.model.callers import Caller

LINK_MINUTES = 5
_HINT = "Press Enter in the terminal where `remanent ui` runs, and open the link that it prints."


class Sessions:
    """Only hashes are kept, so the time that a lookup takes says nothing of a secret."""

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
        """Use up a link's code, and give a session's secret for it."""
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
