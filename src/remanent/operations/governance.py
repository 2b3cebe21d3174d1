"""Bounding what may be done in a space: policy, approvals, and rules for agents' actions."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import WithJsonSchema

from remanent.kernel import actions, approvals, policy, retention, webhooks
from remanent.kernel.approvals import Stored
from remanent.kernel.call import Grant
from remanent.kernel.guards import OTHER_EVENTS
from remanent.kernel.reader import Reader
from remanent.model import spaces
from remanent.model.arguments import Line, Name, Names, PrincipalName, Query, Space
from remanent.model.errors import GuardDenied, InvalidArgument, NotFound, RemanentError, Unavailable
from remanent.model.governance import Checked, Decided, Maintained, PolicyRead, RequestList
from remanent.model.guards import Guard
from remanent.model.ids import new_id
from remanent.model.policy import Action, Depth, Hours, Policy, Quorum, Quota, Retention, Rule, Verdict, Who
from remanent.model.spaces import ROOT
from remanent.model.text import counted, quoted, suggest
from remanent.operations.declaration import OPERATIONS, operation, operation_named
from remanent.operations.family import Family
from remanent.store.rows import TokenRow


def check_events(guards: Sequence[Guard]) -> None:
    """A guard on a misspelt event would silently never run."""
    known = [f"{phase}_{name}" for phase in ("pre", "post") for name in (*OPERATIONS, *OTHER_EVENTS) if guards]
    for pattern in (pattern for guard in guards for pattern in guard.events):
        if not any(map(Guard(pattern, print).hears, known)):
            raise InvalidArgument(f"A guard names {quoted(pattern)}, which is no event.", suggest(pattern, known))


class Governance(Family):
    @operation("admin", example={"forget": "author", "records_per_day": 1000, "retention": {"turn": 90}})
    def policy_set(
        self,
        *,
        space: Space | None = None,
        write: Who | None = None,
        promote: Who | None = None,
        forget: Who | None = None,
        approver: PrincipalName | None = None,
        quorum: Quorum | None = None,
        approval_hours: Hours | None = None,
        max_depth: Depth | None = None,
        approval_depth: Depth | None = None,
        records_per_day: Quota | None = None,
        max_bytes: Quota | None = None,
        retention: Annotated[Retention, WithJsonSchema({"type": "object"})] | None = None,
        mode: Literal["enforce", "advisory"] | None = None,
        unset: Names = (),
        reset: bool = False,
    ) -> PolicyRead:
        """Limit a space: who may write or forget, what needs approval, quotas, and how long records are kept.

        Fields that you leave out stay. A policy holds beneath its space too, where it can only be tightened.

        Args:
            space: The space; / is all.
            write: Who may write. With author, anyone may add a record, and only its author or an admin change it.
            promote: Who may share a record, make a skill of it, or raise its tier by citing it.
            forget: Who may forget, restore or erase.
            approver: The one principal who approves; by default any person.
            quorum: How many distinct principals must approve.
            approval_hours: How long a request waits; default 24.
            max_depth: The deepest reflection; default 3.
            approval_depth: A deeper reflection needs approval.
            records_per_day: For each principal, in each UTC day.
            max_bytes: For each principal.
            retention: Kinds, and the days after which their records are erased.
            mode: advisory only warns and journals.
            unset: Fields to clear.
            reset: First clear every field and rule.
        """
        given = {name: value for name, value in locals().items() if name in Policy.model_fields and value is not None}
        for name in set(unset) - Policy.model_fields.keys():
            raise InvalidArgument(f"A policy has no field {quoted(name)}.", suggest(name, Policy.model_fields))
        with self._call.write() as w:
            w.caller.require("admin", space := space or w.caller.defaults[0])
            kept = {} if reset else policy.own(w, space).model_dump(exclude=set(unset))
            merged = kept | given | {"retention": kept.get("retention", {}) | (retention or {})}
            policy.save(w, self._call.engine.key, space, Policy(**merged), Policy(**given))
            return _read(w, space)

    @operation("read", example={})
    def policy_get(self, *, space: Space | None = None) -> PolicyRead:
        """Show the limits and rules that hold in a space, each with the space that set it.

        Args:
            space: The space.
        """
        with self._call.read() as r:
            r.caller.require("read", space := space or r.caller.defaults[0])
            return _read(r, space)

    @operation("read", example={})
    def approvals(self, id: Name | None = None, *, history: bool = False) -> RequestList:
        """List the held operations that wait for someone's approval: your own, and those that you can decide.

        Args:
            id: Only this request, whatever became of it.
            history: Include those settled in the last month.
        """
        with self._call.read() as r:
            settled = ["done", "failed", "denied", "lapsed"] if history or id else []
            found = [request.show(r.now) for request in approvals.visible(r, [*approvals.OPEN, *settled])]
        found = [request for request in found if id in (None, request.id) and (settled or request.status != "lapsed")]
        if id and not found:
            raise NotFound(f"There is no request {quoted(id)}.", "`approvals` lists them.")
        return RequestList(requests=found)

    @operation("write", example={"id": "REQUEST_ID"})
    def approve(self, id: Name, *, option: Name | None = None, reason: Line | None = None) -> Decided:
        """Approve another's held operation. Once it has the approvals that it needs, it runs, once, as its requester.

        The store's admin may approve their own, if nobody else could.

        Args:
            id: The `pending` id.
            option: Your answer, if a guard asked a question.
            reason: Why.
        """
        with self._call.aside().write() as w:
            request = approvals.decide(w, id, approve=True, option=option, reason=reason)
        return Decided(request=(self._carry_out(request) if request.status == "approved" else request).show(w.now))

    @operation("write", example={"id": "REQUEST_ID", "reason": "not ours to decide"})
    def deny(self, id: Name, *, reason: Line | None = None) -> Decided:
        """Reject a held operation, or withdraw your own.

        Args:
            id: The `pending` id.
            reason: Why.
        """
        with self._call.aside().write() as w:
            return Decided(request=approvals.decide(w, id, approve=False, option=None, reason=reason).show(w.now))

    @operation("admin", example={"action": "shell", "pattern": "git push .*--force", "reason": "History is shared."})
    def rule_add(
        self,
        action: Action,
        pattern: Name,
        *,
        reason: Line,
        verdict: Literal["deny", "ask", "warn"] = "deny",
        space: Space | None = None,
    ) -> PolicyRead:
        """Forbid or flag certain commands, file writes, hosts or programs, by a signed rule for `check_action`.

        Args:
            action: What it is about.
            pattern: For shell, a regular expression in RE2's syntax. Otherwise a glob of the path, host, or program
                and arguments.
            reason: What the agent is told.
            verdict: What a match gives.
            space: It holds here and beneath; / is all.
        """
        actions.check_pattern(action, pattern)
        with self._call.write() as w:
            own = policy.own(w, space := space or w.caller.defaults[0])
            rules = [rule for rule in own.rules if (rule.action, rule.pattern) != (action, pattern)]
            rules.append(Rule(id=new_id(), action=action, pattern=pattern, verdict=verdict, reason=reason))
            policy.save(w, self._call.engine.key, space, own.model_copy(update={"rules": rules}), Policy())
            return _read(w, space)

    @operation("admin", example={"id": "RULE_ID"})
    def rule_remove(self, id: Name, *, space: Space | None = None) -> PolicyRead:
        """Drop a rule of `check_action`.

        Args:
            id: As `policy_get` lists it.
            space: The space that has it.
        """
        with self._call.write() as w:
            own = policy.own(w, space := space or w.caller.defaults[0])
            if (rules := [rule for rule in own.rules if rule.id != id]) == own.rules:
                raise NotFound(f"{space!r} has no rule {quoted(id)}.", "`policy_get` shows which space has it.")
            policy.save(w, self._call.engine.key, space, own.model_copy(update={"rules": rules}), Policy())
            return _read(w, space)

    @operation("write", example={"action": "shell", "target": "git push origin main"})
    def check_action(self, action: Action, target: Query, *, space: Space | None = None) -> Checked:
        """Ask whether you may run a command, write a file, make a network request or start a process.

        The verdict is journalled. It is advice: only a client that asks before it acts can enforce it.

        Args:
            action: What you mean to do.
            target: The command line, path or URL.
            space: Whose rules apply; by default those of all your default spaces.
        """
        caller = self._call.caller
        scope = [caller.target(space), *([] if space else caller.defaults[1:])]
        with self._call.aside().read() as r:
            levels = {level.space: level for name in scope for level in policy.levels(r.tx, name)}.values()
        intended = actions.Intended(
            action, target, None if caller.remote else caller.project or Path(), self._call.degraded
        )
        matched = [
            rule.model_copy(update={"verdict": "warn"}) if level.is_advisory else rule
            for level in levels
            for rule in level.policy.rules
            if intended.matches(rule)
        ]
        matched.sort(key=lambda rule: -get_args(Verdict).index(rule.verdict))
        verdict: Verdict = matched[0].verdict if matched else "allow"
        with self._call.aside().write() as w:
            by = f" (rule {matched[0].id})" if matched else ""
            w.note_space(f"action_{verdict}", f"{action}{by}: {w.redactor.text(target)[:1000]}", scope[0])
        return Checked(verdict=verdict, rules=matched)

    @operation("admin", example={}, whole_store=True)
    def maintain(self) -> Maintained:
        """Erase what has outlived its retention, settle requests whose time is up, and deliver webhooks.

        A running `serve` or `mcp` does this by itself.
        """
        call, result = self._call, Maintained()
        with call.read() as r:
            overdue = r.tx.value(
                "SELECT 1 FROM requests WHERE status IN ? AND expires_at <= ?", [list(approvals.OPEN), r.now]
            )
        if overdue:
            with call.write() as w:
                over = approvals.lapse(w)
            result.lapsed = len(over)
            for request in (request for request in over if request.status == "approved"):
                self._carry_out(request)
        result.erased = self._retain()
        result.delivered, failures = webhooks.deliver(call.engine)
        result.undelivered = len(failures)
        call.degraded += failures
        return result

    def _retain(self) -> int:
        """A space whose guard refuses, or whose policy cannot be read, keeps no other from being served."""
        call, erased = self._call, 0
        unreadable: list[str] = []
        with call.read() as r:
            levels = [level for level in policy.within(r.tx, [ROOT], unreadable) if level.policy.retention]
            spared = list(unreadable and r.tx.column("SELECT space FROM totals"))
        spared = [space for space in spared if any(spaces.contains(parent, space) for parent in unreadable)]
        call.degraded += [
            f"The policy of {space!r} cannot be read, so nothing was erased there." for space in unreadable
        ]
        while True:
            with call.read() as r:
                due = list(retention.due(r, [level for level in levels if not level.is_advisory], spared))
                advised = [] if due else list(retention.due(r, [v for v in levels if v.is_advisory], spared))
            if not due:
                break
            allowed: dict[str, list[str]] = defaultdict(list)
            for row in {row.id: row for row in due}.values():
                allowed[row.space].append(row.id)
            for space, ids in list(allowed.items()):
                try:
                    call.guarding.before("expire", [space], {"ids": ids}, writes=True)
                except GuardDenied as denial:
                    call.note_refusal(denial, ids)
                    call.degraded.append(f"Nothing was erased in {space!r}. {denial.message}")
                    spared.append(space)
                    del allowed[space]
            with call.write() as w:
                erased += retention.erase(w, [id for ids in allowed.values() for id in ids])
            for space, ids in allowed.items():
                call.degraded += call.guarding.after("expire", [space], {"ids": ids}, writes=True)
        if advised:
            call.degraded.append(f"An advisory retention would erase at least {counted(len(advised), 'record')}.")
        return erased

    def _carry_out(self, request: Stored) -> Stored:
        grant, error = Grant(request), None
        try:
            with self._call.aside().read() as r:
                tokens = TokenRow.select(r.tx, "r.principal = ?", [request.caller.name])
            if request.caller.remote and not any(token.status_at(r.now) == "active" for token in tokens):
                error = "Its requester no longer has a token that works."
            elif (result := self._run(operation_named(request.operation), request.arguments or {}, grant)).pending:
                error = f"It needs more approval, as {result.pending}."
        except Unavailable:
            if not grant.used:  # it stays approved, and approving again runs it
                raise
            error = "The store became unavailable part of the way through."
        except RemanentError as refusal:
            error = f"{refusal.code}: {refusal.message}"
        with self._call.aside().write() as w:
            return approvals.finish(w, request.id, error, ran_here=grant.used)


def _read(r: Reader, space: str) -> PolicyRead:
    path = policy.levels(r.tx, space)
    return PolicyRead(
        space=space,
        fields=policy.strictest(path),
        rules=[rule for level in path for rule in level.policy.rules],
        levels={level.space: level.policy.model_dump(exclude_defaults=True) for level in path},
    )
