"""Storing the items read from an outside format, so that a repeated import adds only what is new or changed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from remanent.capabilities.exchange import archive_rows
from remanent.capabilities.exchange.items import (
    FORGOTTEN,
    INVALID,
    OPTED_OUT,
    FileItem,
    Item,
    LinkItem,
    NoteItem,
    Skipped,
    TurnItem,
    parts_of,
)
from remanent.core import folderless_turns
from remanent.core.entries import LinkEntry
from remanent.core.erasure import tombstones
from remanent.core.provenance import linking
from remanent.core.writing import turns
from remanent.core.writing.writer import Writer
from remanent.errors import InvalidArgument, TooLarge
from remanent.files import project
from remanent.model import spaces, speech, times
from remanent.model.ids import derived_id
from remanent.model.kinds import KINDS
from remanent.model.text import MAX_TEXT, check_size, clean, clean_all
from remanent.store.rows import RecordRow, pack


def body_of(passage: str) -> str:
    """Return a passage without its heading, so that renaming the heading does not bring back a forgotten passage."""
    return passage.partition("\n")[2].strip() if passage.startswith("#") else passage


class Importer:
    """Stores items in `space`. With `by_project`, a coding agent's turns go to their project's space instead."""

    def __init__(self, space: str, *, by_project: bool) -> None:
        self._space = space
        self._project_of = lru_cache(maxsize=None)(self._find_project)
        self.by_project = by_project
        self._ids: dict[str, str] = {}
        self._captured: dict[tuple[str | None, str | None], str | None] = {}
        self._links: list[LinkItem] = []
        self.added = self.duplicates = self.linked = self.files = 0
        self.skipped = Skipped()
        self.spaces: set[str] = set()

    def take(self, w: Writer, batch: Sequence[Item]) -> None:
        turns: dict[str, list[TurnItem]] = defaultdict(list)
        for item in batch:
            if isinstance(item, LinkItem):
                self._links.append(item)  # stored last, since a file may list a link before its ends
            elif isinstance(item, FileItem):
                self._passages(w, item)
            elif isinstance(item, NoteItem):
                parts = parts_of(item.ref, speech.without_private(clean(item.text)))
                self.skipped.update(["an entry with no memory in it"] * (not parts))
                for ref, text in parts:
                    self._note(w, replace(item, ref=ref, text=text))
            elif space := self._project_of(item.folder, w.call.engine.settings.home):
                turns[self._captured_in(w, item) or space].append(item)
            else:
                self.skipped[OPTED_OUT] += 1
        for space, turn_items in turns.items():
            self._turns(w, space, turn_items)

    def finish(self, w: Writer) -> None:
        intake = archive_rows.ArchiveImporter(None)
        for link in self._links:
            source, target = self._ids.get(link.source), self._ids.get(link.target)
            if source is None or target is None:
                self.skipped["a link to a record that is not here"] += 1
                continue
            entry = LinkEntry(
                id=derived_id(link.source, link.relation, link.target, str(link.valid_from), self._space),
                source=source,
                relation=link.relation,
                target=target,
                author=w.caller.name,
                valid_from=link.valid_from or times.moment(w.now),
                valid_until=link.valid_until,
            )
            intake.take(w, [entry])
        self.linked += intake.added["link"]
        self.skipped += intake.skipped

    def _captured_in(self, w: Writer, item: TurnItem) -> str | None:
        """Return the project's space that has this conversation's start. Its folder may since have moved or gone."""
        if self.by_project and item.folder and (key := (item.session, item.folder)) not in self._captured:
            rows = RecordRow.select(w.tx, "r.ref IN ? AND r.kind = 'turn'", [[item.ref]])
            same = [row.space for row in rows if row.session == item.session and w.caller.may("write", row.space)]
            self._captured[key] = next(filter(project.is_project_space, same), None)
        return self._captured.get((item.session, item.folder))

    def _find_project(self, folder: str | None, home: Path) -> str | None:
        if folder and project.opted_out(Path(clean(folder))):
            return None
        return project.conversation_spaces(Path(clean(folder)), home)[0] if folder and self.by_project else self._space

    def _turns(self, w: Writer, space: str, turn_items: list[TurnItem]) -> None:
        drafts = []
        for item in turn_items:
            for ref, text in parts_of(item.ref, item.text):
                try:
                    drafts.append(
                        turns.turn(
                            w,
                            {"role": item.role, "text": text, "name": item.name, "at": item.at, "ref": ref},
                            space,
                            item.session,
                        )
                    )
                except InvalidArgument:
                    self.skipped[INVALID] += 1
        also_search = [spaces.PERSONAL] * (self.by_project and any(item.folder for item in turn_items))
        ids, new = turns.deduplicate(w, drafts, [True] * len(drafts), strict=False, also=also_search)
        for row in new if space == spaces.PERSONAL else ():
            row.source_uri = folderless_turns.ON_PURPOSE
        w.add(new)
        self.added += len(new)
        self.duplicates += len(ids) - len(new) - ids.count(None)
        self.skipped += Skipped({FORGOTTEN: ids.count(None)})
        self.spaces.add(space)

    def _passages(self, w: Writer, file: FileItem) -> None:
        """Store a file's passages, and end those that an earlier import stored but the file no longer has.

        A removed passage is superseded by a new passage, or else by the file's first one. If none is left, it expires.
        """
        before = RecordRow.select(
            w.tx,
            "r.ref > ? AND r.ref < ? AND +r.chain = ? AND r.space = ? ORDER BY r.n",
            [file.prefix, file.prefix + "g", w.lock_space(self._space), self._space],
        )
        self.files += bool(before)
        forgotten = {body_of(row.text) for row in before if row.retracted}
        notes = (
            [note for note in file.notes if body_of(w.redactor.text(note.text)) not in forgotten]
            if forgotten
            else file.notes
        )
        self.skipped += Skipped({FORGOTTEN: len(file.notes) - len(notes)})
        heads = [head for note in notes if (head := self._note(w, note)) and head.standing == "live"]
        successor = max(heads, key=lambda row: row.created_at == w.now, default=None)
        present = {note.ref for note in notes}
        for old in w.rows([row.id for row in before if row.ref not in present]):
            if old.standing_at(w.now) != "live":
                continue
            if successor:
                linking.connect(w, successor, "supersedes", old)
            else:
                w.changes.update(old, expires_at=w.now)

    def _note(self, w: Writer, note: NoteItem) -> RecordRow | None:
        """Store a note if it is new or has changed at its source. Return its newest version, or None if it was skipped.

        An imported version's id is derived from the previous version's id, which distinguishes it from a revision made
        in this store. Such a revision stays current until the note changes at its source.
        """
        try:
            row = w.draft(row_of(w, note, self._space))
        except (InvalidArgument, TooLarge, ValueError):
            self.skipped[INVALID] += 1
            return None
        versions = RecordRow.select(
            w.tx,
            "r.ref = ? AND r.chain = ? AND r.space = ? AND r.private = 0 ORDER BY r.n",
            [row.ref, row.chain, row.space],
        )
        ids = [derived_id(row.space, note.ref, previous) for previous in ("", *(version.id for version in versions))]
        imported = [version for version, id in zip(versions, ids, strict=False) if version.id == id]
        head = versions[-1] if versions else None
        forgotten = any(version.retracted and version.text == row.text for version in versions)
        if forgotten or tombstones.existing(
            w.tx, [tombstones.id_mark(w.tx, ids[0]), *tombstones.content_marks(w.tx, row)]
        ):
            self.skipped[FORGOTTEN] += 1
            return None
        self.spaces.add(row.space)
        if (
            head
            and imported
            and (imported[-1].text, imported[-1].title) == (row.text, row.title)
            and not self._was_removed_from_file(w, head, note)
        ):
            self.duplicates += 1
            self._ids[note.ref] = head.id
            return head
        row.id = self._ids[note.ref] = ids[-1]
        row.line = head.line if head else row.id
        if head and row.valid_from <= head.valid_from:
            row.valid_from = w.now
        w.add([row])
        if head and head.standing not in ("superseded", "retracted"):
            linking.connect(w, row, "supersedes", head, new=True)
        self.added += 1
        return row

    def _was_removed_from_file(self, w: Writer, head: RecordRow, note: NoteItem) -> bool:
        """Return whether an earlier import ended this passage because it was missing from its file."""
        if note.span is None:
            return False
        successors = w.linking_to([head.id], ["supersedes"])
        return head.standing_at(w.now) == "expired" or any(row.source_uri == head.source_uri for row in successors)


def row_of(w: Writer, note: NoteItem, space: str) -> RecordRow:
    at = w.now if note.at is None else times.micros(note.at)
    return RecordRow(
        space=spaces.normalise(spaces.join(space, "/".join(map(spaces.escape, note.below)) or spaces.ROOT)),
        kind=note.kind,
        state=KINDS[note.kind].first_state,
        origin="agent",  # a file does not prove that the user wrote it
        author=w.caller.name,
        ref=note.ref,
        text=note.text,
        title=note.title and clean(note.title)[:1000],
        tags=pack(list(dict.fromkeys(note.tags))[:1000]),
        data=(data := pack(clean_all(note.data))) and check_size(data, MAX_TEXT, "The data"),
        at=at,
        valid_from=at,
        created_at=w.now,
        valid_until=times.micros(note.valid_until),
        expires_at=times.micros(note.expires_at),
        priority=note.priority,
        confidence=note.confidence,
        source_uri=note.source_uri,
        source_span=span_of(note),
    )


def span_of(note: NoteItem) -> str | None:
    return pack(note.span and dict(zip(("start", "end", "line"), note.span, strict=True)))
