"""The hashes and messages that the journal signs, and checking a signature."""

import hashlib

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


def key_id(public_key: bytes) -> str:
    return hashlib.sha256(public_key).hexdigest()[:16]


def hash_of(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()


def signed_message(event_hash: str) -> bytes:
    """Return the bytes to sign for an event.

    The hash covers the event's position, previous hash, actor and changes. The prefix stops the signature from being
    valid for any other purpose.
    """
    return b"remanent event 1\0" + event_hash.encode()


def is_signed(public_key: bytes, signature: bytes, message: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(public_key).verify(signature, message)
    except (InvalidSignature, ValueError, TypeError):
        return False
    return True
