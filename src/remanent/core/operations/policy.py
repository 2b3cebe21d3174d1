"""Setting and reading the policy of a space."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import WithJsonSchema

from remanent.core.operation import Operations, operation
from remanent.core.policy import policies
from remanent.core.results.policy import PolicyResult
from remanent.errors import InvalidArgument
from remanent.model.arguments import Names, PrincipalName, Space
from remanent.model.policy import Depth, Hours, PersonalNumber, Policy, Quorum, Quota, Retention, Who
from remanent.model.text import quoted, suggest


class Policies(Operations, family="governance"):
    @operation(
        "admin", example={"forget": "author", "records_per_day": 1000, "retention": {"turn": 90}}, destructive=True
    )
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
        mask: Sequence[PersonalNumber] | None = None,
        mode: Literal["enforce", "advisory"] | None = None,
        unset: Names = (),
        reset: bool = False,
    ) -> PolicyResult:
        """Limit a space: who may write or forget, what needs approval, quotas, and how long records are kept.

        Fields that you leave out are unchanged. A policy also applies to descendant spaces, which can only tighten it.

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
            records_per_day: Most records each principal may add per UTC day.
            max_bytes: Most bytes each principal may store.
            retention: Kinds, and the days after which their records are erased.
            mask: Numbers to mask in whatever is written from now on.
            mode: advisory only warns and journals.
            unset: Fields to clear.
            reset: First clear every field and rule.
        """
        given = {name: value for name, value in locals().items() if name in Policy.model_fields and value is not None}
        for name in set(unset) - Policy.model_fields.keys():
            raise InvalidArgument(f"A policy has no field {quoted(name)}.", suggest(name, Policy.model_fields))
        with self._call.write() as w:
            w.caller.require("admin", space := space or w.caller.defaults[0])
            kept = {} if reset else policies.lock_for_update(w, space).model_dump(exclude=set(unset))
            merged = kept | given | {"retention": kept.get("retention", {}) | (retention or {})}
            policies.save(w, self._call.engine.key, space, Policy(**merged), Policy(**given))
            return policies.describe(w, space)

    @operation("read", example={})
    def policy_get(self, *, space: Space | None = None) -> PolicyResult:
        """Show the limits and rules that apply in a space, each with the space that set it.

        Args:
            space: The space.
        """
        with self._call.read() as r:
            r.caller.require("read", space := space or r.caller.defaults[0])
            return policies.describe(r, space)
