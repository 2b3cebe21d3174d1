"""Spaces are paths such as `acme/api`. `/` is above them all."""

import re
from collections.abc import Collection, Iterable

from remanent.errors import InvalidArgument
from remanent.model.text import clean, quoted

ROOT = "/"
PERSONAL = "personal"

_MAX_BYTES = 1024
_MAX_LEVELS = 16
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")
_ESCAPED = re.compile(r"[%/\x00-\x1f\x7f-\x9f\ud800-\udfff]|^[\s.]|\s\Z")


def normalise(space: str) -> str:
    """The one spelling of a space: no slash at either end."""
    if space == ROOT:
        return ROOT
    path = clean(space).removeprefix("/").removesuffix("/")
    segments = path.split("/")
    if any(part in ("", ".", "..") or part != part.strip() for part in segments) or _CONTROL.search(path):
        raise InvalidArgument(
            f"{quoted(space)} is not a space.",
            "Use a path such as acme/api, with no segment that is empty, '.', '..' or edged with white space.",
        )
    if len(path.encode()) > _MAX_BYTES or len(segments) > _MAX_LEVELS:
        raise InvalidArgument(
            f"The space {quoted(space)} is too long.", f"Use at most {_MAX_BYTES} bytes and {_MAX_LEVELS} levels."
        )
    return path


def escape(segment: str) -> str:
    """Make any non-empty string exactly one segment. Different strings never give the same one."""
    if not segment:
        raise InvalidArgument("A space's segment is empty.", "Check the user or tenant id that you passed.")
    return _ESCAPED.sub(lambda match: "".join(f"%{b:02X}" for b in match[0].encode(errors="surrogatepass")), segment)


def join(parent: str, child: str) -> str:
    return child if parent == ROOT else parent if child == ROOT else f"{parent}/{child}"


def top(space: str) -> str:
    """The top-level space, which has its own journal chain."""
    return space.partition("/")[0] or ROOT


def contains(parent: str, space: str) -> bool:
    return parent in (ROOT, space) or space.startswith(parent + "/")


def lineage(space: str) -> list[str]:
    """A space and those above it, without the root."""
    segments = space.split("/") if space != ROOT else []
    return ["/".join(segments[: level + 1]) for level in range(len(segments))]


def common_parent(spaces: Collection[str]) -> str:
    """The deepest space that contains them all."""
    above = reversed(lineage(next(iter(spaces), ROOT)))
    return next((parent for parent in above if all(contains(parent, space) for space in spaces)), ROOT)


def outermost(spaces: Iterable[str]) -> tuple[str, ...]:
    """Drop each space that another one contains."""
    named = dict.fromkeys(spaces)
    return (ROOT,) if ROOT in named else tuple(s for s in named if not any(p in named for p in lineage(s)[:-1]))


def overlap(first: Iterable[str], second: Iterable[str]) -> tuple[str, ...]:
    """The subtrees that lie in both lists."""
    others = list(second)
    return outermost(b if contains(a, b) else a for a in first for b in others if contains(a, b) or contains(b, a))
