"""The process that a hook starts when no server answers it. It keeps the model loaded, and ends when it is idle."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from remanent.errors import InvalidArgument, describe
from remanent.settings import Settings
from remanent.surfaces.agents.hook import log_fault

_IDLE_SECONDS = 300


def start(settings: Settings, space: str) -> None:
    """It consolidates `space` first."""
    if _idle_seconds() and not settings.is_remote:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, space],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=settings.home,
            env=os.environ | {"REMANENT_HOME": str(settings.home), "REMANENT_DB": _absolute(settings.db)},
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def _absolute(db: str) -> str:
    return db if "://" in db else str(Path(db).expanduser().absolute())


def _idle_seconds() -> float:
    try:
        return float(os.environ.get("REMANENT_HELPER_SECONDS") or _IDLE_SECONDS)
    except ValueError:
        raise InvalidArgument("REMANENT_HELPER_SECONDS is not a number.", "Set it to 0 for no helper.") from None


def main(space: str) -> None:
    from remanent.surfaces.cli.main import run
    from remanent.surfaces.cli.socket_server import serving_socket
    from remanent.surfaces.served_memory import ServedMemory

    with ServedMemory(lazy=True) as memory, serving_socket(memory, run) as server:
        server.catch_up.request(space, wait=_IDLE_SECONDS)
        time.sleep(1)  # time enough to take the socket, if it is free
        while server.is_listening and time.monotonic() - server.last_asked < _idle_seconds():
            time.sleep(0.5)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(0))
    try:
        main(sys.argv[1])
    except Exception as error:  # noqa: BLE001 - nobody reads this process's output, so `doctor` reports it
        log_fault(os.environ["REMANENT_HOME"], f"The helper failed. {describe(error)}")
