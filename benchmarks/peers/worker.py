"""The driver's side of a worker: starting it, calling it, and reading its use of memory."""

import json
import os
import select
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchmarks.peers.commands import Failed, last_line, run
from benchmarks.peers.systems import Setup

_PATIENCE_SECONDS = 600


class Worker:
    def __init__(self, product: str, setup: Setup) -> None:
        self._log = setup.home / "worker.log"
        reading, writing = os.pipe()
        self._replies = os.fdopen(reading)
        script = Path(__file__).with_name("workers") / f"for_{product}.py"
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [setup.programs / "python", script, str(writing)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                text=True,
                pass_fds=[writing],
                cwd=setup.home,
                env=setup.environment,
                start_new_session=True,
            )
        os.close(writing)

    def call(self, action: str, *arguments: object) -> tuple[Any, float]:
        """The result, and the seconds that it took within the worker."""
        with suppress(BrokenPipeError):  # a worker that has ended gives no reply, which is reported below
            print(
                json.dumps([action, arguments], default=lambda at: at.isoformat()), file=self._process.stdin, flush=True
            )
        if not select.select([self._replies], [], [], _PATIENCE_SECONDS)[0]:
            raise Failed(f"no answer to `{action}` in {_PATIENCE_SECONDS} s")
        reply = self._replies.readline()
        if not reply:
            self.close()
            output = self._log.read_text(encoding="utf-8", errors="replace")
            print(output[-3000:], file=sys.stderr)
            raise Failed(f"status {self._process.returncode} in `{action}`: {last_line(output)}")
        result, seconds = json.loads(reply)
        return result, seconds

    def memory_bytes(self) -> int:
        roots, _ = self.call("processes")
        return sum(map(_peak_bytes, _family(roots)))

    def close(self) -> None:
        self._replies.close()
        with suppress(BrokenPipeError):
            self._process.stdin.close()
        try:
            self._process.wait(30)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


def _family(roots: list[int]) -> list[int]:
    """These processes and their descendants."""
    pairs = [line.split() for line in run("ps", "-e", "-o", "pid=,ppid=").splitlines()]
    family = list(roots)
    for parent in family:
        family += [int(pid) for pid, its_parent in pairs if int(its_parent) == parent]
    return family


def _peak_bytes(pid: int) -> int:
    """The proportional set, plus what the process has given back since its peak.

    Summing resident sets would count PostgreSQL's shared buffers once for each connection.
    """
    try:
        lines = "".join(Path(f"/proc/{pid}/{name}").read_text() for name in ("status", "smaps_rollup")).splitlines()
    except (FileNotFoundError, ProcessLookupError):  # it ended meanwhile
        return 0
    sizes = {line.split(":")[0]: int(line.split()[1]) * 1024 for line in lines if line.endswith(" kB")}
    return sizes["Pss"] + sizes["VmHWM"] - sizes["VmRSS"]
