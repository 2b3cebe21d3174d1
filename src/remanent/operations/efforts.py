"""A project's memory: summarising an effort, what blocks it, and keeping its records in a folder."""

from dataclasses import replace
from pathlib import Path

from remanent.kernel import briefing, checkouts, compactions, efforts
from remanent.kernel.reader import Reader
from remanent.kernel.writer import Writer
from remanent.model import times
from remanent.model.arguments import File, Limit, Line, Name, Names, Space, Spaces, Text
from remanent.model.callers import FOLDER
from remanent.model.errors import Conflict, NotFound, Unavailable
from remanent.model.kinds import COMPACTION, TURN
from remanent.model.records import Record
from remanent.model.results import Blocked, Blocker, Bound, Written
from remanent.operations.declaration import operation
from remanent.operations.family import Family
from remanent.operations.paging import page_of
from remanent.store import manifest
from remanent.store.manifest import Checkout
from remanent.store.rows import LinkRow, RecordRow


class Efforts(Family):
    @operation("write", example={"effort": "EFFORT", "text": "Billing moves to the queue; retries are still open."})
    def compact(
        self,
        effort: Name,
        text: Text,
        *,
        title: Line | None = None,
        derives_from: Names = (),
        cites: Names = (),
        space: Space | None = None,
    ) -> Written:
        """Write a summary of where an effort stands. `brief` then gives it, and what has changed since.

        Args:
            effort: Its id, ref or slug.
            text: The summary.
            title: A heading.
            derives_from: Up to 10 records that it rests on. It turns stale if any of them changes state.
            cites: Ids of citations.
            space: Where the effort is.
        """
        with self._call.write() as w:
            row = w.new(COMPACTION, "", text, title=title or None)
            efforts.join(w, row, effort, space)
            w.draft(row)
            compactions.write(
                w, row, *([w.find(name, [row.space]) for name in names] for names in (derives_from, cites))
            )
            return Written(record=w.record(row), changed=True, redacted=w.redactor.count)

    @operation("read", example={})
    def blockers(
        self, effort: Name | None = None, *, space: Spaces | None = None, limit: Limit = 25, cursor: Name | None = None
    ) -> Blocked:
        """Show what is holding up work: open blocker issues, each with the proposed decisions that would settle it.

        Args:
            effort: Only this effort's: its id, ref or slug.
            space: Spaces, with their descendants.
            limit: Most issues on a page.
            cursor: The `next_cursor` of the page before.
        """
        with self._call.read() as r:
            issues = briefing.blockers(r, r.where({"space": space, "effort": effort}))
            page, next_cursor = page_of(issues, [row.id for row in issues], limit, cursor)
            found = []
            for row, issue in zip(page, r.records(page, Record), strict=True):
                resting = r.rows([link.source for link in r.links("target", [row.id], ["derives_from"])])
                decisions = [d for d in resting if (d.kind, d.label, d.effort) == ("decision", "proposed", row.effort)]
                found.append(Blocker(issue=issue, decisions=r.records(list(filter(r.sees, decisions)), Record)))
        return Blocked(blockers=found, total=len(issues), next_cursor=next_cursor)

    @operation("write", example={"path": ".remanent"}, on_disk=True)
    def bind(self, path: File, *, space: Space | None = None) -> Bound:
        """Keep a space's efforts and their records in a folder, as Markdown files to share through Git.

        The files are then the source of truth. The folder is made if need be, and may be one of Proof's.

        Args:
            path: The folder. A project's `.remanent` or `.flatbread-proof` is found without this.
            space: The space to keep there.
        """
        from remanent.kernel.folder_intake import unfiled

        call, folder = self._call, Path(path)
        with call.engine.database.read() as tx:
            checkout = checkouts.describe(tx, folder, call.caller.target(space), bound_at=times.now())
            for earlier in manifest.checkouts(tx):
                if earlier.id == checkout.id:
                    call.caller.require("write", earlier.space)
                elif earlier.space == checkout.space and checkouts.would_hide(checkout, earlier):
                    raise Conflict(
                        f"The records of {earlier.space!r} are kept in {earlier.path}, and {folder} has none.",
                        "To move them, move that folder and then bind it. To copy them, `unbind` first.",
                    )
        with replace(call, whole=True).write() as w:
            _govern(w, checkout.space)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Unavailable(f"Cannot make the folder {folder}: {error.strerror}.", "Name another.") from None
        call.look(instead=checkout)
        with call.write() as w:
            w.enter(checkout.space)
            w.changes.touched += (waiting := unfiled(w.tx, checkout.space))
        chosen = call.engine.folders.chosen
        call.engine.folders.chosen = {s: p for s, p in chosen.items() if p != Path(checkout.path)} | {
            checkout.space: Path(checkout.path)
        }
        with call.read() as r:
            return Bound(
                path=checkout.path, space=checkout.space, records=len(_filed(r, checkout)), written=len(waiting)
            )

    @operation("write", example={}, on_disk=True)
    def unbind(self, *, space: Space | None = None) -> Bound:
        """Stop keeping a space in folders. The store keeps its records as your checkout has them; the files stay.

        A project's `.remanent` or `.flatbread-proof` is bound again by the next read there, unless you remove it.

        Args:
            space: The bound space.
        """
        with self._call.write() as w:
            w.enter(space := w.caller.target(space))
            checkout = next((c for c in self._call.checkouts or () if c.space == space), None)
            if checkout is None:
                raise NotFound(f"No folder is bound to {space!r}.", "Name the space that was bound.")
            _govern(w, space)
            rows = _filed(w, checkout)
            _release(
                w, [*rows, *LinkRow.select(w.tx, "r.source IN ? AND r.filed IS NOT NULL", [[row.id for row in rows]])]
            )
            for other in manifest.checkouts(w.tx):
                if other.space == space:
                    manifest.drop(w.tx, other)
            self._call.checkouts, self._call.faults = [], []
        self._call.engine.folders.chosen.pop(space, None)
        if Path(checkout.path) in self._call.engine.folders.unbound(self._call.caller):
            self._call.degraded.append(
                f"The next call in this project binds {checkout.path} again, unless you remove it."
            )
        return Bound(path=checkout.path, space=space, records=len(rows))


def _govern(w: Writer, space: str) -> None:
    """Moving where a space's records are kept is a change to everyone's."""
    w.enter(space)
    w.demands.append(("write", w.new("note", space, "", author=FOLDER)))


def _filed(r: Reader, checkout: Checkout) -> list[RecordRow]:
    where = r.where({"space": [checkout.space]}).also(
        f"r.kind <> '{TURN}' AND r.space = ? AND r.filed IS NOT NULL", checkout.space
    )
    return RecordRow.select(r.tx, where.sql, where.params)


def _release(w: Writer, seen: list[RecordRow | LinkRow]) -> None:
    """Journal how rows stand in this checkout, as how they stand."""
    with w.tx.whole():
        for table in (RecordRow, LinkRow):
            shown = {row.id: row for row in seen if isinstance(row, table)}
            for row in table.select(w.tx, "r.id IN ?", [list(shown)]):
                w.changes.update(row, **{name: getattr(shown[row.id], name) for name in row.STATUS} | {"filed": None})
