"""Changing several of a folder's files, all or none, under Proof's writer lock and by its protocol.

Either program can therefore finish or undo what the other left when it died.
"""

import base64
import hashlib
import json
import os
import re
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

_JOURNAL = ".journal"
_STALE_SECONDS = 120
_FILE = re.compile(rf"(?:{'|'.join(SUBFOLDERS)})/[^/\\\x00\ud800-\udfff]+\.md")
_PROGRAM = "remanent"


def is_unfinished(root: Path) -> bool:
    """Whether a writer is at work, or died at it."""
    return any((root / _JOURNAL / "txns").glob("*/intent.json"))


@contextmanager
def locked(root: Path, wait: float) -> Iterator["Journal"]:
    """Become the folder's only writer, having settled whatever an earlier one left."""
    journal = Journal(root)
    with _explained(root):
        journal.lock(wait)
    try:
        with _explained(root):
            journal.recover()
        yield journal
    finally:
        with _explained(root):
            journal.unlock()


@contextmanager
def _explained(root: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(f"Cannot write in {root}: {error.strerror or error}.", "Check the folder.") from error


class Journal:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._token = uuid.uuid4().hex

    def lock(self, wait: float) -> None:
        self._within(f"{_JOURNAL}/txns").mkdir(parents=True, exist_ok=True)
        if not os.path.lexists(self._root / _JOURNAL / ".gitignore"):
            self._put(f"{_JOURNAL}/.gitignore", b"*\n")
        now, deadline = times.now() // 1000, time.monotonic() + wait
        owner = {"token": self._token, "pid": os.getpid(), "hostname": socket.gethostname(), "program": _PROGRAM}
        lock, draft = self._within(f"{_JOURNAL}/writer.lock"), self._root / _JOURNAL / f"writer.{self._token}"
        draft.write_text(json.dumps(owner | {"startedAt": now, "heartbeatAt": now}))
        try:
            while True:
                try:
                    return os.link(draft, lock)  # exclusive, and never seen half written
                except FileExistsError:
                    if self._break(lock):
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
        if _object(lock).get("token") == self._token:
            lock.unlink()

    @contextmanager
    def writing(self, files: Mapping[str, bytes | None]) -> Iterator[None]:
        """Write files, or delete those given as None. They are put back if the block fails or the process dies."""
        name = f"{times.now() // 1000}-{self._token[:8]}"
        folder = f"{_JOURNAL}/txns/{name}"
        with _explained(self._root):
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
            with _explained(self._root):
                self._put(f"{folder}/intent.json", json.dumps(intent).encode())
                for path, content in sorted(files.items()):
                    self._put(path, content)
            yield
            with _explained(self._root):
                self._put(f"{folder}/committed", b"")
        finally:
            with _explained(self._root):
                self.recover()

    def recover(self) -> None:
        """Undo each transaction that was not committed, and finish each that was."""
        for name in sorted(path.name for path in self._within(f"{_JOURNAL}/txns").iterdir() if path.is_dir()):
            folder = self._within(f"{_JOURNAL}/txns/{name}")
            if (folder / "intent.json").exists():
                committed = (folder / "committed").exists()
                generation, images = self._images(folder)
                for path, before, after in images:
                    old, new = (before, after) if committed else (after, before)
                    if self._get(path) == old != new:  # otherwise it is done, or has been edited since
                        self._put(path, new)
                if committed and generation > self._generation():
                    self._put(f"{_JOURNAL}/generation.json", json.dumps({"generation": generation}).encode())
                elif not committed:
                    for draft in self._root.glob("*/*.tmp-*.md"):
                        self._within(draft.parent.name).joinpath(draft.name).unlink()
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

    def _images(self, folder: Path) -> tuple[int, list[tuple[str, bytes | None, bytes | None]]]:
        try:
            intent = _object(folder / "intent.json")
            images = [(w["relativePath"], _decode(w["before"]), _decode(w["after"])) for w in intent["writes"]]
            if not all(_FILE.fullmatch(path) for path, _, _ in images):
                raise ValueError("a path leads elsewhere")
            if (generation := _count(intent["targetGeneration"])) is None:
                raise ValueError("the generation is no number")
            return generation, images
        except (ValueError, LookupError, TypeError, AttributeError):
            raise Unavailable(
                f"{folder / 'intent.json'} describes an unfinished write, and cannot be read.",
                "Check the files with `git status`, then delete that folder.",
            ) from None

    def _break(self, lock: Path) -> bool:
        """Proof's rule is an age of two minutes, and a dead or foreign process. One of ours need only be dead."""
        holder = _object(lock)
        try:
            beat = _count(holder.get("heartbeatAt"))
            old = time.time() - (lock.stat().st_mtime if beat is None else beat / 1000) > _STALE_SECONDS
            here = holder.get("hostname") == socket.gethostname()
            dead = here and not _is_alive(holder.get("pid"))
            if not ((old and (dead or not here)) or (dead and holder.get("program") == _PROGRAM)):
                return False
            if _object(lock) == holder:
                lock.rename(f"{lock}.stale-{self._token}")
        except FileNotFoundError:  # released meanwhile
            pass
        return True

    def _generation(self) -> int:
        return _count(_object(self._within(f"{_JOURNAL}/generation.json")).get("generation")) or 0

    def _within(self, path: str) -> Path:
        # Unlike `resolve`, `realpath` leaves a link that loops to fail with an OSError when it is used.
        if Path(os.path.realpath(self._root / path)) != Path(os.path.realpath(self._root), path):
            raise OSError(f"{path} is reached through a symbolic link")
        return self._root / path

    def _get(self, path: str) -> bytes | None:
        return file.read_bytes() if (file := self._within(path)).exists() else None

    def _put(self, path: str, content: bytes | None) -> None:
        file = self._within(path)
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


def _object(path: Path) -> dict[str, Any]:
    """Empty if the file is missing or holds anything else."""
    try:
        found = json.loads(path.read_bytes()) if path.is_file() else {}
    except (FileNotFoundError, ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def _count(value: object) -> int | None:
    """A number that Proof, which is JavaScript, could have counted to. JSON also allows NaN, and any length."""
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**53 else None


def _is_alive(pid: object) -> bool:
    if not isinstance(pid, int) or not 0 < pid < 2**31:
        return False
    try:
        if os.name == "posix":  # elsewhere, this would end it
            os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def _encode(content: bytes | None) -> str:
    return base64.b64encode(content or b"").decode()


def _decode(image: dict[str, Any]) -> bytes | None:
    return base64.b64decode(image["base64"]) if image.get("exists", True) else None
