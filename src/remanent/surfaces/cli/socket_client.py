"""Handing a read, or a hook's event, to a running server, which has the model loaded."""

import json
import os
import socket
import sys
import time

from remanent.home import find_home
from remanent.version import __version__

QUICK_READS = {"recall", "brief", "get", "records", "why", "spaces", "stats", "discover", "graph", "goals", "blockers"}
QUICK_READS |= {"entity_get", "skills", "skill_get", "recall_log", "calibrate", "inbox", "approvals", "policy_get"}
FOLDER = "run"

_WITH_VALUES = ("--db", "--space", "-s", "--as")
_PASSED_ON = ("REMANENT_", "NO_COLOR", "TERM", "PG", "CLAUDE_PROJECT_DIR")
_PATIENCE = 2.0
_LONGEST_PATH = 100


class Reply:
    def __init__(self, stdout: str, stderr: str, status: int) -> None:
        self.stdout, self.stderr, self.status = stdout, stderr, status

    def show(self) -> int:
        try:
            print(self.stdout, end="", flush=True)
        except BrokenPipeError:  # as with `| head`; Python would complain again on its way out
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
        sys.stderr.write(self.stderr)
        return self.status


def is_quick_read(arguments: list[str]) -> bool:
    if "_REMANENT_COMPLETE" in os.environ or any(a in ("--help", "--version") or a[:2] == "-h" for a in arguments):
        return False
    before = ["", *arguments]
    words = [
        word
        for word, previous in zip(arguments, before, strict=False)
        if word[:1] != "-" and previous not in _WITH_VALUES
    ]
    return any(name.replace("-", "_") in QUICK_READS for name in (words[1:2] if words[:1] == ["call"] else words[:1]))


def forward(arguments: list[str], event: str | None = None) -> Reply | None:
    """The first answer from any of this home's sockets. None means that the caller should do the work itself."""
    home = find_home(os.environ.get("REMANENT_HOME"))
    folder = os.path.join(home, FOLDER)
    deadline = time.monotonic() + _PATIENCE
    try:
        if not hasattr(socket, "AF_UNIX") or not is_private(folder):
            return None
        names = sorted(name for name in os.listdir(folder) if name.endswith(".sock"))
        request = {
            "version": __version__,
            "arguments": arguments,
            "event": event,
            "folder": os.getcwd(),
            "environ": {name: value for name, value in os.environ.items() if name.startswith(_PASSED_ON)}
            | {"REMANENT_HOME": home},
            "terminal": sys.stdout.isatty(),
        }
    except OSError:  # no server has ever run here
        return None
    for name in names:
        try:
            if answer := _ask(folder, name, json.dumps(request).encode(), deadline):
                return Reply(**json.loads(answer))
        except (OSError, ValueError, TypeError):  # dead, silent or not ours: a local read gives the same result
            continue
    return None


def is_private(folder: str) -> bool:
    about = os.stat(folder)
    return about.st_uid == os.getuid() and not about.st_mode & 0o077


def attach(end: socket.socket, folder: str, name: str, *, listen: bool = False) -> None:
    """Bind or connect. A socket's path holds about 100 bytes, so on Linux a long one goes through the open folder."""
    act = end.bind if listen else end.connect
    if len(os.fsencode(path := os.path.join(folder, name))) <= _LONGEST_PATH:
        act(path)
        return
    opened = os.open(folder, os.O_RDONLY)
    try:
        act(f"/proc/self/fd/{opened}/{name}")
    finally:
        os.close(opened)


def receive(end: socket.socket, deadline: float) -> bytes:
    """All that the other end sends, until it stops."""
    chunks: list[bytes] = []
    while True:
        end.settimeout(max(deadline - time.monotonic(), 0.001))
        if not (chunk := end.recv(1 << 16)):
            return b"".join(chunks)
        chunks.append(chunk)


def _ask(folder: str, name: str, request: bytes, deadline: float) -> bytes:
    with socket.socket(socket.AF_UNIX) as end:
        end.settimeout(max(deadline - time.monotonic(), 0.001))
        attach(end, folder, name)
        end.sendall(request)
        end.shutdown(socket.SHUT_WR)
        return receive(end, deadline)
