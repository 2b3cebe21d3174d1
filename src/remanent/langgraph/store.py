"""`RemanentStore`: LangGraph's store operations, implemented with the public operations of `Memory`."""

import asyncio
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import takewhile

from langgraph.store.base import BaseStore, GetOp, Item, ListNamespacesOp, Op, PutOp, Result, SearchOp, TTLConfig

from remanent.errors import Conflict, Forbidden, InvalidArgument, NotFound
from remanent.langgraph import filters, items, names
from remanent.langgraph.names import Namespace
from remanent.langgraph.reports import Held, checked, warn
from remanent.langgraph.searching import Search
from remanent.memory import Memory
from remanent.model.records import Record

_ATTEMPTS = 5
_LONGEST_TTL = 1e8


class RemanentStore(BaseStore):
    """LangGraph's long-term store, kept in a `Memory`. It is safe to share between threads.

    Args:
        memory: Any `Memory`, or a handle from `within`. Closing it is up to you.
        space: The parent space of all namespaces. For a handle, it is relative to the handle's space.
        fields: The paths in a value that are searched, unless a `put` has its own `index`. `$` is the whole value.
        captured: Let `search` and `get` also return the turns, facts and notes in a namespace's space.
        ttl: LangGraph's defaults for how long items last, and for whether reading one renews it.

    Attributes:
        space: The full path of that space.
    """

    supports_ttl = True

    def __init__(
        self,
        memory: Memory,
        *,
        space: str = "langgraph",
        fields: Sequence[str] = ("$",),
        captured: bool = False,
        ttl: TTLConfig | None = None,
    ) -> None:
        self.ttl_config = ttl
        self._captured = captured
        self._memory = memory.within(*space.strip("/").split("/"))
        self._fields = [fields] if isinstance(fields, str) else list(fields)
        self.space = checked(self._memory.spaces()).default

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Run the operations. Reads see the store as it was before the batch, and the last put to an item wins."""
        results: list[Result] = []
        writes: dict[tuple[str, str], items.Content | None] = {}
        for op in ops:
            if isinstance(op, PutOp):
                writes[self._address(op)] = self._content(op)
                results.append(None)
            else:
                results.append(self._read(op))
        for (space, key), content in writes.items():
            if content is None:
                self._delete(space, key)
            else:
                self._put(space, key, content)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _address(self, op: GetOp | PutOp) -> tuple[str, str]:
        return names.space_of(self.space, op.namespace), names.record_key(op.key)

    def _content(self, op: PutOp) -> items.Content | None:
        if op.value is None:
            return None
        content = items.content_of(op.value, self._fields if op.index is None else op.index)
        if op.ttl is not None:
            if not (isinstance(op.ttl, int | float) and 0 < op.ttl < _LONGEST_TTL):
                raise InvalidArgument("`ttl` is not a positive number of minutes.", "Use None for no expiry.")
            content.data[items.TTL] = op.ttl
        return content

    def _read(self, op: GetOp | SearchOp | ListNamespacesOp) -> Result:
        if isinstance(op, GetOp):
            _, record = self._latest(*self._address(op))
            if record is None:
                return self._memory_as_item(op)
            if (item := self._item(record)) and op.refresh_ttl:
                self._renew(record)
            return item
        if not isinstance(op, SearchOp | ListNamespacesOp):
            raise ValueError(f"Unknown operation type: {type(op)}")
        if op.limit < 0 or op.offset < 0:
            raise InvalidArgument("`limit` or `offset` is negative.", "Count from 0.")
        if isinstance(op, ListNamespacesOp):
            return self._namespaces(op)
        page = Search(self._memory, self.space, op, captured=self._captured).page()
        for record, _ in page if op.refresh_ttl else ():
            self._renew(record)
        return [item for _, item in page]

    def _memory_as_item(self, op: GetOp) -> Item | None:
        if not self._captured:
            return None
        try:
            record = checked(self._memory.get(names.record_key(op.key))).record
        except (NotFound, Conflict):
            return None
        item = items.memory_as_item(self.space, record)
        return item if item and (item.namespace, item.key) == (op.namespace, op.key) else None

    def _renew(self, record: Record) -> None:
        """Start an item's TTL again. Each renewal is a journal event, so one that would gain little is skipped."""
        if not (record.expires_at and (minutes := record.data.get(items.TTL))):
            return
        lifetime = timedelta(minutes=minutes)
        if (end := datetime.now(UTC) + lifetime) - record.expires_at > lifetime / 100:
            try:
                checked(self._memory.revise(record.id, expires_at=end))
            except (Conflict, NotFound):  # another writer has replaced or removed it since
                return
            except (Forbidden, Held) as error:
                warn(f"The TTL of {record.key!r} was not renewed. {error}")

    def _latest(self, space: str, key: str) -> tuple[str, Record | None]:
        """Return an item's ref and its newest version of any standing.

        Once a record that is not an item supersedes the item, its ref cannot be written again, so `next_ref` is used.
        """
        ref = names.ref_of(space, key)
        while True:
            try:
                record = checked(self._memory.get(ref, space=[space])).record
            except NotFound:
                return ref, None
            if record.ref == ref and record.standing != "superseded":
                return ref, record
            ref = names.next_ref(ref)

    def _item(self, record: Record | None) -> Item | None:
        return None if record is None else items.item_of(self.space, record)

    def _namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        conditions = op.match_conditions or ()
        prefix = next((condition.path for condition in conditions if condition.match_type == "prefix"), ())
        beneath = names.space_of(self.space, tuple(takewhile(lambda label: label != "*", prefix)))
        found = {
            namespace[: op.max_depth]
            for summary in checked(self._memory.spaces(space=[beneath])).spaces
            if summary.live
            and (namespace := names.namespace_of(self.space, summary.space)) is not None
            and all(filters.namespace_matches(namespace, condition) for condition in conditions)
        }
        return sorted(found)[op.offset : op.offset + op.limit]

    def _delete(self, space: str, key: str) -> None:
        _, record = self._latest(space, key)
        if record and record.standing == "live":
            checked(self._memory.forget(record.id, reason="Deleted through LangGraph"))
        elif not record and (item := self._memory_as_item(GetOp(names.namespace_of(self.space, space) or (), key))):
            checked(self._memory.forget(item.key, reason="Deleted through LangGraph"))

    def _put(self, space: str, key: str, content: items.Content) -> None:
        conflict, minutes = None, content.data.get(items.TTL)
        for _ in range(_ATTEMPTS):
            ref, latest = self._latest(space, key)
            item = self._item(latest)
            created_at = item.created_at if item else datetime.now(UTC)
            try:
                # Writing a live item's key inherits its ref, so concurrent overwrites do not conflict.
                written = self._memory.remember(
                    content.text,
                    space=space,
                    key=key,
                    ref=None if item else ref,
                    supersedes=[latest.id] if latest and not item else [],
                    data=content.data | {items.CREATED_AT: created_at.isoformat()},
                    private=False,
                    expires_at=datetime.now(UTC) + timedelta(minutes=minutes) if minutes else None,
                )
            except Conflict as error:  # another writer made the item first
                conflict = error
                continue
            if checked(written).record.ref != ref:  # the item was erased meanwhile, so there was no ref to inherit
                continue
            if written.redacted:
                warn(f"The item {key!r} in {space!r} was stored with secrets masked or <private> text left out.")
            elif items.value_of(written.record) != content.value:
                warn(f"The item {key!r} in {space!r} was stored with strings for keys, or U+FFFD for bad characters.")
            return
        raise Conflict(f"The item {key!r} in {space!r} kept changing as it was written.", "Try again.") from conflict
