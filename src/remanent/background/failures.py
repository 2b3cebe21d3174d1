"""A file in the home folder for each failing background job, so that `doctor` in another process can report it."""

import hashlib
import logging
import time
from pathlib import Path

log = logging.getLogger("remanent")

_RECENT_SECONDS = 24 * 3600


class FailureNotes:
    def __init__(self, home: Path, store: str) -> None:
        self._folder = home / "failing"
        self._prefix = hashlib.sha256(store.encode(errors="replace")).hexdigest()[:12] + "-"

    def put(self, job: str, failure: str | None) -> None:
        """Record why a job failed, or clear the record if `failure` is None."""
        path = self._folder / f"{self._prefix}{job}"
        try:
            if failure:
                self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._folder.mkdir(mode=0o700, exist_ok=True)
                path.write_text(failure, encoding="utf-8", errors="replace")
            elif path.exists():
                path.unlink(missing_ok=True)
        except OSError as error:
            log.warning("`doctor` will not know how the job %s fares: %s", job, error)

    def recent(self) -> dict[str, str]:
        """Return the error of each job that failed within the last day and has not succeeded since, by job name."""
        return {
            path.name.removeprefix(self._prefix): path.read_text(encoding="utf-8")
            for path in sorted(self._folder.glob(f"{self._prefix}*"))
            if path.stat().st_mtime > time.time() - _RECENT_SECONDS
        }
