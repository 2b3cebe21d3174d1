"""Staleness is worked out when a record is read, from its links, so there is no flag to fall out of step."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from remanent.kernel.anchors import Anchors
from remanent.model.callers import SYNC, Caller
from remanent.model.efforts import label
from remanent.model.kinds import COMPACTION, KINDS
from remanent.model.relations import ENDING
from remanent.model.spaces import ROOT
from remanent.store import acts, graph
from remanent.store.database import Transaction
from remanent.store.rows import RecordRow

PEERED = "peers"
"""In `meta` once a peer has been enrolled."""
ERASED = "erased"
ABSENT = "absent"

CURRENT = "current"
"""In a link's `waived`, in place of a fate: its author accepted a supersession, knowing this version as the newest."""

Cause = tuple[str, str]
"""A source's id, and what became of it."""


@dataclass
class Support:
    """What some records rest on, and which of it has died since."""

    sources: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    causes: dict[str, set[Cause]] = field(default_factory=lambda: defaultdict(set))
    hidden: set[str] = field(default_factory=set)
    """Sources that the caller may not read."""


def support(tx: Transaction, caller: Caller, ids: list[str], anchors: Anchors | None = None) -> Support:
    found = Support()
    links = graph.foundations(tx, ids)
    ended = defaultdict(set)
    for link in links:
        if link.relation in ENDING:
            ended[link.source].add(link.target)
    links = [link for link in links if link.relation == "derives_from" or link.relation == "cites"]
    citations = [link.target for link in links if link.kind == "citation" and link.standing == "live"]
    rotten = anchors.fates(tx, citations) if anchors and citations else {}
    absent = _absent(tx, [link.target for link in links if link.standing is None])

    _add_later_changes(tx, caller, links, found)

    dependants = defaultdict(list)
    for link in links:
        source, target = link.source, link.target
        accepted = {(id, fate) for id, fate in json.loads(link.waived or "[]")}
        if link.standing and not caller.sees(link.space, link.private, link.author):
            found.hidden.add(target)
        if target in rotten and (target, rotten[target]) not in accepted:
            found.causes[source].add((target, rotten[target]))
        if link.relation != "derives_from":
            continue
        found.sources[source] += [target] * (target not in found.sources[source][-1:])  # two peers may each link them
        if target in ended[source]:  # no record is stale through a source that it replaces or invalidates
            continue
        dependants[target].append((source, accepted))
        if fate := _fate(link, ABSENT if target in absent else ERASED):
            found.causes[source].add((target, fate))

    if PEERED in tx.meta:
        _add_notices_from_peers(tx, list({*ids, *dependants}), found)

    pending = list(found.causes)
    while pending:
        target = pending.pop()
        for source, accepted in dependants[target]:
            inherited = {cause for cause in found.causes[target] - accepted if cause[0] not in ended[source]}
            if not inherited <= found.causes[source]:
                found.causes[source] |= inherited
                pending.append(source)
    return found


def suspects(tx: Transaction, scope: Sequence[str]) -> list[str]:
    """Every record in these spaces that `support` could find stale, and some more, from one pass over the links.

    A source in another chain is suspected unseen, so that no other tenant's links need be followed.
    """
    chains = [] if ROOT in scope else [[tx.chain(space) for space in scope]]
    noticed = f" UNION SELECT record FROM acts WHERE action = '{acts.SOURCE_CHANGED}'" if PEERED in tx.meta else ""
    return tx.column(
        "WITH RECURSIVE suspect (id) AS (SELECT l.source FROM links l LEFT JOIN records t ON t.id = l.target"
        f" WHERE {'l.chain IN ? AND ' if chains else ''}l.relation IN ('derives_from', 'cites')"
        " AND l.valid_until IS NULL AND (t.id IS NULL OR t.chain <> l.chain OR t.kind = 'citation'"
        " OR t.standing <> 'live' OR l.target_standing <> 'live'"
        " OR coalesce(t.state, '') <> coalesce(l.target_state, ''))"
        f"{noticed}"
        " UNION SELECT l.source FROM suspect JOIN links l ON l.target = suspect.id"
        " WHERE l.relation = 'derives_from' AND l.valid_until IS NULL) SELECT id FROM suspect",
        chains,
    )


def fate_of(row: RecordRow) -> str | None:
    """How a record has died, if it has."""
    if row.standing != "live":
        return row.standing
    return row.state if row.state in KINDS[row.kind].dead_states else None


def _add_later_changes(tx: Transaction, caller: Caller, links: list[graph.Foundation], found: Support) -> None:
    """Accepting that a source was superseded does not accept what later becomes of its successor."""
    waivers = [(link.source, json.loads(link.waived)) for link in links if link.waived]
    watched = [(source, id, waived) for source, waived in waivers for id, fate in waived if fate == CURRENT]
    if not watched:
        return
    rows = {row.id: row for row in RecordRow.select(tx, "r.id IN ?", [[id for _, id, _ in watched]])}
    for source, id, waived in watched:
        if (row := rows.get(id)) and (fate := fate_of(row)) and [id, fate] not in waived:
            found.causes[source].add((id, fate))
            found.hidden |= set() if caller.sees(row.space, row.private, row.author) else {id}


def _add_notices_from_peers(tx: Transaction, ids: list[str], found: Support) -> None:
    """A peer's notice stands for a source that this store lacks. It holds until its record is reaffirmed."""
    for id, noted in acts.by_record(tx, ids, acts.NOTICES).items():
        for act in acts.latest(noted):
            is_news = act.state and all(act.state != fate for _, fate in found.causes[id])
            if act.action == acts.SOURCE_CHANGED and act.author != SYNC and is_news:
                found.causes[id].add((act.id, str(act.state)))
                found.hidden.add(act.id)


def _fate(link: graph.Foundation, missing: str) -> str | None:
    """What has become of a source since the link was made, if that matters. To a compaction, any change does."""
    if link.standing is None:
        return missing if link.was != ERASED else None
    if link.source_kind == COMPACTION:
        now = label(link.standing, link.state if link.was_state or link.was != "live" else None)
        return now if now != label(link.was or "live", link.was_state) else None
    if link.standing not in ("live", link.was):
        return link.standing
    return link.state if link.state != link.was_state and link.state in KINDS[link.kind].dead_states else None


def _absent(tx: Transaction, missing: list[str]) -> list[str]:
    """Those that are stored, though not in this checkout."""
    if not (missing and tx.view):
        return []
    with tx.whole():
        return tx.column("SELECT id FROM records WHERE id IN ?", [missing])
