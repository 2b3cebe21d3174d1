"""LangGraph's search: the items that `recall` ranks, followed by every other item that passes the filter."""

from collections.abc import Iterator
from itertools import islice

from langgraph.store.base import Item, SearchItem, SearchOp

from remanent.langgraph import filters, items, names
from remanent.langgraph.reports import checked, warn
from remanent.memory import Memory
from remanent.model import matching
from remanent.model.records import Record

_DEPTHS = (100, 1000)
"""The limits to call `recall` with, in turn. They are fixed so that all pages of a search share one ranking."""
_LARGEST_PAGE = 1000


class Search:
    def __init__(self, memory: Memory, base: str, op: SearchOp, *, captured: bool) -> None:
        self._memory, self._base, self._op = memory, base, op
        self._space = [names.space_of(base, op.namespace_prefix)]
        self._captured = captured
        self._passes = matching.test_of(op.filter or {}, loose=True)
        self._where = {} if captured else filters.narrowing(op.filter or {})

    def page(self) -> list[tuple[Record, SearchItem]]:
        return list(islice(self._found(), self._op.offset, self._op.offset + self._op.limit))

    def _found(self) -> Iterator[tuple[Record, SearchItem]]:
        seen = set()
        for record, score in self._candidates():
            item = items.item_of(self._base, record)
            if self._captured and not item and (score is not None or not self._op.query):
                item = items.memory_as_item(self._base, record)
            if item and (item.namespace, item.key) not in seen and self._passes(item.value):
                seen.add((item.namespace, item.key))
                yield record, _scored(item, score if record.data.get(items.INDEXED, True) else None)

    def _candidates(self) -> Iterator[tuple[Record, float | None]]:
        """Yield records and scores lazily, so that reading stops once the page is full. A record may be repeated."""
        if self._op.query:
            yield from self._ranked(self._op.query)
        cursor, limit = None, min(self._op.offset + self._op.limit, _LARGEST_PAGE)
        while True:
            page = checked(self._memory.records(space=self._space, where=self._where, limit=limit, cursor=cursor))
            yield from ((record, None) for record in page.records)
            if not page.next_cursor:
                return
            cursor, limit = page.next_cursor, min(limit * 4, _LARGEST_PAGE)

    def _ranked(self, query: str) -> Iterator[tuple[Record, float]]:
        where = {} if self._captured else self._where | {items.INDEXED: True}
        for depth in _DEPTHS:
            hits = checked(self._memory.recall(query, space=self._space, where=where, limit=depth)).hits
            for hit in (hit for hit in hits if not (hit.via and items.INDEXED in hit.data)):
                yield hit, hit.score
                for duplicate in hit.duplicates:
                    yield checked(self._memory.get(duplicate)).record, hit.score
            if len(hits) < depth:
                return
        warn(f"Only the best {_DEPTHS[-1]:,} matches were ranked; the rest have no score. Narrow the namespace.")


def _scored(item: Item, score: float | None) -> SearchItem:
    return SearchItem(item.namespace, item.key, item.value, item.created_at, item.updated_at, score)
