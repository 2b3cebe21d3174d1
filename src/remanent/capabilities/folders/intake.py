"""Reading a folder's files into the store: each new version and link is stored once, and the manifest is rebuilt."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

from remanent.capabilities.folders import proof
from remanent.capabilities.folders.proof import File
from remanent.capabilities.folders.proof_folder import Fault, Folder, Listing
from remanent.core.erasure import tombstones
from remanent.core.writing.writer import Writer
from remanent.errors import InvalidArgument
from remanent.model import efforts, text, times
from remanent.model.callers import FOLDER
from remanent.model.kinds import COMPACTION, EFFORT, KINDS, TURN
from remanent.model.relations import ENDING, RELATIONS
from remanent.model.text import canonical, clean, quoted
from remanent.store import checkouts
from remanent.store.checkouts import Checkout, Entry
from remanent.store.database import Transaction
from remanent.store.rows import ActRow, LinkRow, RecordRow, pack

Edge = tuple[str, str, str]
"""A link's source, relation and target. The ends are the ids written in the files, not record ids."""

_ENDED = ("superseded", "invalidated", "retracted")


def load_folder(writer: Writer, checkout: Checkout, folder: Folder, listing: Listing) -> None:
    """Store what is new in a folder's files, and save the checkout's manifest and faults."""
    w = writer.acting_as(FOLDER, checkout.space)
    files, faults = folder.files(listing)
    with w.tx.all_checkouts():
        entries = _Intake(w, checkout.space, files, faults).entries()
        before = checkouts.entries_of(w.tx, checkout)
        changed = {
            id: state for id, (_, state, *_) in entries.items() if state and state != before.get(id, (None, None))[1]
        }
        w.changes.moved += [
            (row.id, changed[row.id])
            for row in w.rows(list(changed))
            if row.id in before or changed[row.id] != KINDS[row.kind].first_state
        ]
        if removed := w.rows(list(before.keys() - entries.keys())):
            lines = {row.line for row in w.rows(list(entries.keys() - before.keys()))}
            w.changes.moved += [(row.id, None) for row in removed if row.line not in lines]
        checkout.stamp = listing.stamp
        checkout.faults = json.dumps(sorted((clean(path), fault) for path, fault in set(faults)))
        checkouts.save(w.tx, checkout, entries)


def version_of(tx: Transaction, space: str, file: File, files: Mapping[str, File]) -> int:
    """Return the keyed hash that identifies this version of a file. A record stores it in its `filed` column."""
    return (
        int.from_bytes(tx.keyed_hash("file", space, _effort_of(file, files) or "", file.content.canonical_json)[:8])
        >> 1
    )


def new_in(tx: Transaction, space: str, files: Mapping[str, File]) -> list[dict[str, Any]]:
    """Return the content of each file whose version is not stored yet."""
    stored = _ids_by_version(tx, space)
    return [
        f.content.model_dump(mode="json", warnings=False)
        for f in files.values()
        if version_of(tx, space, f, files) not in stored
    ]


def _ids_by_version(tx: Transaction, space: str) -> dict[int | None, str]:
    return dict(
        tx.rows(
            f"SELECT r.filed, r.id FROM {tx.records} r WHERE r.chain = ? AND r.space = ? AND r.kind <> '{TURN}'"
            " AND r.filed IS NOT NULL ORDER BY r.n",
            [tx.chain(space), space],
        )
    )


def unfiled(tx: Transaction, space: str) -> list[RecordRow]:
    """Return the records of a space that should have a file in its folder, but have none yet."""
    rows = RecordRow.select(
        tx,
        f"r.chain = ? AND r.space = ? AND r.kind <> '{TURN}' AND r.filed IS NULL AND r.private = 0"
        " AND (r.effort IS NOT NULL OR r.kind = 'effort') ORDER BY r.n",
        [tx.chain(space), space],
    )
    return list(filter(has_file, rows))


def has_file(row: RecordRow) -> bool:
    """Return whether a record should have a file in a bound folder.

    An effort, citation or blob is edited in place, so only its newest version has a file.
    """
    has_file_per_version = row.kind in (*efforts.REASONING, COMPACTION)
    return row.in_effort and not row.private and (has_file_per_version or row.ended_at is None)


def _effort_of(file: File, files: Mapping[str, File]) -> str | None:
    effort = files.get(file.content.effort or "")
    return (effort and effort.content.extras.ref) or file.content.effort


