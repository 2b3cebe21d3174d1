"""Making bundles of a store's own events."""

import json
from collections.abc import Mapping
from typing import IO, Any

from remanent.capabilities.peers import bundles
from remanent.capabilities.peers.bundles import Bundle, Event
from remanent.core.reader import Reader
from remanent.model import spaces
from remanent.model.callers import SYNC
from remanent.store import journal
from remanent.store.head_bounds import Head
from remanent.store.keys import SigningKey
from remanent.store.rows import ActRow, LinkRow, RecordRow

UNSHARED = ("maintain",)
"""Operations whose changes peers do not apply. Each store has its own retention, so those erasures stay local."""

_MOST_EVENTS_PER_SPACE = 200
_BUNDLE_BYTES = 4 << 20

Have = Mapping[str, Mapping[str, tuple[int, str]]]


def page(r: Reader, after: dict[str, Head], have: Have) -> Bundle:
    """Bundle each space's next events after its head in `after`, and advance `after` past them.

    The reader must see the rows of all checkouts.
    """
    bundle = Bundle(device=r.tx.meta["store"], signers=[], events={}, have={k: dict(v) for k, v in have.items()})
    signers, bytes_left = set(), _BUNDLE_BYTES
    for space, head in after.items():
        chain = r.tx.chain(space)
        if head.seq and not journal.reaches(r.tx, chain, head):
            bundle.restarted, after[space] = [*bundle.restarted, space], journal.START
        found = r.tx.rows(
            "SELECT seq, hash, signer, signature, body FROM events WHERE chain = ? AND seq > ? ORDER BY seq LIMIT ?",
            [chain, after[space].seq, _MOST_EVENTS_PER_SPACE],
        )
        for seq, hash, signer, signature, body in found:
            if bytes_left <= 0:
                break
            event = _with_rows(r, body, signature, list(after))
            bundle.events.setdefault(space, []).append(event)
            signers.add(signer)
            after[space], bytes_left = Head(seq, hash), bytes_left - len(event.model_dump_json())
        bundle.more |= after[space] != journal.head_of(r.tx, chain)
    bundle.signers = [
        bytes(key).hex() for key in r.tx.column("SELECT public_key FROM signers WHERE id IN ?", [list(signers)])
    ]
    return bundle


def write_all(r: Reader, key: SigningKey, file: IO[str], after: dict[str, Head], have: Have) -> int:
    """Write all events past `after` to a file, as signed bundles, and return the number of events."""
    sent = 0
    while True:
        bundle = page(r, after, have)
        print(bundles.seal(bundle, key.public, key.sign), file=file)
        sent += sum(map(len, bundle.events.values()))
        if not bundle.more:
            return sent


def _with_rows(r: Reader, body: str, signature: bytes, shared: list[str]) -> Event:
    """Build an event for sending, with the content of the rows that it wrote.

    Private records and the records of bound folders are withheld. So are disputes, which each store finds by itself.
    """
    event = json.loads(body)
    entries = [entry for entry in event["changes"] if "table" in entry and event["operation"] not in UNSHARED]
    chain = int(event["chain"], 16)

    def ids(table: str) -> list[str]:
        return [entry["id"] for entry in entries if entry["table"] == table]

    links = LinkRow.select(r.tx, "r.chain = ? AND r.id IN ? AND r.filed IS NULL", [chain, ids("links")])
    acts = ActRow.select(r.tx, "r.chain = ? AND r.id IN ?", [chain, ids("acts")])
    named = {
        *(end for link in links for end in (link.source, link.target)),
        *(act.record for act in acts if act.record),
    }
    records = {row.id: row for row in r.rows(list({*ids("records"), *named}))}
    withheld = {
        id for id, row in records.items() if row.private or row.filed is not None or spaces.top(row.space) not in shared
    }
    lacking = {id for id in named if id not in records or records[id].author == SYNC}

    rows: dict[str, RecordRow | LinkRow | ActRow] = {
        id: row for id, row in records.items() if id not in withheld and row.author != SYNC
    }
    for link in links:
        has_lapsed = link.valid_until is not None and link.target not in records
        if withheld.isdisjoint((link.source, link.target)) and link.author != SYNC and not has_lapsed:
            rows[link.id] = link
    rows |= {act.id: act for act in acts if act.record and act.record not in withheld}
    # A row that was redacted later no longer matches this event's hash. It is sent with the event that redacted it.
    redacted = {e["id"] for e in entries if e["id"] in rows and e.get("hash") not in (None, rows[e["id"]].digest())}
    rows = {id: row for id, row in rows.items() if id not in redacted}
    content: dict[str, dict[str, Any]] = {}
    for entry in (entry for entry in entries if entry["id"] in rows):
        row = rows[entry["id"]]
        ends = {"source": row.source, "target": row.target} if isinstance(row, LinkRow) else {}
        content[row.id] = row.content() if "hash" in entry else content.get(row.id, ends)
    return Event(body=body, signature=bytes(signature).hex(), rows=content, lacking=sorted(lacking))
