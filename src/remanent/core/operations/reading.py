"""Reading records directly: one by id, a list by filter, and the spaces that hold them."""

import base64
from dataclasses import replace
from typing import Annotated, Literal, Unpack

from pydantic import Field

from remanent.core.operation import Operations, operation
from remanent.core.provenance import aftermath, staleness
from remanent.core.reader import Reader, show_link
from remanent.core.results.reading import GetResult, RecordList, SpaceList, SpaceSummary
from remanent.errors import InvalidArgument
from remanent.model import cards, times
from remanent.model.arguments import Count, Filters, Limit, Name, Spaces
from remanent.model.records import Link, Record
from remanent.model.spaces import ROOT
from remanent.model.text import count_tokens, cut_to_tokens
from remanent.store import conditions
from remanent.store.database import Where
from remanent.store.rows import LinkRow, RecordRow

_MAX_LINKS = 200
_MAX_COUNTED = 10_000


class Reading(Operations, family="reading"):
    @operation(
        "read",
        example={"id": "ID", "around": 2},
        default_budget=8000,
        phrasings=("show me this record", "read the full text of a memory"),
    )
    def get(
        self,
        id: Name,
        *,
        space: Spaces | None = None,
        head: bool = False,
        around: Annotated[int, Field(ge=0, le=100)] = 0,
        offset: Count = 0,
        budget: Count | None = None,
    ) -> GetResult:
        """Read one record in full, with its links and history.

        Args:
            id: The record's id, ref or key.
            space: Where to look for a ref or key.
            head: Return its newest version.
            around: Turns to add on either side.
            offset: Start the text at this character.
            budget: Maximum tokens of text.
        """
        with self._call.read() as r:
            row = r.find(id, space)
            row = r.head(row) if head else row
            turns = _turns_around(r, row, around)
            record, *neighbours = r.records([row, *turns], Record)
            links = _links(r, row)
            result = GetResult(
                record=record,
                links=links[:_MAX_LINKS],
                around=neighbours,
                before=0,
                history=r.history(row),
                subject=r.records(aftermath.history(r, row), Record),
                stages={},
                next_offset=None,
                truncated=False,
            )
            for capability in r.capabilities:
                capability.annotate(r, row, result)
        rest = record.text[offset:]
        record.text = rest if budget is None else cut_to_tokens(rest, budget)
        kept = neighbours
        if budget is not None:
            budget -= count_tokens(record.text)
            kept = [turn for turn in neighbours if (budget := budget - cards.cost(turn)) >= 0]
        cut = len(record.text) < len(rest)
        result.around, result.before = kept, sum(turn.order < row.order for turn in turns[: len(kept)])
        result.next_offset = offset + len(record.text) if cut else None
        result.truncated = cut or len(kept) < len(neighbours) or len(links) > _MAX_LINKS
        return result

    @operation(
        "read",
        example={"kinds": ["decision"], "stale": True},
        phrasings=("list everything of one kind", "which records are stale?"),
    )
    def records(
        self,
        *,
        stale: bool | None = None,
        history: bool = False,
        retracted: Literal["exclude", "include", "only"] | None = None,
        order: Literal["newest", "oldest"] = "newest",
        limit: Limit = 50,
        cursor: Name | None = None,
        **filters: Unpack[Filters],
    ) -> RecordList:
        """List all the records that match filters, such as every decision or note, a page at a time.

        Args:
            stale: True for only stale records; false for only the others.
            history: Include records that are no longer live.
            retracted: Whether forgotten records are listed; by default only with `history`.
            order: Which come first, by `at`.
            limit: Maximum records per page.
            cursor: The `next_cursor` of the previous page.
        """
        side, direction = ("<", "DESC") if order == "newest" else (">", "ASC")
        after = _read_cursor(cursor) if cursor else None
        found: list[tuple[RecordRow, Record]] = []
        with self._call.read() as r:
            where = r.where(filters)
            if retracted == "only":
                where = where.also("r.standing = 'retracted'")
            elif history:
                where = where.also("r.standing <> 'retracted'") if retracted == "exclude" else where
            elif retracted == "include":
                where = where.also(
                    f"(r.standing = 'retracted' OR r.standing = 'live' AND {conditions.UNEXPIRED})", r.now, r.now
                )
            else:
                where = conditions.live(where, r.now)
            total, forgotten = _count(r, where) if stale is None else (None, None)
            if stale:
                where = replace(where, sql=where.probe).also("r.id IN ?", staleness.suspects(r, where.scope))
            # The time index begins with the chain. Without a condition on it, the database would sort every record.
            elif ROOT in where.scope:
                where = where.also("r.chain IN ?", _chains(r))
            while len(found) <= limit:
                page = conditions.before_or_after(where, side, after) if after else where
                rows = r.select(page, conditions.ordered(direction), limit + 1)
                found += [
                    pair
                    for pair in zip(rows, r.records(rows, Record), strict=True)
                    if stale in (None, bool(pair[1].stale))
                ]
                if len(rows) <= limit:
                    break
                after = rows[-1].order
        return RecordList(
            records=[record for _, record in found[:limit]],
            next_cursor=_write_cursor(found[limit - 1][0]) if len(found) > limit else None,
            total=total,
            retracted=forgotten,
        )

    @operation("read", example={})
    def spaces(self, *, space: Spaces | None = None) -> SpaceList:
        """List the spaces that hold records, with counts.

        Args:
            space: Only these and their descendants; by default all that you may read.
        """
        with self._call.read() as r:
            where = r.where({"space": space or [ROOT]})
            found = r.tx.rows(
                f"SELECT r.space, count(*), count(*) FILTER (WHERE r.standing = 'live' AND {conditions.UNEXPIRED}),"
                f" max(r.at) FROM {r.tx.records} r WHERE {where.sql} GROUP BY r.space ORDER BY r.space",
                [r.now, r.now, *where.params],
            )
        return SpaceList(
            spaces=[
                SpaceSummary(space=name, records=n, live=live, latest=times.moment(at)) for name, n, live, at in found
            ],
            default=self._call.caller.defaults[0],
        )


