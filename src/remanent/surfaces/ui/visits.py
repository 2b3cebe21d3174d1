"""When each space was last looked at. The browser cannot keep this, since the page has another port each time."""

import hashlib
import json
from pathlib import Path

from remanent.files.atomic import replacing
from remanent.model import times

_MOST_KEPT = 2000


class Visits:
    def __init__(self, home: Path, store: str) -> None:
        self._path, self._store = home / "visits.json", store
        self._before = self._read()

    def note(self, spaces: str) -> str | None:
        """Record a visit. Return the time of the last one before this command started."""
        name = hashlib.sha256(f"{self._store}\0{spaces}".encode()).hexdigest()[:16]
        visits = self._read() | {name: times.moment(times.now()).isoformat()}
        with replacing(self._path, overwrite=True) as draft:
            draft.write_text(json.dumps(dict(sorted(visits.items(), key=lambda visit: visit[1])[-_MOST_KEPT:])))
        return self._before.get(name)

    def _read(self) -> dict[str, str]:
        try:
            return dict(json.loads(self._path.read_bytes()))
        except FileNotFoundError:
            return {}
