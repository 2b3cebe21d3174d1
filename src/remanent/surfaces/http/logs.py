"""A server's log: one JSON object on each line, with no secret and no memory's text."""

import json
import logging
import traceback
from datetime import UTC, datetime
from typing import Any

log = logging.getLogger("remanent")


def event(name: str, level: int = logging.INFO, **fields: Any) -> None:
    log.log(level, name, extra={"fields": {"event": name, **fields}})


def start() -> None:
    """Send our records and our libraries' to standard error, in this form."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    log.handlers.clear()
    logging.getLogger().handlers = [handler]
    logging.captureWarnings(True)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # Another library's message, or an exception's, may quote a request. So only its fixed part is logged.
        message = record.getMessage() if record.name == log.name else f"{record.name}, line {record.lineno}"
        fields = getattr(record, "fields", None) or {"event": "message", "message": message}
        if record.name.startswith("uvicorn") and not record.args:
            fields["message"] = str(record.msg).partition("\n")[0]
        if record.exc_info and record.exc_info[0]:
            frames = [f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(record.exc_info[2])]
            fields |= {"exception": record.exc_info[0].__name__, "frames": frames}
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        return json.dumps({"time": time, "level": record.levelname.lower(), **fields})
