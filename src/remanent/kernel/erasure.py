"""Erasing: rows, index and vectors go; the chain keeps only hashes, and tombstones keep the content from returning."""

from collections.abc import Sequence

from remanent.kernel import approvals, contradictions, quotas, regrounding, tombstones, traces
from remanent.kernel.approvals import Stored
from remanent.kernel.copies import Doomed
from remanent.kernel.reader import Reader
from remanent.kernel.writer import Writer
from remanent.model import spaces
from remanent.model.callers import CONSOLIDATION
from remanent.model.policy import DECISIONS
from remanent.model.relations import ENDING
from remanent.search import keywords
from remanent.store import agenda, letters, observations, selection, work
from remanent.store.rows import ActRow, LinkRow, RecordRow, TombstoneRow


def erase(w: Writer, doomed: Doomed, *, reground: bool) -> list[RecordRow]:
    """Erase records and every trace of their words. Returns the facts that were written anew from other turns."""
    rows = list(doomed.rows.values())
    linked = neighbours(w, doomed)
    plans = regrounding.plan(w, doomed) if reground else []
    opened = [row for row in rows if (row.kind, row.state, row.standing) == ("contradiction", "open", "live")]
    conflicts = [w.rows([str(row.fields.get(side)) for side in ("old", "new")]) for row in opened]
    _group_again(w, doomed)
    remove(w, rows)
    rewritten = regrounding.write(w, plans, doomed.rows)
    for sides in conflicts if reground else ():
        contradictions.close_gap(w.acting_as(CONSOLIDATION), sides, doomed.rows)
    # What was erased only to be written anew has no words of its own to seek.
    kept = {id for plan in plans for id in plan.old_ids}
    traces.clear_reasons(w, [row for row in rows if row.id not in kept], [*linked, *rewritten])
    return rewritten


def neighbours(r: Reader, doomed: Doomed) -> list[RecordRow]:
    """The records that stay, of those linked to the ones that go."""
    ids = list(doomed.rows)
    ends = r.tx.rows("SELECT source, target FROM links WHERE source IN ? OR target IN ?", [ids, ids])
    return r.rows(list({end for pair in ends for end in pair} - doomed.rows.keys()))


def remove(w: Writer, rows: list[RecordRow]) -> None:
    """Delete just these records, with their links, history and index entries, and leave tombstones."""
    ids = [row.id for row in rows]
    gone = set(ids)
    links = LinkRow.select(w.tx, "r.source IN ? OR r.target IN ?", [ids, ids])
    surviving = {row.id for row in w.rows([end for link in links for end in (link.source, link.target)])} - gone

    def holds_up_a_survivor(link: LinkRow) -> bool:
        """These links hold only opaque ids, and say why another record is stale or has ended."""
        return (
            link.source in surviving
            if link.relation == "derives_from"
            else link.relation in ENDING and link.target in surviving
        )

    w.changes.delete([link for link in links if not holds_up_a_survivor(link)])
    for link in filter(holds_up_a_survivor, links):
        w.changes.update(link, filed=None)  # no file will name the erased record, so the store keeps the link
    w.changes.delete(ActRow.select(w.tx, "r.record IN ?", [ids]))
    keywords.remove(w.tx, rows)
    work.drop(w.tx, rows)
    quotas.refund(w.tx, rows)
    letters.erase(w.tx, gone)
    approvals.drop_naming(w.tx, rows)
    observations.erase(w.tx, {row.n for row in rows})
    continued = {row.line for row in w.versions([row.line for row in rows]) if row.id not in gone}
    w.changes.delete(rows, alone={row.id for row in rows if row.line in continued})

    marks = {mark: row.chain for row in rows for mark in tombstones.all_marks(w.tx, row)}
    standing = tombstones.buried(w.tx, list(marks))
    w.changes.insert([TombstoneRow(chain=chain, id=mark) for mark, chain in marks.items() if mark not in standing])
    traces.clear_names(w, rows)
    traces.clear_refusals(w, gone)


def clear_decisions(w: Writer, scope: Sequence[str]) -> None:
    """When whole spaces are erased, so are the commands that were checked there and the requests that wait there."""
    where = selection.in_spaces(w.tx, scope).also("r.record IS NULL AND r.action IN ?", list(DECISIONS))
    w.changes.delete(ActRow.select(w.tx, where.sql, where.params))
    held = [
        request.id
        for request in Stored.select(w.tx, "1 = 1")
        if any(spaces.contains(erased, space) for erased in scope for space in request.spaces)
    ]
    w.tx.rows("DELETE FROM requests WHERE id IN ?", [held])


def _group_again(w: Writer, doomed: Doomed) -> None:
    """An episode goes with any of its turns. The next consolidation makes a new one of those that stay."""
    episodes = [row.id for row in doomed.rows.values() if row.kind == "episode" and row.id not in doomed.asked]
    turns = w.rows(
        [link.target for link in w.links("source", episodes, ["derives_from"]) if link.target not in doomed.rows]
    )
    for turn in turns:
        work.Queue(w.tx, turn.space).put("episodes", [turn], w.now)
    agenda.add_new(w.tx, [(turn.chain, turn.space) for turn in turns])
