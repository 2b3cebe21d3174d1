"""This installation's Ed25519 signing key, made on first use."""

import hashlib
import os
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from remanent.model.errors import Unavailable


def key_id(public_key: bytes) -> str:
    return hashlib.sha256(public_key).hexdigest()[:16]


def is_signed(public_key: bytes, signature: bytes, message: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(public_key).verify(signature, message)
    except (InvalidSignature, ValueError):
        return False
    return True


class SigningKey:
    def __init__(self, home: Path) -> None:
        self.path = home / "keys" / "journal.key"

    @cached_property
    def public(self) -> bytes:
        return self._private.public_key().public_bytes_raw()

    @cached_property
    def id(self) -> str:
        return key_id(self.public)

    def sign(self, message: bytes) -> bytes:
        return self._private.sign(message)

    @cached_property
    def _private(self) -> Ed25519PrivateKey:
        try:
            if not self.path.exists():
                write_secret(self.path, Ed25519PrivateKey.generate().private_bytes_raw())
            return Ed25519PrivateKey.from_private_bytes(self.path.read_bytes())
        except OSError as error:
            raise Unavailable(
                f"Cannot use the signing key {self.path}: {error.strerror}.",
                "Set REMANENT_HOME to a folder of your own.",
            ) from error
        except ValueError as error:
            raise Unavailable(
                f"The signing key {self.path} is damaged.",
                "Restore it, or remove it to have a new one made; what it signed still verifies.",
            ) from error


def write_secret(path: Path, secret: bytes) -> None:
    """Create a file whole, with mode 0600. When two processes race, the first one's stays."""
    path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
        draft.write(secret)
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)