class _Intake:
    def __init__(self, w: Writer, space: str, files: dict[str, File], faults: list[Fault]) -> None:
        self._w, self._space, self._files, self._faults = w, space, files, faults
        self._chain = w.lock_space(space)
        self._depths: dict[str, int] = {}
        self._edges = self._break_cycles(set(self._declared_links()))
        self._ids = self._store_records()

    def entries(self) -> dict[str, Entry]:
        edges = [edge for edge in sorted(self._edges) if edge[0] in self._ids and edge[2] in self._ids]
        ends: dict[str, list[tuple[str, int]]] = defaultdict(list)
        for source, relation, target in edges:
            if relation in ENDING and not (relation == "invalidates" and self._files[source].status.retraction):
                ends[target].append((relation, self._valid_from(source)))
        ended_by_erased = defaultdict(list)  # a record stays ended even if the record that ended it has been erased
        for target, relation, at in self._w.tx.rows(
            f"SELECT target, relation, valid_from FROM {self._w.tx.links} l WHERE target IN ? AND relation IN ?"
            f" AND filed IS NULL AND valid_until IS NULL AND NOT EXISTS (SELECT 1 FROM {self._w.tx.records} r"
            " WHERE r.id = source)",
            [list(self._ids.values()), ENDING],
        ):
            ended_by_erased[target].append((relation, at))
        entries = {id: self._entry(name, ends[name] + ended_by_erased[id]) for name, id in self._ids.items()}
        self._store_acts()
        self._check_merge(edges, entries)
        return entries | self._store_links(edges + self._links_to_missing_files())

    def _check_merge(self, edges: list[Edge], entries: dict[str, Entry]) -> None:
        """Report faults that merging two valid Git branches can cause: duplicate slugs, and two accepted answers."""
        holders = defaultdict(list)
        for name in self._ids:
            if (content := self._files[name].content).kind == EFFORT and (slug := content.fields.get("slug")):
                holders[f"has the slug {quoted(str(slug))}"].append(name)
        for source, relation, target in edges:
            question = self._files[target].content
            is_answer = (relation, question.kind, question.fields.get("kind")) == ("derives_from", "issue", "question")
            if (
                is_answer
                and self._files[source].content.kind == "decision"
                and entries[self._ids[source]][:2] == ("live", "accepted")
            ):
                holders[f"is accepted as the answer to {target}"].append(source)
        for what, (first, *others) in holders.items():
            self._faults += [(self._files[name].path, f"{what}, like {self._files[first].path}") for name in others]

    def _links_to_missing_files(self) -> list[Edge]:
        """Return `derives_from` links whose target has no file, pointed at the target's last stored version.

        This checkout cannot see that version, so the records that rest on it are stale.
        """
        lost = [
            (name, relation, other)
            for name in self._ids
            for relation, other in self._files[name].status.links
            if relation == "derives_from" and other not in self._files
        ]
        self._ids |= dict(
            self._w.tx.rows(
                f"SELECT ref, id FROM {self._w.tx.records} r WHERE r.ref IN ? AND r.space = ? AND r.filed IS NOT NULL"
                " ORDER BY r.n",
                [[other for _, _, other in lost], self._space],
            )
        )
        return [edge for edge in lost if edge[2] in self._ids]

    def _declared_links(self) -> Iterator[Edge]:
        """Yield each link that the file at either end declares, and report dangling links as faults."""
        for name, file in self._files.items():
            if file.content.effort and file.content.effort not in self._files:
                self._faults.append((file.path, f"has a dangling link: effort {quoted(file.content.effort)}"))
            for relation, other in file.status.links:
                if other not in self._files or other == name:
                    self._faults.append((file.path, f"has a dangling link: {relation} {quoted(other)}"))
                else:
                    yield (
                        (other, proof.MIRRORS[relation], name) if relation in proof.MIRRORS else (name, relation, other)
                    )

    def _break_cycles(self, edges: set[Edge]) -> set[Edge]:
        for relation in (name for name, declared in RELATIONS.items() if declared.acyclic):
            targets: dict[str, list[str]] = defaultdict(list)
            for source, _, target in sorted(edge for edge in edges if edge[1] == relation):
                targets[source].append(target)
            while True:
                try:
                    order = list(TopologicalSorter(targets).static_order())
                    break
                except CycleError as error:
                    cycle = error.args[1]
                    target, source = min(pairwise(cycle), key=lambda pair: self._valid_from(pair[1]))
                    targets[source].remove(target)
                    edges.remove((source, relation, target))
                    self._faults.append((self._files[source].path, f"closes a cycle: {relation} {quoted(target)}"))
            for name in order if relation == "derives_from" else ():
                self._depths[name] = max((self._depths[target] + 1 for target in targets[name]), default=0)
        return edges

    def _store_records(self) -> dict[str, str]:
        """Store each file version that is new, and return a map from file id to record id."""
        w = self._w
        versions = {name: version_of(w.tx, self._space, file, self._files) for name, file in self._files.items()}
        self._adopt_unfiled(versions)
        stored = _ids_by_version(w.tx, self._space)
        drafts = {}
        for name in sorted((name for name in versions if versions[name] not in stored), key=self._valid_from):
            try:
                drafts[name] = w.draft(self._row(self._files[name], versions[name]))
            except InvalidArgument as error:
                self._faults.append((self._files[name].path, f"is not valid: {error.message.rstrip('.')}"))
        marks = {name: tombstones.marks_of(w.tx, row) for name, row in drafts.items()}
        erased = tombstones.existing(w.tx, [mark for found in marks.values() for mark in found])
        for name in (name for name in marks if not erased.isdisjoint(marks[name])):
            self._faults.append((self._files[name].path, "holds a record that was erased here, and is not read"))
            del drafts[name]
        lines = dict(
            w.tx.rows(
                f"SELECT ref, line FROM {w.tx.records} r WHERE r.ref IN ? AND +r.chain = ? AND r.space = ?"
                " AND r.private = 0",
                [[row.ref for row in drafts.values()], self._chain, self._space],
            )
        )
        for row in drafts.values():
            row.line = lines.setdefault(row.ref, row.line)
        w.add(list(drafts.values()))
        stored |= {row.filed: row.id for row in drafts.values()}
        return {name: stored[version] for name, version in versions.items() if version in stored}

    def _adopt_unfiled(self, versions: dict[str, int]) -> None:
        """Mark as filed the records that were stored before binding and that the folder also has a file for.

        If a record differs from its file, the file wins: `filed=0` matches no file's version, which hides the record.
        """
        claimed = [row for row in unfiled(self._w.tx, self._space) if row.name in self._files]
        for row in claimed:
            content = self._files[row.name].content
            same = (text.title_of(row.title, row.text), row.text.strip()) == (content.title, content.text.strip())
            self._w.changes.update(row, filed=versions[row.name] if same else 0)
        ids = [row.id for row in claimed]
        for link in LinkRow.select(self._w.tx, "r.source IN ? AND r.target IN ?", [ids, ids]) if ids else ():
            if link.relation in proof.RELATIONS:
                self._w.changes.update(link, filed=1)

    def _row(self, file: File, version: int) -> RecordRow:
        content, extras = file.content, file.content.extras
        return RecordRow(
            space=self._space,
            kind=content.kind,
            origin="agent",
            author=FOLDER,
            speaker=content.created_by,
            session=content.produced_in,
            effort=_effort_of(file, self._files),
            ref=extras.ref or content.id,
            key=extras.key,
            title=content.title,
            text=content.text,
            data=pack({**(extras.data or {}), **content.fields}),
            tags=pack(extras.tags),
            at=times.micros(content.created_at),
            created_at=self._w.now,
            valid_from=self._valid_from(content.id),
            valid_until=times.micros(extras.valid_until),
            expires_at=times.micros(extras.expires_at),
            state=KINDS[content.kind].first_state,
            depth=self._depths.get(content.id, 0),
            priority=extras.priority,
            confidence=extras.confidence,
            pinned=int(extras.pinned),
            source_uri=extras.source_uri,
            source_span=pack(extras.source_span),
            citations=pack(extras.citations),
            filed=version,
        )

    def _valid_from(self, name: str) -> int:
        content = self._files[name].content
        return times.micros(content.extras.valid_from or content.created_at)

    def _entry(self, name: str, ends: list[tuple[str, int]]) -> Entry:
        """Work out a file's manifest entry. `ends` holds the relation and time of each link that ends its record.

        A `superseded_by` or `invalidated_by` link counts even if the other file is missing, so that an outdated record
        cannot become live again.
        """
        status, begins = self._files[name].status, self._valid_from(name)
        ends += [
            (proof.MIRRORS[relation], begins)
            for relation, other in status.links
            if relation in proof.MIRRORS and other not in self._ids
        ]
        ends = ends or [("supersedes", begins)] * status.superseded
        ended = next((RELATIONS[relation].ends for relation in ENDING if relation in dict(ends)), None)
        standing = "retracted" if status.retraction else ended or "live"
        state = status.state or (KINDS[self._files[name].content.kind].first_state if not ended else None)
        end = min((max(at, begins) for _, at in ends), default=None)
        return standing, state, "directly" if status.retraction else None, end

    def _store_acts(self) -> None:
        wanted: dict[tuple[str, str, int], tuple[int, str, str | None]] = {}
        for name, id in self._ids.items():
            status = self._files[name].status
            if status.retraction:
                wanted[id, "forget", status.retraction[0] // 1000] = (*status.retraction, None)
            for at, reason, _ in status.reopenings:
                wanted[id, "transition", at // 1000] = at, reason, "proposed"
        for act in ActRow.select(self._w.tx, "r.record IN ?", [[id for id, _, _ in wanted]]):
            wanted.pop((str(act.record), act.action, act.at // 1000), None)
        self._w.changes.insert(
            [
                ActRow(
                    chain=self._chain,
                    record=id,
                    action=action,
                    at=at,
                    author=FOLDER,
                    state=state,
                    reason=self._w.redactor.text(reason) or None,
                )
                for (id, action, _), (at, reason, state) in wanted.items()
            ]
        )

    def _store_links(self, edges: list[Edge]) -> dict[str, Entry]:
        present = self._ids.keys() & self._files.keys()
        compactions = {self._ids[name] for name in present if self._files[name].content.kind == COMPACTION}
        stored = {}
        for id, source, relation, target, was, state, waived, end in self._w.tx.rows(
            "SELECT id, source, relation, target, target_standing, target_state, waived, valid_until"
            f" FROM {self._w.tx.links} l"
            " WHERE chain = ? AND filed IS NOT NULL ORDER BY valid_from DESC",
            [self._chain],
        ):
            stored[source, relation, target, stamp_of(was, state, source in compactions), waived, end] = id
        wanted: list[tuple[Edge, int | None]] = [(edge, None) for edge in edges]
        wanted += [
            ((name, "rejected_by", other), at)
            for name in present
            for at, _, other in self._files[name].status.reopenings
            if other in self._ids and other != name
        ]
        entries: dict[str, Entry] = {}
        new = []
        for (name, relation, other), end in wanted:
            stamp, waived = self._acknowledged(name, relation, other)
            source, target = self._ids[name], self._ids[other]
            if (key := (source, relation, target, stamp, waived, end)) not in stored:
                rests = relation == "derives_from"
                link = LinkRow(
                    chain=self._chain,
                    source=source,
                    relation=relation,
                    target=target,
                    author=FOLDER,
                    valid_from=max(self._valid_from(end) for end in (name, other) if end in present),
                    valid_until=end,
                    target_standing=(stamp if stamp in _ENDED else "live") if rests else None,
                    target_state=None if stamp in (*_ENDED, "live") else stamp,
                    waived=waived,
                    filed=1,
                )
                new.append(link)
                stored[key] = link.id
            entries[stored[key]] = None, None, None, end
        self._w.changes.insert(new)
        return entries

    def _acknowledged(self, name: str, relation: str, other: str) -> tuple[str | None, str | None]:
        """Return a link's stamp (see `stamp_of`) and its waived dead sources as JSON, from the file `name`."""
        file = self._files[name]
        if relation not in ("derives_from", "cites") or not (
            file.status.acknowledged or "covers" in file.content.fields
        ):
            return None, None
        known = {pair for pair in file.status.acknowledged if pair[0] in self._ids}
        direct = {pair for pair in known if ("derives_from", pair[0]) in file.status.links and pair[1][:5] != "code_"}
        stamps = dict(efforts.labelled(file.content.fields.get("covers"))) | dict(sorted(direct))
        waived = sorted((self._ids[id], fate) for id, fate in known if (id, fate) not in direct or id != other)
        stamp = stamps.get(other) if relation == "derives_from" else None
        return None if stamp == "live" else stamp, canonical(waived) if waived else None


def stamp_of(was: str | None, state: str | None, exact: bool) -> str | None:
    """Return the standing or state that a link noted for the record that it rests on, if that can affect staleness.

    A file must keep this label. With `exact`, as for a compaction, every label but "live" matters. Otherwise only the
    labels of dead records do.
    """
    label = efforts.label(was or "live", state)
    return label if label != "live" and (exact or label in (*_ENDED, *KINDS["decision"].dead_states)) else None
