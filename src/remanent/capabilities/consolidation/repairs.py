"""Repairs to facts and contradictions, run when a store is upgraded from format 1."""

from collections import defaultdict

from remanent.capabilities.consolidation import agenda, contradictions
from remanent.capabilities.consolidation.comparing import HISTORY, is_compared
from remanent.capabilities.consolidation.work_queue import REREADING, Queue
from remanent.core.provenance import linking
from remanent.core.reader import Reader
from remanent.core.upgrade import Repair
from remanent.core.writing.writer import Writer
from remanent.model import fading
from remanent.model.callers import CONSOLIDATION
from remanent.model.kinds import TURN
from remanent.store import conditions
from remanent.store.rows import RecordRow


def _facts_that_do_not_fade(r: Reader) -> list[str]:
    condition = f"r.kind <> '{TURN}' AND r.kind = 'fact' AND r.origin = 'derived' AND r.fades_from IS NULL"
    return [row.id for row in RecordRow.select(r.tx, condition) if row.fades]


def _start_fading(w: Writer, ids: list[str]) -> None:
    """Start fading from now, because format 1 has already lowered the stored confidence for each past week."""
    for row in w.rows(ids):
        w.changes.update(row, fades_from=row.fades_from or w.now)


def _facts_that_expired_by_age(r: Reader) -> list[str]:
    condition = f"r.kind <> '{TURN}' AND r.kind = 'fact' AND r.expires_at IS NOT NULL AND r.confidence < 0.1"
    return [row.id for row in RecordRow.select(r.tx, condition) if row.fades]


def _revive(w: Writer, ids: list[str]) -> None:
    for row in w.rows(ids):
        w.changes.update(row, expires_at=None, confidence=fading.FLOOR)


def _consolidated_spaces(r: Reader) -> list[str]:
    return r.tx.column("SELECT space FROM cursors")


def _read_again(w: Writer, spaces: list[str]) -> None:
    """Queue the turns that no language model has read for the classifier, and what is known for comparing.

    An erased fact leaves no link to its turns. So where anything was erased, turns that gave a fact are not read again.
    """
    for space in spaces:
        chain = w.lock_space(space)
        has_erased = w.tx.value("SELECT 1 FROM tombstones WHERE chain = ? LIMIT 1", [chain])
        reasons = ["chatter", "no fact found by rules", "overdue: nothing answered for a week"]
        w.tx.rows(
            "UPDATE work SET status = 'received', reason = NULL, since = ?"
            " WHERE chain = ? AND space = ? AND stage = 'facts' AND status IN ? AND reason IN ?",
            [w.now, chain, space, ["gated_out", "distilled"], reasons + ["by rules"] * (not has_erased)],
        )
        w.tx.rows(
            f"INSERT INTO work SELECT chain, space, record, '{REREADING}', at, status, reason, 0, since FROM work"
            " WHERE chain = ? AND space = ? AND stage = 'facts' AND status = 'received' ON CONFLICT DO NOTHING",
            [chain, space],
        )
        known = conditions.in_spaces(w.tx, [space]).without_turns().also("r.space = ? AND r.standing = 'live'", space)
        Queue(w.tx, space).put(HISTORY, list(filter(is_compared, w.select(known))), w.now)
        agenda.add_new(w.tx, [(chain, space)])


def _open_contradictions(r: Reader) -> list[str]:
    return r.tx.column(
        f"SELECT id FROM {r.tx.records} r WHERE kind <> '{TURN}' AND kind = 'contradiction' AND state = 'open'"
    )


def _surplus_contradictions(r: Reader) -> list[str]:
    """Return the ids of redundant contradictions.

    Format 1 opened one between a new value and every earlier value. Only the one with the latest of those is kept.
    """
    opened = [row for row in r.rows(_open_contradictions(r)) if row.author == CONSOLIDATION and row.standing == "live"]
    sides = {row.id: row for row in r.rows([str(row.fields.get(side)) for row in opened for side in ("old", "new")])}
    by_new_side = defaultdict(list)
    for row in opened:
        old, new = (sides.get(str(row.fields.get(side))) for side in ("old", "new"))
        if old and new and old.subject and old.subject == new.subject and old.standing == "live":
            by_new_side[new.id].append((old.order, row.id))
    return [id for group in by_new_side.values() for _, id in sorted(group)[:-1]]


def _close(w: Writer, ids: list[str]) -> None:
    for row in (row for row in w.rows(ids) if row.state == "open"):
        contradictions.close(w, row)
        for link in w.links_from([str(row.fields["new"])], ["contradicts"]):
            if link.target == row.fields["old"]:
                linking.disconnect(w, link)


REPAIRS = (
    Repair(_facts_that_do_not_fade, _start_fading),
    Repair(_facts_that_expired_by_age, _revive),
    Repair(_consolidated_spaces, _read_again),
    Repair(_surplus_contradictions, _close),
    Repair(_open_contradictions, lambda w, ids: contradictions.review(w, w.rows(ids))),
)
