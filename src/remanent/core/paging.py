"""Pagination for a list that is computed in full."""

from collections.abc import Sequence
from typing import TypeVar

from remanent.errors import InvalidArgument

T = TypeVar("T")


def page_of(items: Sequence[T], ids: Sequence[str], limit: int, cursor: str | None) -> tuple[Sequence[T], str | None]:
    """Return one page of items, and the cursor for the next page.

    A cursor is the id of the next item, not an offset, so a change to the list does not repeat or skip items.
    """
    if cursor is not None and cursor not in ids:
        raise InvalidArgument("`cursor` belongs to another list, or this one has changed.", "Start again without it.")
    start = 0 if cursor is None else ids.index(cursor)
    return items[start : start + limit], ids[start + limit] if start + limit < len(ids) else None
