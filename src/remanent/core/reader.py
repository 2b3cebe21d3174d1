"""`Reader`, which decides what a caller may see, resolves ids and refs, and turns rows into records."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from remanent.core.provenance import aftermath
from remanent.core.provenance.staleness import Support, support
from remanent.errors import Conflict, NotFound
from remanent.files import git
from remanent.model import spaces, times
from remanent.model.arguments import Filters
from remanent.model.callers import Access, Caller
from remanent.model.ids import ALPHABET, SHORT, contradiction_id
from remanent.model.kinds import KINDS, TURN
from remanent.model.records import Act, Correction, Dispute, Link, Record, Retraction, Stale, confidence_tier
from remanent.model.text import quoted
from remanent.store import conditions, graph
from remanent.store.database import Transaction, Where
from remanent.store.rows import ActRow, LinkRow, RecordRow

if TYPE_CHECKING:
    from remanent.core.call import Call

View = TypeVar("View", bound=Record)
T = TypeVar("T")

_LIVE_LAST = "r.standing = 'live', r.n"
"""The newest version is the last, unless its revision was undone."""


class Reader:
    def __init__(self, tx: Transaction, call: "Call", caller: Caller | None = None) -> None:
        self.tx = tx
        self.call = call
        self.caller = caller or call.caller
        self.capabilities = call.engine.capabilities
        self.now = times.now()

    def where(self, filters: Filters, access: Access = "read") -> Where:
        """Return the condition for the records that match the filters and that the caller has this access to.

        Other authors' private records are included only for `admin` access.
        """
        for capability in self.capabilities:
            filters = capability.resolve_filters(self, filters)
        where = conditions.in_spaces(self.tx, self.caller.scope(filters.get("space"), access))
        if access != "admin":
            where = where.also("(r.private = 0 OR r.author = ?)", self.caller.name)
        if (source := filters.get("source")) == "none":
            where = where.also(f"NOT {conditions.IS_DOCUMENT}")
        elif source:
            where = conditions.from_sources(where, self._names_of(source))
        return conditions.with_data(self.tx, conditions.matching(where, filters), filters.get("where") or {})

    def _names_of(self, source: str) -> list[str]:
        """Return the forms in which a source may be stored. A file has a path in its repository, and a full address."""
        if self.caller.remote or re.match(r"\w\w+:", source):
            return [source]
        path = git.real((self.caller.project or Path()) / os.path.expanduser(source))  # noqa: PTH111 - never raises
        root = git.worktree(path)
        if root and not os.path.lexists(path) and os.path.lexists(root / source):
            path = git.real(root / source)
        is_ours = root and path.is_relative_to(root) and root == (git.worktree(self.caller.project or Path()) or root)
        within = "/".join(path.relative_to(root).parts) if root and is_ours else source
        return list(dict.fromkeys([within, path.as_uri(), *[source] * (not os.path.lexists(path))]))

    def own_chains(self) -> list[int] | None:
        """Return the chains of the top-level spaces that the caller administers in full, or None for all chains."""
        reach = self.caller.reach("admin")
        return None if spaces.ROOT in reach else [self.tx.chain(space) for space in reach if space == spaces.top(space)]

    def sees(self, row: RecordRow) -> bool:
        return self.caller.sees(row.space, row.private, row.author)

    def rows(self, ids: Sequence[str]) -> list[RecordRow]:
        """Return the rows with these ids, without checking access."""
        return RecordRow.select(self.tx, "r.id IN ? ORDER BY r.n", [list(ids)]) if ids else []

    def select(self, where: Where, order: str | None = None, limit: int | None = None) -> list[RecordRow]:
        """Return the rows that meet a condition. `order` is SQL on the alias `r`."""
        sql = where.sql + (f" ORDER BY {order}" if order else "") + ("" if limit is None else f" LIMIT {limit:d}")
        return RecordRow.select(self.tx, sql, where.params)

    def find(self, name: str, near: Sequence[str] | None = None, *, admin: bool = False) -> RecordRow:
        """Return the record with this id, or the head of the line with this ref, preferring refs in `near` spaces."""

        def visible(row: RecordRow) -> bool:
            return self.sees(row) or (admin and self.caller.may("admin", row.space))

        for row in filter(visible, self.rows([name])):
            return row
        versions = RecordRow.select(self.tx, f"r.ref = ? ORDER BY {_LIVE_LAST}", [name])
        lines = list({row.line: row for row in versions if visible(row)}.values())
        lines = lines or [row for capability in self.capabilities for row in capability.find(self, name)]
        lines = nearest(lines, near or self.caller.defaults, lambda row: row.space)
        if not lines and SHORT <= len(name) < 12 and set(name) <= set(ALPHABET):
            lines = list(filter(visible, RecordRow.select(self.tx, "r.id BETWEEN ? AND ?", [name, name + "z" * 6])))
        lines = lines or self._with_key(name, near or self.caller.defaults)
        for other in [] if lines else self.in_any_checkout(name):
            raise NotFound(
                f"{name} is a version of a file that this checkout does not have.",
                f"If the file was edited, its ref {other.ref} names the present version.",
            )
        if not lines:
            raise NotFound(
                f"There is no record with the id or ref {quoted(name)}.", "Find its id with recall or records."
            )
        if len(lines) > 1:
            choices = ", ".join(f"{row.id} in {row.space}" for row in lines[:5])
            raise Conflict(f"{quoted(name)} names several records: {choices}.", "Use the id of the one you mean.")
        return lines[0]

    def _with_key(self, key: str, near: Sequence[str]) -> list[RecordRow]:
        """Return the newest record with this key in each of the nearest spaces. Unlike a ref, it must be in `near`."""
        scope = spaces.overlap(near, self.caller.reach("read"))
        versions = self.select(self.where({"space": scope, "key": key}), _LIVE_LAST) if scope else []
        return nearest(list({row.space: row for row in versions}.values()), near, lambda row: row.space)

    def in_any_checkout(self, id: str) -> list[RecordRow]:
        with self.tx.all_checkouts():
            return list(filter(self.sees, self.rows([id])))

    def head(self, row: RecordRow) -> RecordRow:
        """Return the newest visible record that has replaced this one, or else the record itself."""
        if row.standing == "live":
            return row
        return next(filter(self.sees, reversed(self.rows(graph.successors(self.tx, row.id)))), row)

    def versions(self, lines: Sequence[str]) -> list[RecordRow]:
        """Return every version in these lines, oldest first, without checking access."""
        later = RecordRow.select(self.tx, "r.line IN ? AND r.line <> r.id", [list(lines)])
        return sorted(self.rows(lines) + later, key=lambda row: row.n)

    def links_from(self, ids: Sequence[str], relations: Sequence[str]) -> list[LinkRow]:
        """Return the current links that start at these records."""
        return self._links("source", ids, relations)

    def links_to(self, ids: Sequence[str], relations: Sequence[str]) -> list[LinkRow]:
        """Return the current links that point to these records."""
        return self._links("target", ids, relations)

    def links_of(self, ids: Sequence[str], relations: Sequence[str]) -> list[LinkRow]:
        """Return the current links from or to these records."""
        return self.links_from(ids, relations) + self.links_to(ids, relations)

    def linked_from(self, ids: Sequence[str], relations: Sequence[str]) -> list[RecordRow]:
        """Return the rows that these records link to."""
        return self.rows([link.target for link in self.links_from(ids, relations)])

    def linking_to(self, ids: Sequence[str], relations: Sequence[str]) -> list[RecordRow]:
        """Return the rows that link to these records."""
        return self.rows([link.source for link in self.links_to(ids, relations)])

    def sources(self, ids: Sequence[str]) -> list[RecordRow]:
        """Return the rows that these records rest on directly."""
        return self.linked_from(ids, ["derives_from"])

    def dependants(self, ids: Sequence[str]) -> list[RecordRow]:
        """Return the rows that rest directly on these records."""
        return self.linking_to(ids, ["derives_from"])

    def _links(self, end: str, ids: Sequence[str], relations: Sequence[str]) -> list[LinkRow]:
        if not ids:
            return []
        return LinkRow.select(
            self.tx,
            f"r.{end} IN ? AND r.relation IN ? AND r.valid_until IS NULL ORDER BY r.valid_from, r.target",
            [list(ids), list(relations)],
        )

    def history(self, row: RecordRow) -> list[Act]:
        return [
            Act(
                action=act.action,
                at=times.moment(act.at),
                author=act.author,
                reason=act.reason,
                state=act.state if act.action == "transition" else None,
            )
            for act in ActRow.select(self.tx, "r.record = ? ORDER BY r.at", [row.id])
        ]

    def retractions(self, rows: Sequence[RecordRow]) -> dict[str, Retraction]:
        ids = [row.id for row in rows if row.retracted]
        acts = ActRow.select(self.tx, "r.record IN ? AND r.action = 'forget' ORDER BY r.at", [ids]) if ids else []
        return {str(act.record): Retraction(at=times.moment(act.at), reason=act.reason) for act in acts}

    def support(self, ids: list[str]) -> Support:
        return support(self, ids)

    def record(self, row: RecordRow) -> Record:
        return self.records([row], Record)[0]

    def records(self, rows: Sequence[RecordRow], view: type[View]) -> list[View]:
        """Convert rows to the records that callers get, with their staleness and corrections."""
        if not rows:
            return []
        if followed := [row for row in rows if row.is_followed]:
            for capability in self.capabilities:
                capability.check_followed(self, followed)
        backing = self.support([row.id for row in rows])
        retractions = self.retractions(rows)
        corrections, later = aftermath.of(self, rows)
        disputes = self._disputes([row.id for row in rows])
        return [
            view.model_validate(
                {name: getattr(row, name) for name in _AS_STORED}
                | {
                    "text": row.text if self.caller.person else _without_forgotten(row.text, corrections[row.id]),
                    "data": _shown_data(row),
                    "pinned": row.is_pinned,
                    "feedback": row.feedback or 0,
                    "arrival_depth": row.depth if row.peer else None,
                    **_signature_fields(row),
                    "retraction": retractions.get(row.id),
                    "tags": json.loads(row.tags) if row.tags else [],
                    "citations": json.loads(row.citations) if row.citations else [],
                    **_place_and_time(row),
                    "created_at": times.moment(row.created_at),
                    "valid_from": times.moment(row.valid_from),
                    "valid_until": times.moment(row.end),
                    "expires_at": times.moment(row.expires_at),
                    "standing": row.standing_at(self.now),
                    "confidence": row.confidence_at(self.now),
                    "confidence_tier": confidence_tier(row.confidence_at(self.now)),
                    "edited": row.kind == TURN and row.line != row.id,
                    "sources": [id for id in backing.sources[row.id] if id not in backing.hidden],
                    "stale": [
                        Stale(id=None if id in backing.hidden else id, why=why)
                        for id, why in sorted(backing.causes[row.id])
                    ],
                    "contradictions": disputes[row.id],
                    "corrections": corrections[row.id],
                    "later": later[row.id],
                }
            )
            for row in rows
        ]

    def contradictions_of(self, ids: Sequence[str]) -> list[RecordRow]:
        """Return the `contradiction` records that were opened between any of these records and another."""
        links = self.links_of(ids, ["contradicts"]) if ids else []
        return self.rows([contradiction_id(link.source, link.target) for link in links])

    def _disputes(self, ids: list[str]) -> dict[str, list[Dispute]]:
        found: dict[str, list[Dispute]] = defaultdict(list)
        pairs = [
            pair
            for here, there in (("source", "target"), ("target", "source"))
            for pair in self.tx.rows(
                f"SELECT {here}, {there} FROM {self.tx.links} l WHERE {here} IN ?"
                " AND relation = 'contradicts' AND valid_until IS NULL",
                [ids],
            )
        ]
        rows = {
            row.id: row
            for row in self.rows([id for a, b in pairs for id in (b, contradiction_id(a, b))])
            if self.sees(row)
        }
        for id, other in dict.fromkeys(pairs):
            if other in rows and rows[other].standing_at(self.now) == "live":
                opened = contradiction_id(id, other)
                found[id].append(
                    Dispute(
                        id=other,
                        text=rows[other].text[: aftermath.SHOWN_CHARACTERS],
                        contradiction=opened if opened in rows and rows[opened].state == "open" else None,
                    )
                )
        return found


_AS_STORED = (
    *("id", "ref", "key", "space", "kind", "title", "text", "origin", "author", "role", "speaker", "session", "effort"),
    *("state", "depth", "priority", "private", "source_uri", "recall_id"),
)


def _place_and_time(row: RecordRow) -> dict[str, Any]:
    span = json.loads(row.source_span) if row.source_span else {}
    line, at = span.pop("line", None), span.pop("at", row.at)
    return {"source_span": span or None, "source_line": line, "at": times.moment(at)}


def _without_forgotten(text: str, corrections: Sequence[Correction]) -> str:
    """Blank the sentences of a turn that were forgotten. Every offset stays as it was."""
    for start, stop in (fix.span for fix in corrections if fix.span and fix.why == "retracted"):
        text = text[:start] + "[forgotten]".ljust(stop - start)[: stop - start] + text[stop:]
    return text


def _shown_data(row: RecordRow) -> dict[str, Any]:
    data = json.loads(row.data) if row.data else {}
    return {name: value for name, value in data.items() if name not in KINDS[row.kind].unshown}


def nearest(found: list[T], near: Sequence[str], space_of: Callable[[T], str]) -> list[T]:
    """Return the items in exactly the `near` spaces; failing that, those in their descendants; failing that, all."""
    close = [one for one in found if any(spaces.contains(space, space_of(one)) for space in near)]
    return [one for one in close if space_of(one) in near] or close or found


def show_link(link: LinkRow) -> Link:
    return Link(
        id=link.id,
        source=link.source,
        relation=link.relation,
        target=link.target,
        author=link.author,
        valid_from=times.moment(link.valid_from),
        valid_until=times.moment(link.valid_until),
        target_standing=link.target_standing,
        target_state=link.target_state,
        **_signature_fields(link),
    )


def _signature_fields(row: RecordRow | LinkRow) -> dict[str, Any]:
    attestation = "peer_attested" if row.peer else "self_signed" if row.self_signed else "store"
    return {"signer": row.signer, "attestation": attestation, "peer": row.peer}
