"""Changing several of a folder's files atomically, using Proof's writer lock and journal protocol.

Because both programs use one protocol, either can finish or undo a write that the other left when it crashed.
"""

import base64
import hashlib
import json
import os
import shutil
import socket
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from remanent.capabilities.folders.proof_folder import SUBFOLDERS
from remanent.errors import Unavailable
from remanent.model import times
from remanent.patterns import regex

_JOURNAL = ".journal"
_STALE_SECONDS = 120
_FILE = regex(rf"(?:{'|'.join(SUBFOLDERS)})/[^/\\\x00\ud800-\udfff]+\.md")
_PROGRAM = "remanent"


def is_unfinished(root: Path) -> bool:
    """Return whether the folder has a write that is in progress, or that a crashed writer left."""
    return any((root / _JOURNAL / "txns").glob("*/intent.json"))


@contextmanager
def locked(root: Path, wait: float) -> Iterator["Journal"]:
    """Hold the folder's writer lock, after recovering any unfinished write. Wait up to `wait` seconds for the lock."""
    journal = Journal(root)
    with _os_errors_as_unavailable(root):
        journal.lock(wait)
    try:
        with _os_errors_as_unavailable(root):
            journal.recover()
        yield journal
    finally:
        with _os_errors_as_unavailable(root):
            journal.unlock()


