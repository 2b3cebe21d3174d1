"""Making a record's next version, which takes over its links."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from remanent.core.provenance import derivation, linking, reaffirmation
from remanent.core.writing.request import WriteRequest
from remanent.core.writing.writer import Writer
from remanent.model.ids import new_id
from remanent.model.kinds import KINDS, TURN
from remanent.model.relations import JUSTIFYING
from remanent.model.text import title_of
from remanent.store.rows import RecordRow, new_salt, pack

DISTILLED_FIELDS = ("evidence", "entity", "property", "value", "exclusive", "change", "method", "label")


def next_version(w: Writer, old: RecordRow, at: int | None, changed: Mapping[str, Any]) -> RecordRow:
    """Return a changed copy of a record, with a new id and the caller as author. A past expiry is dropped."""
    happened = at if at is not None else old.at if old.kind == TURN else w.now  # an edited turn keeps its place
    at = w.now if at is None else at
    row = replace(
        old,
        **{"confidence": old.confidence_at(w.now), "pinned": old.is_pinned, **changed},
        pin=None,
        fades_from=None,
        id=new_id(),
        salt=new_salt(),
        standing="live",
        ended_at=None,
        recall_id=None,
        filed=None,
        feedback=None,
        peer=None,
    )
    row.title, row.pinned = row.title or None, int(row.pinned)
    for name in changed.keys() & {"data", "tags"}:
        setattr(row, name, pack(changed[name]))
    if row.text != old.text and "title" not in changed and old.title == title_of(None, old.text):
        row.title = None  # the title was generated from the old text, as a file's title is
    if row.text != old.text and old.origin == "derived":  # the old evidence does not support the new text
        row.data = (
            row.data if "data" in changed else pack({k: v for k, v in old.fields.items() if k not in DISTILLED_FIELDS})
        )
        row.confidence = changed.get("confidence", 1.0)
    if row.text != old.text and not KINDS[row.kind].container:  # the old state was a verdict on the old text
        row.state = KINDS[row.kind].first_state
    row.origin, row.author = w.caller.origin(), w.caller.name
    row.at, row.valid_from, row.created_at = happened, at, w.now
    for name in ("expires_at", "valid_until"):
        if (end := getattr(row, name)) is not None and end <= max(at, w.now):
            setattr(row, name, None)
    return row


def choose_sources(w: Writer, request: WriteRequest) -> None:
    """Choose a revision's sources: those that the caller named, or else the current versions of the old sources."""
    if "derives_from" in request.targets:
        request.source_ids = list(dict.fromkeys(source.id for source in request.targets["derives_from"]))
    elif old := request.revises:
        request.source_ids = reaffirmation.current_sources(w, old, w.links_from([old.id], ["derives_from"]))
    derivation.apply_sources(w, request.row, w.rows(request.source_ids))


def take_over_links(w: Writer, request: WriteRequest) -> None:
    if old := request.revises:
        linking.connect(w, request.row, "supersedes", old, new=True)
        linking.rest_on(w, request.row, request.source_ids)
        _carry_links(w, old, request.row)


def _carry_links(w: Writer, old: RecordRow, row: RecordRow) -> None:
    """Copy the old version's citations to the new one and, if the state is unchanged, the links that justify it.

    If the record is a citation or a blob, also move the links that point to it.
    """
    kept = ["cites", "blob", *(JUSTIFYING if row.state == old.state else ())]
    for link in w.links_from([old.id], kept):
        for target in w.rows([link.target]):
            if link.relation != "cites" or target.kind == "citation":
                linking.rest_on(w, row, [target.id], relation=link.relation)
    for link in w.links_to([old.id], ["cites", "blob"]) if old.kind in ("citation", "blob") else ():
        for source in w.rows([link.source]):
            if w.caller.may("write", source.space) and w.sees(source):
                linking.disconnect(w, link)
                linking.connect(w, source, link.relation, row)
