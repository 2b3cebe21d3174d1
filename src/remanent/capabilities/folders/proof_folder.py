"""Detecting changes in a folder of effort records, and parsing only the files that changed."""

import hashlib
import os
import stat
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from remanent.capabilities.folders.proof import File

NAMES = (".remanent", ".flatbread-proof")
SUBFOLDERS = ("efforts", "issues", "findings", "decisions", "constraints", "risks", "citations", "blobs")

_MAX_FILE_BYTES = 8 << 20
_CLOCK_TICK_SECONDS = 0.02

Stamp = tuple[int, int, int, int, int]
"""A file's ctime, mtime, size, inode and mode, which are compared to detect a change."""
Fault = tuple[str, str]
"""A path in the folder, and its problem as a phrase that follows the path, such as "is not UTF-8"."""


@dataclass(frozen=True)
class Listing:
    stamps: dict[str, Stamp]
    faults: list[Fault]

    @property
    def stamp(self) -> str:
        return hashlib.sha256(repr((sorted(self.stamps.items()), self.faults)).encode()).hexdigest()


@dataclass
class Folder:
    root: Path
    _cache: dict[str, tuple[Stamp, "File | str"]] = field(default_factory=dict)

    def scan(self) -> Listing:
        """List the record files with their stamps, without reading them or following symbolic links."""
        listing = Listing({}, [])
        for name in SUBFOLDERS:
            try:
                if (self.root / name).is_symlink():
                    listing.faults.append((name, "is a symbolic link"))
                    continue
                with os.scandir(self.root / name) as entries:
                    for entry in entries:
                        if entry.name.endswith(".md") and entry.name[0] != "." and ".tmp-" not in entry.name:
                            s = entry.stat(follow_symlinks=False)
                            stamp = s.st_ctime_ns, s.st_mtime_ns, s.st_size, s.st_ino, s.st_mode
                            listing.stamps[f"{name}/{entry.name}"] = stamp
            except FileNotFoundError:  # Git keeps no empty folder, and may be at work in this one
                continue
            except OSError as error:
                listing.faults.append((name, f"cannot be read: {error.strerror}"))
        return listing

    def files(self, listing: Listing) -> tuple[dict[str, "File"], list[Fault]]:
        """Return the valid files by id, and the faults of the others."""
        # Wait out the current clock tick. A file that changed again within it, after being read, would keep its stamp.
        newest = max((stamp[0] for stamp in listing.stamps.values()), default=0) / 1e9
        time.sleep(min(max(newest + _CLOCK_TICK_SECONDS - time.time(), 0), _CLOCK_TICK_SECONDS))
        known = self._cache
        self._cache = read = {
            path: known[path] if path in known and known[path][0] == stamp else (stamp, self._parse(path, stamp))
            for path, stamp in sorted(listing.stamps.items())
        }
        faults = listing.faults + [(path, found) for path, (_, found) in read.items() if isinstance(found, str)]
        files: dict[str, File] = {}
        valid = [found for _, found in read.values() if not isinstance(found, str)]
        for file in sorted(valid, key=lambda file: not file.path.endswith(f"/{file.content.id}.md")):
            if (first := files.setdefault(file.content.id, file)) is not file:
                faults.append((file.path, f"has the same id as {first.path}, which is read in its place"))
        return files, faults

    def _parse(self, path: str, stamp: Stamp) -> "File | str":
        from remanent.capabilities.folders import proof
        from remanent.files.front_matter import Malformed

        if not stat.S_ISREG(stamp[4]):
            return "is a symbolic link, or is not a plain file"
        if stamp[2] > _MAX_FILE_BYTES:
            return f"is over {_MAX_FILE_BYTES >> 20} MiB"
        try:
            return proof.read(path, (self.root / path).read_bytes().decode())
        except OSError as error:
            return f"cannot be read: {error.strerror}"
        except UnicodeDecodeError:
            return "is not UTF-8"
        except Malformed as error:
            return str(error)
