"""Disks that fill up, or cannot be written. A real one where a tmpfs can be mounted, and a stand-in elsewhere."""

import os
import resource
import shutil
import signal
import subprocess
from contextlib import contextmanager

NOBODY = 65534


@contextmanager
def disk(folder, *, mount):
    """`full` and `read_only` each give a function for the child to call before it starts."""
    folder.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder]
    if not (mount and shutil.which("mount") and subprocess.run(command, capture_output=True).returncode == 0):
        yield Limits(folder)
        return
    try:
        yield Tmpfs(folder)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


class Tmpfs:
    filled_by, locked_by = "a tmpfs", "a read-only mount"

    def __init__(self, folder):
        self.folder = folder

    @contextmanager
    def full(self, room):
        with (ballast := self.folder / "ballast").open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(self.folder).free - room)
        yield lambda: None
        ballast.unlink()

    @contextmanager
    def read_only(self):
        subprocess.run(["mount", "-o", "remount,ro", self.folder], check=True)
        yield lambda: None
        subprocess.run(["mount", "-o", "remount,rw", self.folder], check=True)


class Limits:
    filled_by, locked_by = "RLIMIT_FSIZE", "permissions"

    def __init__(self, folder):
        self.folder = folder

    @contextmanager
    def full(self, room):
        def limit():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

        yield limit

    @contextmanager
    def read_only(self):
        def drop_privileges():
            if os.getuid() == 0:  # permissions do not bind root
                os.setuid(NOBODY)

        modes = {path: path.stat().st_mode for path in (self.folder, *self.folder.rglob("*"))}
        for path in modes:
            path.chmod(0o555 if path.is_dir() else 0o444)
        try:
            yield drop_privileges
        finally:
            for path, mode in modes.items():
                path.chmod(mode)
