"""Running other programs, and saying why one failed."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class Failed(Exception):
    """A system could not be measured. The others go on, and the report gives this reason."""


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        raise Failed(f"{Path(command[0]).name} {command[1]}: {last_line(done.stderr)}")
    return done.stdout.strip()


def last_line(output: str) -> str:
    """The last that names an error, if any does: servers say more as they shut down."""
    lines = output.strip().splitlines() or ["no output"]
    return ([line for line in lines if "error" in line.lower()] or lines)[-1].strip()[:400]
