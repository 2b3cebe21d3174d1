"""Deleting records with their index entries and vectors.

The journal keeps only hashes of them, and tombstones stop their content from being stored again.
"""

from collections.abc import Sequence
from contextlib import ExitStack

from remanent.core.erasure import tombstones, traces
from remanent.core.erasure.copies import Erasure
from remanent.core.policy import approvals, quotas
from remanent.core.policy.approvals import StoredRequest
from remanent.core.reader import Reader
from remanent.core.writing.writer import Writer
from remanent.model import spaces
from remanent.model.policy import DECISIONS
from remanent.model.relations import ENDING
from remanent.search.index import keywords
from remanent.store import conditions
from remanent.store.rows import ActRow, LinkRow, RecordRow


def erase(w: Writer, erasure: Erasure) -> None:
    """Erase records and every trace of their words."""
    rows, linked = list(erasure.rows.values()), neighbours(w, erasure)
    with ExitStack() as stack:
        for capability in w.capabilities:
            stack.enter_context(capability.erasing(w, erasure))
        remove(w, rows)
    traces.clear_reasons(w, [row for row in rows if row.id not in erasure.replaced], [*linked, *erasure.rewritten])


def neighbours(r: Reader, erasure: Erasure) -> list[RecordRow]:
    """Return the surviving records that are linked to those being erased."""
    ids = list(erasure.rows)
    ends = r.tx.rows(f"SELECT source, target FROM {r.tx.links} l WHERE source IN ? OR target IN ?", [ids, ids])
    return r.rows(list({end for pair in ends for end in pair} - erasure.rows.keys()))


def remove(w: Writer, rows: list[RecordRow]) -> None:
    """Delete just these records, with their links, history and index entries, and leave tombstones."""
    ids = [row.id for row in rows]
    gone = set(ids)
    links = LinkRow.select(w.tx, "r.source IN ? OR r.target IN ?", [ids, ids])
    surviving = {row.id for row in w.rows([end for link in links for end in (link.source, link.target)])} - gone

    def explains_a_survivor(link: LinkRow) -> bool:
        """Return whether a link explains why a surviving record is stale or has ended. It holds only opaque ids."""
        return (
            link.source in surviving
            if link.relation == "derives_from"
            else link.relation in ENDING and link.target in surviving
        )

    w.changes.delete([link for link in links if not explains_a_survivor(link)])
    for link in filter(explains_a_survivor, links):
        w.changes.update(link, filed=None)  # no file will name the erased record, so the store keeps the link
    w.changes.delete(ActRow.select(w.tx, "r.record IN ?", [ids]))
    keywords.remove(w.tx, rows)
    quotas.refund(w.tx, rows)
    approvals.fail_requests_naming(w.tx, rows)
    continued = {row.line for row in w.versions([row.line for row in rows]) if row.id not in gone}
    w.changes.delete(rows, alone={row.id for row in rows if row.line in continued})

    tombstones.add(w, {mark: row.chain for row in rows for mark in tombstones.all_marks(w.tx, row)})
    tombstones.add(w, {tombstones.alone_mark(w.tx, row.id): row.chain for row in rows if row.id in continued})
    for capability in w.capabilities:
        capability.on_erase(w, rows)
    traces.clear_refusals(w, gone)


def clear_decisions(w: Writer, scope: Sequence[str]) -> None:
    """Delete the logged decisions, such as checked commands, and the approval requests of spaces erased in full."""
    where = conditions.in_spaces(w.tx, scope).also("r.record IS NULL AND r.action IN ?", [*DECISIONS, "token"])
    w.changes.delete(ActRow.select(w.tx, where.sql, where.params))
    held = [
        request.id
        for request in StoredRequest.select(w.tx, "1 = 1")
        if any(spaces.contains(erased, space) for erased in scope for space in request.spaces)
    ]
    w.tx.rows("DELETE FROM requests WHERE id IN ?", [held])
    usage = [
        used for used in w.tx.column("SELECT DISTINCT space FROM usage") if spaces.overlap([used], scope) == (used,)
    ]
    w.tx.rows("DELETE FROM usage WHERE space IN ?", [usage])
