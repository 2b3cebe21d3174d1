"""Comparing a worktree with what was last read of it, and reading the files that differ."""

import json
import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, cached_property, partial
from pathlib import Path
from typing import NamedTuple

from remanent.capabilities.exchange.documents import on_disk
from remanent.capabilities.exchange.importers.markdown import Outline
from remanent.capabilities.exchange.items import NO_TEXT, NoteItem, Skipped, digest
from remanent.capabilities.exchange.repository import commits, decisions, listing
from remanent.capabilities.exchange.repository.listing import COMMITS, file_number
from remanent.errors import UnreadableInput
from remanent.store import checkouts
from remanent.store.checkouts import Checkout
from remanent.store.database import Transaction

LARGEST_FILE = 2 << 20


class Seen(NamedTuple):
    """A row of the table `followed`: the signs of a file as it was last read. See `listing`."""

    stamp: str
    content: int
    ignores: int
    neighbours: int | None = None
    """Set only for a decision."""


@dataclass
class Change:
    """Files that must be stored together, with all that they now hold."""

    files: dict[int, Seen | None]
    """None for a file that is gone."""
    notes: list[NoteItem] = field(default_factory=list)
    file_of: dict[str, int] = field(default_factory=dict)
    """By ref, as are the four below."""
    links: set[tuple[str, str, str]] = field(default_factory=set)
    states: dict[str, str] = field(default_factory=dict)
    superseded: set[str] = field(default_factory=set)
    sections: dict[str, list[NoteItem]] = field(default_factory=dict)
    """The passages that a decision's file would give, were it an ordinary document."""
    is_same: bool = False
    """Whether the files were only touched, and hold what they held."""


def _is_in_conflict(text: str) -> bool:
    return "```" not in text and bool(re.search(r"^(?:<{7}|>{7}) ", text, re.MULTILINE))


class Scan:
    def __init__(self, tx: Transaction, checkout: Checkout, *, again: str | None = None) -> None:
        """Every file at or below the path `again` is read, even if it has not changed."""
        self._checkout, self._root, self._again = checkout, checkout.path, again
        sql = "SELECT file, stamp, content, ignores, neighbours FROM followed WHERE checkout = ?"
        self._seen = {file: Seen(*signs) for file, *signs in tx.rows(sql, [checkout.id])}
        self._bound = [one.place for one in checkouts.known(tx) if one.project == checkout.project and one.place]
        self._neighbours = cache(partial(listing.neighbours, self._root))
        self._ignores = cache(partial(listing.ignore_rules, self._root))
        self._sections: dict[str, list[NoteItem]] = {}
        self._dates: dict[str, datetime | None] = {}
        self.skipped = Skipped()

    @cached_property
    def paths(self) -> list[str]:
        places = json.loads(self._checkout.follows or "[]")
        return listing.documents(Path(self._root), places, self._bound, self.skipped)

    def changes(self, only: Collection[str] | None = None) -> Iterator[Change]:
        """Yield what differs in these files, or in all. Decisions refer to each other, so they are read together."""
        numbers = {path: file_number(self._checkout, path) for path in (self.paths if only is None else only)}
        stamps = {path: stamp for path in numbers if (stamp := listing.stamp(self._root, path)) is not None}
        self.skipped += Skipped({"a link, or a file that is not there": len(numbers) - len(stamps)})
        gone = (self._seen.keys() if only is None else set(numbers.values())) - {numbers[path] for path in stamps}
        changed, touched = {}, {}
        for path, stamp in stamps.items():
            seen = self._seen.get(numbers[path])
            ignores = self._ignores(folder := path.rpartition("/")[0])
            around = None if not seen or seen.neighbours is None else self._neighbours(folder)
            again = self._again is not None and (not self._again or f"{path}/".startswith(f"{self._again}/"))
            if again or not seen or not stamp or (stamp, seen.content, ignores, around) != seen:
                now = Seen(stamp, listing.content(self._root, path), ignores, around)
                if again or not seen or seen.content != now.content:
                    changed[path] = now
                elif now != seen:
                    touched[path] = now
        known = {path for path in stamps if self._is_decision(numbers[path])}
        is_stirred = any(map(self._is_decision, gone)) or not known.isdisjoint(changed)
        if only is not None and (known or is_stirred):
            yield from self.changes()
            return
        if gone:
            yield Change(dict.fromkeys(gone))
        self._dates = commits.dates(Path(self._root), [path for path in changed if path != COMMITS])
        found: dict[str, decisions.Decision] = {}
        for path, now in changed.items():
            if change := self._read(path, now, found):
                yield change
        if only is not None and found:
            yield from self.changes()
            return
        if found or is_stirred:
            rest = {path: touched.pop(path, self._seen[numbers[path]]) for path in known - changed.keys()}
            yield from filter(None, [self._read(path, now, found) for path, now in rest.items()])
            yield self._of_decisions(found, changed | rest)
        if touched:
            yield Change({numbers[path]: now for path, now in touched.items()}, is_same=True)

    def _is_decision(self, file: int) -> bool:
        return file in self._seen and self._seen[file].neighbours is not None

    def _read(self, path: str, now: Seen, found: dict[str, decisions.Decision]) -> Change | None:
        """Return a file's notes, or if it is a decision, add it to `found`."""
        file, prefix = file_number(self._checkout, path), f"file{digest(self._checkout.project, path)}"
        change = Change({file: now._replace(neighbours=None)})
        if path == COMMITS:
            change.notes, change.links = commits.history(Path(self._root), prefix, self.skipped)
            change.superseded = {target for _, _, target in change.links}
        elif read := self._outline(path):
            outline, at = read
            passages = outline.passages(prefix, path)
            decision = decisions.read(path, outline, prefix + digest("decision"))
            if decision and not any(_is_in_conflict(note.text) for note in passages):
                self._sections[decision.note.ref] = passages
                found[path] = replace(decision, note=replace(decision.note, at=decision.note.at or at))
                return None
            self.skipped.update([NO_TEXT] * (not passages))
            change.notes = [replace(note, at=note.at or at) for note in passages if not _is_in_conflict(note.text)]
            self.skipped += Skipped({"a passage with a merge conflict in it": len(passages) - len(change.notes)})
        change.file_of = {note.ref: file for note in change.notes}
        return change

    def _outline(self, path: str) -> tuple[Outline, datetime | None] | None:
        try:
            if Path(self._root, path).stat().st_size > LARGEST_FILE:
                raise UnreadableInput(f"Cannot read {path}: it is over {LARGEST_FILE >> 20} MiB.")
            document = replace(on_disk(Path(self._root, path)), name=path)
            outline = Outline(document.read(), posixpath.basename(path))
            self.skipped.update(outline.warnings)
            return outline, self._dates.get(path) or document.modified
        except UnreadableInput as error:
            self.skipped[error.message] += 1
        except OSError as error:
            self.skipped[f"Cannot read {path}: {error.strerror}."] += 1
        return None

    def _of_decisions(self, found: dict[str, decisions.Decision], signs: dict[str, Seen]) -> Change:
        links, superseded = decisions.links(found)
        refs = {path: decision.note.ref for path, decision in found.items()}
        numbers = {path: file_number(self._checkout, path) for path in found}
        return Change(
            {numbers[p]: signs[p]._replace(neighbours=self._neighbours(posixpath.dirname(p))) for p in found},
            [decision.note for decision in found.values()],
            {refs[path]: numbers[path] for path in found},
            {(refs[later], relation, refs[earlier]) for later, relation, earlier in links},
            {refs[path]: decision.state for path, decision in found.items()},
            {refs[path] for path in superseded},
            self._sections,
        )
