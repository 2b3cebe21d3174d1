"""Finding and opening the files to import: one file, a folder or a zip, with optional Zstandard compression."""

import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any
from urllib.parse import quote

from remanent.capabilities.exchange.items import moment
from remanent.errors import TooLarge, UnreadableInput
from remanent.files.text import encoding_of

MAX_EXPANDED = 4 << 30
_IGNORED_NAMES = ("node_modules", "__MACOSX", "tool-results", "venv")
_READ_ERRORS = (OSError, EOFError, NotImplementedError, UnicodeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
"""What reading a damaged file can raise. `zipfile` lets its decoders' exceptions through."""


@dataclass(frozen=True)
class Document:
    name: str
    """The file's path, with forward slashes."""
    uri: str
    modified: datetime | None
    _open: Callable[[], Any]

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name.lower().removesuffix(".zst")).suffix

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """Open the file as text. Undecodable bytes become U+FFFD, since a log may end in the middle of a character."""
        import zstandard

        try:
            with self._open() as raw:
                if self.name.lower().endswith(".zst"):
                    raw = zstandard.ZstdDecompressor().stream_reader(raw, read_across_frames=True)
                binary = io.BufferedReader(raw)
                with io.TextIOWrapper(binary, encoding_of(binary.peek(4)), "replace") as text:
                    yield text
        except (*_READ_ERRORS, zstandard.ZstdError) as error:
            cause = getattr(error, "strerror", None) or error
            raise UnreadableInput(
                f"Cannot read {self.name}: {cause}.", "Check the file, or export it again."
            ) from error


@contextmanager
def documents(path: Path) -> Iterator[list[Document]]:
    with ExitStack() as stack:
        try:
            if path.is_dir():
                found = [on_disk(file) for file in _walk(path)]
            elif not path.is_file():
                raise UnreadableInput(f"There is no file or folder {path}.", "Check the path.")
            elif path.suffix.lower() == ".zip" or _starts_as_zip(path):
                found = _members(path, stack.enter_context(zipfile.ZipFile(path)))
            else:
                found = [on_disk(path)]
        except _READ_ERRORS as error:
            raise UnreadableInput(f"Cannot read {path}: {error}.", "Check the file, or export it again.") from error
        yield found


def _starts_as_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def _wanted(name: str) -> bool:
    return not name.startswith(".") and name not in _IGNORED_NAMES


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


def _members(path: Path, archive: zipfile.ZipFile) -> list[Document]:
    """Return a zip's files as documents.

    They are read in place, never unpacked. `zipfile` stops reading each at its declared size, so the size check holds.
    """
    files = [member for member in archive.infolist() if member.filename and not member.is_dir()]
    members = [member for member in files if all(map(_wanted, PurePosixPath(member.filename).parts))]
    if (expanded := sum(member.file_size for member in archive.infolist())) > MAX_EXPANDED:
        raise TooLarge(
            f"{path} would expand to {expanded:,} bytes; the limit is {MAX_EXPANDED:,}.",
            "If you trust it, unpack it yourself and import the folder.",
        )
    if any(member.flag_bits & 1 for member in members):
        raise UnreadableInput(f"{path} is encrypted.", "Unpack it yourself and import the folder.")
    return [
        Document(
            member.filename,
            f"{path.resolve().as_uri()}/{quote(member.filename)}",
            moment("{}-{:02}-{:02}T{:02}:{:02}:{:02}".format(*member.date_time)),
            partial(archive.open, member),
        )
        for member in sorted(members, key=lambda member: member.filename)
    ]
