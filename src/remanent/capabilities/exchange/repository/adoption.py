"""Taking over the passages that an earlier import stored from a repository's files, before those were followed."""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from remanent.capabilities.exchange.items import NoteItem, digest
from remanent.core.erasure import tombstones
from remanent.core.provenance import linking
from remanent.core.reader import Reader
from remanent.core.writing.writer import Writer
from remanent.files import git
from remanent.model.ids import derived_id
from remanent.store.checkouts import Checkout
from remanent.store.rows import RecordRow


class Unfollowed:
    """Such passages, by their path within the repository. They may have been read from any of its worktrees."""

    def __init__(self, r: Reader, checkout: Checkout, paths: Collection[str], places: Sequence[str]) -> None:
        root, paths = Path(checkout.path), set(paths)
        own_git = git.git_folder(root)
        own_remote = own_git and git.remote(own_git)[:1]

        @cache
        def path_of(uri: str) -> tuple[str | None, bool]:
            """Return the path, and whether it surely is this repository's."""
            if not uri.startswith("file:"):
                return uri, uri in paths
            file = Path(url2pathname(urlsplit(uri).path))
            tree, other = git.worktree(file.parent), git.git_folder(file.parent)
            if tree and other and (other == own_git or (own_remote and git.remote(other)[:1] == own_remote)):
                return (file.relative_to(tree).as_posix() if file.is_relative_to(tree) else None), True
            endings = ("/".join(file.parts[start:]) for start in range(len(file.parts)))  # the repository has moved
            return (None if os.path.lexists(file) else next((one for one in endings if one in paths), None)), False

        rows = RecordRow.select(
            r.tx,
            "r.ref > 'file' AND r.ref < 'fileg' AND r.space = ? AND r.filed IS NULL AND r.private = 0 ORDER BY r.n",
            [checkout.space],
        )
        self._by_words: dict[tuple[str, str, str], list[str]] = defaultdict(list)
        self._left: dict[str, tuple[str, str | None]] = {}
        """The path and title of each live passage that no file has matched yet."""
        newest: dict[str | None, RecordRow] = {}
        revised = set()
        for row in rows:
            before = newest.get(row.ref)
            if before and row.id != derived_id(row.space, str(row.ref), before.id):
                revised.add(before.id)  # a revision made here stands, and its original is the file's version
            else:
                newest[row.ref] = row
        for row in sorted(newest.values(), key=lambda row: not row.retracted):
            path, is_sure = path_of(row.source_uri or "")
            is_live = row.standing_at(r.now) == "live"
            if path and (is_live or row.retracted or row.id in revised):
                self._by_words[path, row.kind, row.text].append(row.id)
            is_within = path and any(not place or f"{path}/".startswith(f"{place}/") for place in places)
            if path and is_live and is_sure and is_within and (path in paths or not os.path.lexists(root / path)):
                self._left[row.id] = path, row.title
        self._space = checkout.space
        listed = git.run(root, "worktree", "list", "--porcelain").decode(errors="replace").splitlines()
        self._roots = {root, *(Path(line.partition(" ")[2]) for line in listed if line.startswith("worktree "))}
        self._successors: dict[tuple[str | None, str | None], str] = {}

    def adopt(self, w: Writer, draft: RecordRow) -> RecordRow | None:
        """If an earlier import stored the same words from the same file, make that record this version."""
        same = self._by_words.get((draft.source_uri or "", draft.kind, draft.text))
        for old in w.rows([same.pop(0)] if same else []):
            w.changes.update(old, filed=draft.filed)
            self._left.pop(old.id, None)
            return old
        return None

    def erased(self, w: Writer, passages: Sequence[NoteItem]) -> list[NoteItem]:
        """Return the passages that were erased under the refs that they had then, which came from their full paths."""
        marks = {
            tombstones.id_mark(w.tx, derived_id(self._space, ref, "")): note
            for root in self._roots
            for note in passages
            for prefix in [f"file{digest((root / str(note.source_uri)).as_uri())}"]
            for ref in [prefix + note.ref[len(prefix) :]]
        }
        return [marks[mark] for mark in tombstones.existing(w.tx, list(marks))]

    def replace_with(self, new: Sequence[RecordRow]) -> None:
        for row in new if self._left else ():
            self._successors[row.source_uri, None if row.kind == "decision" else row.title] = row.id

    def end_the_rest(self, w: Writer) -> None:
        """Supersede each passage that has changed since, and let those that are gone expire."""
        for old in w.rows(list(self._left)):
            path, title = self._left[old.id]
            id = self._successors.get((path, title)) or self._successors.get((path, None))
            if id:
                linking.connect(w, w.rows([id])[0], "supersedes", old, new=True)
            else:
                w.changes.update(old, expires_at=w.now)
