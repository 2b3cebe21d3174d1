"""Turning a transaction's changes to effort records into new text for the files of a bound folder."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from remanent.capabilities.folders import proof
from remanent.capabilities.folders.intake import has_file, stamp_of, unfiled, version_of
from remanent.capabilities.folders.proof import Content, Extras, File, Status
from remanent.capabilities.folders.proof_folder import Listing
from remanent.core.writing.writer import Writer
from remanent.errors import Conflict, InvalidArgument
from remanent.files.front_matter import Malformed
from remanent.model import efforts, text, times
from remanent.model.callers import FOLDER, OWNER
from remanent.model.kinds import COMPACTION, EFFORT, KINDS
from remanent.model.records import Retraction
from remanent.store.checkouts import Checkout
from remanent.store.rows import ActRow, LinkRow, RecordRow

_MIRROR_OF = {relation: mirror for mirror, relation in proof.MIRRORS.items()}


class Output:
    def __init__(self, w: Writer, checkout: Checkout, files: dict[str, File], listing: Listing) -> None:
        self._w, self._space, self._files, self._listing = w, checkout.space, files, listing
        self._versions = {version_of(w.tx, checkout.space, file, files): name for name, file in files.items()}
        self._efforts: dict[str, str] = {}

    def files(self) -> dict[str, bytes | None]:
        """Return each changed file's new content by path, or None to delete it, and mark the written rows as filed."""
        w = self._w
        changed = [row for row in w.changes.touched if isinstance(row, RecordRow) and self._belongs(row)]
        ends = [end for k in w.changes.touched if isinstance(k, LinkRow) for end in (k.source, k.target)]
        rows = {row.id: row for row in (*w.rows([*ends, *(row.id for row in changed)]), *unfiled(w.tx, self._space))}
        deleted = {row.id for row in w.changes.deleted}
        erased = {self._name(row) for row in changed if row.id in deleted} & self._files.keys()
        own = {self._name(row): row for row in rows.values() if self._belongs(row) and has_file(row)}
        retracted = {name for name, file in self._files.items() if file.status.retraction} - own.keys()
        retracted |= {name for name, row in own.items() if row.retracted}

        wanted = self._statuses(own, erased)
        # Links to a record that was erased, forgotten or restored must be updated in the other files too.
        affected = erased | {
            name
            for name in own.keys() & self._files.keys()
            if bool(self._files[name].status.retraction) != (name in retracted)
        }
        for name, file in self._files.items() if affected else ():
            named = {other for _, other in file.status.links} | {other for other, _ in file.status.acknowledged}
            if name not in own and name not in erased and not named.isdisjoint(affected):
                links = {link for link in file.status.links if link[1] not in erased}
                acknowledged = {pair for pair in file.status.acknowledged if pair[0] not in erased}
                wanted[name] = replace(file.status, links=links, acknowledged=acknowledged)
        output: dict[str, bytes | None] = {self._files[name].path: None for name in erased}
        written = {}
        for name, status in wanted.items():
            old, row = self._files.get(name), own.get(name)
            is_new = row is not None and (row.filed is None or row.id in w.changes.redacted)
            content = self._content(name, row, old) if row and is_new else self._files[name].content
            path = old.path if old else proof.path_of(content.kind, name)
            if not old and path in self._listing.stamps:
                raise Conflict(f"{path} is there already, and cannot be read.", "Mend or remove that file.")
            text = proof.write(old, content, status, retracted)
            if not old or text != old.document.text:
                output[path] = text.encode()
            if is_new:
                written[name] = self._read_back(path, text)
        files = self._files | written
        for name, file in written.items():
            w.changes.update(own[name], filed=version_of(w.tx, self._space, file, files))
        return output

    def _belongs(self, row: RecordRow) -> bool:
        return row.in_effort and not row.private and row.space == self._space

    def _name(self, row: RecordRow) -> str:
        if row.filed in self._versions:
            return self._versions[row.filed]
        return row.ref if row.kind not in efforts.REASONING and row.ref and row.ref in self._files else row.name

    def _statuses(self, own: dict[str, RecordRow], erased: set[str]) -> dict[str, Status]:
        w, ids = self._w, [row.id for row in own.values()]
        links = LinkRow.select(
            w.tx, "(r.source IN ? OR r.target IN ?) AND r.relation IN ?", [ids, ids, list(proof.RELATIONS)]
        )
        named = [id for k in links for id in (k.source, k.target, *(id for id, _ in json.loads(k.waived or "[]")))]
        rows = {row.id: row for row in w.rows(list(set(named))) if self._belongs(row)}
        names = {id: self._name(row) for id, row in rows.items()}
        by_end = defaultdict(list)
        for link in links:
            if (
                link.source in rows
                and link.target in rows
                and self._is_expressible(rows[link.source], link, rows[link.target])
            ):
                w.changes.update(link, filed=1)
                if names[link.source] != names[link.target]:
                    by_end[link.source].append(link)
                    by_end[link.target].append(link)
        retractions = w.retractions(list(own.values()))
        statuses = {}
        for name, row in own.items():
            old = self._files.get(name)
            statuses[name] = status = self._status(row, old, by_end[row.id], names, retractions.get(row.id))
            if old:  # keep dangling links, because the next Git merge may bring their targets
                status.links |= {link for link in old.status.links if link[1] not in self._files and link[1] not in own}
                status.links -= {link for link in status.links if link[1] in erased}
        return statuses

    def _is_expressible(self, source: RecordRow, link: LinkRow, target: RecordRow) -> bool:
        """Return whether Proof's format can hold this link.

        Remanent stores a decision's evidence as `cites` links to any record, but a file may cite only a citation in the
        same effort.
        """
        return (
            link.filed is not None
            or link.relation != "cites"
            or (target.kind, target.effort) == ("citation", source.effort)
        )

    def _status(
        self,
        row: RecordRow,
        old: File | None,
        links: Sequence[LinkRow],
        names: dict[str, str],
        retraction: Retraction | None,
    ) -> Status:
        was = old.status if old else Status(None)
        is_superseded = row.kind == "decision" and any(
            k.relation == "supersedes" and k.target == row.id and k.valid_until is None for k in links
        )
        # In older files a superseded decision keeps its own state. Write "superseded" only when the link is new.
        is_new_link = not any(relation == "superseded_by" for relation, _ in was.links)
        status = Status(
            row.state or (None if row.standing != "live" else KINDS[row.kind].first_state),
            (is_superseded and is_new_link) or (was.superseded and row.ended_at is not None),
            reopenings=list(was.reopenings),
        )
        if row.retracted:
            status.retraction = was.retraction or (
                times.micros(retraction.at) if retraction else self._w.now,
                (retraction and retraction.reason) or "",
            )
        for act in ActRow.select(self._w.tx, "r.record = ? AND r.id IN ?", [row.id, list(self._w.changes.redacted)]):
            if status.retraction and act.action == "forget" and status.retraction[0] // 1000 == act.at // 1000:
                status.retraction = status.retraction[0], str(act.reason)
            status.reopenings = [
                (at, str(act.reason) if at // 1000 == act.at // 1000 else reason, by)
                for at, reason, by in status.reopenings
            ]
        covers = efforts.labelled(row.fields.get("covers"))
        for link in links:
            if link.valid_until is not None:
                if link.relation == "rejected_by" and link.source == row.id:
                    self._note_reopening(status, link, names[link.target])
            elif link.source == row.id:
                status.links.add((link.relation, names[link.target]))
                stamp = stamp_of(link.target_standing, link.target_state, row.kind == COMPACTION)
                if stamp and (names[link.target], stamp) not in covers:
                    status.acknowledged.add((names[link.target], stamp))
                status.acknowledged |= {
                    (names[id], fate) for id, fate in json.loads(link.waived or "[]") if id in names
                }
            elif link.relation in _MIRROR_OF:
                status.links.add((_MIRROR_OF[link.relation], names[link.source]))
        return status

    def _note_reopening(self, status: Status, link: LinkRow, rejecter: str) -> None:
        end = link.valid_until or 0
        if all(at // 1000 != end // 1000 for at, _, _ in status.reopenings):
            acts = ActRow.select(self._w.tx, "r.record = ? AND r.at = ?", [link.source, end])
            status.reopenings.append((end, next((act.reason for act in acts if act.reason), ""), rejecter))

    def _content(self, name: str, row: RecordRow, old: File | None) -> Content:
        kind = KINDS[row.kind]
        top_level_keys = {*kind.fields, *kind.unshown, *(old.content.fields if old else ())}
        extras = {
            "ref": row.ref if row.ref != name else None,
            "key": row.key,
            "data": {key: value for key, value in row.fields.items() if key not in top_level_keys} or None,
            **{key: json.loads(getattr(row, key) or "null") for key in ("tags", "source_span", "citations")},
            **{key: getattr(row, key) for key in ("priority", "confidence", "pinned", "source_uri")},
            **{key: times.moment(getattr(row, key)) for key in ("valid_until", "expires_at")},
            "valid_from": times.moment(row.valid_from) if row.valid_from != row.at else None,
        }
        return Content(
            id=name,
            kind=row.kind,
            effort=None if row.kind == EFFORT else self._effort(str(row.effort)),
            title=text.title_of(row.title, row.text),
            text=row.text.strip("\n"),
            created_at=old.content.created_at if old else times.moment(row.at),
            produced_in=row.session,
            created_by=row.speaker or (row.author if row.author not in (OWNER, FOLDER) else None),
            fields={**kind.defaults, **{key: value for key, value in row.fields.items() if key in top_level_keys}},
            extras=Extras.model_validate(extras),
        )

    def _effort(self, ref: str) -> str:
        if ref not in self._efforts:
            found = RecordRow.select(
                self._w.tx,
                f"r.chain = ? AND r.space = ? AND r.kind = '{EFFORT}' AND ? IN (r.ref, r.line) ORDER BY r.n DESC",
                [self._w.tx.chain(self._space), self._space, ref],
            )
            self._efforts[ref] = self._name(found[0]) if found else ref
        return self._efforts[ref]

    def _read_back(self, path: str, text: str) -> File:
        try:
            return proof.read(path, text)
        except Malformed as error:
            raise InvalidArgument(
                f"The record cannot be kept in a bound folder: {path} would be a file that {error}.",
                "Indent any line that starts with <<<<<<< or >>>>>>>.",
            ) from None
