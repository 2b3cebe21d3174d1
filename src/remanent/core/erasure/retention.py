"""Erasing records that are past their kind's retention period, without making their dependants stale."""

from collections.abc import Iterator, Sequence

from remanent.core.erasure import removal, tombstones
from remanent.core.policy.policies import Level
from remanent.core.provenance import linking
from remanent.core.reader import Reader
from remanent.core.writing.writer import Writer
from remanent.model import times
from remanent.model.kinds import CONTAINERS, STRUCTURAL
from remanent.store import conditions
from remanent.store.database import Transaction
from remanent.store.rows import RecordRow

BATCH = 2000


def due(r: Reader, levels: Sequence[Level], spared: Sequence[str]) -> Iterator[RecordRow]:
    """Yield the records that are past their retention period, up to `BATCH` for each level and kind.

    Age counts from `at` or `created_at`, whichever is earlier. Records in a bound folder are left to Git.
    """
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
    """Return the tombstone mark which says that retention erased this record.

    If a peer later sends a fact that rests on the record, the mark shows that the source merely aged out.
    """
    return tx.keyed_hash("outlived", id).hex()


def erase(w: Writer, ids: list[str]) -> int:
    """Erase these records, and the episodes and summaries that only excerpt them. Return how many were erased."""
    expired = {row.id: row for row in w.lock_rows(w.rows(ids))}
    frontier = list(expired)
    while frontier:
        dependants = w.dependants(frontier)
        excerpts = {
            r.id: r for r in dependants if r.origin == "derived" and r.kind in STRUCTURAL and r.id not in expired
        }
        expired |= excerpts
        frontier = list(excerpts)
    links = [link for link in w.links_to(list(expired), ["derives_from"]) if link.source not in expired]
    causes = w.support([link.source for link in links]).causes if links else {}
    non_stale_links = [link for link in links if all(id != link.target for id, _ in causes[link.source])]
    for link in non_stale_links:
        linking.disconnect(w, link)
    removal.remove(w, list(expired.values()))
    tombstones.add(w, {mark_of(w.tx, row.id): row.chain for row in expired.values()})
    survivors = {row.id: row for row in w.rows([link.source for link in non_stale_links])}
    for link in non_stale_links:
        linking.rest_on(w, survivors[link.source], [link.target], waiving=False)
    w.add_chain_acts("retention", None, sorted({row.chain for row in expired.values()}))
    return len(expired)
