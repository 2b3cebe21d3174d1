"""Describing a transaction's changes as the operations that would make them.

This lets a guard on an operation also check the same change when an import, a folder or a peer makes it.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from remanent.core.writing.writer import Writer
from remanent.model import times
from remanent.model.callers import SYNC
from remanent.model.kinds import ENTITY, KINDS, TURN
from remanent.store.rows import ActRow, LinkRow, RecordRow

_ACTS = ("forget", "restore", "reaffirm", "transition")
OPERATIONS = {"revise", "link", "unlink", "erase", *_ACTS, *(k.guarded_as or k.made_by for k in KINDS.values())}


class Equivalent(NamedTuple):
    operation: str
    space: str
    arguments: dict[str, Any]


def of(w: Writer) -> Iterator[Equivalent]:
    changes = w.changes
    added = [row for row in changes.added if isinstance(row, RecordRow) and row.author != SYNC]
    links = [row for row in changes.added if isinstance(row, LinkRow) and row.author != SYNC]
    ended = [row for row, status in changes.updated if isinstance(row, LinkRow) and status.get("valid_until")]
    acts = [row for row in changes.added if isinstance(row, ActRow) and row.record and row.action in _ACTS]
    with w.tx.all_checkouts():
        named = [*(link.source for link in (*links, *ended)), *(str(act.record) for act in acts)]
        spaces = {row.id: row.space for row in w.rows([*named, *(id for id, _ in changes.moved)])}

    yield from _conversations([row for row in added if row.kind == TURN])
    replaced = {link.source: link.target for link in links if link.relation == "supersedes"}
    for row in added:
        # In a folder, a decision's next version is a file of its own.
        earlier = replaced.get(row.id, row.line) if row.in_effort or row.line != row.id else row.id
        yield from _record(row, earlier)
    for operation, rows in (("link", links), ("unlink", ended)):
        for link in (link for link in rows if link.source in spaces):
            arguments = {"source": link.source, "relation": link.relation, "target": link.target}
            yield Equivalent(operation, spaces[link.source], arguments)
    for act in (act for act in acts if act.record in spaces):
        to = {"to": act.state} if act.action == "transition" else {}
        yield Equivalent(
            act.action, spaces[str(act.record)], _without_empty({"id": act.record, "reason": act.reason, **to})
        )
    for id, state in changes.moved:
        for operation in ("transition",) if state else ("forget", "erase"):
            yield Equivalent(operation, spaces[id], _without_empty({"id": id, "to": state}))
    for gone in (row for row in changes.deleted if isinstance(row, RecordRow)):
        yield Equivalent("erase", gone.space, {"id": gone.id})


def _conversations(turns: list[RecordRow]) -> Iterator[Equivalent]:
    messages = defaultdict(list)
    for turn in turns:
        message = {"role": turn.role, "text": turn.text, "name": turn.speaker, "at": times.moment(turn.at)}
        messages[turn.space, turn.session].append(
            _without_empty(message | {"ref": turn.ref, "data": json.loads(turn.data or "{}")})
        )
    for (space, session), session_messages in messages.items():
        yield Equivalent(
            "capture", space, _without_empty({"messages": session_messages, "space": space, "session": session})
        )


def _record(row: RecordRow, earlier: str) -> Iterator[Equivalent]:
    content = {
        "text": row.text,
        "title": row.title,
        "data": json.loads(row.data or "{}"),
        "tags": json.loads(row.tags or "[]"),
    }
    if earlier != row.id:
        yield Equivalent("revise", row.space, _without_empty({"id": earlier, **content}))
    if row.kind == TURN:
        return
    kind = KINDS[row.kind]
    columns = ("space", "kind", "key", "ref", "session", "speaker", "effort", "priority", "confidence", "source_uri")
    arguments = content | {name: getattr(row, name) for name in columns}
    arguments |= {"pinned": bool(row.pinned), "private": bool(row.private)}
    if row.kind == ENTITY:
        arguments |= {"name": row.title, "aliases": row.fields.get("aliases"), "description": row.text}
    elif kind.addressed:
        arguments |= {"to": row.fields.get("to")}
    yield Equivalent(kind.guarded_as or kind.made_by, row.space, _without_empty(arguments))


def _without_empty(arguments: dict[str, Any]) -> dict[str, Any]:
    """Drop the empty arguments, which a real caller would leave out."""
    return {name: value for name, value in arguments.items() if value}
