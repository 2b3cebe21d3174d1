"""What every family of operations can count on."""

from collections.abc import Mapping
from typing import Any

from remanent.kernel.call import Call, Grant
from remanent.operations.declaration import Operation, R


class Family:
    _call: Call
    """The call in hand. An operation's body runs on a handle made for that one call."""

    def _run(self, operation: Operation[..., R], arguments: Mapping[str, Any], grant: Grant | None = None) -> R:
        raise NotImplementedError
