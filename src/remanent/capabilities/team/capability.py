"""The hook that tells the core which callers have a working token."""

from remanent.capabilities.team.tokens import caller_of
from remanent.core.capability import Capability
from remanent.core.reader import Reader
from remanent.model.callers import Caller
from remanent.store.rows import TokenRow


class TeamCapability(Capability):
    tables = ("tokens",)

    def remote_callers(self, r: Reader) -> list[Caller]:
        return [caller_of(token) for token in TokenRow.select(r.tx, "1 = 1") if token.status_at(r.now) == "active"]
