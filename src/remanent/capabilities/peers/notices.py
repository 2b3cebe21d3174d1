"""Telling peers that a record is stale through a source that they do not have. A notice holds none of its words."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from remanent.core.call import Call
from remanent.core.provenance.staleness import Cause, Support
from remanent.core.reader import Reader
from remanent.model.callers import MAINTAINER, SYNC
from remanent.model.ids import derived_id
from remanent.model.text import canonical
from remanent.store import history
from remanent.store.database import Transaction
from remanent.store.rows import ActRow, PeerRow


def outstanding(r: Reader) -> list[ActRow]:
    """A notice for each shared record whose unshared sources stand otherwise than peers were last told."""
    circles = [{r.tx.chain(space) for space in json.loads(peer.spaces)} for peer in PeerRow.select(r.tx, "1 = 1")]
    chains = list({chain for circle in circles for chain in circle})
    unshared: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for link, chain, source, target, there, private, filed in r.tx.rows(
        f"SELECT l.id, l.chain, l.source, l.target, t.chain, t.private, t.filed FROM {r.tx.links} l"
        f" LEFT JOIN {r.tx.records} t ON t.id = l.target WHERE l.chain IN ? AND l.relation = 'derives_from'"
        " AND l.valid_until IS NULL AND (t.chain <> l.chain OR t.private = 1 OR t.filed IS NOT NULL"
        " OR (t.id IS NULL AND l.peer IS NULL)) ORDER BY l.id",
        [chains],
    ):
        if private or filed is not None or any(chain in circle and there not in circle for circle in circles):
            unshared[source].append((link, target))
    told = r.tx.column(f"SELECT record FROM acts WHERE action = '{history.SOURCE_CHANGED}' AND author = ?", [SYNC])
    rows = [
        row for row in r.rows(list({*unshared, *told})) if not row.private and row.filed is None and row.author != SYNC
    ]
    support = r.support([row.id for row in rows])
    noted = history.by_record(r.tx, [row.id for row in rows], history.NOTICES)
    notices = []
    for row in rows:
        causes = _hidden_causes(support, row.id, {target for _, target in unshared[row.id]})
        # Settling the record makes new links, so a second death of the same source is told again.
        news = canonical([causes, unshared[row.id] if causes else []])
        earlier = [act.id for act in noted[row.id] if act.action == history.SOURCE_CHANGED and act.author == SYNC]
        store = r.tx.meta["store"]
        if derived_id(store, row.id, news, str(len(earlier) - 1)) in earlier or not (causes or earlier):
            continue
        notices.append(
            ActRow(
                chain=row.chain,
                id=derived_id(store, row.id, news, str(len(earlier))),
                record=row.id,
                action=history.SOURCE_CHANGED,
                at=r.now,
                author=SYNC,
                state=causes[0][1] if causes else None,
                after=" ".join(act.id for act in history.latest(noted[row.id])),
            )
        )
    return notices


def _hidden_causes(support: Support, id: str, unshared: set[str]) -> list[Cause]:
    """Why a record is stale, less what a peer can see for itself through the sources that it has."""
    shared = {source for source in support.sources[id] if source not in unshared}
    seen = {cause for source in shared for cause in support.causes[source]}
    return sorted(cause for cause in support.causes[id] - seen if cause[0] not in shared) if unshared else []


def post(call: Call) -> None:
    """Journal the outstanding notices, so that the exchange which follows carries them."""
    call = replace(
        call.for_bookkeeping(), caller=replace(MAINTAINER, name=SYNC), operation="sync", governed=False, principal=None
    )
    with call.read() as r:
        chains = sorted({notice.chain for notice in outstanding(r)})
    if chains:
        with call.write() as w:
            for chain in chains:
                w.changes.lock(chain)
            w.changes.insert([notice for notice in outstanding(w) if notice.chain in chains])


def add_causes(tx: Transaction, ids: Sequence[str], found: Support) -> None:
    """A peer's notice stands for a source that this store lacks. It holds until its record is reaffirmed."""
    for id, noted in history.by_record(tx, ids, history.NOTICES).items():
        for act in history.latest(noted):
            is_news = act.state and all(act.state != fate for _, fate in found.causes[id])
            if act.action == history.SOURCE_CHANGED and act.author != SYNC and is_news:
                found.causes[id].add((act.id, str(act.state)))
                found.hidden.add(act.id)
