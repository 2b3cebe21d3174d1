"""`remanent hook`: the entry point for the clients' events, which always exits with status 0 within a time limit."""

import json
import os
import sys
import threading
import time

from remanent.home import find_home
from remanent.surfaces.cli.socket_client import forward

LOG = "hooks.log"

CHECKED = "PreToolUse"
CLIENT, CHECK = "REMANENT_HOOK_CLIENT", "REMANENT_HOOK_CHECK"
"""The variables that carry two options to a running server."""
_TIMEOUT_SECONDS = 5.0
_READ_SECONDS = 0.2
_MAX_LOG_BYTES = 1 << 18
_OPTIONS = {"--home": "REMANENT_HOME", "--db": "REMANENT_DB", "--space": "REMANENT_SPACE"}
_OPTIONS |= {"--client": CLIENT, "--check": CHECK}
_WAITS = {
    "socket_client": "a running server",
    "<frozen importlib": "Python to load Remanent, so the machine may be busy",
    f"search{os.sep}embedding": "the embedding model, so the machine may be busy",
    f"remanent{os.sep}store": "the store, which may be locked",
    "remote.py": "the store's server, which may be out of reach",
}
"""What a hook is waiting for, by a part of the file name of the innermost code that says."""


def main(arguments: list[str]) -> None:
    event: list[str] = []
    was_read, has_no_rules, answering = threading.Event(), threading.Event(), threading.Lock()

    def give_up(fault: str) -> None:
        """Log the fault and exit. Before a tool call, ask the user to decide, unless no rule can block the call."""
        with answering:
            log_fault(find_home(os.environ.get("REMANENT_HOME")), fault)
            if event and _is_before_a_tool(event[0]) and os.environ.get(CHECK) != "no" and not has_no_rules.is_set():
                os.write(1, decision("ask", f"The rules could not be checked. {fault}").encode())
            os._exit(0)

    def overdue() -> None:
        was_read.wait(_READ_SECONDS)
        give_up(f"It ran out of time, waiting for {_awaited() if was_read.is_set() else 'the event'}.")

    try:
        watchdog = threading.Timer(float(os.environ.get("REMANENT_HOOK_SECONDS") or _TIMEOUT_SECONDS), overdue)
        watchdog.daemon = True
        watchdog.start()
        event.append(b"".join(iter(lambda: os.read(0, 1 << 20), b"")).decode("utf-8-sig", "replace"))
        for option, value in zip(arguments[::2], arguments[1::2], strict=True):
            name, value = value.split("=", 1) if option == "--set" else (_OPTIONS[option], value)
            os.environ[name] = value
        was_read.set()
        if reply := forward(["hook"], event[0]):
            output = reply.stdout
        else:
            from remanent.surfaces.agents.events import respond_here

            output = respond_here(event[0], has_no_rules.set)
    except BaseException as error:  # noqa: BLE001 - no fault of ours may block the editor; `doctor` reports it
        from remanent.errors import describe

        give_up(describe(error))
    with answering:
        os.write(1, output.encode())
        os._exit(0)  # every write has been committed, and cleanup would only keep the editor waiting


def _awaited() -> str:
    frame = sys._current_frames().get(threading.main_thread().ident or 0)  # noqa: SLF001 - documented, despite its name
    while frame:
        for part, what in _WAITS.items():
            if part in frame.f_code.co_filename:
                return what
        frame = frame.f_back
    return "its own work, so the machine may be busy"


def decision(verdict: str, reason: str) -> str:
    """Return the hook's output for a verdict on a tool call."""
    permission = {"permissionDecision": verdict, "permissionDecisionReason": f"Remanent: {reason}"}
    output = {"additionalContext": f"Remanent warns: {reason}"} if verdict == "warn" else permission
    return "" if verdict == "allow" else json.dumps({"hookSpecificOutput": {"hookEventName": CHECKED, **output}}) + "\n"


def _is_before_a_tool(event: str) -> bool:
    try:
        return bool(json.loads(event)["hook_event_name"] == CHECKED)
    except (ValueError, LookupError, TypeError, RecursionError):  # the caller already logs the malformed event
        return False


def log_fault(home: str, fault: str) -> None:
    path = os.path.join(home, LOG)
    try:
        os.makedirs(home, mode=0o700, exist_ok=True)
        if os.path.exists(path) and os.path.getsize(path) > _MAX_LOG_BYTES:
            os.replace(path, path + ".old")
        with open(path, "a", encoding="utf-8") as log:
            log.write(json.dumps({"at": time.time(), "fault": fault}) + "\n")
    except OSError as error:
        print(f"remanent hook: {fault} (and {path} cannot be written: {error.strerror})", file=sys.stderr, flush=True)
