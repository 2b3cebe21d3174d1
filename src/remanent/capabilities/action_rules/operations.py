"""Adding and removing rules, and checking an action against them."""

from pathlib import Path
from typing import Literal, get_args

from remanent.capabilities.action_rules import matching
from remanent.capabilities.action_rules.capability import ActionRulesCapability
from remanent.capabilities.action_rules.results import CheckActionResult
from remanent.core.operation import Operations, operation
from remanent.core.policy import policies
from remanent.core.results.policy import PolicyResult
from remanent.errors import NotFound
from remanent.model.arguments import Line, Name, Query, Space
from remanent.model.ids import new_id
from remanent.model.policy import Action, Policy, Rule, Verdict
from remanent.model.text import quoted


class ActionRules(Operations, family="governance", capability=ActionRulesCapability):
    @operation("admin", example={"action": "shell", "pattern": "git push .*--force", "reason": "History is shared."})
    def rule_add(
        self,
        action: Action,
        pattern: Name,
        *,
        reason: Line,
        verdict: Literal["deny", "ask", "warn"] = "deny",
        space: Space | None = None,
    ) -> PolicyResult:
        """Forbid or flag certain commands, file writes, hosts or programs, by a signed rule for `check_action`.

        Args:
            action: The type of action to match.
            pattern: For shell, a regular expression in RE2's syntax. Otherwise a glob of the path, host, or program
                and arguments.
            reason: The explanation shown to the agent.
            verdict: The verdict on a match.
            space: The rule covers this space and its descendants; / is all.
        """
        matching.check_pattern(action, pattern)
        with self._call.write() as w:
            own = policies.lock_for_update(w, space := space or w.caller.defaults[0])
            rules = [rule for rule in own.rules if (rule.action, rule.pattern) != (action, pattern)]
            rules.append(Rule(id=new_id(), action=action, pattern=pattern, verdict=verdict, reason=reason))
            policies.save(w, self._call.engine.key, space, own.model_copy(update={"rules": rules}), Policy())
            return policies.describe(w, space)

    @operation("admin", example={"id": "RULE_ID"})
    def rule_remove(self, id: Name, *, space: Space | None = None) -> PolicyResult:
        """Drop a rule of `check_action`.

        Args:
            id: The rule's id, from `policy_get`.
            space: The rule's space.
        """
        with self._call.write() as w:
            own = policies.lock_for_update(w, space := space or w.caller.defaults[0])
            if (rules := [rule for rule in own.rules if rule.id != id]) == own.rules:
                raise NotFound(f"{space!r} has no rule {quoted(id)}.", "`policy_get` shows which space has it.")
            policies.save(w, self._call.engine.key, space, own.model_copy(update={"rules": rules}), Policy())
            return policies.describe(w, space)

    @operation("write", example={"action": "shell", "target": "git push origin main"})
    def check_action(self, action: Action, target: Query, *, space: Space | None = None) -> CheckActionResult:
        """Ask whether you may run a command, write a file, make a network request or start a process.

        The verdict is journalled. It is advice: only a client that asks before it acts can enforce it.

        Args:
            action: The type of action.
            target: The command line, path or URL.
            space: The space whose rules apply; by default all your default spaces.
        """
        caller = self._call.caller
        scope = [caller.target(space), *([] if space else caller.defaults[1:])]
        with self._call.for_bookkeeping().read() as r:
            levels = {level.space: level for name in scope for level in policies.levels(r.tx, name)}.values()
        intended = matching.IntendedAction(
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
        with self._call.for_bookkeeping().write() as w:
            by = f" (rule {matched[0].id})" if matched else ""
            w.add_space_act(f"action_{verdict}", f"{action}{by}: {w.redactor.text(target)[:1000]}", scope[0])
        return CheckActionResult(verdict=verdict, rules=matched)
