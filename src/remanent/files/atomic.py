"""Writing a file atomically."""

import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from remanent.errors import Conflict, InvalidArgument, Unavailable


@contextmanager
def replacing(path: Path, *, overwrite: bool, protected: Collection[Path] = ()) -> Iterator[Path]:
    """Yield an empty temporary file, with mode 0600, that replaces `path` if the block succeeds."""
    try:
        if path.resolve() in protected or (path.exists() and not path.is_file()):
            raise InvalidArgument(f"{path} is part of the store, or is not a plain file.", "Name a new file.")
        if path.exists() and path.stat().st_size and not overwrite:
            raise Conflict(f"{path} exists already.", "Name a new file, or set `overwrite`.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".remanent-") as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(path)
    except OSError as error:
        raise Unavailable(f"Cannot write {path}: {error.strerror}.", "Name a path that you can write.") from error
