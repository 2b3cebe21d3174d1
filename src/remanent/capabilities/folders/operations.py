"""Binding a space to a folder, and unbinding it."""

from dataclasses import replace
from pathlib import Path

from remanent.capabilities.folders import binding
from remanent.capabilities.folders.capability import FoldersCapability
from remanent.capabilities.folders.results import BindResult
from remanent.core.operation import Operations, operation
from remanent.core.reader import Reader
from remanent.core.writing.writer import Writer
from remanent.errors import Conflict, InvalidArgument, NotFound, Unavailable
from remanent.model import times
from remanent.model.arguments import File, Space
from remanent.model.callers import FOLDER
from remanent.model.kinds import TURN
from remanent.store import checkouts
from remanent.store.checkouts import Checkout
from remanent.store.rows import LinkRow, RecordRow


class Folders(Operations, family="efforts", capability=FoldersCapability):
    @operation("write", example={"path": ".remanent"}, on_disk=True)
    def bind(self, path: File, *, space: Space | None = None) -> BindResult:
        """Keep a space's efforts and their records in a folder, as Markdown files to share through Git.

        The files are then the source of truth. The folder is created if missing, and may be a Proof folder.

        Args:
            path: The folder. A project's `.remanent` or `.flatbread-proof` is bound automatically.
            space: The space to bind.
        """
        from remanent.capabilities.folders.intake import unfiled

        call, folder, folders = self._call, Path(path), self._call.engine.capability(FoldersCapability)
        if not folders.is_usable:
            raise InvalidArgument("A folder holds efforts, and this Remanent has no capability for them.")
        with call.engine.database.read() as tx:
            checkout = binding.checkout_for(
                tx, folder, call.caller.target(space), call.engine.settings.home, bound_at=times.now()
            )
            for earlier in checkouts.known(tx):
                if earlier.id == checkout.id:
                    call.caller.require("write", earlier.space)
                elif earlier.space == checkout.space and binding.would_hide(checkout, earlier):
                    raise Conflict(
                        f"The records of {earlier.space!r} are kept in {earlier.path}, and {folder} has none.",
                        "To move them, move that folder and then bind it. To copy them, `unbind` first.",
                    )
        with replace(call, all_checkouts=True).write() as w:
            _demand_write_permission(w, checkout.space)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Unavailable(f"Cannot make the folder {folder}: {error.strerror}.", "Name another.") from None
        folders.use(call, checkout)
        with call.write() as w:
            w.lock_space(checkout.space)
            w.changes.touched += (waiting := unfiled(w.tx, checkout.space))
        chosen = folders.chosen
        folders.chosen = {s: p for s, p in chosen.items() if p != Path(checkout.path)} | {
            checkout.space: Path(checkout.path)
        }
        with call.read() as r:
            return BindResult(
                path=checkout.path, space=checkout.space, records=len(_filed(r, checkout)), written=len(waiting)
            )

    @operation("write", example={}, on_disk=True)
    def unbind(self, *, space: Space | None = None) -> BindResult:
        """Stop keeping a space in folders. The store keeps your checkout's records, and no file is deleted.

        A project's `.remanent` or `.flatbread-proof` is bound again by the next read there, unless you remove it.
        If no folder is bound, this stops following the repository that was imported into the space.

        Args:
            space: The bound space.
        """
        with self._call.write() as w:
            w.lock_space(space := w.caller.target(space))
            here = [c for c in self._call.checkouts or () if c.space == space]
            checkout = min(here, key=lambda c: bool(c.follows), default=None)
            if checkout is None:
                raise NotFound(f"No folder is bound to {space!r}.", "Name the space that was bound.")
            _demand_write_permission(w, space)
            rows = _filed(w, checkout)
            _detach_from_files(
                w, [*rows, *LinkRow.select(w.tx, "r.source IN ? AND r.filed IS NOT NULL", [[row.id for row in rows]])]
            )
            for other in checkouts.known(w.tx, followed=bool(checkout.follows)):
                if other.space == space:
                    checkouts.drop(w.tx, other)
            self._call.checkouts, self._call.faults = [], []
        folders = self._call.engine.capability(FoldersCapability)
        folders.chosen.pop(space, None)
        if Path(checkout.path) in binding.auto_bound_folders(self._call.caller):
            self._call.degraded.append(
                f"The next call in this project binds {checkout.path} again, unless you remove it."
            )
        return BindResult(path=checkout.path, space=space, records=len(rows))


def _demand_write_permission(w: Writer, space: str) -> None:
    """Have policy judge the call as a write to others' records, since binding moves everyone's records in the space."""
    w.lock_space(space)
    w.policy_checks.append(("write", w.new("note", space, "", author=FOLDER)))


def _filed(r: Reader, checkout: Checkout) -> list[RecordRow]:
    where = r.where({"space": [checkout.space]}).also(
        f"r.kind <> '{TURN}' AND r.space = ? AND r.filed {'<' if checkout.follows else '>='} 0", checkout.space
    )
    return r.select(where)


def _detach_from_files(w: Writer, seen: list[RecordRow | LinkRow]) -> None:
    """Detach rows from their files, and journal the status that each has in this checkout as its stored status."""
    with w.tx.all_checkouts():
        for table in (RecordRow, LinkRow):
            shown = {row.id: row for row in seen if isinstance(row, table)}
            for row in table.select(w.tx, "r.id IN ?", [list(shown)]):
                w.changes.update(row, **{name: getattr(shown[row.id], name) for name in row.STATUS} | {"filed": None})
