"""Regular expressions that are compiled on first use. Compiling them all would add a tenth to a one-off command."""

import re
from typing import Any, cast


class _Pattern:
    def __init__(self, source: str, flags: int) -> None:
        self.pattern, self._flags = source, flags

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        setattr(self, name, found := getattr(re.compile(self.pattern, self._flags), name))
        return found


def regex(source: str, flags: int = 0) -> re.Pattern[str]:
    """Use its methods. It cannot be passed to the functions of `re`."""
    return cast(re.Pattern[str], _Pattern(source, flags))
