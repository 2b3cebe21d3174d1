"""Staleness is worked out when a record is read, from its links, so there is no flag to fall out of step."""

import json
from collections import defaultdict
from dataclasses import dataclass, field

from remanent.kernel.anchors import Anchors
from remanent.model.callers import Caller
from remanent.model.efforts import label
from remanent.model.kinds import COMPACTION, KINDS
from remanent.model.relations import ENDING
from remanent.store import graph
from remanent.store.database import Transaction

ERASED = "erased"
ABSENT = "absent"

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

    pending = list(found.causes)
    while pending:
        target = pending.pop()
        for source, accepted in dependants[target]:
            inherited = {cause for cause in found.causes[target] - accepted if cause[0] not in ended[source]}
            if not inherited <= found.causes[source]:
                found.causes[source] |= inherited
                pending.append(source)
    return found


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
