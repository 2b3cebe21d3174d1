"""Short opaque ids: a letter and eleven of Crockford's base 32."""

import hashlib
import os

ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
ID_PATTERN = f"^[{ALPHABET}]{{12}}$"


def _spell(entropy: bytes) -> str:
    return ALPHABET[10 + entropy[0] % 22] + "".join(ALPHABET[byte % 32] for byte in entropy[1:12])


def new_id() -> str:
    return _spell(os.urandom(12))


def derived_id(*parts: str) -> str:
    """An id that is the same whenever its parts are."""
    return _spell(hashlib.sha256("\0".join(parts).encode()).digest())


def contradiction_id(one: str, other: str) -> str:
    """Of the record that holds the conflict between two others."""
    return derived_id("contradiction", *sorted((one, other)))


def cause_id(cause: str, effect: str) -> str:
    """Of the record that holds the evidence for a `causes` link."""
    return derived_id("causes", cause, effect)
