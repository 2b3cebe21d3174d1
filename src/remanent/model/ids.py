"""Short opaque ids: twelve characters of Crockford's base 32, of which the first is a letter."""

import hashlib
import os

ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
SHORT = 6
"""A brief shows this many characters of an id, and they name the record wherever an id does."""
ID_PATTERN = f"^[{ALPHABET}]{{12}}$"


def _encode(entropy: bytes) -> str:
    return ALPHABET[10 + entropy[0] % 22] + "".join(ALPHABET[byte % 32] for byte in entropy[1:12])


def new_id() -> str:
    return _encode(os.urandom(12))


def derived_id(*parts: str) -> str:
    """Return a deterministic id: the same parts always give the same id."""
    return _encode(hashlib.sha256("\0".join(parts).encode()).digest())


def contradiction_id(one: str, other: str) -> str:
    """Return the id of the `contradiction` record for two conflicting records, in either order."""
    return derived_id("contradiction", *sorted((one, other)))


def cause_id(cause: str, effect: str) -> str:
    """Return the id of the record that holds the evidence for a `causes` link."""
    return derived_id("causes", cause, effect)
