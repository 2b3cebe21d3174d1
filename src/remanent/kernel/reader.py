"""The one read policy: what a caller may see, how an id is resolved, and how a row is shown."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from remanent.kernel.anchors import Anchors
from remanent.kernel.staleness import Support, support
from remanent.model import spaces, times
from remanent.model.arguments import Filters
from remanent.model.callers import Access, Caller
from remanent.model.errors import Conflict, NotFound
from remanent.model.ids import contradiction_id
from remanent.model.kinds import EFFORT, KINDS, STRUCTURAL, TURN
from remanent.model.records import Act, Correction, Dispute, Link, Record, Retraction, Stale, confidence_tier
from remanent.model.text import quoted
from remanent.store import graph, selection
from remanent.store.database import Transaction, Where
from remanent.store.rows import ActRow, LinkRow, RecordRow

View = TypeVar("View", bound=Record)
Placed = TypeVar("Placed", RecordRow, "Effort")

_CORRECTION_LENGTH = 200


class Effort(NamedTuple):
    ref: str
    """What its records hold as their `effort`."""
    space: str
    row: RecordRow | None
    """None if only its records are here, as when its own file cannot be read."""


class Reader:
    def __init__(self, tx: Transaction, caller: Caller, anchors: Anchors | None = None) -> None:
        self.tx = tx
        self.caller = caller
        self.anchors = anchors
        self.now = times.now()

    def where(self, filters: Filters, access: Access = "read") -> Where:
        """The records that match and that the caller may reach. Only an admin's work covers others' private records."""
        if name := filters.get("effort"):
            effort = self.effort(name, filters.get("space"))
            filters = filters | {"effort": effort.ref, "space": filters.get("space") or [effort.space]}
        where = selection.in_spaces(self.tx, self.caller.scope(filters.get("space"), access))
        if access != "admin":
            where = where.also("(r.private = 0 OR r.author = ?)", self.caller.name)
        return selection.matching(where, filters)

    def own_chains(self) -> list[int] | None:
        """Those of the top-level spaces that the caller administers whole. None stands for all."""
        reach = self.caller.reach("admin")
        return None if spaces.ROOT in reach else [self.tx.chain(space) for space in reach if space == spaces.top(space)]

    def sees(self, row: RecordRow) -> bool:
        return self.caller.sees(row.space, row.private, row.author)

    def rows(self, ids: Sequence[str]) -> list[RecordRow]:
        """Rows by id, whoever may see them."""
        return RecordRow.select(self.tx, "r.id IN ? ORDER BY r.n", [list(ids)]) if ids else []

    def find(self, name: str, near: Sequence[str] | None = None, *, admin: bool = False) -> RecordRow:
        """The record with this id, or the head of the line with this ref. Refs are sought in `near` first."""

        def visible(row: RecordRow) -> bool:
            return self.sees(row) or (admin and self.caller.may("admin", row.space))

        for row in filter(visible, self.rows([name])):
            return row
        versions = RecordRow.select(self.tx, "r.ref = ? ORDER BY r.n", [name])
        lines = list({row.line: row for row in versions if visible(row)}.values())
        if not lines:
            efforts = {row.line: row for row in self._efforts()}.values()
            lines = [row for row in efforts if row.fields.get("slug") == name]
        lines = _nearest(lines, near or self.caller.defaults)
        for other in [] if lines else self._in_any_checkout(name):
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
            raise Conflict(
                f"The ref {quoted(name)} names several records: {choices}.", "Use the id of the one you mean."
            )
        return lines[0]

    def effort(self, name: str, near: Sequence[str] | None = None) -> Effort:
        """The effort with this id, ref or slug. One in `near`, else in the default spaces, comes first."""
        where = self.where({"space": [spaces.ROOT]})
        versions = self._efforts()
        lines = {row.line for row in versions if name in (row.id, row.ref, row.fields.get("slug"))}
        lines = lines or {row.line for row in self._in_any_checkout(name)}
        heads = {row.line: row for row in versions if row.line in lines}.values()
        found = [Effort(row.ref or row.line, row.space, row) for row in heads] or [
            Effort(name, space, None)
            for space in self.tx.column(
                f"SELECT DISTINCT r.space FROM records r WHERE r.effort = ? AND {where.probe}", [name, *where.params]
            )
        ]
        found = _nearest(found, near or self.caller.defaults)
        if not found:
            raise NotFound(f"There is no effort {quoted(name)}.", "`records` with kinds=effort lists them.")
        if len(found) > 1:
            choices = ", ".join(f"{effort.ref} in {effort.space}" for effort in found[:5])
            raise Conflict(f"{quoted(name)} names several efforts: {choices}.", "Use the ref of the one you mean.")
        return found[0]

    def _efforts(self) -> list[RecordRow]:
        where = self.where({"space": [spaces.ROOT]})
        return RecordRow.select(self.tx, f"{where.sql} AND r.kind = '{EFFORT}' ORDER BY r.n + 0", where.params)

    def _in_any_checkout(self, id: str) -> list[RecordRow]:
        with self.tx.whole():
            return list(filter(self.sees, self.rows([id])))

    def head(self, row: RecordRow) -> RecordRow:
        """The newest record that has replaced this one, else itself."""
        if row.standing == "live":
            return row
        return next(filter(self.sees, reversed(self.rows(graph.successors(self.tx, row.id)))), row)

    def versions(self, lines: Sequence[str]) -> list[RecordRow]:
        """Every version in these lines, oldest first, whoever may see them."""
        later = RecordRow.select(self.tx, "r.line IN ? AND r.line <> r.id", [list(lines)])
        return sorted(self.rows(lines) + later, key=lambda row: row.n)

    def links(self, end: str, ids: Sequence[str], relations: Sequence[str]) -> list[LinkRow]:
        """Current links whose `source` or `target` is one of these records."""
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
        return support(self.tx, self.caller, ids, self.anchors)

    def record(self, row: RecordRow) -> Record:
        return self.records([row], Record)[0]

    def records(self, rows: Sequence[RecordRow], view: type[View]) -> list[View]:
        """Rows as callers see them, with their staleness and corrections."""
        if not rows:
            return []
        rests = self.support([row.id for row in rows])
        retractions = self.retractions(rows)
        corrections = self.corrections([row.id for row in rows if row.kind == TURN])
        disputes = self._disputes([row.id for row in rows])
        return [
            view.model_validate(
                {name: getattr(row, name) for name in _AS_STORED}
                | {
                    "data": {name: value for name, value in row.fields.items() if name not in KINDS[row.kind].unshown},
                    "feedback": row.feedback or 0,
                    "arrival_depth": row.depth if row.peer else None,
                    **_signed(row),
                    "retraction": retractions.get(row.id),
                    "tags": json.loads(row.tags) if row.tags else [],
                    "source_span": row.source_span and json.loads(row.source_span),
                    "citations": json.loads(row.citations) if row.citations else [],
                    "at": times.moment(row.at),
                    "created_at": times.moment(row.created_at),
                    "valid_from": times.moment(row.valid_from),
                    "valid_until": times.moment(row.end),
                    "expires_at": times.moment(row.expires_at),
                    "standing": row.standing_at(self.now),
                    "confidence": row.confidence_at(self.now),
                    "confidence_tier": confidence_tier(row.confidence_at(self.now)),
                    "edited": row.kind == TURN and row.line != row.id,
                    "sources": [id for id in rests.sources[row.id] if id not in rests.hidden],
                    "stale": [
                        Stale(id=None if id in rests.hidden else id, why=why)
                        for id, why in sorted(rests.causes[row.id])
                    ],
                    "contradictions": disputes[row.id],
                    "corrections": corrections[row.id],
                }
            )
            for row in rows
        ]

    def _disputes(self, ids: list[str]) -> dict[str, list[Dispute]]:
        found: dict[str, list[Dispute]] = defaultdict(list)
        pairs = [
            pair
            for here, there in (("source", "target"), ("target", "source"))
            for pair in self.tx.rows(
                f"SELECT {here}, {there} FROM links WHERE {here} IN ?"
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
                        text=rows[other].text[:_CORRECTION_LENGTH],
                        contradiction=opened if opened in rows and rows[opened].state == "open" else None,
                    )
                )
        return found

    def corrections(self, turns: list[str]) -> dict[str, list[Correction]]:
        """Corrections reach back: a turn is shown with the fate of what was drawn from it."""
        found: dict[str, list[Correction]] = defaultdict(list)
        quoting = defaultdict(list)
        for link in self.links("target", turns, ["derives_from"]) if turns else ():
            quoting[link.source].append(link.target)
        for row in self.rows(list(quoting)):
            if row.standing == "live" or not self.sees(row) or (row.origin == "derived" and row.kind in STRUCTURAL):
                continue
            head = self.head(row)
            if head is row or head.standing != "live":
                fix = Correction(id=row.id, why=head.standing)
            else:
                fix = Correction(id=row.id, why=row.standing, successor=head.id, text=head.text[:_CORRECTION_LENGTH])
            for turn in quoting[row.id]:
                if all(fix.successor != other.successor or not fix.successor for other in found[turn]):
                    found[turn].append(fix)
        return found


_AS_STORED = (
    *("id", "ref", "key", "space", "kind", "title", "text", "origin", "author", "role", "speaker", "session", "effort"),
    *("state", "depth", "priority", "pinned", "private", "source_uri", "recall_id"),
)


def _nearest(found: list[Placed], near: Sequence[str]) -> list[Placed]:
    close = [one for one in found if any(spaces.contains(space, one.space) for space in near)]
    return [one for one in close if one.space in near] or close or found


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
        **_signed(link),
    )


def _signed(row: RecordRow | LinkRow) -> dict[str, Any]:
    attestation = "peer_attested" if row.peer else "self_signed" if row.self_signed else "store"
    return {"signer": row.signer, "attestation": attestation, "peer": row.peer}
