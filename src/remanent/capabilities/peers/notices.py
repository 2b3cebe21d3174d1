"""Notices: acts that tell peers that a record is stale because of a source that they do not have.

A notice holds none of the source's text.
"""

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
    """Return a new notice for each shared record whose unshared sources have changed since peers were last told."""
    chains_by_peer = [
        {r.tx.chain(space) for space in json.loads(peer.spaces)} for peer in PeerRow.select(r.tx, "1 = 1")
    ]
    chains = list({chain for shared in chains_by_peer for chain in shared})
    unshared: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for link, chain, source, target, target_chain, private, filed in r.tx.rows(
        f"SELECT l.id, l.chain, l.source, l.target, t.chain, t.private, t.filed FROM {r.tx.links} l"
        f" LEFT JOIN {r.tx.records} t ON t.id = l.target WHERE l.chain IN ? AND l.relation = 'derives_from'"
        " AND l.valid_until IS NULL AND (t.chain <> l.chain OR t.private = 1 OR t.filed IS NOT NULL"
        " OR (t.id IS NULL AND l.peer IS NULL)) ORDER BY l.id",
        [chains],
    ):
        if (
            private
            or filed is not None
            or any(chain in shared and target_chain not in shared for shared in chains_by_peer)
        ):
            unshared[source].append((link, target))
    notified = r.tx.column(f"SELECT record FROM acts WHERE action = '{history.SOURCE_CHANGED}' AND author = ?", [SYNC])
    rows = [
        row
        for row in r.rows(list({*unshared, *notified}))
        if not row.private and row.filed is None and row.author != SYNC
    ]
    support = r.support([row.id for row in rows])
    noted = history.by_record(r.tx, [row.id for row in rows], history.NOTICES)
    notices = []
    for row in rows:
        causes = _hidden_causes(support, row.id, {target for _, target in unshared[row.id]})
        # Include the link ids. Revising or reaffirming the record makes new links, so if the same source then dies
        # again, peers get a new notice.
        fingerprint = canonical([causes, unshared[row.id] if causes else []])
        earlier = [act.id for act in noted[row.id] if act.action == history.SOURCE_CHANGED and act.author == SYNC]
        store = r.tx.meta["store"]
        if derived_id(store, row.id, fingerprint, str(len(earlier) - 1)) in earlier or not (causes or earlier):
            continue
        notices.append(
            ActRow(
                chain=row.chain,
                id=derived_id(store, row.id, fingerprint, str(len(earlier))),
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
    """Return the causes of a record's staleness, except those that a peer can work out from the shared sources."""
    shared = {source for source in support.sources[id] if source not in unshared}
    seen = {cause for source in shared for cause in support.causes[source]}
    return sorted(cause for cause in support.causes[id] - seen if cause[0] not in shared) if unshared else []


def post(call: Call) -> None:
    """Journal the outstanding notices, so that the next exchange sends them."""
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
    """Add a cause of staleness to `found` for each current notice from a peer.

    The notice takes the place of a source that this store lacks. It applies until the record is reaffirmed or a later
    notice replaces it.
    """
    for id, noted in history.by_record(tx, ids, history.NOTICES).items():
        for act in history.latest(noted):
            is_new_cause = act.state and all(act.state != fate for _, fate in found.causes[id])
            if act.action == history.SOURCE_CHANGED and act.author != SYNC and is_new_cause:
                found.causes[id].add((act.id, str(act.state)))
                found.hidden.add(act.id)
