"""Checking a transaction's changes against policy before it commits, whichever route they came by."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from remanent.core.policy import policies, quotas
from remanent.core.policy.policies import Level
from remanent.core.writing.writer import Writer
from remanent.errors import DepthExceeded, Forbidden, QuotaExceeded, RemanentError
from remanent.model.callers import CONSOLIDATION, SYNC, Caller
from remanent.model.kinds import KINDS
from remanent.model.policy import APPROVAL_HOURS, Act, Hold, Need, Vote
from remanent.model.relations import ENDING
from remanent.store import history
from remanent.store.rows import ActRow, LinkRow, RecordRow

_AUTHOR_COLUMNS = {"standing", "state", "ended_at", "expires_at", "pin"}
"""The status columns to which an author-only policy applies. Anyone may change the others, such as feedback."""


@dataclass
class _SpaceChanges:
    """What a transaction changed in one space."""

    added: list[RecordRow] = field(default_factory=list)
    acts: dict[Act, list[RecordRow]] = field(default_factory=lambda: defaultdict(list))
    """For each action taken: the already existing records whose author policy must check."""
    cost: int = 0


def enforce(w: Writer, principal: Caller, votes: Sequence[Vote], approved: Sequence[str]) -> list[str]:
    """Check the writer's changes against policy. Raise a refusal or a `Hold`, or return advisory policies' warnings.

    `votes` count only in the `approved` spaces.
    """
    advice, needs, hours = [], [], []
    if not (w.changes.touched or w.policy_checks):
        return []
    for space, done in _by_space(w).items():
        path = policies.levels(w.tx, space)
        for level in path:
            for finding in _judge(w, principal, level, space, done):
                if level.is_advisory:
                    message = finding.message if isinstance(finding, RemanentError) else finding
                    advice.append(f"Allowed only because the policy is advisory: {message}")
                    w.add_space_act("advisory", message, space)
                elif isinstance(finding, RemanentError):
                    raise finding.journalled(space)
                else:
                    needs += policies.needs(path, level, space, finding)
                    hours += [v.policy.approval_hours for v in path if v.policy.approval_hours]
    if not all(need.space in approved and need.is_met(votes) for need in needs):
        raise Hold(_distinct(needs), min(hours, default=APPROVAL_HOURS) * 3600)
    return advice


def permits(w: Writer, act: Act, row: RecordRow) -> bool:
    """Return whether policy allows this side effect without approval. If not, the caller should skip it."""
    path = [level for level in policies.levels(w.tx, row.space) if not level.is_advisory]
    return all(_may(w.caller, getattr(level.policy, act), row.space, [row]) for level in path)


def _judge(
    w: Writer, principal: Caller, level: Level, space: str, done: _SpaceChanges
) -> Iterator[RemanentError | str]:
    """Yield an error for each refusal by this level, and a reason for each change that needs approval."""
    rules = level.policy
    for act, rows in done.acts.items():
        if (who := getattr(rules, act)) == "approval":
            yield f"In {level.space!r}, `{act}` needs approval."
        elif not _may(principal, who, space, rows):
            yield Forbidden(
                f"The policy of {level.space!r} leaves `{act}` to {'admins' if who == 'admin' else 'the author'}.",
                "`policy_get` shows it.",
            )
    depth = max((row.depth for row in done.added if row.kind == "reflection"), default=0)
    if rules.max_depth is not None and depth > rules.max_depth:
        yield DepthExceeded(f"A reflection has depth {depth}, and {level.space!r} allows {rules.max_depth}.")
    if rules.approval_depth is not None and depth > rules.approval_depth:
        yield f"In {level.space!r}, a reflection deeper than {rules.approval_depth} needs approval."
    is_counted = done.cost and (rules.records_per_day, rules.max_bytes) != (None, None)
    if is_counted and (excess := quotas.charge(w.tx, level, space, principal.name, done.added, done.cost)):
        yield QuotaExceeded(excess, "Ask an admin. Each day, in UTC, starts afresh; bytes come back only by erasing.")


def _may(principal: Caller, who: str | None, space: str, rows: Sequence[RecordRow]) -> bool:
    if who in (None, "any"):
        return True
    if who == "approval":
        return False
    authors = {row.peer or row.author.partition(f"{CONSOLIDATION}:")[0] or CONSOLIDATION for row in rows}
    return principal.may("admin", space) or (who == "author" and authors <= {principal.name, CONSOLIDATION, SYNC})


def _by_space(w: Writer) -> dict[str, _SpaceChanges]:
    changes = w.changes
    found: dict[str, _SpaceChanges] = defaultdict(_SpaceChanges)
    records = {row.id: row for row in changes.touched if isinstance(row, RecordRow)}
    new, gone = {row.id for row in changes.added}, {row.id for row in changes.deleted}
    links = [k for k in changes.touched if isinstance(k, LinkRow) and k.id not in gone and k.target not in gone]
    acts = [act for act in changes.added if isinstance(act, ActRow) and act.record]
    changed = set(records)
    if others := list({*(link.source for link in links), *(str(act.record) for act in acts)} - records.keys()):
        records |= {row.id: row for row in w.rows(others)}

    def note(act: Act, row: RecordRow, cost: int, *, own: bool) -> None:
        found[row.space].cost += 0 if gone else cost
        found[row.space].acts[act] += [row] * (own and row.id not in new)

    for row in changes.added:
        if isinstance(row, RecordRow):
            found[row.space].added.append(row)
            note("write", row, quotas.size(row), own=False)
    for row, status in changes.updated:
        if isinstance(row, RecordRow) and status.keys() != {"filed"} and row.id not in w.policy_exempt:
            if "retracted" in status:
                note("forget", row, quotas.ROW_BYTES, own=row.origin != "derived" or status["retracted"] == "directly")
            else:
                note(
                    "write",
                    row,
                    quotas.ROW_BYTES,
                    own=not KINDS[row.kind].addressed and not _AUTHOR_COLUMNS.isdisjoint(status),
                )
    for row in changes.deleted:
        if isinstance(row, RecordRow):
            note("forget", row, 0, own=row.origin != "derived")
    for link in links:
        if (source := records.get(link.source)) and link.source not in gone:
            note("write", source, quotas.ROW_BYTES, own=link.relation in (*ENDING, "derives_from"))
    for act in acts:
        if act.record in records and act.record not in w.policy_exempt:
            found[records[act.record].space].cost += quotas.size(act)
            if act.record not in changed and not any(act.action in family for family in history.FAMILIES):
                found[records[act.record].space].acts["write"] += []  # it tells of a change outside the journal
    for demand, row in w.policy_checks:
        note(demand, row, 0, own=True)
    return found


def _distinct(needs: list[Need]) -> list[Need]:
    return list({need.model_dump_json(): need for need in needs}.values())
