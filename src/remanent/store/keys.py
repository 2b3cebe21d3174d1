"""This installation's Ed25519 signing key, made on first use."""

import hashlib
import os
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from remanent.errors import Unavailable
from remanent.model.signing import key_id


class SigningKey:
    """The installation's signing key or, with `holder`, that agent's own key."""

    def __init__(self, home: Path, holder: str | None = None) -> None:
        self.holder = holder
        name = "journal" if holder is None else f"agent-{hashlib.sha256(holder.encode()).hexdigest()[:16]}"
        self.path = home / "keys" / f"{name}.key"

    def rotate(self) -> None:
        """Replace the key file with a new key. This object keeps the old key, if it has loaded it."""
        try:
            (draft := self.path.with_suffix(".new")).unlink(missing_ok=True)
            write_secret(draft, Ed25519PrivateKey.generate().private_bytes_raw())
            draft.replace(self.path)
        except OSError as error:
            raise Unavailable(f"Cannot write {self.path}: {error.strerror}.", "Check its folder.") from error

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
    """Create a file atomically, with mode 0600. If two processes race, the first one's file is kept."""
    path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
        draft.write(secret)
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)


class Keys:
    """A cache of the signing keys in a home folder. A key that another process has rotated is reloaded."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._known: dict[str | None, tuple[SigningKey, tuple[int, int] | None]] = {}

    def of(self, holder: str | None) -> SigningKey:
        """Return an agent's own key if it has one, else the installation's."""
        key, stamp = self._known.get(holder) or (SigningKey(self._home, holder), None)
        try:
            current = (stat := key.path.stat()).st_ino, stat.st_mtime_ns
        except OSError:  # the installation's key is created on first use, and any error is reported then
            self._known[holder] = key, None
            return key if holder is None else self.of(None)
        if current != stamp:
            self._known[holder] = (key := SigningKey(self._home, holder)), current
        return key
