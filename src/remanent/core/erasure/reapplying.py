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
    counts, until = Counter[str](), _times_of(marks)
    while erased := _erase(w, marks, known):  # a fact that is rewritten from other turns may itself have been erased
        counts["records"] += erased
    tokens = TokenRow.select(w.tx, "1 = 1")
    by_id = {token.id: token for token in tokens}
    for _, id, fate, at in (mark.split() for mark in marks if mark.startswith("token ")):
        if fate != "gone" and (token := by_id.get(id)):
            end = min(int(at), token.expires_at or int(at))
            status = {"revoked_at": token.revoked_at or w.now} if fate == "revoked" else {"expires_at": end}
            counts["tokens"] += w.changes.update(token, **status)
    counts["records"] += _clear_spaces(w, until)
    gone = [
        token
        for token in tokens
        if token_mark(token.id, "gone") in marks
        or token.created_at <= until.get(tombstones.principal_mark(w.tx, token.principal), 0)
    ]
    counts["records"] += remove_names(w, marks)
    counts["tokens"] += len(principals.remove(w, gone).tokens)
    return counts


def remove_names(w: Writer, marks: Marks) -> int:
    """Remove each principal that these marks name, with what they wrote up to then. Return how many records went."""
    erased, until = 0, _times_of(marks)
    for name in w.tx.column("SELECT name FROM actors"):
        if at := until.get(tombstones.principal_mark(w.tx, name)):
            erased += _remove(w, *principals.records_of(w, name, at))
            principals.remove(w, [], name)
    return erased


def _times_of(marks: Marks) -> dict[str, int]:
    dated = [mark.split(" until ") for mark in marks if " until " in mark]
    return {mark: int(at) for mark, at in sorted(dated, key=lambda pair: int(pair[1]))}


def _erase(w: Writer, marks: Marks, known: Marks) -> int:
    """A backup may also hold versions that the store which erased a record never had."""
    found = w.tx.rows(f"SELECT id, line FROM {w.tx.records} r WHERE chain IN ?", [list(set(marks.values()))])
    ids = [
        id
        for id, line in found
        if tombstones.id_mark(w.tx, id) in marks
        or (id != line and tombstones.id_mark(w.tx, line) in marks and _went_whole(w, line, known))
    ]
    outlived = retention.erase(w, [id for id in ids if retention.mark_of(w.tx, id) in marks])
    rows, marked = w.rows(ids), set(ids)
    kept_lines = {row.line for row in w.versions([row.line for row in rows]) if row.id not in marked}
    drawn = {link.source for link in w.links_from(ids, ["derives_from"]) if link.target in marked}

    def went_as_a_copy(row: RecordRow) -> bool:
        return row.line in kept_lines or (row.origin == "derived" and row.id in drawn)

    return outlived + _remove(w, [row for row in rows if not went_as_a_copy(row)], list(filter(went_as_a_copy, rows)))


def _went_whole(w: Writer, line: str, known: Marks) -> bool:
    return tombstones.alone_mark(w.tx, line) not in known and retention.mark_of(w.tx, line) not in known


def _remove(w: Writer, whole: list[RecordRow], alone: list[RecordRow]) -> int:
    if not (whole or alone):
        return 0
    removal.erase(w, erasure := copies.find(w, whole, alone))
    return len(erasure.rows)


def _clear_spaces(w: Writer, until: dict[str, int]) -> int:
    named = w.tx.column("SELECT space FROM totals UNION SELECT space FROM webhooks UNION SELECT space FROM acts")
    named += [need["space"] for body in w.tx.column("SELECT body FROM requests") for need in json.loads(body)["needs"]]
    erased = 0
    for space in {parent for name in named if name for parent in spaces.lineage(name)}:
        if at := until.get(tombstones.space_mark(w.tx, space)):
            removal.clear_decisions(w, [space])
            erased += _remove(w, w.select(w.where({"space": [space]}, "admin").also("r.created_at <= ?", at)), [])
        if tombstones.space_mark(w.tx, space, with_settings=True) in until:
            principals.remove_settings(w, [space])
    return erased
