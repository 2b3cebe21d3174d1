"""Running the regular expressions of rules with RE2, which takes linear time, so that no rule can stall the store."""

import re
from functools import lru_cache
from typing import Any

from remanent.errors import InvalidArgument
from remanent.model.text import quoted

_BACKTRACKING_SECONDS = 0.05
_ASCII_ONLY_IN_RE2 = re.compile(r"\\[wWbBdDsS]")


def check(pattern: str) -> None:
    if isinstance(problem := _compiled(pattern), str):
        raise InvalidArgument(
            f"{quoted(pattern)} is no regular expression that RE2 can run: {problem}.",
            "Escape its special characters. RE2 has no lookahead, lookbehind or backreferences.",
        )


def search(pattern: str, text: str) -> bool | None:
    """Return whether the pattern occurs in the text, or None if that could not be decided in time.

    A stored rule may use syntax that RE2 lacks, and RE2's classes for letters, digits and spaces match only ASCII. A
    backtracking engine decides those cases, under a time limit.
    """
    compiled = _compiled(pattern)
    is_linear = not isinstance(compiled, str)
    # Unlike Python's, RE2's `$` does not match before a trailing newline, so try without the newline too.
    if is_linear and any(compiled.search(variant) for variant in {text, text.removesuffix("\n")}):
        return True
    if is_linear and (text.isascii() or not _ASCII_ONLY_IN_RE2.search(pattern)):
        return False
    import regex

    try:
        return bool(regex.search(pattern, text, timeout=_BACKTRACKING_SECONDS, concurrent=True))
    except (TimeoutError, regex.error):
        return False if is_linear else None


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    """Return the compiled pattern, or RE2's error message as a string."""
    import re2

    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        return bytes(error.args[0]).decode(errors="replace")[:200]
