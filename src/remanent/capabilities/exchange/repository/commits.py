"""What Git's history gives: commit messages, and the date of each file's last change."""

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from remanent.capabilities.exchange.items import NoteItem, Skipped, moment
from remanent.capabilities.exchange.sources import TEXT
from remanent.files import git
from remanent.model import speech
from remanent.model.text import clean
from remanent.patterns import regex

MOST_COMMITS = 1000
_MOST_PATHS, _LONGEST_MESSAGE = 20, 8000
_FEW_FILES, _DEEPEST = 10, 20_000
_REVERTS = regex(r"\breverts? (?:commit )?([0-9a-f]{7,64})\b", re.IGNORECASE)
_TRAILER = regex(r"^(?:[\w-]+-by|Change-Id): .*$", re.IGNORECASE | re.MULTILINE)


def history(root: Path, prefix: str, skipped: Skipped) -> tuple[list[NoteItem], set[tuple[str, str, str]]]:
    """Return the newest commits, and a link by refs from each revert to the commit that it reverts."""
    if not _has_commits(root):
        return [], set()
    notes, refs, reverts = [], {}, []
    entries = _log(root, "%H%x00%at%x00%B", "--name-only", "--no-renames", "--no-merges", f"-n{MOST_COMMITS}")
    for id, at, message, *paths in entries:
        message = speech.without_private(clean(_TRAILER.sub("", message).strip()[:_LONGEST_MESSAGE]))
        named = list(map(clean, paths[:_MOST_PATHS]))
        more = f" and {len(paths) - len(named):,} more" * (len(paths) > len(named))
        text = "\n\n".join(filter(None, [message, f"(Files: {', '.join(named)}{more})" * bool(named)]))
        refs[id] = ref = prefix + id[:20]
        reverts += [(ref, target.lower()) for target in _REVERTS.findall(message)]
        data = {"commit": id, "paths": named}
        notes.append(NoteItem(ref, text, "event", at=moment(at), data=data, source_uri=f"git:{id[:10]}"))
    left = int(git.run(root, "rev-list", "--count", "HEAD", "--")) - len(entries)
    skipped += Skipped({f"a merge, or a commit before the newest {MOST_COMMITS:,}": left})
    links = {(ref, "supersedes", refs[id]) for ref, target in reverts for id in refs if id.startswith(target)}
    return notes, links


def dates(root: Path, paths: Sequence[str]) -> dict[str, datetime | None]:
    """Return when each file's words were last committed. One that has been edited since, or is new, is left out."""
    if not (paths and _has_commits(root)):
        return {}
    options = "%at", "--name-status", "-M100%", f"-n{_DEEPEST}"
    entries = (
        [entry for path in paths for entry in _log(root, *options, "-n5", "--follow", "--", f":(literal){path}")]
        if len(paths) <= _FEW_FILES
        else _log(root, *options, "--", *(f":(icase)*{suffix}" for suffix in TEXT))
    )
    found: dict[str, datetime | None] = {}
    for at, *changes in reversed(entries):
        for status in (fields := iter(changes)):
            earlier = next(fields) if status.startswith(("R", "C")) else None
            found[next(fields)] = found.get(earlier or "") or moment(at)
    edited = git.run(root, "diff", "--name-only", "--no-renames", "-z", "HEAD", "--").decode(errors="replace")
    clean_paths = set(paths) - set(edited.split("\0"))
    return {path: found[path] for path in clean_paths & found.keys()}


def _has_commits(root: Path) -> bool:
    return bool(git.run(root, "rev-list", "-n1", "--ignore-missing", "HEAD", "--"))


def _log(root: Path, format: str, *arguments: str) -> list[list[str]]:
    """Return, for each commit, the fields of `format` and then its paths."""
    options = ("-z", "--root", "--encoding=UTF-8", f"--format=%x00%x01%x00{format}")
    entries = git.run(root, "log", *options, *arguments).decode(errors="replace").split("\0\1\0")[1:]
    fields = format.count("%x00") + 1
    return [
        [*parts[:fields], *filter(None, (path.lstrip("\n") for path in parts[fields:]))]
        for parts in (entry.split("\0") for entry in entries)
    ]
