"""Validation rules for an effort's records, which match Proof's so that both programs can work in one folder."""

import os
from collections.abc import Sequence

from remanent.capabilities.efforts import lookup
from remanent.capabilities.efforts.anchors import Anchors
from remanent.core.reader import Reader
from remanent.core.writing.writer import Writer
from remanent.errors import Conflict, InvalidArgument
from remanent.model import efforts, text
from remanent.model.kinds import COMPACTION, EFFORT, KINDS
from remanent.model.relations import JUSTIFYING, RELATIONS
from remanent.model.spaces import PERSONAL
from remanent.model.text import quoted
from remanent.store import conditions
from remanent.store.rows import RecordRow, pack


def assign_effort(w: Writer, row: RecordRow, effort: str | None, space: str | None) -> None:
    """Set a new record's effort, space and privacy from the named effort."""
    if effort is None:
        # Adding a Git remote gives a project a new space, but its folder stays bound to the old one. Put new efforts
        # in the bound space.
        bound_spaces = [
            name for name in w.caller.defaults if name != PERSONAL and w.tx.view and name in w.tx.view.spaces
        ]
        if bound_spaces and row.kind == EFFORT and not space:
            row.space = w.caller.target(bound_spaces[0])
        return
    found = lookup.find(w, effort, [space] if space else None)
    row.effort, row.space = found.ref, space or found.space
    if row.kind == EFFORT:
        raise InvalidArgument("An effort cannot belong to another.", "Leave out `effort`.")
    if row.in_effort and row.space != found.space:
        raise InvalidArgument(f"That effort is in {found.space!r}, and so must its records be.", "Leave out `space`.")
    row.private |= found.row.private if found.row else 0


def complete(w: Writer, row: RecordRow) -> None:
    """Pin a draft code citation to a commit, and fill in and check the fields of an effort's record."""
    w.call.cached(Anchors).pin(row)
    if not row.in_effort:
        return
    row.data = pack({**KINDS[row.kind].defaults, **row.fields})
    if row.kind == "finding" and row.fields["kind"] == COMPACTION:
        raise InvalidArgument("A finding cannot be of the kind compaction.", "Use `compact`.")


def assign_ref(w: Writer, row: RecordRow) -> None:
    """Give an effort's record a ref that can serve as its file name, and check that an effort's slug is unique.

    This is the last step before the record is stored.
    """
    if not row.in_effort:
        return
    title = text.title_of(row.title, row.text)
    is_new_file = row.line != row.id and row.kind in efforts.REASONING and efforts.is_name(row.kind, row.ref)
    if row.ref is None or is_new_file:
        row.ref = efforts.name(row.kind, title, os.urandom(16))
    if row.kind == EFFORT and (slug := row.fields.get("slug")):
        others = RecordRow.select(
            w.tx,
            f"r.chain = ? AND r.space = ? AND r.kind = '{EFFORT}' AND r.standing = 'live' AND r.line <> ?",
            [row.chain, row.space, row.line],
        )
        if any(w.sees(other) and other.fields.get("slug") == slug for other in others):
            raise Conflict(f"Another effort has the slug {quoted(slug)}.", "Choose another.")


