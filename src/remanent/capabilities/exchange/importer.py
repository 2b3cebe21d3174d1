"""Storing what was read from an outside format. Running it again adds only what is new or has changed there."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from remanent.capabilities.exchange import archive_rows
from remanent.capabilities.exchange.items import (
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

_FORGOTTEN = "a record that was forgotten or erased here"
_INVALID = "a record that is not valid"


def _body(passage: str) -> str:
    """Without its heading, so that renaming that does not bring back what was forgotten."""
    return passage.partition("\n")[2].strip() if passage.startswith("#") else passage


class Importer:
    """Everything goes to `space`; but with `by_project`, a coding agent's turns go to their project's."""

    def __init__(self, space: str, *, by_project: bool) -> None:
        self._space = space
        self._project_of = lru_cache(maxsize=None)(self._find_project)
        self.by_project = by_project
        self._ids: dict[str, str] = {}
        self._links: list[LinkItem] = []
        self.added = self.duplicates = self.linked = self.files = self.garbled = 0
        self.skipped = Skipped()
        self.spaces: set[str] = set()

    def take(self, w: Writer, batch: Sequence[Item]) -> None:
        turns: dict[str, list[TurnItem]] = defaultdict(list)
        for item in batch:
            if isinstance(item, LinkItem):
                self._links.append(item)  # a file may give a link before its ends
            elif isinstance(item, FileItem):
                self._passages(w, item)
            elif isinstance(item, NoteItem):
                for ref, text in parts_of(item.ref, speech.without_private(clean(item.text))):
                    self._note(w, replace(item, ref=ref, text=text))
            elif space := self._project_of(item.folder):
                turns[space].append(item)
            else:
                self.skipped[OPTED_OUT] += 1
        for space, said in turns.items():
            self._turns(w, space, said)

    def finish(self, w: Writer) -> None:
        intake = archive_rows.Intake(None)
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

    def _find_project(self, folder: str | None) -> str | None:
        if folder and project.opted_out(Path(clean(folder))):
            return None
        return project.conversation_spaces(Path(clean(folder)))[0] if folder and self.by_project else self._space

    def _turns(self, w: Writer, space: str, said: list[TurnItem]) -> None:
        drafts = []
        for item in said:
            self.garbled += "\ufffd" in item.text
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
                    self.skipped[_INVALID] += 1
        earlier = [spaces.PERSONAL] * (self.by_project and any(item.folder for item in said))
        ids, new = turns.recognise(w, drafts, [True] * len(drafts), strict=False, also=earlier)
        for row in new if space == spaces.PERSONAL else ():
            row.source_uri = folderless_turns.ON_PURPOSE
        w.add(new)
        self.added += len(new)
        self.duplicates += len(ids) - len(new) - ids.count(None)
        self.skipped += Skipped({_FORGOTTEN: ids.count(None)})
        self.spaces.add(space)

    def _passages(self, w: Writer, file: FileItem) -> None:
        """What the file no longer has is superseded by what is new in it, or else by its first passage."""
        before = RecordRow.select(
            w.tx,
            "r.ref > ? AND r.ref < ? AND +r.chain = ? AND r.space = ? ORDER BY r.n",
            [file.prefix, file.prefix + "g", w.lock_space(self._space), self._space],
        )
        self.files += bool(before)
        forgotten = {_body(row.text) for row in before if row.retracted}
        notes = (
            [note for note in file.notes if _body(w.redactor.text(note.text)) not in forgotten]
            if forgotten
            else file.notes
        )
        self.skipped += Skipped({_FORGOTTEN: len(file.notes) - len(notes)})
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
        """Returns the head of the note's line. An imported version's id follows from the version before it, which tells
        it from a revision made here: that stands until the source itself changes."""
        try:
            row = w.draft(self._row(w, note))
        except (InvalidArgument, TooLarge, ValueError):
            self.skipped[_INVALID] += 1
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
            self.skipped[_FORGOTTEN] += 1
            return None
        self.spaces.add(row.space)
        if (
            head
            and imported
            and (imported[-1].text, imported[-1].title) == (row.text, row.title)
            and not self._dropped(w, head, note)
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
        self.garbled += "\ufffd" in row.text
        return row

    def _dropped(self, w: Writer, head: RecordRow, note: NoteItem) -> bool:
        """Whether an earlier import ended this passage, because its file then lacked it."""
        if note.span is None:
            return False
        enders = w.linking_to([head.id], ["supersedes"])
        return head.standing_at(w.now) == "expired" or any(row.source_uri == head.source_uri for row in enders)

    def _row(self, w: Writer, note: NoteItem) -> RecordRow:
        at = w.now if note.at is None else times.micros(note.at)
        return RecordRow(
            space=spaces.normalise(spaces.join(self._space, "/".join(map(spaces.escape, note.below)) or spaces.ROOT)),
            kind=note.kind,
            state=KINDS[note.kind].first_state,
            origin="agent",  # nothing shows whose words a file holds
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
            source_span=pack(note.span and {"start": note.span[0], "end": note.span[1]}),
        )
