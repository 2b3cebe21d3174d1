"""`remanent hook`: the shell around Claude Code's events. Whatever happens, it exits with 0, and in time."""

import json
import os
import sys
import threading
import time

from remanent.home import find_home
from remanent.surfaces.forwarding import forward

LOG = "hooks.log"

_SECONDS = 5.0
_LOG_BYTES = 1 << 18
_OPTIONS = {"--home": "REMANENT_HOME", "--db": "REMANENT_DB", "--space": "REMANENT_SPACE"}


def main(arguments: list[str]) -> None:
    def overdue() -> None:
        log_fault(home(), "It ran out of time. The store may be locked or out of reach.")
        os._exit(0)

    def home() -> str:
        return find_home(os.environ.get("REMANENT_HOME"))

    try:
        watchdog = threading.Timer(float(os.environ.get("REMANENT_HOOK_SECONDS") or _SECONDS), overdue)
        watchdog.daemon = True
        watchdog.start()
        for option, value in zip(arguments[::2], arguments[1::2], strict=True):
            os.environ[_OPTIONS[option]] = value
        event = b"".join(iter(lambda: os.read(0, 1 << 20), b"")).decode("utf-8-sig", "replace")
        if reply := forward(["hook"], event):
            output = reply.stdout
        else:
            from remanent.surfaces.agents.events import respond_here

            output = respond_here(event)
        os.write(1, output.encode())
    except BaseException as error:  # noqa: BLE001 - no fault of ours may block the editor; `doctor` reports it
        from remanent.model.errors import describe

        log_fault(home(), describe(error))
    os._exit(0)  # every write has been committed, and tidying up the interpreter would only keep the editor waiting


def log_fault(home: str, fault: str) -> None:
    path = os.path.join(home, LOG)
    try:
        os.makedirs(home, mode=0o700, exist_ok=True)
        if os.path.exists(path) and os.path.getsize(path) > _LOG_BYTES:
            os.replace(path, path + ".old")
        with open(path, "a", encoding="utf-8") as log:
            log.write(json.dumps({"at": time.time(), "fault": fault}) + "\n")
    except OSError as error:
        print(f"remanent hook: {fault} (and {path} cannot be written: {error.strerror})", file=sys.stderr, flush=True)
