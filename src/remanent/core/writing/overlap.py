"""Finding how much of a conversation is history that its session has stored already.

Programs send the whole history again with each new message, and often trim it first. Its messages have no ids or times,
and a text such as "yes" recurs. So a message is known by its neighbours: by runs that the session holds in that order.
"""

from collections.abc import Mapping, Sequence

_CONVINCING_RUN = 3
_MOST_STARTS = 64
"""Of the stored turns with a message's text, the first and this many of the last are tried as the start of a run."""


def matched(
    sent: Sequence[int | None], stored: Mapping[int, int], last: int | None, *, has_history: bool
) -> list[int | None]:
    """Return a slot, or None, for each of the leading messages that are history. The rest of `sent` may be new.

    Args:
        sent: The messages' fingerprints, in order. None is a turn that has been erased or edited, and so fits any gap.
        stored: The fingerprint in each slot of the session, for the slots that hold one of those.
        last: The session's last slot.
        has_history: Whether any message comes before the user's latest. One exchange by itself may well be said
            again on another day, so it counts as history only where it completes the last stored turn.
    """
    if not has_history:
        return [last] if len(sent) > 1 and last is not None and sent[0] and stored.get(last) == sent[0] else []
    starts: dict[int | None, list[int]] = {}
    for slot in sorted(stored):
        starts.setdefault(stored[slot], []).append(slot)

    def run_from(place: int, slot: int) -> int:
        size = 0
        while place + size < len(sent) and stored.get(slot + size) == sent[place + size]:
            size += 1
        return size

    found: list[int | None] = []
    used: set[int | None] = set()
    place = reached = 0
    while place < len(sent):
        slots = starts.get(sent[place], [])
        tried = {*slots[:1], *slots[-_MOST_STARTS:]} - used
        size, slot = max(((run_from(place, start), start) for start in tried), default=(0, 0))
        is_next, ends_session = place == len(found), slot + size - 1 == last
        signs = size + ends_session + (is_next and (ends_session or not reached))
        if size and (signs >= _CONVINCING_RUN or (is_next and 0 < reached <= slot)):
            found += [*[None] * (place - len(found)), *range(slot, reached := slot + size)]
            used.update(range(slot, reached))
        elif is_next and sent[place] is None:
            found.append(None)
        place += size or 1
    return found
