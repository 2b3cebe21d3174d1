"""Storing what a scan has read. Each version of a passage is stored once, and the manifest says who sees it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from remanent.capabilities.exchange.importer import body_of, row_of, span_of
from remanent.capabilities.exchange.importers.markdown import without_comments
from remanent.capabilities.exchange.items import FORGOTTEN, INVALID, NoteItem, Skipped
from remanent.capabilities.exchange.repository.adoption import Unfollowed
from remanent.capabilities.exchange.repository.scan import Change
from remanent.core.erasure import tombstones
from remanent.core.provenance import linking
from remanent.core.writing.writer import Writer
from remanent.errors import InvalidArgument, TooLarge
from remanent.model import times
from remanent.model.ids import derived_id
from remanent.model.text import canonical
from remanent.search.index import keywords
from remanent.store import checkouts
from remanent.store.checkouts import Checkout
from remanent.store.database import Transaction
from remanent.store.rows import LinkRow, RecordRow, pack


def erased_mark(tx: Transaction, space: str, text: str) -> str:
    """Return the tombstone that keeps a passage out, whichever file or heading it moves to."""
    return tx.keyed_hash("erased passage", space, body_of(text)).hex()


@dataclass
class Intake:
    """Its writer must see every checkout's rows."""

    checkout: Checkout
    unfollowed: Unfollowed | None = None
    added: int = 0
    duplicates: int = 0
    linked: int = 0
    skipped: Skipped = field(default_factory=Skipped)

    def take(self, w: Writer, changes: Sequence[Change]) -> None:
        w.lock_space(self.checkout.space)
        checkout, tx = self.checkout.id, w.tx
        if not tx.value("SELECT 1 FROM checkouts WHERE id = ?", [checkout]):  # it was unbound meanwhile
            return
        rows = self._store(w, [note for change in changes for note in change.notes], changes)
        entries = []
        for change in changes:
            entries += self._entries(w, change, rows)
        read = [file for change in changes if not change.is_same for file in change.files]
        seen = {file: signs for change in changes for file, signs in change.files.items()}
        tx.rows("DELETE FROM manifest WHERE checkout = ? AND file IN ?", [checkout, read])
        tx.many(
            "INSERT INTO manifest (checkout, id, file, standing, state, ended_at, source_span, source_uri)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            [(checkout, *entry) for entry in entries],
        )
        tx.rows("DELETE FROM followed WHERE checkout = ? AND file IN ?", [checkout, list(seen)])
        tx.many(
            "INSERT INTO followed (checkout, file, stamp, content, ignores, neighbours) VALUES (?, ?, ?, ?, ?, ?)",
            [(checkout, file, *signs) for file, signs in seen.items() if signs],
        )

    def begin(self, w: Writer, sibling: Checkout | None = None) -> None:
        """Register the checkout. A new worktree starts from another's manifest, and so reads only what differs."""
        w.lock_space(self.checkout.space)
        is_new = not w.tx.value("SELECT 1 FROM checkouts WHERE id = ?", [self.checkout.id])
        checkouts.register(w.tx, self.checkout)
        for table, names in (
            ("manifest", "id, file, standing, state, ended_at, source_span, source_uri"),
            ("followed", "file, stamp, content, ignores, neighbours"),
        ):
            if sibling and is_new:
                copied = f"SELECT {self.checkout.id:d}, {names} FROM {table} WHERE checkout = ?"
                w.tx.rows(f"INSERT INTO {table} (checkout, {names}) {copied}", [sibling.id])

    def _store(self, w: Writer, notes: list[NoteItem], changes: Sequence[Change]) -> dict[str, RecordRow]:
        """Return the row of each note, by its ref, having stored those that are new."""
        space, states = self.checkout.space, {ref: state for c in changes for ref, state in c.states.items()}
        versions = {note.ref: self._version(w.tx, note) for note in notes}
        found = RecordRow.select(w.tx, "r.filed < 0 AND r.filed IN ?", [list(versions.values())]) if notes else []
        stored = {row.filed: row for row in found}
        drafts = {}
        for note in notes:
            if versions[note.ref] in stored:
                continue
            try:
                row = w.draft(row_of(w, note, space))
            except (InvalidArgument, TooLarge, ValueError):
                self.skipped[INVALID] += 1
                continue
            row.filed, row.state = versions[note.ref], states.get(note.ref)
            if self.unfollowed and (old := self.unfollowed.adopt(w, row)):
                stored[row.filed] = old
            else:
                drafts[note.ref] = row
        self.duplicates += len(stored)
        sections = {ref: parts for change in changes for ref, parts in change.sections.items()}
        if self.unfollowed:
            erased = self.unfollowed.erased(w, [part for note in notes for part in sections.get(note.ref, [note])])
            tombstones.add(w, {erased_mark(w.tx, space, w.redactor.text(n.text)): w.tx.chain(space) for n in erased})
        new = self._without_the_forgotten(w, list(drafts.values()), sections)
        self._keep_dates(w, new)
        earlier = RecordRow.select(w.tx, "r.ref IN ? AND r.space = ? AND r.private = 0", [list(drafts), space])
        lines = {row.ref: row.line for row in earlier}
        for row in new:
            row.line = lines.get(row.ref, row.line)
        w.add(new)
        self.added += len(new)
        stored |= {row.filed: row for row in new}
        for revision in (row for row in earlier if row.filed is None and row.standing == "live"):
            if successor := stored.get(versions[str(revision.ref)]):  # it stood until its passage changed
                linking.connect(w, successor, "supersedes", revision, new=True)
        if self.unfollowed:
            self.unfollowed.replace_with(new)
        return {ref: stored[version] for ref, version in versions.items() if version in stored}

    def _keep_dates(self, w: Writer, new: list[RecordRow]) -> None:
        """Give words that have only moved, as when a file is renamed, the date that they had."""
        sql = f"SELECT text, min(at) FROM {w.tx.records} r WHERE filed < 0 AND space = ? AND text IN ? GROUP BY text"
        moved = [row for row in new if row.kind != "event"] if not self.unfollowed else []
        dates = dict(w.tx.rows(sql, [self.checkout.space, [row.text for row in moved]])) if moved else {}
        for row in moved:
            row.at = row.valid_from = min(row.at, dates.get(row.text, row.at))

    def _version(self, tx: Transaction, note: NoteItem) -> int:
        content = canonical([note.ref, note.title, note.text, note.tags])
        return -1 - (int.from_bytes(tx.keyed_hash("document", self.checkout.space, content)[:8]) >> 2)

    def _without_the_forgotten(
        self, w: Writer, rows: list[RecordRow], sections: dict[str, list[NoteItem]]
    ) -> list[RecordRow]:
        if not rows:
            return []
        space = self.checkout.space
        sql = f"SELECT text FROM {w.tx.records} r WHERE retracted IS NOT NULL AND space = ? AND "
        forgotten = {
            body_of(text)
            for which in ("filed < 0", "ref > 'file' AND ref < 'fileg' AND filed IS NULL")
            for text in w.tx.column(sql + which, [space])
        }
        for row in rows:  # a part of a decision may have been forgotten while it was a passage of its own
            for text in (w.redactor.text(part.text) for part in sections.get(str(row.ref), ())):
                if body_of(text) in forgotten or tombstones.existing(w.tx, [erased_mark(w.tx, space, text)]):
                    row.text = row.text.replace(without_comments(body_of(text)).strip() or "\0", "[forgotten]")
                    row.fingerprint = keywords.fingerprint(w.tx, row)
        marks = [[erased_mark(w.tx, space, row.text), *tombstones.content_marks(w.tx, row)] for row in rows]
        erased = tombstones.existing(w.tx, [mark for some in marks for mark in some])
        kept = [
            row
            for row, own in zip(rows, marks, strict=True)
            if erased.isdisjoint(own) and body_of(row.text) not in forgotten
        ]
        self.skipped += Skipped({FORGOTTEN: len(rows) - len(kept)})
        return kept

    def _entries(self, w: Writer, change: Change, rows: dict[str, RecordRow]) -> list[tuple[object, ...]]:
        """Return the manifest's entries for the records and links of a change, having stored the new links."""
        entries: list[tuple[object, ...]] = []
        links: dict[str, LinkRow] = {}
        ends: dict[str, int] = {}
        for later, relation, earlier in sorted(change.links):
            if (source := rows.get(later)) and (target := rows.get(earlier)):
                since = max(source.valid_from, target.valid_from)
                id = derived_id(source.id, relation, target.id)
                links[id] = LinkRow(
                    id=id,
                    chain=source.chain,
                    source=source.id,
                    relation=relation,
                    target=target.id,
                    author=w.caller.name,
                    valid_from=since,
                    filed=-1,
                )
                entries.append((id, change.file_of[later], None, None, None, None, None))
                ends |= {earlier: since} if relation == "supersedes" else {}
        known = {link.id for link in LinkRow.select(w.tx, "r.id IN ?", [list(links)])} if links else set()
        w.changes.insert([link for id, link in links.items() if id not in known])
        self.linked += len(links) - len(known)
        for note in change.notes:
            if row := rows.get(note.ref):
                is_ended = note.ref in change.superseded
                status = ("superseded" if is_ended else "live", change.states.get(note.ref))
                end = ends.get(note.ref, row.valid_from) if is_ended else None
                span, path = span_of(note), None
                if span and row.ref != note.ref:  # an adopted record has its full address, and the date of the checkout
                    span, path = (
                        pack(json.loads(span) | {"at": min(times.micros(note.at) or row.at, row.at)}),
                        note.source_uri,
                    )
                entries.append((row.id, change.file_of[note.ref], *status, end, span, path))
        return entries
