"""The operations that change a record's state, and that forget, restore or erase it."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Unpack

from remanent.core.erasure import copies, principals, removal, tombstones, traces
from remanent.core.operation import Operations, operation
from remanent.core.provenance import decisions, linking, same_words, transitions, undoing
from remanent.core.reader import Reader
from remanent.core.results.writing import ChangeResult, EraseResult, TransitionResult
from remanent.core.writing.writer import Writer
from remanent.errors import InvalidArgument, NotFound
from remanent.model import spaces
from remanent.model.arguments import Filters, Line, Name, Names, PrincipalName
from remanent.model.callers import Access
from remanent.model.kinds import CONTAINERS
from remanent.model.records import Record
from remanent.model.results import Result
from remanent.model.spaces import ROOT
from remanent.model.text import counted, quoted
from remanent.store import conditions
from remanent.store.database import Where
from remanent.store.rows import RecordRow, TokenRow

_PREVIEW_RECORDS = 20
_UNREACHABLE = (
    "Backups, exports and other copies made earlier",
    "Git history, peers and conversations that were given these records",
    "Blocks that the file system has freed but not yet overwritten",
)
_UNREACHABLE_FOR_NAMES = "Servers' logs, which name the principal of each request"
_UNREACHABLE_FOR_EFFORTS = "Files in other checkouts"


class Lifecycle(Operations, family="lifecycle"):
    @operation(
        "write",
        example={"id": "ID", "to": "accepted", "reason": "agreed at review"},
        phrasings=("set the status of a goal, issue or decision", "mark it as done, accepted or rejected"),
    )
    def transition(
        self,
        id: Name,
        to: Name,
        *,
        reason: Line | None = None,
        evidence: Names = (),
        rejects: Names = (),
        keep_rivals: bool = False,
        dry_run: bool = False,
    ) -> TransitionResult:
        """Change a record's state, such as to resolve an issue or accept a decision, which rejects its rivals.

        Args:
            id: The record's id or ref.
            to: The new state.
            reason: Why.
            evidence: Ids of records that justify it.
            rejects: Other decisions to reject.
            keep_rivals: Do not reject other decisions on the same question.
            dry_run: Only show what would change.
        """
        with self._call.write(dry_run=dry_run) as w:
            row = w.find_to_change(id)
            accepting = (row.kind, to) == ("decision", "accepted")
            if (rejects or keep_rivals) and not accepting:
                raise InvalidArgument("`rejects` and `keep_rivals` are for accepting a decision.", "Leave them out.")
            if row.state == to and not rejects:
                return TransitionResult(record=w.record(row), changed=False, dry_run=dry_run)
            transitions.move(w, row, to, reason, [w.find(name, [row.space]) for name in evidence])
            named = [w.find_to_change(name, [row.space]) for name in rejects]
            rejected = decisions.accept(w, row, named, keep_rivals=keep_rivals) if accepting else []
            return TransitionResult(
                record=w.record(row),
                changed=True,
                redacted=w.redactor.count,
                rejected=[other.id for other in rejected],
                dry_run=dry_run,
            )

    @operation(
        "write",
        example={"id": "ID", "reason": "it was never true"},
        confirm=True,
        destructive=True,
        phrasings=("remove a memory that is wrong", "never mind that one"),
    )
    def forget(
        self,
        id: Name | None = None,
        *,
        ids: Names = (),
        reason: Line | None = None,
        dry_run: bool = False,
        **filters: Unpack[Filters],
    ) -> ChangeResult:
        """Retract a wrong or unwanted record, or all that match filters in a named space. `restore` undoes it.

        Args:
            id: The record's id or ref.
            ids: Several at once.
            reason: Why.
            dry_run: Only show what would change.
        """

        def retract(w: Writer, rows: list[RecordRow]) -> list[RecordRow]:
            for capability in w.capabilities:
                capability.check_forget(w, rows, reason)
            return linking.retract(w, rows)

        return self._change(retract, _forgettable, [*filter(None, [id]), *ids], reason, dry_run, filters)

    @operation("write", example={"id": "ID"}, phrasings=("undo a removal", "undelete a record"))
    def restore(
        self,
        id: Name | None = None,
        *,
        ids: Names = (),
        undo: bool = False,
        reason: Line | None = None,
        dry_run: bool = False,
        **filters: Unpack[Filters],
    ) -> ChangeResult:
        """Bring back a forgotten or expired record, or all forgotten ones that match filters in a named space.

        Args:
            id: The record's id or ref.
            ids: Several at once.
            undo: Instead, take back the record's last change of state or reaffirmation.
            reason: Why.
            dry_run: Only show what would change.
        """
        if undo:
            if not id or ids:
                raise InvalidArgument("`undo` is for one record.", "Give its `id`.")
            with self._call.write(dry_run=dry_run) as w:
                return _affected(w, undoing.undo(w, w.find_to_change(id, filters.get("space"))), dry_run)
        return self._change(linking.reinstate, _forgotten, [*filter(None, [id]), *ids], reason, dry_run, filters)

    @operation("admin", example={"id": "ID", "reason": "asked to by its subject"}, confirm=True, destructive=True)
    def erase(
        self,
        id: Name | None = None,
        *,
        principal: PrincipalName | None = None,
        reason: Line | None = None,
        dry_run: bool = False,
        **filters: Unpack[Filters],
    ) -> EraseResult:
        """Permanently delete records from disk, with every version, vector and derived record that quotes them.

        A fact that other turns also state is rewritten from those turns. This cannot be undone, and an import or
        capture will not bring the records back. Erasing a whole space also removes the tokens that reach nothing else.

        Args:
            id: The record's id or ref.
            principal: Remove this end user: what they wrote, their tokens and their name. With `space`, also all that
                is in their own space, and its policies and webhooks.
            reason: Why. It is kept, without any of the erased words.
            dry_run: Only show what would be erased.
        """
        database = self._call.engine.database
        if principal and (id or filters.keys() - {"space"}):
            raise InvalidArgument("`principal` goes with no id, and with no filter but `space`.", "Leave those out.")
        with self._call.write(dry_run=dry_run) as w:
            emptied = w.caller.scope(filters["space"], "admin") if not id and filters.keys() == {"space"} else ()
            tokens = principals.tokens_to_remove(w, principal, emptied) if principal or emptied else []
            # Erase the versions in other branches and worktrees too. But a state belongs to one checkout, so a filter
            # by state matches only in the caller's.
            with nullcontext() if filters.get("state") else w.tx.all_checkouts():
                chosen = _chosen(w, id, filters, "admin", lambda where, now: where) if filters or not principal else []
                whole, versions = principals.records_of(w, principal, w.now) if principal else ([], [])
                if principal and not (whole or versions or any(token.principal == principal for token in tokens)):
                    raise NotFound(
                        f"{quoted(principal)} has no token and no record in your spaces.",
                        "`principals` lists the names.",
                    )
            with w.tx.all_checkouts():
                erasure = copies.find(w, chosen if id else _without_shared_facts(w, [*chosen, *whole]), versions)
                rows, beyond = list(erasure.rows.values()), len(erasure.forbidden)
                for capability in w.capabilities:
                    capability.check_erase(w, rows)
                asked = [row for row in rows if row.id in erasure.asked]
                remaining = traces.remaining(w, asked, removal.neighbours(w, erasure), erasure.rows)
                preview = _affected(w, rows, dry_run).preview if dry_run else []
                if not dry_run:
                    removal.clear_decisions(w, emptied)
                    removal.erase(w, erasure)
                    reason = reason and traces.masked(w, [reason], asked, any_word=True)[0]
                    _note_erasure(w, rows, tokens, reason)
                    tombstones.add(
                        w,
                        {
                            tombstones.dated(tombstones.space_mark(w.tx, space), w.now): w.tx.chain(space)
                            for space in emptied
                        },
                    )
                if principal and (own := [space for space in emptied if "/" in space or w.caller.may("admin", ROOT)]):
                    principals.remove_settings(w, own)
                    tombstones.add(
                        w,
                        {
                            tombstones.dated(tombstones.space_mark(w.tx, s, with_settings=True), w.now): w.tx.chain(s)
                            for s in own
                        },
                    )
                receipt = principals.remove(w, tokens, principal)
        unreachable = [*_UNREACHABLE, *database.beyond_erasure]
        unreachable += [
            f"{path.name}, which `recover` left on the store's machine" for path in self._call.engine.set_aside()
        ]
        unreachable += [_UNREACHABLE_FOR_EFFORTS] * any(row.in_effort for row in rows)
        unreachable += [_UNREACHABLE_FOR_NAMES] * bool(receipt.names)
        unreachable += receipt.kept if not dry_run else []
        if beyond:
            self._call.degraded.append(f"{counted(beyond, 'record')} quoting these stayed, where you are not an admin.")
        return EraseResult(
            affected=[row.id for row in rows],
            dry_run=dry_run,
            preview=preview,
            unreachable=unreachable,
            rewritten=[row.id for row in erasure.rewritten],
            remaining=remaining,
            tokens=receipt.tokens,
            principals=receipt.names,
        )

    @operation("admin", example={}, whole_store=True)
    def scrub(self) -> Result:
        """Rewrite the store's files to remove leftovers of erased data.

        `erase` does this itself, unless it says that it could not.
        """
        return Result(degraded=self._call.engine.database.scrub())

    def _change(
        self,
        change: Callable[[Writer, list[RecordRow]], list[RecordRow]],
        eligible: Callable[[Where, int], Where],
        ids: list[str],
        reason: str | None,
        dry_run: bool,
        filters: Filters,
    ) -> ChangeResult:
        with self._call.write(dry_run=dry_run) as w:
            found = [row for id in [*ids] or [""] for row in _chosen(w, id or None, filters, "write", eligible)]
            chosen = list({row.id: row for row in found}.values())
            twins = same_words.holders(w, chosen) if ids and eligible is _forgettable else []
            rows = change(w, chosen if ids or eligible is _forgotten else _without_shared_facts(w, chosen))
            w.add_act(self._call.operation, reason, rows)
        with self._call.read() as r:  # after the rollback, a dry run shows the records as they still are
            result = _affected(r, r.rows([row.id for row in rows]), dry_run)
            result.same_words = r.records([row for row in twins if row.id not in result.affected], Record)
            return result


def _note_erasure(w: Writer, rows: list[RecordRow], tokens: list[TokenRow], reason: str | None) -> None:
    """Record the erasure on each chain. Its spaces are hashed, so that `audit` can find it and nobody can read them."""
    by_chain: dict[int, set[str]] = {token.chain: set() for token in tokens}
    for chain, space in {(row.chain, row.space) for row in rows}:
        by_chain.setdefault(chain, set()).update(spaces.lineage(space)[1:])
    for chain, inside in sorted(by_chain.items()):
        hashes = " ".join(sorted(tombstones.space_mark(w.tx, space) for space in inside))
        w.add_chain_acts("erase", reason, [chain], state=hashes or None)


def _forgettable(where: Where, now: int) -> Where:
    return conditions.live(where, now).also("NOT r.kind IN ?", CONTAINERS)


def _forgotten(where: Where, now: int) -> Where:
    return where.also("r.retracted = 'directly'")


def _chosen(
    w: Writer, id: str | None, filters: Filters, access: Access, eligible: Callable[[Where, int], Where]
) -> list[RecordRow]:
    if id is not None:
        if others := [name for name, value in filters.items() if value and name != "space"]:
            raise InvalidArgument(f"Both `id` and the filter `{others[0]}` were given.", "Give an id, or filters.")
        return [w.find_to_change(id, filters.get("space"), access)]
    if filters.get("source") and "space" not in filters:
        filters["space"] = list(w.caller.defaults)
    if not filters.get("space"):
        raise InvalidArgument("Nothing was chosen.", "Give an `id`, or name a `space` and any other filters.")
    if ROOT in w.caller.scope(filters.get("space"), access):
        raise InvalidArgument(
            "`/` is every space, and a filter needs particular ones.", "Name them; `spaces` lists them."
        )
    if empty := [name for name, value in filters.items() if not value]:
        raise InvalidArgument(
            f"The filter `{empty[0]}` is empty, and would match everything.", "Leave it out if you mean that."
        )
    where = eligible(w.where(filters, access), w.now)
    for chain in sorted(w.tx.column(f"SELECT DISTINCT r.chain FROM {w.tx.records} r WHERE {where.sql}", where.params)):
        w.changes.lock(chain)
    return w.lock_rows(w.select(where, "r.n"))


def _without_shared_facts(r: Reader, chosen: list[RecordRow]) -> list[RecordRow]:
    """Leave out each distilled fact that rests both on chosen turns and on others.

    A filter, such as by session, may match a fact and only some of its turns. The other turns still support it.
    """
    ids = {row.id for row in chosen}
    links = r.links_from([row.id for row in chosen if "grounds" in row.fields], ["derives_from"])
    shared = {k.source for k in links if k.target in ids} & {k.source for k in links if k.target not in ids}
    return [row for row in chosen if row.id not in shared]


def _affected(r: Reader, rows: list[RecordRow], dry_run: bool) -> ChangeResult:
    visible = list(filter(r.sees, rows))
    return ChangeResult(
        affected=[row.id for row in visible], dry_run=dry_run, preview=r.records(visible[:_PREVIEW_RECORDS], Record)
    )
