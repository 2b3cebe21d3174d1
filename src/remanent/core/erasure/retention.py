"""Erasing records that have outlived their kind's retention. What was drawn from them stays, unflagged."""

from collections.abc import Iterator, Sequence

from remanent.core.erasure import removal
from remanent.core.policy.policies import Level
from remanent.core.provenance import linking
from remanent.core.reader import Reader
from remanent.core.writing.writer import Writer
from remanent.model import times
from remanent.model.kinds import CONTAINERS, STRUCTURAL
from remanent.store import conditions
from remanent.store.database import Transaction
from remanent.store.rows import RecordRow, TombstoneRow

BATCH = 2000


def due(r: Reader, levels: Sequence[Level], spared: Sequence[str]) -> Iterator[RecordRow]:
    """Age counts from when a thing happened or was stored, whichever is earlier. A bound folder's records are Git's."""
    for level in levels:
        where = conditions.in_spaces(r.tx, [level.space]).also("r.filed IS NULL AND NOT r.kind IN ?", CONTAINERS)
        where = where.also("NOT r.space IN ?", list(spared))
        for kind, days in level.policy.retention.items():
            before = r.now - int(days * times.DAY)
            yield from RecordRow.select(
                r.tx,
                f"{where.sql} AND r.kind = ? AND (r.at < ? OR r.created_at < ?) LIMIT {BATCH}",
                [*where.params, kind, before, before],
            )


def mark_of(tx: Transaction, id: str) -> str:
    """By which a peer's later fact is known to rest on something that only grew old."""
    return tx.keyed("outlived", id).hex()


def erase(w: Writer, ids: list[str]) -> int:
    """With the episodes and summaries that are only excerpts of them. Returns how many went."""
    expired = {row.id: row for row in w.lock_rows(w.rows(ids))}
    fresh = list(expired)
    while fresh:
        resting = w.dependants(fresh)
        excerpts = {r.id: r for r in resting if r.origin == "derived" and r.kind in STRUCTURAL and r.id not in expired}
        expired |= excerpts
        fresh = list(excerpts)
    links = [link for link in w.links_to(list(expired), ["derives_from"]) if link.source not in expired]
    causes = w.support([link.source for link in links]).causes if links else {}
    sound = [link for link in links if all(id != link.target for id, _ in causes[link.source])]
    for link in sound:
        linking.disconnect(w, link)
    removal.remove(w, list(expired.values()))
    w.changes.insert([TombstoneRow(chain=row.chain, id=mark_of(w.tx, row.id)) for row in expired.values()])
    survivors = {row.id: row for row in w.rows([link.source for link in sound])}
    for link in sound:
        linking.rest_on(w, survivors[link.source], [link.target], waiving=False)
    w.add_chain_acts("retention", None, sorted({row.chain for row in expired.values()}))
    return len(expired)
