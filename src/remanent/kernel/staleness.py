"""Staleness is worked out when a record is read, from its links, so there is no flag to fall out of step."""

import json
from collections import defaultdict
from dataclasses import dataclass, field

from remanent.model.callers import Caller
from remanent.model.kinds import KINDS
from remanent.model.relations import ENDING
from remanent.store import graph
from remanent.store.database import Transaction

ERASED = "erased"

Cause = tuple[str, str]
"""A source's id, and what became of it."""


@dataclass
class Support:
    """What some records rest on, and which of it has died since."""

    sources: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    causes: dict[str, set[Cause]] = field(default_factory=lambda: defaultdict(set))
    hidden: set[str] = field(default_factory=set)
    """Sources that the caller may not read."""


def support(tx: Transaction, caller: Caller, ids: list[str]) -> Support:
    found = Support()
    links = graph.foundations(tx, ids)
    ended = defaultdict(set)
    for source, relation, target, *_ in links:
        if relation in ENDING:
            ended[source].add(target)

    dependants = defaultdict(list)
    for source, relation, target, was, was_state, waived, standing, state, kind, space, private, author in links:
        if relation != "derives_from":
            continue
        found.sources[source].append(target)
        if standing and not caller.sees(space, private, author):
            found.hidden.add(target)
        if target in ended[source]:  # no record is stale through a source that it replaces or invalidates
            continue
        dependants[target].append((source, {(id, fate) for id, fate in json.loads(waived or "[]")}))
        if (standing or ERASED) not in ("live", was):
            found.causes[source].add((target, standing or ERASED))
        elif standing and state != was_state and state in KINDS[kind].dead_states:
            found.causes[source].add((target, state))

    pending = list(found.causes)
    while pending:
        target = pending.pop()
        for source, accepted in dependants[target]:
            inherited = {cause for cause in found.causes[target] - accepted if cause[0] not in ended[source]}
            if not inherited <= found.causes[source]:
                found.causes[source] |= inherited
                pending.append(source)
    return found
