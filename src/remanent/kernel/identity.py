"""Storing a record unless the store has it already: what `ref`, `key` and a repeated message mean."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

from remanent.kernel import derivation, efforts, standing, tombstones
from remanent.kernel.writer import Writer
from remanent.model import times
from remanent.model.arguments import Message
from remanent.model.efforts import REASONING
from remanent.model.errors import Conflict, InvalidArgument
from remanent.model.kinds import COMPACTION, TURN
from remanent.model.text import quoted
from remanent.search import keywords
from remanent.store.rows import RecordRow, pack

_SETTINGS = ("tags", "priority", "pinned", "confidence", "expires_at", "valid_until", "source_uri", "citations")


def store(w: Writer, row: RecordRow, links: Mapping[str, Sequence[str]], *, dated: bool) -> RecordRow:
    """Store a draft with its links, or return the record that already says this. `dated`: its validity was given."""
    targets = {relation: [w.find(name, [row.space]) for name in names] for relation, names in links.items()}
    targets.setdefault("supersedes", [])
    by_ref, by_key = _holder(w, row, "ref"), _holder(w, row, "key")
    if by_ref and _same(by_ref, row):
        return by_ref
    if by_ref and (by_ref.kind == COMPACTION or by_ref.id not in [other.id for other in targets["supersedes"]]):
        raise _ref_taken(by_ref)
    adds_more = row.ref or any(links.values())
    if by_key and by_key.standing_at(w.now) == "live" and _same(by_key, row, *_SETTINGS) and not adds_more:
        return by_key
    if previous := by_ref or by_key:
        row.line, row.ref, row.key = previous.line, row.ref or previous.ref, row.key or previous.key
    if by_key and not w.links("target", [by_key.id], ["supersedes"]):
        targets["supersedes"].append(by_key)
    if dated and targets["supersedes"] and row.valid_from > w.now:
        raise InvalidArgument(
            "A record that is not true yet cannot supersede one that is.", "Write it when it takes effect."
        )
    if not dated and any(row.valid_from < old.valid_from for old in targets["supersedes"]):
        row.valid_from = w.now  # `as_of` must not answer with both
    derivation.admit(w, row, targets.get("derives_from", []))
    for relation, others in targets.items():
        for other in others:
            if not (other.line == row.line and other.kind == row.kind and row.kind not in REASONING):  # a new version
                efforts.check_link(row, relation, other)
    efforts.name(w, row)
    w.add([row])
    for relation, others in targets.items():
        for other in others:
            standing.connect(w, row, relation, other, new=True)
    return row


def updates_private(w: Writer, row: RecordRow) -> bool:
    """Whether its key or ref is one that its author holds in private, and nobody holds in public."""
    hidden = replace(row, private=1)
    return any(_holder(w, hidden, name) and not _holder(w, row, name) for name in ("key", "ref"))


def _same(a: RecordRow, b: RecordRow, *also: str) -> bool:
    return all(getattr(a, name) == getattr(b, name) for name in ("kind", "role", "text", "title", "data", *also))


def _holder(w: Writer, row: RecordRow, column: str) -> RecordRow | None:
    """The newest record in a draft's space with its ref or key. An author's private records are named apart."""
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


def _ref_taken(holder: RecordRow) -> Conflict:
    return Conflict(
        f"The ref {quoted(holder.ref or '')} already names a record in {holder.space!r}, with other content.",
        "Use `revise` to change that record, or choose another ref.",
    )


def turn(w: Writer, message: Message, space: str, session: str | None) -> RecordRow:
    """A message as a draft."""
    at = times.micros(message.get("at"))
    row = RecordRow(
        space=space,
        kind=TURN,
        origin=w.caller.origin(message["role"]),
        author=w.caller.name,
        role=message["role"],
        speaker=message.get("name") or message["role"],
        session=session,
        text=message["text"] or "",
        data=pack(message.get("data")),
        ref=message.get("ref"),
        at=w.now if at is None else at,
        valid_from=w.now if at is None else at,
        created_at=w.now,
    )
    return w.draft(row)


def recognise(
    w: Writer, drafts: list[RecordRow], dated: list[bool], *, strict: bool, also: Sequence[str] = ()
) -> tuple[list[str | None], list[RecordRow]]:
    """Each draft's id, which is that of an earlier turn if it repeats one; and the drafts that are new.

    When `strict`, a ref that is stored with other content is an error. `also` lists spaces where the same
    conversation may have been stored before.
    """
    if not drafts:
        return [], []
    by_ref: dict[str | None, list[RecordRow]] = defaultdict(list)
    for row in RecordRow.select(
        w.tx,
        "r.ref IN ? AND +r.chain = ? AND r.space = ? AND r.private = 0",
        [[row.ref for row in drafts if row.ref], drafts[0].chain, drafts[0].space],
    ):
        by_ref[row.ref].append(row)
    words = {row.ref: row.text for row in drafts if row.ref}
    for row in RecordRow.select(w.tx, "r.ref IN ? AND r.space IN ?", [list(words), list(also)]) if also else ():
        by_ref[row.ref] += [row] * (row.role is not None and row.text == words[str(row.ref)] and w.sees(row))

    # A message that comes without a time repeats any with its words on the same day. Said again later in one
    # call, as a second "yes" is, it is another turn, so the nth time in a call repeats the nth that is stored.
    said: dict[tuple[int, bool, int], list[str]] = defaultdict(list)
    occurrences: Counter[int] = Counter()
    previous = None

    def moment(fingerprint: int, at: int, exact: bool) -> tuple[int, bool, int]:
        return fingerprint, exact, at if exact else at // times.DAY

    def hear(id: str, fingerprint: int, at: int) -> None:
        for exact in (True, False):
            said[moment(fingerprint, at, exact)].append(id)

    fingerprints = [row.fingerprint for row in drafts if not row.ref]
    firsthand = {row.fingerprint for row in drafts if row.origin == "user"}
    for id, fingerprint, at, origin in w.tx.rows(
        "SELECT id, fingerprint, at, origin FROM records WHERE fingerprint IN ? ORDER BY n", [fingerprints]
    ):
        if origin == "user" or fingerprint not in firsthand:  # an agent's report does not stand in for the user's words
            hear(id, fingerprint, at)
    # A forked conversation repeats the turns of another session, and a tombstone may know a turn only with that one.
    forked_from = {row.session for rows in by_ref.values() for row in rows} - {drafts[0].session}
    marks = [
        [
            mark
            for twin in _as_said_in(w, row, also, forked_from)
            for mark in tombstones.content_marks(w.tx, twin, dated=exact)
        ]
        for row, exact in zip(drafts, dated, strict=True)
    ]
    erased = tombstones.buried(w.tx, [mark for found in marks for mark in found])
    ids: list[str | None] = []
    new = []
    for row, exact, own_marks in zip(drafts, dated, marks, strict=True):
        if row.ref and by_ref[row.ref]:
            earlier = next((other.id for other in by_ref[row.ref] if _same(other, row) or not strict), None)
            if earlier is None:
                raise _ref_taken(by_ref[row.ref][0])
        else:
            occurrences[row.fingerprint] += row.fingerprint != previous
            nth = 0 if exact else max(occurrences[row.fingerprint] - 1, 0)
            earlier = None if row.ref else next(iter(said[moment(row.fingerprint, row.at, exact)][nth:]), None)
        previous = row.fingerprint
        if earlier or not erased.isdisjoint(own_marks):
            ids.append(earlier)
            continue
        ids.append(row.id)
        new.append(row)
        by_ref[row.ref].append(row)
        hear(row.id, row.fingerprint, row.at)
    return ids, new


def _as_said_in(w: Writer, row: RecordRow, spaces: Sequence[str], sessions: set[str | None]) -> list[RecordRow]:
    """A draft, and if it has a ref, the same turn as it would be in these other spaces and sessions."""
    places = {(space, session) for space in (row.space, *spaces) for session in (row.session, *islice(sessions, 8))}
    twins = [
        replace(row, space=space, session=session) for space, session in places - {(row.space, row.session)} if row.ref
    ]
    for twin in twins:
        twin.fingerprint = keywords.fingerprint(w.tx, twin)
    return [row, *twins]
