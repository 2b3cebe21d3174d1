"""Editing another program's settings file, in JSON or TOML, so that only our entry changes."""

import json
import os
import tempfile
import tomllib
from collections.abc import Callable, MutableMapping
from pathlib import Path
from typing import Any

import tomlkit

from remanent.surfaces.agents import jsonc

Document = MutableMapping[str, Any]
UNREADABLE = (OSError, ValueError, TypeError, AttributeError, RecursionError, tomlkit.exceptions.TOMLKitError)
"""What reading, changing or writing a file can raise when it is not as expected."""


class ConfigFile:
    def __init__(self, path: Path) -> None:
        self._path = path.resolve()  # so that saving keeps a symlink, such as one into a dotfiles repository
        self._is_link = path.is_symlink()
        self._is_toml = path.suffix == ".toml"
        self._before = self._path.read_bytes() if self._path.exists() else b""
        self._encoding = json.detect_encoding(self._before)
        self._text = self._before.decode(self._encoding)
        self.document = self._parse(self._text)
        self._edited = self._text

    def edit(self, change: Callable[[Document], None]) -> bool:
        """Apply `change` in memory, and return whether it changed anything.

        The new text is parsed again, and `ValueError` is raised unless it holds exactly the intended data.
        """
        intended = self._parse(self._text)
        change(intended)
        if intended == self.document:
            return False
        if self._is_toml:
            change(styled := tomlkit.parse(self._text))  # this keeps comments and layout, but may misplace a table
            self._edited = tomlkit.dumps(styled)
        else:
            self._edited = jsonc.edited(self._text, intended)
        if self._parse(self._edited) != intended:
            raise ValueError("its layout does not let our entry be changed safely")
        return True

    def save(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        exists = self._path.exists()
        if (self._path.read_bytes() if exists else b"") != self._before:
            raise OSError("its own program changed it meanwhile")
        if exists and not os.access(self._path, os.W_OK):
            raise OSError("it is read-only")
        if exists and self._edited.strip() in ("", "{}") and not self._is_link:  # it held only our entry
            self._path.unlink()
            return
        with tempfile.TemporaryDirectory(dir=self._path.parent, prefix=".remanent-") as folder:
            draft = Path(folder, "draft")
            with draft.open("wb") as file:
                file.write(self._edited.encode(self._encoding, "backslashreplace"))
                os.fsync(file.fileno())
            draft.chmod(self._path.stat().st_mode if exists else 0o600)
            draft.replace(self._path)

    def _parse(self, text: str) -> dict[str, Any]:
        parsed = (
            tomllib.loads(text)
            if self._is_toml
            else json.loads(
                jsonc.plain(text).strip() or "{}",
                parse_constant=_reject_constant,
                object_pairs_hook=_reject_duplicate_keys,
            )
        )
        if not isinstance(parsed, dict):
            raise TypeError("it does not hold an object")
        return parsed


def blank(path: Path) -> Document:
    return tomlkit.document() if path.suffix == ".toml" else {}


def snippet(path: Path, document: Document) -> str:
    return tomlkit.dumps(document).strip() if path.suffix == ".toml" else json.dumps(document, indent=2)


def _reject_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key stands twice, and writing it back would lose one")
    return dict(pairs)
