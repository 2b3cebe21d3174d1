"""Bounding what may be done in a space."""

from typing import Annotated

from pydantic import Field

from remanent.model.arguments import Space
from remanent.model.policy import Policy
from remanent.model.results import Result
from remanent.operations.declaration import operation
from remanent.operations.family import Family
from remanent.store.rows import PolicyRow


class Governance(Family):
    @operation("admin", example={"max_depth": 2})
    def policy_set(self, *, space: Space | None = None, max_depth: Annotated[int, Field(ge=0, le=100)]) -> Result:
        """Set a space's policy. It holds beneath that space too, where it can only be tightened.

        Args:
            space: The space; / is all.
            max_depth: The deepest reflection.
        """
        with self._call.write() as w:
            w.caller.require("admin", space := space or w.caller.defaults[0])
            chain, fields = w.enter(space), Policy(max_depth=max_depth).model_dump_json()
            for old in PolicyRow.select(w.tx, "r.space = ? AND r.ended_at IS NULL", [space]):
                w.changes.update(old, ended_at=w.now)
            w.changes.insert([PolicyRow(chain=chain, space=space, fields=fields, author=w.caller.name, at=w.now)])
        return Result()
