"""Finding and opening the files to import: one file, a folder or a zip, with optional Zstandard compression."""

import io
import json
import lzma
import os
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any
from urllib.parse import quote

from remanent.capabilities.exchange.items import moment
from remanent.errors import TooLarge, UnreadableInput
from remanent.files.text import is_garbled

MAX_EXPANDED = 4 << 30
MAX_DEPTH = 3
"""A zip may hold a zip that holds a zip, and no more."""
_MAX_TEXT_CHARACTERS = 64 << 20
IGNORED_NAMES = ("node_modules", "__MACOSX", "tool-results", "venv")
_UNPACK = "If you trust it, unpack it yourself and import the folder."
_READ_ERRORS = (OSError, EOFError, NotImplementedError, UnicodeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
"""What reading a damaged file can raise. `zipfile` lets its decoders' exceptions through."""


@dataclass(frozen=True)
class Document:
    name: str
    """The file's path, with forward slashes."""
    uri: str
    modified: datetime | None
    open: Callable[[], Any]

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name.lower().removesuffix(".zst")).suffix

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """Open the file as text. The reader tests it with `is_garbled`, since a log may end within a character."""
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        try:
            with self.open() as raw:
                if self.name.lower().endswith(".zst"):
                    raw = zstd.ZstdFile(raw)
                binary = io.BufferedReader(raw)
                with io.TextIOWrapper(binary, json.detect_encoding(binary.peek(4)), "surrogateescape") as text:
                    yield text
        except (*_READ_ERRORS, zstd.ZstdError) as error:
            cause = getattr(error, "strerror", None) or error
            raise UnreadableInput(
                f"Cannot read {self.name}: {cause}.", "Check the file, or export it again."
            ) from error

    def read(self) -> str:
        with self.text() as file:
            text = file.read(_MAX_TEXT_CHARACTERS + 1)
        if len(text) > _MAX_TEXT_CHARACTERS:
            raise UnreadableInput(
                f"Cannot read {self.name}: it has over {_MAX_TEXT_CHARACTERS:,} characters.", "Split it."
            )
        if is_garbled(text):
            raise UnreadableInput(f"Cannot read {self.name}: it is not UTF-8 or UTF-16 text.", "Save it as UTF-8.")
        return text


@contextmanager
def documents(path: Path) -> Iterator[list[Document]]:
    with ExitStack() as stack:
        try:
            zips = _Zips(stack)
            if path.is_dir():
                found = [one for file in _walk(path) for one in zips.expand(on_disk(file), 1)]
            elif not path.is_file():
                raise UnreadableInput(f"There is no file or folder {path}.", "Check the path.")
            elif path.suffix.lower() == ".zip" or _starts_as_zip(path):
                found = zips.members(on_disk(path), path, 1)
            else:
                found = [on_disk(path)]
        except _READ_ERRORS as error:
            raise UnreadableInput(f"Cannot read {path}: {error}.", "Check the file, or export it again.") from error
        yield found


def _starts_as_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def _wanted(name: str) -> bool:
    return not name.startswith(".") and name not in IGNORED_NAMES


def _walk(folder: Path) -> Iterator[Path]:
    """Yield the files under a folder. Symbolic links are not followed, so nothing outside the folder is read."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(filter(_wanted, folders))
        found = (Path(parent, name) for name in sorted(filter(_wanted, files)))
        yield from (file for file in found if file.is_file() and not file.is_symlink())


def on_disk(path: Path) -> Document:
    stat = path.stat()
    return Document(
        path.absolute().as_posix(), path.resolve().as_uri(), moment(stat.st_mtime), partial(path.open, "rb")
    )


class _Zips:
    """The zips of one import. Their files are read in place. Only a zip within a zip is copied to a temporary file."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._expanded = 0

    def expand(self, document: Document, depth: int) -> list[Document]:
        """Return a zip's files, and any other document as it is."""
        if document.suffix != ".zip":
            return [document]
        if depth > MAX_DEPTH:
            raise TooLarge(f"{document.name} lies within {MAX_DEPTH} other zips, which is past the limit.", _UNPACK)
        try:
            if depth == 1:
                return self.members(document, Path(document.name), depth)
            copy = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115 - the stack closes it
            with document.open() as packed:
                shutil.copyfileobj(packed, copy)
            return self.members(document, copy, depth)
        except (*_READ_ERRORS, UnreadableInput) as error:  # it is reported, and the other files are still read
            return [replace(document, open=partial(_fail, error))]

    def members(self, zip: Document, file: Path | IO[bytes], depth: int) -> list[Document]:
        """`zipfile` stops reading each file at its declared size, so the size check holds."""
        archive = self._stack.enter_context(zipfile.ZipFile(file))
        files = [member for member in archive.infolist() if member.filename and not member.is_dir()]
        members = [member for member in files if all(map(_wanted, PurePosixPath(member.filename).parts))]
        self._expanded += sum(member.file_size for member in files)
        if self._expanded > MAX_EXPANDED:
            raise TooLarge(
                f"{zip.name} would expand to {self._expanded:,} bytes; the limit is {MAX_EXPANDED:,}.", _UNPACK
            )
        if any(member.flag_bits & 1 for member in members):
            raise UnreadableInput(f"{zip.name} is encrypted.", _UNPACK)
        found = [
            Document(
                member.filename,
                f"{zip.uri}/{quote(member.filename)}",
                moment("{}-{:02}-{:02}T{:02}:{:02}:{:02}".format(*member.date_time)),
                partial(archive.open, member),
            )
            for member in sorted(members, key=lambda member: member.filename)
        ]
        return [one for document in found for one in self.expand(document, depth + 1)]


def _fail(error: Exception) -> None:
    raise OSError(getattr(error, "message", error))
