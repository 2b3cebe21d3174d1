"""Carrying out again the erasures and revocations that a store has lost by being set back."""

import json
from collections import Counter

from remanent.core.erasure import copies, principals, removal, retention, tombstones
from remanent.core.writing.writer import Writer
from remanent.model import spaces
from remanent.store.removals import Marks, token_mark
from remanent.store.rows import RecordRow, TokenRow


def reapply(w: Writer, known: Marks) -> Counter[str]:
    """Apply each mark that the store has no tombstone for. Return how many records and tokens that removed."""
    present = set(w.tx.column("SELECT id FROM tombstones"))
    marks = {mark: chain for mark, chain in known.items() if mark not in present}
    tombstones.add(w, marks)  # first, so that nothing that is rewritten brings back what they mark
    counts = Counter(records=_erase(w, marks))
    tokens = TokenRow.select(w.tx, "1 = 1")
    gone = [token for token in tokens if token_mark(token.id, "gone") in marks]
    counts["tokens"] = len(principals.remove(w, gone).tokens)
    by_id = {token.id: token for token in tokens if token not in gone}
    for _, id, fate, at in (mark.split() for mark in marks if mark.startswith("token ")):
        if token := by_id.get(id):
            end = min(int(at), token.expires_at or int(at))
            status = {"revoked_at": token.revoked_at or w.now} if fate == "revoked" else {"expires_at": end}
            counts["tokens"] += w.changes.update(token, **status)
    for name in w.tx.column("SELECT name FROM actors"):
        if tombstones.principal_mark(w.tx, name) in marks:
            principals.remove(w, [], name)
    _clear_spaces(w, marks)
    return counts


def _erase(w: Writer, marks: Marks) -> int:
    ids = w.tx.column(f"SELECT id FROM {w.tx.records} r WHERE chain IN ?", [list(set(marks.values()))])
    ids = [id for id in ids if tombstones.id_mark(w.tx, id) in marks]
    outlived = retention.erase(w, [id for id in ids if retention.mark_of(w.tx, id) in marks])
    rows, marked = w.rows(ids), set(ids)
    if not rows:
        return outlived
    kept_lines = {row.line for row in w.versions([row.line for row in rows]) if row.id not in marked}
    drawn = {link.source for link in w.links_from(ids, ["derives_from"]) if link.target in marked}

    def went_as_a_copy(row: RecordRow) -> bool:
        return row.line in kept_lines or (row.origin == "derived" and row.id in drawn)

    erasure = copies.find(w, [row for row in rows if not went_as_a_copy(row)], list(filter(went_as_a_copy, rows)))
    removal.erase(w, erasure)
    return outlived + len(erasure.rows)


def _clear_spaces(w: Writer, marks: Marks) -> None:
    named = w.tx.column("SELECT space FROM acts WHERE space IS NOT NULL UNION SELECT space FROM webhooks")
    named += [need["space"] for body in w.tx.column("SELECT body FROM requests") for need in json.loads(body)["needs"]]
    lineages = {parent for space in named for parent in spaces.lineage(space)}
    if emptied := [space for space in lineages if tombstones.space_mark(w.tx, space) in marks]:
        removal.clear_decisions(w, emptied)
    if removed := [space for space in lineages if tombstones.space_mark(w.tx, space, with_settings=True) in marks]:
        principals.remove_settings(w, removed)
