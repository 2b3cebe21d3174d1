"""Using a new record's `ref` and `key` to detect a duplicate, or the record whose next version it is."""

from dataclasses import replace

from remanent.core.writing.request import WriteRequest
from remanent.core.writing.writer import Writer
from remanent.errors import Conflict, InvalidArgument
from remanent.model.kinds import KINDS
from remanent.model.text import quoted
from remanent.store.rows import RecordRow

_ALSO_COMPARED = ("tags", "priority", "is_pinned", "confidence", "expires_at", "valid_until", "source_uri", "citations")


def inherit_privacy(w: Writer, request: WriteRequest) -> None:
    """Make the record private if its key or ref belongs to a private record of its author's, and to no shared one."""
    if request.inherits_privacy:
        row, as_private = request.row, replace(request.row, private=1)
        row.private |= any(_holder(w, as_private, name) and not _holder(w, row, name) for name in ("key", "ref"))


def match_ref_and_key(w: Writer, request: WriteRequest) -> None:
    """Find the stored record that the new one duplicates, or else the one whose next version it is."""
    row, superseded = request.row, request.targets.setdefault("supersedes", [])
    by_ref, by_key = _holder(w, row, "ref"), _holder(w, row, "key")
    if by_ref and is_same(by_ref, row):
        request.existing = by_ref
        return
    if by_ref and (KINDS[by_ref.kind].snapshot or by_ref.id not in [other.id for other in superseded]):
        raise ref_taken(by_ref)
    adds_more = row.ref or any(request.links.values())
    if by_key and by_key.standing_at(w.now) == "live" and is_same(by_key, row, *_ALSO_COMPARED) and not adds_more:
        request.existing = by_key
        return
    if previous := by_ref or by_key:
        row.line, row.ref, row.key = previous.line, row.ref or previous.ref, row.key or previous.key
    if by_key and not w.links_to([by_key.id], ["supersedes"]):
        superseded.append(by_key)


def start_after_superseded(w: Writer, request: WriteRequest) -> None:
    row, superseded = request.row, request.targets["supersedes"]
    if request.dated and superseded and row.valid_from > w.now:
        raise InvalidArgument(
            "A record that is not true yet cannot supersede one that is.", "Write it when it takes effect."
        )
    if not request.dated and any(row.valid_from < old.valid_from for old in superseded):
        row.valid_from = w.now  # otherwise `as_of` could return both records


def is_same(a: RecordRow, b: RecordRow, *also: str) -> bool:
    return all(getattr(a, name) == getattr(b, name) for name in ("kind", "role", "text", "title", "data", *also))


def _holder(w: Writer, row: RecordRow, column: str) -> RecordRow | None:
    """Return the newest record in a draft's space that has its ref or key.

    Each author's private records have their own namespace of refs and keys.
    """
    if getattr(row, column) is None:
        return None
    found = RecordRow.select(
        w.tx,
        f"r.{column} = ? AND r.chain = ? AND r.space = ? AND r.private = ? AND (r.private = 0 OR r.author = ?)"
        " ORDER BY r.n DESC LIMIT 1",
        [getattr(row, column), row.chain, row.space, row.private, row.author],
    )
    if found and column == "key" and found[0].standing == "superseded":
        return w.head(found[0])
    return found[0] if found else None


def ref_taken(holder: RecordRow) -> Conflict:
    return Conflict(
        f"The ref {quoted(holder.ref or '')} already names a record in {holder.space!r}, with other content.",
        "Use `revise` to change that record, or choose another ref.",
    )
