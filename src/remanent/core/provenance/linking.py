"""Making and ending links, and updating a record's standing after a link changes or it is forgotten."""

from collections.abc import Iterable, Sequence

from remanent.core.policy import enforcement
from remanent.core.provenance import staleness
from remanent.core.provenance.staleness import ERASED, Cause
from remanent.core.writing.writer import Writer
from remanent.errors import Conflict, InvalidArgument
from remanent.model.arguments import LIFETIMES
from remanent.model.kinds import STRUCTURAL
from remanent.model.relations import ENDING, RELATIONS, Standing
from remanent.model.text import canonical
from remanent.store import graph
from remanent.store.locks import Lock
from remanent.store.rows import LinkRow, RecordRow


def check_link(w: Writer, source: RecordRow, relation: str, target: RecordRow, *, new: bool = False) -> None:
    """Refuse a link that the caller may not make, or that would break a rule. A `new` source cannot form a cycle."""
    declared = RELATIONS[relation]
    w.lock_space(source.space)
    if source.id == target.id:
        raise InvalidArgument("A record cannot be linked to itself.", "Name two different records.")
    if declared.ends:
        w.caller.require("write", target.space)
        if source.chain != target.chain:
            raise InvalidArgument(
                f"`{relation}` cannot cross top-level spaces, from {source.space!r} to {target.space!r}.",
                f"Write the new record in {target.space!r}.",
            )
        if source.private and not target.private:
            raise InvalidArgument(
                "A private record cannot end one that others read: they would not see why.", "Do not make it private."
            )
    if declared.acyclic and not new:
        if not declared.ends:  # a cycle may run through any number of chains
            w.tx.lock(Lock.CYCLE_CHECK)
        if graph.reaches(w.tx, target.id, relation, source.id):
            raise Conflict(
                f"{source.id} {relation} {target.id} would close a cycle.", "Unlink the other direction first."
            )


def connect(
    w: Writer, source: RecordRow, relation: str, target: RecordRow, *, new: bool = False, since: int | None = None
) -> tuple[LinkRow, bool]:
    """Link two records, unless that link exists. Return the link, and whether this call made it."""
    check_link(w, source, relation, target, new=new)
    for link in w.links_from([source.id], [relation]):
        if link.target == target.id:
            return link, False
    if relation == "supersedes" and w.links_to([target.id], [relation]) and (head := w.head(target)) is not target:
        raise Conflict(f"{target.id} has been superseded already, and {head.id} is now the head.", f"Use {head.id}.")
    link = _link(w, source, relation, target.id, target)
    if since is not None:
        link.valid_from = since
    elif new and relation not in ENDING:  # the link has been true since both of its ends were
        link.valid_from = min(max(source.valid_from, target.valid_from), w.now)
    w.changes.insert([link])
    update_target_standing(w, link)
    if relation in ("cites", "derives_from"):
        _promote(w, target)
    return link, True


def disconnect(w: Writer, link: LinkRow, at: int | None = None) -> None:
    w.changes.update(link, valid_until=w.now if at is None else at)
    update_target_standing(w, link)


def rest_on(
    w: Writer, row: RecordRow, sources: Sequence[str], *, waiving: bool = True, relation: str = "derives_from"
) -> None:
    """Link a record to sources, noting their current standing.

    With `waiving`, the links also waive the dead records that those sources rest on, so these do not make it stale.
    """
    known = w.support(list(sources)).causes if waiving and relation == "derives_from" else {}
    found = {source.id: source for source in w.rows(sources)}
    outside = staleness.fates_outside(w, {id: source.kind for id, source in found.items()}) if waiving else {}
    accepted = {id: {*known.get(id, ()), *([(id, outside[id])] if id in outside else ())} for id in sources}
    for id in sources if waiving and relation == "derives_from" else ():
        accepted[id] |= _newest_versions(w, row, [id, *(dead for dead, _ in accepted[id])])
    w.changes.insert([_link(w, row, relation, id, found.get(id), accepted[id]) for id in sources])


def _newest_versions(w: Writer, row: RecordRow, ids: Sequence[str]) -> set[Cause]:
    """Return waivers for the successors of these records, with their current fates.

    If a successor's fate changes later, `row` becomes stale again.
    """
    heads = w.rows([head for old in w.rows(ids) if old.ended_at for head in graph.successors(w.tx, old.id)])
    others = [head for head in heads if head.line != row.line]
    return {(head.id, fate) for head in others for fate in (staleness.CURRENT, staleness.fate_of(head)) if fate}


def update_target_standing(w: Writer, link: LinkRow) -> None:
    if link.relation in ENDING:
        for target in w.rows([link.target]):
            update_standing(w, target, retracted=target.retracted)


