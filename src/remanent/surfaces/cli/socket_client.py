"""Forwarding a read or a hook's event to a running server, which already has the embedding model loaded."""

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

_OPTIONS_WITH_VALUES = ("--db", "--space", "-s", "--as")
_FORWARDED_PREFIXES = ("REMANENT_", "NO_COLOR", "TERM", "PG", "CLAUDE_PROJECT_DIR")
_TIMEOUT_SECONDS = 2.0
_MAX_PATH_BYTES = 100


class Reply:
    def __init__(self, stdout: str, stderr: str, status: int) -> None:
        self.stdout, self.stderr, self.status = stdout, stderr, status

    def show(self) -> int:
        try:
            print(self.stdout, end="", flush=True)
        except BrokenPipeError:  # as with `| head`; redirect, or Python reports it again at exit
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
        if word[:1] != "-" and previous not in _OPTIONS_WITH_VALUES
    ]
    return any(name.replace("-", "_") in QUICK_READS for name in (words[1:2] if words[:1] == ["call"] else words[:1]))


def forward(arguments: list[str], event: str | None = None) -> Reply | None:
    """Return the first reply from any server socket in the home folder, or None if the caller must do the work."""
    home = find_home(os.environ.get("REMANENT_HOME"))
    folder = os.path.join(home, FOLDER)
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    try:
        if not hasattr(socket, "AF_UNIX") or not is_private(folder):
            return None
        names = sorted(name for name in os.listdir(folder) if name.endswith(".sock"))
        request = {
            "version": __version__,
            "arguments": arguments,
            "event": event,
            "awaited_until": time.time() + _TIMEOUT_SECONDS,
            "folder": os.getcwd(),
            "environ": {name: value for name, value in os.environ.items() if name.startswith(_FORWARDED_PREFIXES)}
            | {"REMANENT_HOME": home},
            "terminal": sys.stdout.isatty(),
        }
    except OSError:  # no server has ever run here
        return None
    for name in names:
        try:
            if answer := _ask(folder, name, json.dumps(request).encode(), deadline):
                return Reply(**json.loads(answer))
        except (OSError, ValueError, TypeError):  # dead, slow or not our server; a local read gives the same result
            continue
    return None


def is_private(folder: str) -> bool:
    stat = os.stat(folder)
    return stat.st_uid == os.getuid() and not stat.st_mode & 0o077


def attach(sock: socket.socket, folder: str, name: str, *, listen: bool = False) -> None:
    """Bind or connect a Unix socket.

    A socket's path is limited to about 100 bytes, so a longer one is reached through /proc/self/fd, on Linux.
    """
    bind_or_connect = sock.bind if listen else sock.connect
    if len(os.fsencode(path := os.path.join(folder, name))) <= _MAX_PATH_BYTES:
        bind_or_connect(path)
        return
    folder_fd = os.open(folder, os.O_RDONLY)
    try:
        bind_or_connect(f"/proc/self/fd/{folder_fd}/{name}")
    finally:
        os.close(folder_fd)


def receive(sock: socket.socket, deadline: float) -> bytes:
    """Read until the peer stops sending, and return all the bytes."""
    chunks: list[bytes] = []
    while True:
        sock.settimeout(max(deadline - time.monotonic(), 0.001))
        if not (chunk := sock.recv(1 << 16)):
            return b"".join(chunks)
        chunks.append(chunk)


def _ask(folder: str, name: str, request: bytes, deadline: float) -> bytes:
    with socket.socket(socket.AF_UNIX) as sock:
        sock.settimeout(max(deadline - time.monotonic(), 0.001))
        attach(sock, folder, name)
        sock.sendall(request)
        sock.shutdown(socket.SHUT_WR)
        return receive(sock, deadline)
