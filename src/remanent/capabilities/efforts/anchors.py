"""Checking code citations against the right Git worktree, and finding the records that apply to a file."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from remanent.capabilities.efforts.worktree import Anchor, CannotCheck, Fate, Worktree
from remanent.core.call import Call
from remanent.errors import InvalidArgument
from remanent.files import git, project
from remanent.model.kinds import TURN
from remanent.model.text import quoted
from remanent.store import conditions
from remanent.store.database import Transaction, Where
from remanent.store.rows import RecordRow, pack


def anchor_of(row: RecordRow) -> Anchor | None:
    return Anchor.read(row.text) if row.kind == "citation" and row.fields.get("role") == "code" else None


class Anchors:
    """Checks code citations. It caches worktrees and results, so each call has its own instance."""

    def __init__(self, call: Call) -> None:
        self._folder, self._home = call.caller.project, call.engine.settings.home
        self._checkouts = {c.space: Path(c.path) for c in call.checkouts or () if not c.follows and c.is_here}
        self._warn = call.degraded.append
        self._worktrees: dict[Path, Worktree | None] = {}
        self._fates: dict[str, Fate | None] = {}

    def fates(self, tx: Transaction, citations: Sequence[str]) -> dict[str, Fate]:
        """Return the fate of each citation whose code is gone or rewritten, by citation id."""
        unknown = [id for id in citations if id not in self._fates]
        for row in RecordRow.select(tx, "r.id IN ?", [unknown]) if unknown else ():
            self._fates[row.id] = None
            if (anchor := anchor_of(row)) and (tree := self._worktree_for(row.space, anchor)):
                try:
                    self._fates[row.id] = tree.fate(anchor, str(row.fields.get("baseline", "")))
                except CannotCheck as error:
                    self._warn(f"Some cited code could not be compared with what it was. {error}.")
        return {id: fate for id in citations if (fate := self._fates.get(id))}

    def pin(self, row: RecordRow) -> None:
        """Validate a new code citation, and pin it to the HEAD commit if it names no commit."""
        if row.kind != "citation" or row.fields.get("role") != "code":
            return
        if not (anchor := anchor_of(row)):
            raise InvalidArgument(
                "A code citation's text must start with path#symbol@commit.",
                "Give the path from the project's root. The symbol and the commit are optional.",
            )
        tree = self._worktree(self._checkouts.get(row.space) or self._folder)
        if anchor.commit:
            if tree and not tree.knows(anchor.commit):
                self._warn(f"{tree.root} has no commit {anchor.commit}, so a rewrite of that code will not be noticed.")
            return
        if not tree:
            raise InvalidArgument("The anchor names no commit, and this is no Git project.", "End it with @COMMIT.")
        try:
            if tree.fate(anchor):
                raise InvalidArgument(
                    f"There is no {quoted(str(anchor))} in {tree.root}.",
                    "Check the path and symbol. A commit is given as its hash.",
                )
            pinned = Anchor(anchor.path, anchor.symbol, tree.head())
            if baseline := tree.baseline(pinned):
                row.data = pack(row.fields | {"baseline": baseline})
        except CannotCheck as error:
            raise InvalidArgument(f"The anchor names no commit. {error}.", "End it with @COMMIT.") from None
        row.text = "\n".join([str(pinned), *row.text.strip().split("\n")[1:]])

    def records_for_path(self, tx: Transaction, scope: Where, path: str) -> list[str]:
        """Return the ids of the records that apply to a path.

        A record applies if its text mentions the path, or if it cites that path, a folder above it, a file under it, or
        a symbol of that name.
        """
        asked = self._relative(path)
        citations = conditions.matching(scope, {"kinds": ["citation"], "where": {"role": "code"}})
        cited = []
        for row in RecordRow.select(
            tx, f"{citations.sql} AND r.kind <> '{TURN}' AND r.standing = 'live'", citations.params
        ):
            if not (anchor := anchor_of(row)):
                continue
            paths = {anchor.path}
            if tree := self._worktree_for(row.space, anchor):
                try:
                    paths.add(tree.locate(anchor))
                except CannotCheck as error:
                    self._warn(f"Some cited files could not be followed through renames. {error}.")
            nested = any(f"{a}/".startswith(f"{b}/") for p in paths for a, b in ((p, asked.path), (asked.path, p)))
            same_symbol = not (asked.symbol and anchor.symbol) or asked.symbol in (
                anchor.symbol,
                *anchor.symbol.split("."),
            )
            if (nested and same_symbol) or (anchor.symbol and asked.path in (anchor.symbol, *anchor.symbol.split("."))):
                cited.append(row.id)
        citing = tx.column(
            f"SELECT source FROM {tx.links} l WHERE target IN ? AND relation IN ? AND valid_until IS NULL",
            [cited, ["cites", "derives_from"]],
        )
        if "/" not in asked.path and "." not in asked.path:  # a bare word would match unrelated text
            return citing
        return citing + tx.column(
            f"SELECT r.id FROM {tx.records} r WHERE {scope.sql} AND r.kind <> '{TURN}' AND r.kind <> 'citation'"
            " AND replace(r.text, ?, '') <> r.text",
            [*scope.params, asked.path],
        )

    def _relative(self, path: str) -> Anchor:
        """Parse a path into an anchor relative to the project's root.

        The path is resolved against the working folder if it exists there, and otherwise against the project's root.
        """
        file, mark, symbol = path.partition("#")
        trees = list(filter(None, map(self._worktree, [self._folder, *self._checkouts.values()])))
        try:
            located = ((self._folder or Path()) / file).resolve()
            if Path(file).is_absolute() or (self._folder and located.exists()):
                file = next(
                    (located.relative_to(t.root).as_posix() for t in trees if located.is_relative_to(t.root)), file
                )
        except (OSError, RuntimeError):
            file = ""
        if not (anchor := Anchor.read(file + mark + symbol)):
            raise InvalidArgument(f"{quoted(path)} is no path within the project.", "Give one such as src/app.py.")
        return anchor

    def _worktree_for(self, space: str, anchor: Anchor) -> Worktree | None:
        """Return the worktree to check a citation against, or None if there is none.

        Prefer the checkout that is bound to the space. Otherwise use the working folder's project, if the space belongs
        to that project or its repository has the anchor's commit.
        """
        if tree := self._worktree(self._checkouts.get(space)):
            return tree
        tree = self._worktree(self._folder)
        return (
            tree if tree and (space in self._project_spaces or (anchor.commit and tree.knows(anchor.commit))) else None
        )

    @cached_property
    def _project_spaces(self) -> list[str]:
        return project.own_spaces(self._folder, self._home) if self._folder else []

    def _worktree(self, folder: Path | None) -> Worktree | None:
        if folder and folder not in self._worktrees:
            self._worktrees[folder] = Worktree(root) if (root := git.worktree(folder)) else None
        return self._worktrees[folder] if folder else None
