"""Converting messages to turns, and detecting those that are already stored."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, islice
from typing import NamedTuple

from remanent.core.erasure import tombstones
from remanent.core.writing import overlap
from remanent.core.writing.deduplication import is_same, ref_taken
from remanent.core.writing.writer import Writer
from remanent.model import times
from remanent.model.arguments import Message
from remanent.model.callers import SPEECH
from remanent.model.kinds import TURN
from remanent.search.index import keywords
from remanent.store.rows import RecordRow, pack

_MOMENT = 60 * times.SECOND


def keep_in_order(w: Writer, drafts: list[RecordRow], dated: list[bool]) -> None:
    """A draft with no time has the present one. If a later draft is dated a moment ago, give it that time instead."""
    latest = w.now
    for row, exact in reversed(list(zip(drafts, dated, strict=True))):
        if not exact:
            row.at = row.valid_from = latest
        elif w.now - _MOMENT < row.at:
            latest = min(latest, row.at)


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

    stored = _stored_copies(w, drafts)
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
    undated = [row for row, exact in zip(drafts, dated, strict=True) if not (exact or row.ref)]
    has_history = any(row.role == "user" for row in _speech(drafts)[1:])
    history, is_continued = _history(w, undated, stored, has_history=has_history)
    erased_any_day = tombstones.existing(
        w.tx, [tombstones.text_mark(w.tx, row) for row in undated if row.id in history]
    )

    # Outside the history, a message with no time duplicates a turn with the same text on the same day. But a text that
    # recurs later in one call, such as a second "yes", is a separate turn. So its nth occurrence matches the nth
    # stored.
    ids_by_key: dict[tuple[int, bool, int], list[str]] = defaultdict(list)
    occurrences: Counter[int] = Counter()
    previous = None

    def match_key(fingerprint: int, at: int, exact: bool) -> tuple[int, bool, int]:
        return fingerprint, exact, at if exact else at // times.DAY

    def add_known(id: str, fingerprint: int, at: int) -> None:
        for exact in (True, False):
            ids_by_key[match_key(fingerprint, at, exact)].append(id)

    as_said: dict[int, list[_Copy]] = defaultdict(list)
    for copy in stored:
        add_known(copy.id, copy.fingerprint, copy.at)
        as_said[copy.fingerprint] += [copy] * (0 <= copy.created_at - copy.at < _MOMENT)
    ids: list[str | None] = []
    new = []
    for row, exact, own_marks in zip(drafts, dated, marks, strict=True):
        is_erased = not erased.isdisjoint(own_marks)
        earlier: str | None = None
        if row.ref and by_ref[row.ref]:
            earlier = next((other.id for other in by_ref[row.ref] if is_same(other, row) or not strict), None)
            if earlier is None:
                raise ref_taken(by_ref[row.ref][0])
        elif not row.ref:
            occurrences[row.fingerprint] += row.fingerprint != previous
            nth = 0 if exact else max(occurrences[row.fingerprint] - 1, 0)
            if row.fingerprint == previous and not exact:
                earlier = ids[-1]
            elif row.id in history:
                earlier = history[row.id]
                is_erased |= tombstones.text_mark(w.tx, row) in erased_any_day
            if not earlier and (exact or not is_continued or row.id in history):
                earlier = next(iter(ids_by_key[match_key(row.fingerprint, row.at, exact)][nth:]), None)
            if not earlier and exact:  # it may have been captured as it was said, with no time of its own
                live = as_said[row.fingerprint]
                earlier = next((copy.id for copy in live if row.at < copy.at < row.at + 2 * times.HOUR), None)
        previous = row.fingerprint
        if earlier or is_erased:
            ids.append(earlier)
            continue
        ids.append(row.id)
        new.append(row)
        by_ref[row.ref].append(row)
        add_known(row.id, row.fingerprint, row.at)
    return ids, new


class _Copy(NamedTuple):
    id: str
    fingerprint: int
    at: int
    created_at: int
    slot: int | None


def _stored_copies(w: Writer, drafts: list[RecordRow]) -> list[_Copy]:
    """Return the stored turns with the text, speaker and session of a draft that has no ref, oldest first."""
    from_user = {row.fingerprint for row in drafts if row.origin == "user"}
    found = w.tx.rows(
        f"SELECT origin, id, fingerprint, at, created_at, slot FROM {w.tx.records} r WHERE fingerprint IN ? ORDER BY n",
        [list({row.fingerprint for row in drafts if not row.ref})],
    )
    # An agent's report never hides the user's own turn.
    return [_Copy(*copy) for origin, *copy in found if origin == "user" or copy[1] not in from_user]


def _speech(drafts: list[RecordRow]) -> list[RecordRow]:
    """Return the user's and the assistant's drafts, less any that repeats the one before."""
    return [row for _, (row, *_) in groupby(drafts, lambda row: row.fingerprint) if row.origin in SPEECH]


def _history(
    w: Writer, drafts: list[RecordRow], stored: list[_Copy], *, has_history: bool
) -> tuple[dict[str, str | None], bool]:
    """Return the drafts that repeat what the session held on any earlier day, each with its stored turn if it has one.

    Also return whether the drafts continue the stored conversation, so that whatever follows is new.
    """
    if not drafts:
        return {}, False
    latest = {copy.fingerprint: copy.id for copy in stored}
    by_slot = {copy.slot: copy for copy in stored if copy.slot is not None}
    in_slots = {copy.fingerprint for copy in by_slot.values()}
    speech = _speech(drafts)
    gone = tombstones.existing(w.tx, [tombstones.text_mark(w.tx, row) for row in speech]) if has_history else set()
    # An erased turn has no slot, and neither has the first version of an edited one.
    slotless = {
        row.id
        for row in speech
        if row.fingerprint not in in_slots
        and (row.fingerprint in latest or (gone and tombstones.text_mark(w.tx, row) in gone))
    }
    slots = overlap.matched(
        [None if row.id in slotless else row.fingerprint for row in speech],
        {slot: copy.fingerprint for slot, copy in by_slot.items()},
        keywords.last_slot(w.tx, drafts[0]) if by_slot else None,
        has_history=has_history,
    )
    found = {row.id: by_slot[slot].id for row, slot in zip(speech, slots, strict=False) if slot in by_slot}
    leading = {row.id for row in speech[: len(slots)]}
    # Tool and system messages have no slots. Within a conversation that goes on, each text is stored once.
    return {
        row.id: found.get(row.id) or latest.get(row.fingerprint)
        for row in drafts
        if row.id in leading or (row.origin not in SPEECH and (slots or row.role == "system"))
    }, bool(slots)


def _variants(w: Writer, row: RecordRow, spaces: Sequence[str], sessions: set[str | None]) -> list[RecordRow]:
    """Return a draft and, if it has a ref, copies of it placed in these other spaces and sessions."""
    places = {(space, session) for space in (row.space, *spaces) for session in (row.session, *islice(sessions, 8))}
    twins = [
        replace(row, space=space, session=session) for space, session in places - {(row.space, row.session)} if row.ref
    ]
    for twin in twins:
        twin.fingerprint = keywords.fingerprint(w.tx, twin)
    return [row, *twins]
