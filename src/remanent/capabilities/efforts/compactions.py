"""Compactions: summaries of an effort, each listing the records that it covers so that later changes can be found."""

from collections.abc import Sequence
from dataclasses import dataclass

from remanent.capabilities.efforts import rules
from remanent.capabilities.efforts.lookup import Effort
from remanent.core.erasure.tombstones import existing, file_mark
from remanent.core.provenance import linking
from remanent.core.reader import Reader
from remanent.core.writing.writer import Writer
from remanent.errors import InvalidArgument
from remanent.model.efforts import labelled
from remanent.model.kinds import COMPACTION, KINDS
from remanent.store.database import Transaction
from remanent.store.rows import RecordRow, pack

MOST_SOURCES = 10


@dataclass(frozen=True)
class Change:
    """How one record differs from when a compaction covered it."""

    what: str
    """One of "added", "changed" or "left" (no longer in the effort's live set)."""
    name: str
    before: str | None
    row: RecordRow | None
    """None if the record can no longer be found."""


def write(w: Writer, row: RecordRow, sources: Sequence[RecordRow], cited: Sequence[RecordRow]) -> None:
    """Store a draft compaction with its links, superseding the effort's current compactions."""
    sources = list({source.id: source for source in sources}.values())
    if len(sources) > MOST_SOURCES:
        raise InvalidArgument(
            f"A compaction rests on at most {MOST_SOURCES} records, not {len(sources)}.", "Name those that matter most."
        )
    links = [("derives_from", source) for source in sources] + [("cites", citation) for citation in cited]
    for relation, target in links:
        rules.check_link(row, relation, target)
    effort = Effort(str(row.effort), row.space, None)
    own = [source for source in sources if source.in_effort and source.effort == row.effort and not source.private]
    covered = (*rules.live_set(w, effort.ref, effort.space), *own)
    row.data = pack({"covers": sorted({f"{other.name}@{other.label}" for other in covered})})
    row.depth = max((source.depth + 1 for source in sources), default=0)
    links += [("supersedes", head) for head in heads(w, effort)]
    rules.assign_ref(w, row)
    w.add([row])
    for relation, target in links:
        linking.connect(w, row, relation, target, new=True)


def heads(r: Reader, effort: Effort) -> list[RecordRow]:
    """Return the effort's live or invalidated compactions, newest first. A Git merge can leave several."""
    return [row for row in all_of(r, effort) if row.standing in ("live", "invalidated")]


def all_of(r: Reader, effort: Effort) -> list[RecordRow]:
    """Return all of the effort's compactions that the caller may read, newest first."""
    condition = f"r.effort = ? AND r.kind = '{COMPACTION}' AND r.space = ? ORDER BY r.at DESC, r.n DESC"
    return list(filter(r.sees, RecordRow.select(r.tx, condition, [effort.ref, effort.space])))


def changes(r: Reader, head: RecordRow, live: Sequence[RecordRow]) -> list[Change]:
    """Compare the records that the compaction `head` covers with `live`, the effort's current live set."""
    covers = dict(labelled(head.fields.get("covers")))
    now = {row.name: row for row in live}
    found = [
        Change("changed" if name in covers else "added", name, covers.get(name), row)
        for name, row in now.items()
        if covers.get(name) != row.label
    ]
    was_live = {
        name: before
        for name, before in covers.items()
        for kind in KINDS.values()
        if name not in now and name.startswith(f"{kind.prefix}-") and before in [s or "live" for s in kind.current]
    }
    if was_live:
        rows = RecordRow.select(r.tx, "r.effort = ? AND r.space = ? ORDER BY r.n", [head.effort, head.space])
        named = {row.name: row for row in rows if row.in_effort and r.sees(row)}
        found += [Change("left", name, before, named.get(name)) for name, before in was_live.items()]
    return found


def without_erased_covers(tx: Transaction, compaction: RecordRow) -> str | None:
    """Return a compaction's `data` without the names of erased records, since a name contains its record's title."""
    covers = compaction.fields.get("covers")
    if not isinstance(covers, list):
        return compaction.data
    marks = [file_mark(tx, compaction.space, str(item).rpartition("@")[0]) for item in covers]
    erased = existing(tx, marks)
    kept = [item for item, mark in zip(covers, marks, strict=True) if mark not in erased]
    return pack(compaction.fields | {"covers": kept}) if erased else compaction.data