def check_link(source: RecordRow, relation: str, target: RecordRow) -> None:
    """Raise if a link that a caller asks for would break the rules of efforts."""
    declared = RELATIONS[relation]
    if COMPACTION in (source.kind, target.kind) and declared.ends:
        raise InvalidArgument(f"`{relation}` cannot join a compaction.", "`compact` writes the one that replaces it.")
    if source.kind == COMPACTION and relation == "derives_from" and (source.n or target.kind == COMPACTION):
        raise InvalidArgument(
            "A compaction's sources are given to `compact`, and none may be a compaction.", "Name other records."
        )
    if relation == "blob" and (source.kind, target.kind) != ("citation", "blob"):
        raise InvalidArgument("`blob` leads from a citation to a blob.", "Check the two ids.")
    if declared.within_effort is None and relation != "derives_from":
        return
    if source.in_effort and source.kind not in (*efforts.REASONING, COMPACTION) and relation != "blob":
        raise InvalidArgument(f"No {source.kind} can be the source of `{relation}`.", "Use `related_to`.")
    if not target.in_effort or not (source.in_effort or declared.ends):
        return
    for end in (source, target):
        if end.retracted:
            raise Conflict(f"{end.id} has been forgotten.", "Restore it first, or name another record.")
    if declared.within_effort is None:
        return
    if target.kind not in (
        kinds := [source.kind] if relation == "supersedes" else declared.within_effort or [target.kind]
    ):
        raise InvalidArgument(
            f"Here `{relation}` needs a target of kind {' or '.join(kinds)}, and {target.id} is a {target.kind}.",
            "Use `derives_from` or `related_to` for other records.",
        )
    if not source.in_effort or (source.effort, source.space) != (target.effort, target.space):
        raise InvalidArgument(
            f"`{relation}` must stay within an effort, and {target.id} belongs to {target.effort or 'none'}.",
            "Write the record in that effort. Only `derives_from` may cross efforts.",
        )


def check_retraction(r: Reader, rows: Sequence[RecordRow], reason: str | None) -> None:
    """Raise if these records may not be forgotten.

    An effort cannot be forgotten, and forgetting one of its records needs a reason. Nor may a record be forgotten while
    it is the only cause of another record's state or supersession.
    """
    forgetting = {row.id: row for row in rows if row.in_effort and not row.retracted}
    if any(row.kind == EFFORT for row in forgetting.values()):
        raise InvalidArgument("An effort cannot be forgotten.", "Move it to abandoned with `transition`.")
    if forgetting and not (reason or "").strip():
        raise InvalidArgument("Forgetting an effort's record needs a reason.", "Give one as `reason`.")
    dependencies = [(link.source, link.relation, link.target) for link in r.links_to(list(forgetting), JUSTIFYING)]
    dependencies += [
        (link.target, link.relation, link.source) for link in r.links_from(list(forgetting), ["supersedes"])
    ]
    for id, relation, cause in dependencies:
        for affected in r.rows([id] if id not in forgetting else []):
            if not affected.in_effort or affected.retracted or affected.kind not in (*efforts.REASONING, COMPACTION):
                continue
            if relation != "supersedes" and affected.standing != "live":
                continue
            others = (r.linking_to if relation == "supersedes" else r.linked_from)([id], [relation])
            others = [other for other in others if other.id not in forgetting and not other.retracted]
            if not any(other.kind == "finding" or affected.state != "realized" for other in others):
                who = affected.id if r.sees(affected) else "another record"
                raise Conflict(
                    f"{cause} is the only reason that {who} is {affected.label}.",
                    f"Supersede or invalidate it instead, or forget {who} first.",
                )


def check_erasure(r: Reader, rows: Sequence[RecordRow]) -> None:
    """Refuse to erase an effort without its records, because their files would name an effort that does not exist."""
    ids = {row.id for row in rows}
    for effort in (row for row in rows if row.kind == EFFORT):
        members = RecordRow.select(r.tx, "r.effort = ? AND r.space = ?", [effort.ref, effort.space])
        if any(member.in_effort and member.id not in ids for member in members):
            raise Conflict(f"The effort {effort.id} still has records.", "Erase them first, with the filter `effort`.")


def live_set(r: Reader, effort: str, space: str) -> list[RecordRow]:
    """Return the effort's live, non-private records that are still open or in force. A compaction covers these."""
    where = conditions.live(r.where({"space": [space], "kinds": efforts.REASONING}), r.now)
    rows = RecordRow.select(
        r.tx, f"r.effort = ? AND r.space = ? AND {where.probe} ORDER BY r.at, r.n", [effort, space, *where.params]
    )
    return [row for row in rows if row.state in KINDS[row.kind].current and not row.private]
