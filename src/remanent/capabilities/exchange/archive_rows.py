"""Converting rows to an export's entries, and importing entries through the normal write path."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from remanent.core.entries import ActEntry, Entry, LinkEntry, RecordEntry, columns_of, entry_of
from remanent.core.erasure import tombstones
from remanent.core.provenance import linking
from remanent.core.reader import Reader
from remanent.core.writing.writer import Writer
from remanent.errors import Conflict, Forbidden, InvalidArgument
from remanent.model import spaces
from remanent.model.ids import derived_id
from remanent.model.kinds import KINDS
from remanent.model.relations import ENDING
from remanent.model.text import canonical
from remanent.store.database import Where
from remanent.store.rows import ActRow, LinkRow, RecordRow

_PAGE = 500


def entries(r: Reader, where: Where, skipped: Counter[str]) -> Iterator[dict[str, Any]]:
    """Yield every record, then the links and acts, so that an importer sees both ends of a link before the link."""
    for page in _pages(r, where):
        yield from (entry_of("record", row) for row in RecordRow.select(r.tx, "r.id IN ? ORDER BY r.n", [page]))
    for page in _pages(r, where):
        links = LinkRow.select(r.tx, "r.source IN ? OR r.target IN ? ORDER BY r.valid_from, r.id", [page, page])
        ends = list({end for link in links for end in (link.source, link.target)})
        stored = set(r.tx.column(f"SELECT id FROM {r.tx.records} r WHERE id IN ?", [ends]))
        exported = set(
            r.tx.column(f"SELECT r.id FROM {r.tx.records} r WHERE r.id IN ? AND {where.probe}", [ends, *where.params])
        )
        page_ids = set(page)
        for link in links:
            if link.source not in stored or link.target not in stored:
                yield entry_of("link", link) | {"erased": "source" if link.source not in stored else "target"}
            elif not {link.source, link.target} <= exported:
                skipped["a link to a record that was not exported"] += 1
            elif link.source in page_ids:
                yield entry_of("link", link)
        yield from (entry_of("act", act) for act in ActRow.select(r.tx, "r.record IN ? ORDER BY r.at, r.id", [page]))


def _pages(r: Reader, where: Where) -> Iterator[list[str]]:
    after = 0
    while page := r.tx.rows(
        f"SELECT r.n, r.id FROM {r.tx.records} r WHERE r.n > ? AND {where.probe} ORDER BY r.n LIMIT {_PAGE}",
        [after, *where.params],
    ):
        yield [id for _, id in page]
        after = page[-1][0]


class ArchiveImporter:
    """Imports an export's entries. With `move`, records under the space `move[0]` go under `move[1]`, with new ids."""

    def __init__(self, move: tuple[str, str] | None) -> None:
        self._move = move
        self.added: Counter[str] = Counter()
        self.duplicates = 0
        self.skipped: Counter[str] = Counter()
        self.restamped = 0

    def take(self, w: Writer, batch: Sequence[Entry]) -> None:
        self._records(w, [entry for entry in batch if isinstance(entry, RecordEntry)])
        for entry in batch:
            try:
                if isinstance(entry, LinkEntry):
                    self._link(w, entry)
                elif isinstance(entry, ActEntry):
                    self._act(w, entry)
            except (Conflict, Forbidden, InvalidArgument) as error:
                self.skipped[f"a link or act that is not allowed ({error.code})"] += 1

    def space(self, space: str) -> str:
        if not self._move:
            return space
        old, new = self._move
        return spaces.normalise(spaces.join(new, space.removeprefix(old).lstrip("/") or spaces.ROOT))

    def _id(self, id: str) -> str:
        return derived_id(id, self._move[1]) if self._move else id

    def _ids(self, entry: Entry, *names: str) -> dict[str, str]:
        return {name: self._id(getattr(entry, name)) for name in names}

    def _records(self, w: Writer, batch: list[RecordEntry]) -> None:
        drafts: dict[str, tuple[RecordRow, list[str]]] = {}
        for entry in batch:
            row = RecordRow(**columns_of(entry, **self._ids(entry, "id", "line"), space=self.space(entry.space)))
            # A record that is not live may have no state: Proof's files do not keep a superseded decision's.
            states = [*(KINDS[row.kind].states or [None]), *[None] * (row.standing != "live")]
            try:
                if row.state not in states or (row.standing == "retracted") != bool(row.retracted):
                    raise InvalidArgument("Its status is not one that a record can have.")
                w.draft(row)
            except InvalidArgument:
                self.skipped["a record that is not valid (invalid_argument)"] += 1
                continue
            self.duplicates += row.id in drafts
            drafts[row.id] = row, [tombstones.id_mark(w.tx, entry.id), *tombstones.marks_of(w.tx, row)]
        with w.tx.all_checkouts():
            present = set(w.tx.column(f"SELECT id FROM {w.tx.records} r WHERE id IN ?", [list(drafts)]))
        erased = tombstones.existing(w.tx, [mark for _, marks in drafts.values() for mark in marks])
        refs = w.tx.rows(
            f"SELECT space, ref, line FROM {w.tx.records} r WHERE ref IN ? AND private = 0",
            [[row.ref for row, _ in drafts.values() if row.ref]],
        )
        lines = {(space, ref): line for space, ref, line in refs}
        new = []
        for row, marks in drafts.values():
            if row.id in present:
                self.duplicates += 1
            elif not erased.isdisjoint(marks):
                self.skipped["a record that was erased here"] += 1
            elif row.ref and not row.private and lines.setdefault((row.space, row.ref), row.line) != row.line:
                self.skipped["a record whose ref names another one here"] += 1
            else:
                new.append(self._with_allowed_author(w, row))
        w.add(new)
        self.added["record"] += len(new)

    def _with_allowed_author(self, w: Writer, row: RecordRow) -> RecordRow:
        """Limit a record's author and origin to what the caller may claim, and return the record.

        Only an admin can keep the authors that a file names. For any other caller, the caller becomes the author, and a
        `derived` origin becomes `agent`. So does a `user` origin, if the caller cannot write as the user.
        """
        admin = w.caller.may("admin", row.space)
        before = row.author, row.origin
        if row.origin == "user" and w.caller.origin("user") != "user":
            row.author, row.origin = w.caller.name, "agent"
        if not admin:
            row.peer = None
            row.author, row.origin = w.caller.name, "agent" if row.origin == "derived" else row.origin
            if row.line != row.id and any(not w.caller.may("write", first.space) for first in w.rows([row.line])):
                row.line = row.id
        self.restamped += before != (row.author, row.origin)
        return row

    def _link(self, w: Writer, entry: LinkEntry) -> None:
        link = LinkRow(**columns_of(entry, **self._ids(entry, "id", "source", "target")))
        link.waived = canonical([[self._id(id), fate] for id, fate in entry.waived]) if entry.waived else None
        if link.relation == "derives_from":
            link.target_standing = link.target_standing or "live"
        ends = {
            row.id: row for row in w.rows([link.source, link.target]) if w.sees(row) or w.caller.may("admin", row.space)
        }
        source, target = ends.get(link.source), ends.get(link.target)
        owner = source or target
        # Keep a link with one end missing if it explains the other end's status: a missing source makes its dependant
        # stale, and an erased successor still ends its predecessor.
        explains = link.relation == "derives_from" if source else entry.erased == "source" and link.relation in ENDING
        if owner is None or not ((source and target) or (explains and len(w.rows([link.source, link.target])) == 1)):
            self.skipped["a link to a record that is not here"] += 1
            return
        link.chain = w.lock_space(owner.space)
        for other in LinkRow.select(
            w.tx, "r.source = ? AND r.relation = ? AND r.target = ?", [link.source, link.relation, link.target]
        ):
            if other.id == link.id or (other.valid_until is None and link.valid_until is None):
                return
        with w.tx.all_checkouts():
            if w.tx.value(f"SELECT 1 FROM {w.tx.links} l WHERE chain = ? AND id = ?", [link.chain, link.id]):
                raise Conflict("Its id is another link's.")
        if source and target:
            linking.check_link(w, source, link.relation, target, new=link.valid_until is not None)
        if not w.caller.may("admin", owner.space):
            link.author, link.peer = w.caller.name, None
        w.changes.insert([link])
        if link.relation in ENDING and link.valid_until is None and target and target.standing == "live":
            linking.update_target_standing(w, link)
        self.added["link"] += 1

    def _act(self, w: Writer, entry: ActEntry) -> None:
        act = ActRow(**columns_of(entry, **self._ids(entry, "id", "record")))
        for row in w.rows([self._id(entry.record)]):
            if not (w.caller.may("admin", row.space) or row.author == w.caller.name):
                raise Forbidden("Only an admin can vouch for another's history.")
            act.chain = w.lock_space(row.space)
            act.author = act.author if w.caller.may("admin", row.space) else w.caller.name
            act.reason = act.reason and w.redactor.text(act.reason)
            if not w.tx.value("SELECT 1 FROM acts WHERE chain = ? AND id = ?", [act.chain, act.id]):
                w.changes.insert([act])