def update_standing(w: Writer, row: RecordRow, *, retracted: str | None) -> None:
    """Set a record's standing from the links that end it, and from whether it is retracted."""
    links = w.links_to([row.id], ENDING)
    sources = w.rows([link.source for link in links])
    starts = {source.id: source.valid_from for source in sources}
    withdrawn = {source.id for source in sources if source.in_effort and source.retracted}
    links = [link for link in links if not (link.relation == "invalidates" and link.source in withdrawn)]
    # A record ends when its replacement begins. If the replacement began first, it ends when the link was made.
    ends = [
        start if (start := starts.get(link.source, -(2**62))) >= row.valid_from else link.valid_from for link in links
    ]
    ended: Standing | None = next(
        (RELATIONS[name].ends for name in ENDING if any(k.relation == name for k in links)), None
    )
    standing = "retracted" if retracted else ended or "live"
    w.changes.update(row, standing=standing, retracted=retracted, ended_at=min(ends, default=None))


def retract(w: Writer, rows: list[RecordRow]) -> list[RecordRow]:
    """Forget records, and the derived records that are left with no source. Return all that changed."""
    rows = [row for row in rows if row.retracted != "directly"]
    for row in rows:
        update_standing(w, row, retracted="directly")
    return rows + cascade_retraction(w, rows)


def reinstate(w: Writer, rows: list[RecordRow]) -> list[RecordRow]:
    """Undo forgetting and expiry. Return all the records that changed."""
    changed = []
    for row in rows:
        expired = row.expires_at is not None and row.expires_at <= w.now
        if row.retracted or expired:
            update_standing(w, row, retracted=None)
            w.changes.update(row, expires_at=None if expired else row.expires_at)
            changed.append(row)
    return changed + cascade_retraction(w, changed)


def _promote(w: Writer, row: RecordRow) -> None:
    """Move a cited record up one tier, so that it is kept longer. An explicit expiry time is left unchanged."""
    tiers = list(LIFETIMES.values())
    if row.expires_at is None or row.expires_at - row.created_at not in tiers or not w.caller.may("write", row.space):
        return
    for locked in (
        w.lock_rows([row]) if enforcement.permits(w, "promote", row) and enforcement.permits(w, "write", row) else ()
    ):
        if locked.expires_at == row.expires_at and locked.standing_at(w.now) == "live":
            longer = tiers[tiers.index(row.expires_at - row.created_at) + 1]
            w.changes.update(locked, expires_at=longer and row.created_at + longer)
            return


def cascade_retraction(w: Writer, changed: list[RecordRow]) -> list[RecordRow]:
    """Retract or restore derived records to match their changed sources, and return those that changed.

    A derived record is retracted while all its sources are. So it is while any that it joins together is.
    """
    for link in w.links_from([row.id for row in changed if row.in_effort], ["invalidates"]):
        update_target_standing(w, link)  # in an effort, a retracted finding no longer invalidates its target
    cascaded: list[RecordRow] = []
    while changed:
        dependants = w.dependants([row.id for row in changed])
        changed = []
        for row in w.lock_rows([row for row in dependants if row.origin == "derived"]):
            sources = w.sources([row.id])
            is_gone = any(s.retracted for s in _indispensable(row, sources)) or all(s.retracted for s in sources)
            retracted = "with_sources" if is_gone else None
            if row.retracted not in ("directly", retracted):
                update_standing(w, row, retracted=retracted)
                changed.append(row)
                if any(source.chain != row.chain or source.id in w.policy_exempt for source in sources):
                    w.policy_exempt.add(row.id)
        cascaded += changed
    return cascaded


def _indispensable(row: RecordRow, sources: list[RecordRow]) -> list[RecordRow]:
    """Return the sources whose words a record joins: an episode's turns, or an offer and the reply to it."""
    quotes = row.fields.get("evidence", ()) if "score" in row.fields else ()
    joined = {quote["id"] for quote in quotes if isinstance(quote, dict)} if len(quotes) > 1 else ()
    return [source for source in sources if row.kind in STRUCTURAL or source.id in joined]


def _link(
    w: Writer, source: RecordRow, relation: str, id: str, target: RecordRow | None, waived: Iterable[Cause] = ()
) -> LinkRow:
    link = LinkRow(
        chain=source.chain, source=source.id, relation=relation, target=id, author=w.caller.name, valid_from=w.now
    )
    if relation == "derives_from":
        link.target_standing, link.target_state = (target.standing, target.state) if target else (ERASED, None)
    link.waived = canonical(sorted(waived)) if waived else None
    return link
