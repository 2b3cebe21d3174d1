"""Runs the soak's scenarios, each in a temporary folder. See docs/reliability.md."""

import argparse
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

from remanent import RemanentError
from tests.reliability.soak.load import Store
from tests.reliability.soak.scenarios import SCENARIOS


def warm_up(folder):
    """Children are forked, so what is imported and built here once is ready in each."""
    with Store(str(folder / "warm.db"), str(folder)).open() as memory:
        (id,) = memory.capture([{"role": "user", "text": "walrus"}]).ids
        memory.forget(memory.revise(memory.remember("walrus", derives_from=[id]).record.id, "seal").record.id)
        memory.recall("walrus")


def main():
    parser = argparse.ArgumentParser("scripts/soak", description="Kill, starve and damage stores; check what is left.")
    parser.add_argument("scenarios", nargs="*", help=f"by default, all: {', '.join(SCENARIOS)}")
    parser.add_argument(
        "--rounds", type=int, default=200, help="of `kills`; the others stop sooner if their cases run out"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--db", help="an empty PostgreSQL database for `kills`, in place of a file")
    parser.add_argument(
        "--no-mount", dest="mount", action="store_false", help="use limits and permissions, not a tmpfs"
    )
    options = parser.parse_args()
    if unknown := set(options.scenarios) - SCENARIOS.keys():
        parser.error(f"there is no scenario {unknown.pop()}")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that a mount is undone
    failed = False
    with tempfile.TemporaryDirectory(prefix="remanent-soak-") as scratch:
        Path(scratch).chmod(0o711)  # a child that has given up root must still reach its store
        warm_up(Path(scratch))
        for name in options.scenarios or SCENARIOS:
            (folder := Path(scratch, name)).mkdir()
            started = time.monotonic()
            try:
                print(f"{name}: ok, {SCENARIOS[name](folder, options)}, {time.monotonic() - started:.0f} s", flush=True)
            except (AssertionError, RemanentError):
                print(f"{name}: FAILED\n{traceback.format_exc()}", flush=True)
                failed = True
    return int(failed)


sys.exit(main())
