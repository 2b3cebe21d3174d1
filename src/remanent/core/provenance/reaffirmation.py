"""Settling a stale record by revising or reaffirming it: choosing its new sources, and keeping its waivers current.

A settled record's links say which dead sources it has accepted. If a source dies later, or dies a second time, the
record is stale again.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from remanent.core.provenance import derivation, linking
from remanent.core.provenance.staleness import Cause
from remanent.core.writing.writer import Writer
from remanent.model.ids import new_id
from remanent.model.kinds import KINDS
from remanent.model.relations import ENDING, RELATIONS
from remanent.store import graph
from remanent.store.rows import LinkRow, RecordRow, new_salt, pack


def current_sources(w: Writer, row: RecordRow, links: Sequence[LinkRow]) -> list[str]:
    """Return the targets of a record's links, replacing each superseded one with its newest version."""
    ended = {link.target for link in w.links_from([row.id], ENDING)}
    targets = {target.id: target for target in w.rows([link.target for link in links])}
    sources = []
    for link in links:
        old = targets.get(link.target) or _as_in_this_checkout(w, link.target)
        was_chosen_dead = link.target_standing == "superseded" and not link.waived
        head = w.head(old) if old and w.sees(old) and old.id not in ended and not was_chosen_dead else None
        sources.append(head.id if head and head.id != link.target and may_rest_on(w, row, head) else link.target)
    return list(dict.fromkeys(sources))


def _as_in_this_checkout(w: Writer, id: str) -> RecordRow | None:
    """Return this checkout's version of a record. Editing a file by hand replaces its record without a link."""
    with w.tx.all_checkouts():
        lines = [row.line for row in w.rows([id])]
    return next(reversed(w.versions(lines)), None) if lines else None


def reaffirm(w: Writer, row: RecordRow) -> None:
    causes = {id for id, _ in w.support([row.id]).causes[row.id]}
    links = w.links_from([row.id], ["derives_from"])
    cited = [link for link in w.links_from([row.id], ["cites"]) if link.target in causes]
    for link in (*links, *cited):
        linking.disconnect(w, link)
    linking.rest_on(w, row, current_sources(w, row, links))
    linking.rest_on(w, row, [link.target for link in cited], relation="cites")


def end_outdated_acceptances(w: Writer) -> None:
    """When a dead source is revived, stop links from accepting its death, so that a second death causes staleness."""
    unended = [
        row.target
        for row, status in w.changes.updated
        if isinstance(row, LinkRow) and row.relation in ENDING and "valid_until" in status
    ]
    revived = [
        row.id
        for row, status in w.changes.updated
        if isinstance(row, RecordRow)
        and (status.get("retracted", "") is None or (status.get("state") == "proposed" and KINDS[row.kind].dead_states))
    ]
    for source in w.rows([*unended, *revived]):
        current_fates = {
            source.standing,
            source.state,
            *(RELATIONS[k.relation].ends for k in w.links_to([source.id], ENDING)),
        }
        undone_fates = {"retracted", "superseded", "invalidated", *KINDS[source.kind].dead_states} - current_fates
        for link in graph.waiving_links(w.tx, graph.ancestors(w.tx, source.id)):
            drop_acceptances(w, link, {(source.id, fate) for fate in undone_fates})


def follow_undone_supersessions(w: Writer) -> None:
    """When a supersession is undone, link the old source again to the records that had moved to its successor.

    Those records then rest on both.
    """
    for undone, status in list(w.changes.updated):
        if not (isinstance(undone, LinkRow) and undone.relation == "supersedes" and status.get("valid_until")):
            continue
        earlier = LinkRow.select(w.tx, "r.target = ? AND r.relation = 'derives_from'", [undone.target])
        lines = {row.line for row in w.rows([link.source for link in earlier])}
        resting = {link.source for link in earlier if link.valid_until is None}
        for source in w.rows([undone.target]):
            for row in w.lock_rows(w.dependants([undone.source])):
                if row.line in lines and row.id not in resting and may_rest_on(w, row, source):
                    linking.rest_on(w.acting_as(row.author), row, [source.id], waiving=False)


def drop_acceptances(w: Writer, link: LinkRow, deaths: set[Cause]) -> None:
    """Replace a link with one that no longer accepts these deaths, if it accepts any."""
    waived = {(id, fate) for id, fate in json.loads(link.waived or "[]")}
    changes: dict[str, Any] = {"waived": pack(sorted(waived - deaths))} if waived & deaths else {}
    # A snapshot is stale whenever its source differs from what it summarised, even if the source was revived.
    if any(not KINDS[row.kind].snapshot for row in w.rows([link.source])):
        changes |= {"target_standing": "live"} if (link.target, link.target_standing) in deaths else {}
        changes |= {"target_state": None} if (link.target, link.target_state) in deaths else {}
    if changes:
        relink(w, link, **changes)


def relink(w: Writer, link: LinkRow, **changes: Any) -> None:
    """End a link, and insert a copy with these changes and the same author."""
    w.changes.insert([replace(link, id=new_id(), salt=new_salt(), valid_from=w.now, filed=None, peer=None, **changes)])
    linking.disconnect(w, link)


def may_rest_on(w: Writer, row: RecordRow, head: RecordRow) -> bool:
    """Return whether `row` can rest on `head` without forming a cycle or exposing `head` to more readers."""
    if head.line == row.line or graph.reaches(w.tx, head.id, "derives_from", row.id):
        return False
    return not KINDS[row.kind].confined or bool(row.private) or derivation.is_as_restricted(row.space, head)