def _count(r: Reader, where: Where) -> tuple[int, int] | tuple[None, None]:
    """Count the matching records, and the forgotten ones among them. Return Nones if there are too many to count."""
    total, forgotten = r.tx.rows(
        "SELECT count(*), count(*) FILTER (WHERE standing = 'retracted')"
        f" FROM (SELECT r.standing FROM {r.tx.records} r WHERE {where.sql} LIMIT {_MAX_COUNTED + 1}) AS counted",
        where.params,
    )[0]
    return (total, forgotten) if total <= _MAX_COUNTED else (None, None)


def _chains(r: Reader) -> list[int]:
    """Return every chain that has records, using one index lookup per chain."""
    with r.tx.all_checkouts():
        return r.tx.column(
            f"WITH RECURSIVE found (chain) AS (SELECT min(chain) FROM {r.tx.records} r UNION ALL"
            f" SELECT (SELECT min(r.chain) FROM {r.tx.records} r WHERE r.chain > found.chain) FROM found"
            " WHERE found.chain IS NOT NULL) SELECT chain FROM found WHERE chain IS NOT NULL"
        )


def _turns_around(r: Reader, row: RecordRow, count: int) -> list[RecordRow]:
    if not count or not row.role:
        return []
    where = conditions.live(r.where({"space": [row.space], "kinds": [row.kind], "session": row.session}), r.now)
    where = where.also("r.space = ?" if row.session else "r.space = ? AND r.session IS NULL", row.space)
    where = where.also("r.line <> ?", row.line)
    before, after = (
        r.select(near, conditions.ordered(direction), count)
        for side, direction in (("<", "DESC"), (">", "ASC"))
        for near in [conditions.before_or_after(where, side, row.order)]
    )
    return before[::-1] + after


def _links(r: Reader, row: RecordRow) -> list[Link]:
    """Return a record's links in both directions, including ended ones, except to records the caller may not read."""
    links = LinkRow.select(r.tx, "r.source = ? OR r.target = ? ORDER BY r.valid_from, r.id", [row.id, row.id])
    ends = r.tx.rows(
        f"SELECT id, space, private, author FROM {r.tx.records} r WHERE id IN ?",
        [list({end for link in links for end in (link.source, link.target)})],
    )
    hidden = {id for id, *rest in ends if not r.caller.sees(*rest)}
    return [show_link(link) for link in links if hidden.isdisjoint((link.source, link.target))]


def _write_cursor(row: RecordRow) -> str:
    at, first, n = row.order
    return base64.b32encode(at.to_bytes(8, signed=True) + first.to_bytes(6) + n.to_bytes(6)).decode().lower()


def _read_cursor(cursor: str) -> tuple[int, int, int]:
    try:
        packed = base64.b32decode(cursor, casefold=True)
    except ValueError:
        packed = b""
    if len(packed) != 20:
        raise InvalidArgument("`cursor` is not one that `records` gave.", "Pass `next_cursor` unchanged.")
    return int.from_bytes(packed[:8], signed=True), int.from_bytes(packed[8:14]), int.from_bytes(packed[14:])
