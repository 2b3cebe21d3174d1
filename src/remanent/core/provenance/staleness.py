"""Computing staleness from a record's links when it is read, so that there is no stored flag to go out of date."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from remanent.model.callers import Caller
from remanent.model.efforts import label
from remanent.model.kinds import KINDS
from remanent.model.relations import ENDING
from remanent.model.spaces import ROOT
from remanent.store import graph
from remanent.store.database import Transaction
from remanent.store.rows import RecordRow

if TYPE_CHECKING:
    from remanent.core.reader import Reader

ERASED = "erased"
ABSENT = "absent"

CURRENT = "current"
"""Used instead of a fate in a link's `waived`: this was the newest version when the author accepted a supersession."""

Cause = tuple[str, str]
"""A dead source's id and its fate."""


@dataclass
class Support:
    """The sources of some records, and the causes of their staleness, both by record id."""

    sources: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    causes: dict[str, set[Cause]] = field(default_factory=lambda: defaultdict(set))
    hidden: set[str] = field(default_factory=set)
    """Sources that the caller may not read."""


def support(r: "Reader", ids: list[str]) -> Support:
    """Find the sources of these records, and the dead sources at any depth that make them stale."""
    tx, caller, found = r.tx, r.caller, Support()
    links = graph.source_links(tx, ids)
    ended = defaultdict(set)
    for link in links:
        if link.relation in ENDING:
            ended[link.source].add(link.target)
    links = [link for link in links if link.relation == "derives_from" or link.relation == "cites"]
    outside = fates_outside(r, {link.target: link.kind for link in links if link.standing == "live"})
    absent = _absent(tx, [link.target for link in links if link.standing is None])

    _add_later_changes(tx, caller, links, found)

    dependants = defaultdict(list)
    for link in links:
        source, target = link.source, link.target
        accepted = {(id, fate) for id, fate in json.loads(link.waived or "[]")}
        if link.standing and not caller.sees(link.space, link.private, link.author):
            found.hidden.add(target)
        if target in outside and (target, outside[target]) not in accepted:
            found.causes[source].add((target, outside[target]))
        if link.relation != "derives_from":
            continue
        found.sources[source] += [target] * (
            target not in found.sources[source][-1:]
        )  # two peers may add the same link
        if target in ended[source]:  # no record is stale through a source that it replaces or invalidates
            continue
        dependants[target].append((source, accepted))
        if fate := _fate(link, ABSENT if target in absent else ERASED):
            found.causes[source].add((target, fate))

    reached = list({*ids, *dependants})
    for capability in r.capabilities:
        capability.add_stale_causes(r, reached, found)
    pending = list(found.causes)
    while pending:
        target = pending.pop()
        for source, accepted in dependants[target]:
            inherited = {cause for cause in found.causes[target] - accepted if cause[0] not in ended[source]}
            if not inherited <= found.causes[source]:
                found.causes[source] |= inherited
                pending.append(source)
    return found


def fates_outside(r: "Reader", kinds: Mapping[str, str]) -> dict[str, str]:
    """Given sources' kinds by id, return the fate of each that is dead for a reason outside the store."""
    return {id: fate for c in r.capabilities for id, fate in c.source_fates(r, kinds).items()} if kinds else {}


def suspects(r: "Reader", scope: Sequence[str]) -> list[str]:
    """Return a superset of the ids in these spaces that `support` would find stale, from one pass over the links.

    A record with a source in another chain is included unchecked, to avoid following another tenant's links.
    """
    tx, others = r.tx, [id for capability in r.capabilities for id in capability.stale_suspects(r)]
    chains = [] if ROOT in scope else [[tx.chain(space) for space in scope]]
    return tx.column(
        f"WITH RECURSIVE suspect (id) AS (SELECT l.source FROM {tx.links} l LEFT JOIN {tx.records} t ON t.id = l.target"
        f" WHERE {'l.chain IN ? AND ' if chains else ''}l.relation IN ('derives_from', 'cites')"
        " AND l.valid_until IS NULL AND (t.id IS NULL OR t.chain <> l.chain OR t.kind = 'citation'"
        " OR t.standing <> 'live' OR l.target_standing <> 'live'"
        " OR coalesce(t.state, '') <> coalesce(l.target_state, ''))"
        f" UNION SELECT r.id FROM {tx.records} r WHERE r.id IN ?"
        f" UNION SELECT l.source FROM suspect JOIN {tx.links} l ON l.target = suspect.id"
        " WHERE l.relation = 'derives_from' AND l.valid_until IS NULL) SELECT id FROM suspect",
        [*chains, others],
    )


def fate_of(row: RecordRow) -> str | None:
    """Return a record's fate, or None if it is not dead."""
    if row.standing != "live":
        return row.standing
    return row.state if row.state in KINDS[row.kind].dead_states else None


def _add_later_changes(tx: Transaction, caller: Caller, links: list[graph.SourceLink], found: Support) -> None:
    """Add a cause for each successor that has died since a link accepted the supersession."""
    waivers = [(link.source, json.loads(link.waived)) for link in links if link.waived]
    watched = [(source, id, waived) for source, waived in waivers for id, fate in waived if fate == CURRENT]
    if not watched:
        return
    rows = {row.id: row for row in RecordRow.select(tx, "r.id IN ?", [[id for _, id, _ in watched]])}
    for source, id, waived in watched:
        if (row := rows.get(id)) and (fate := fate_of(row)) and [id, fate] not in waived:
            found.causes[source].add((id, fate))
            found.hidden |= set() if caller.sees(row.space, row.private, row.author) else {id}


def _fate(link: graph.SourceLink, missing: str) -> str | None:
    """Return the source's fate if it has died since the link was made. For a snapshot, any change counts."""
    if link.standing is None:
        return missing if link.was != ERASED else None
    if KINDS[link.source_kind].snapshot:
        now = label(link.standing, link.state if link.was_state or link.was != "live" else None)
        return now if now != label(link.was or "live", link.was_state) else None
    if link.standing not in ("live", link.was):
        return link.standing
    return link.state if link.state != link.was_state and link.state in KINDS[link.kind].dead_states else None


def _absent(tx: Transaction, missing: list[str]) -> list[str]:
    """Return those of the missing ids that are stored, but not in this checkout."""
    if not (missing and tx.view):
        return []
    with tx.all_checkouts():
        return tx.column(f"SELECT id FROM {tx.records} r WHERE id IN ?", [missing])
