"""Converting messages to turns, and detecting those that are already stored."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from remanent.core.erasure import tombstones
from remanent.core.writing.deduplication import is_same, ref_taken
from remanent.core.writing.writer import Writer
from remanent.model import times
from remanent.model.arguments import Message
from remanent.model.kinds import TURN
from remanent.search.index import keywords
from remanent.store.rows import RecordRow, pack


def turn(w: Writer, message: Message, space: str, session: str | None) -> RecordRow:
    """Convert a message to a draft turn."""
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


def deduplicate(
    w: Writer, drafts: list[RecordRow], dated: list[bool], *, strict: bool, also: Sequence[str] = ()
) -> tuple[list[str | None], list[RecordRow]]:
    """Detect repeated turns. Return an id for each draft, and the drafts that are new.

    A repeat gets the earlier turn's id, and an erased turn gets None. When `strict`, a ref that is stored with other
    content is an error. `also` lists spaces where the same conversation may have been stored before.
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
    text_by_ref = {row.ref: row.text for row in drafts if row.ref}
    for row in RecordRow.select(w.tx, "r.ref IN ? AND r.space IN ?", [list(text_by_ref), list(also)]) if also else ():
        by_ref[row.ref] += [row] * (row.role is not None and row.text == text_by_ref[str(row.ref)] and w.sees(row))

    # A message with no time duplicates a turn with the same text on the same day. But a text that recurs later in one
    # call, such as a second "yes", is a separate turn. So its nth occurrence in the call matches the nth stored one.
    ids_by_key: dict[tuple[int, bool, int], list[str]] = defaultdict(list)
    occurrences: Counter[int] = Counter()
    previous = None

    def match_key(fingerprint: int, at: int, exact: bool) -> tuple[int, bool, int]:
        return fingerprint, exact, at if exact else at // times.DAY

    def add_known(id: str, fingerprint: int, at: int) -> None:
        for exact in (True, False):
            ids_by_key[match_key(fingerprint, at, exact)].append(id)

    fingerprints = [row.fingerprint for row in drafts if not row.ref]
    from_user = {row.fingerprint for row in drafts if row.origin == "user"}
    for id, fingerprint, at, origin in w.tx.rows(
        f"SELECT id, fingerprint, at, origin FROM {w.tx.records} r WHERE fingerprint IN ? ORDER BY n", [fingerprints]
    ):
        if origin == "user" or fingerprint not in from_user:  # an agent's report never hides the user's own turn
            add_known(id, fingerprint, at)
    # A forked conversation repeats another session's turns, and a turn's tombstone may match only in that session.
    forked_from = {row.session for rows in by_ref.values() for row in rows} - {drafts[0].session}
    marks = [
        [
            mark
            for twin in _variants(w, row, also, forked_from)
            for mark in tombstones.content_marks(w.tx, twin, dated=exact)
        ]
        for row, exact in zip(drafts, dated, strict=True)
    ]
    erased = tombstones.existing(w.tx, [mark for found in marks for mark in found])
    ids: list[str | None] = []
    new = []
    for row, exact, own_marks in zip(drafts, dated, marks, strict=True):
        if row.ref and by_ref[row.ref]:
            earlier = next((other.id for other in by_ref[row.ref] if is_same(other, row) or not strict), None)
            if earlier is None:
                raise ref_taken(by_ref[row.ref][0])
        else:
            occurrences[row.fingerprint] += row.fingerprint != previous
            nth = 0 if exact else max(occurrences[row.fingerprint] - 1, 0)
            earlier = None if row.ref else next(iter(ids_by_key[match_key(row.fingerprint, row.at, exact)][nth:]), None)
        previous = row.fingerprint
        if earlier or not erased.isdisjoint(own_marks):
            ids.append(earlier)
            continue
        ids.append(row.id)
        new.append(row)
        by_ref[row.ref].append(row)
        add_known(row.id, row.fingerprint, row.at)
    return ids, new


def _variants(w: Writer, row: RecordRow, spaces: Sequence[str], sessions: set[str | None]) -> list[RecordRow]:
    """Return a draft and, if it has a ref, copies of it placed in these other spaces and sessions."""
    places = {(space, session) for space in (row.space, *spaces) for session in (row.session, *islice(sessions, 8))}
    twins = [
        replace(row, space=space, session=session) for space, session in places - {(row.space, row.session)} if row.ref
    ]
    for twin in twins:
        twin.fingerprint = keywords.fingerprint(w.tx, twin)
    return [row, *twins]