@contextmanager
def _os_errors_as_unavailable(root: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(f"Cannot write in {root}: {error.strerror or error}.", "Check the folder.") from error


class Journal:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._token = uuid.uuid4().hex

    def lock(self, wait: float) -> None:
        self._safe_path(f"{_JOURNAL}/txns").mkdir(parents=True, exist_ok=True)
        if not os.path.lexists(self._root / _JOURNAL / ".gitignore"):
            self._put(f"{_JOURNAL}/.gitignore", b"*\n")
        now, deadline = times.now() // 1000, time.monotonic() + wait
        owner = {"token": self._token, "pid": os.getpid(), "hostname": socket.gethostname(), "program": _PROGRAM}
        lock, draft = self._safe_path(f"{_JOURNAL}/writer.lock"), self._root / _JOURNAL / f"writer.{self._token}"
        draft.write_text(json.dumps(owner | {"startedAt": now, "heartbeatAt": now}))
        try:
            while True:
                try:
                    return os.link(draft, lock)  # fails if the lock exists, and never shows a half-written file
                except FileExistsError:
                    if self._break_if_abandoned(lock):
                        continue
                if time.monotonic() > deadline:
                    raise Unavailable(
                        f"Another writer holds {lock}.",
                        "Try again once it has finished. If it has died, the lock lapses after two minutes.",
                    )
                time.sleep(0.02)
        finally:
            draft.unlink()

    def unlock(self) -> None:
        lock = self._root / _JOURNAL / "writer.lock"
        if _read_json_object(lock).get("token") == self._token:
            lock.unlink()

    @contextmanager
    def writing(self, files: Mapping[str, bytes | None]) -> Iterator[None]:
        """Write files, or delete those given as None. They are restored if the block fails or the process dies."""
        name = f"{times.now() // 1000}-{self._token[:8]}"
        folder = f"{_JOURNAL}/txns/{name}"
        with _os_errors_as_unavailable(self._root):
            writes = [self._planned(path, content) for path, content in sorted(files.items())]
            intent = {
                "transactionId": name,
                "createdAt": times.moment(times.now()).isoformat(),
                "targetGeneration": self._generation() + 1,
                "lockToken": self._token,
                "touchedIds": [Path(path).stem for path in sorted(files)],
                "writes": writes,
            }
        try:
            with _os_errors_as_unavailable(self._root):
                self._put(f"{folder}/intent.json", json.dumps(intent).encode())
                for path, content in sorted(files.items()):
                    self._put(path, content)
            yield
            with _os_errors_as_unavailable(self._root):
                self._put(f"{folder}/committed", b"")
        finally:
            with _os_errors_as_unavailable(self._root):
                self.recover()

    def recover(self) -> None:
        """Undo each transaction that was not committed, and finish each that was."""
        for name in sorted(path.name for path in self._safe_path(f"{_JOURNAL}/txns").iterdir() if path.is_dir()):
            folder = self._safe_path(f"{_JOURNAL}/txns/{name}")
            if (folder / "intent.json").exists():
                committed = (folder / "committed").exists()
                generation, images = self._read_intent(folder)
                for path, before, after in images:
                    old, new = (before, after) if committed else (after, before)
                    if self._get(path) == old != new:  # otherwise the file is already right, or was edited since
                        self._put(path, new)
                if committed and generation > self._generation():
                    self._put(f"{_JOURNAL}/generation.json", json.dumps({"generation": generation}).encode())
                elif not committed:
                    for draft in self._root.glob("*/*.tmp-*.md"):
                        self._safe_path(draft.parent.name).joinpath(draft.name).unlink()
                (folder / "intent.json").unlink()
            shutil.rmtree(folder)

    def _planned(self, path: str, content: bytes | None) -> dict[str, Any]:
        before = self._get(path)
        after = {"sha256": hashlib.sha256(content or b"").hexdigest(), "base64": _encode(content)}
        return {
            "relativePath": path,
            "before": {"exists": before is not None, "base64": _encode(before)},
            "after": after | ({"exists": False} if content is None else {}),
        }

    def _read_intent(self, folder: Path) -> tuple[int, list[tuple[str, bytes | None, bytes | None]]]:
        """Read a transaction's target generation, and each file's path with its content before and after."""
        try:
            intent = _read_json_object(folder / "intent.json")
            images = [(w["relativePath"], _decode(w["before"]), _decode(w["after"])) for w in intent["writes"]]
            if not all(_FILE.fullmatch(path) for path, _, _ in images):
                raise ValueError("a path leads elsewhere")
            if (generation := _safe_integer(intent["targetGeneration"])) is None:
                raise ValueError("the generation is no number")
            return generation, images
        except (ValueError, LookupError, TypeError, AttributeError):
            raise Unavailable(
                f"{folder / 'intent.json'} describes an unfinished write, and cannot be read.",
                "Check the files with `git status`, then delete that folder.",
            ) from None

    def _break_if_abandoned(self, lock: Path) -> bool:
        """Remove the lock if it is abandoned, and return whether to try taking it again at once.

        By Proof's rule, a lock is abandoned if it is two minutes old and its process is dead or on another host. A lock
        that Remanent took is also abandoned as soon as its process is dead.
        """
        holder = _read_json_object(lock)
        try:
            beat = _safe_integer(holder.get("heartbeatAt"))
            old = time.time() - (lock.stat().st_mtime if beat is None else beat / 1000) > _STALE_SECONDS
            here = holder.get("hostname") == socket.gethostname()
            dead = here and not _is_alive(holder.get("pid"))
            if not ((old and (dead or not here)) or (dead and holder.get("program") == _PROGRAM)):
                return False
            if _read_json_object(lock) == holder:
                lock.rename(f"{lock}.stale-{self._token}")
        except FileNotFoundError:  # the holder has just released it
            pass
        return True

    def _generation(self) -> int:
        return _safe_integer(_read_json_object(self._safe_path(f"{_JOURNAL}/generation.json")).get("generation")) or 0

    def _safe_path(self, path: str) -> Path:
        """Return the full path of a file in the folder. Raise `OSError` if a symbolic link is on the way."""
        # `resolve` can raise RuntimeError on a symlink loop. With `realpath`, using the path raises OSError instead.
        if Path(os.path.realpath(self._root / path)) != Path(os.path.realpath(self._root), path):
            raise OSError(f"{path} is reached through a symbolic link")
        return self._root / path

    def _get(self, path: str) -> bytes | None:
        return file.read_bytes() if (file := self._safe_path(path)).exists() else None

    def _put(self, path: str, content: bytes | None) -> None:
        file = self._safe_path(path)
        file.parent.mkdir(exist_ok=True)
        if content is None:
            file.unlink(missing_ok=True)
        else:
            draft = file.with_name(f"{file.stem}.tmp-{self._token}{file.suffix}")
            with draft.open("xb") as opened:
                opened.write(content)
                opened.flush()
                os.fsync(opened.fileno())
            if file.exists():
                shutil.copymode(file, draft)
            draft.replace(file)
        if os.name == "posix":
            descriptor = os.open(file.parent, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _read_json_object(path: Path) -> dict[str, Any]:
    """Read a JSON object from a file. Return {} if the file is missing or holds anything else."""
    try:
        found = json.loads(path.read_bytes()) if path.is_file() else {}
    except (FileNotFoundError, ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def _safe_integer(value: object) -> int | None:
    """Return a number as an int if it is in JavaScript's safe, non-negative range, else None.

    Proof is written in JavaScript, so it writes no other numbers. Python's JSON parser also accepts NaN and integers of
    any size.
    """
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**53 else None


def _is_alive(pid: object) -> bool:
    if not isinstance(pid, int) or not 0 < pid < 2**31:
        return False
    try:
        if os.name == "posix":  # on Windows, os.kill would terminate the process
            os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def _encode(content: bytes | None) -> str:
    return base64.b64encode(content or b"").decode()


def _decode(image: dict[str, Any]) -> bytes | None:
    return base64.b64decode(image["base64"]) if image.get("exists", True) else None
