"""Spaces, which are paths such as `acme/api` under the root `/`: validating, joining and comparing them."""

from collections.abc import Collection, Iterable

from remanent.errors import InvalidArgument
from remanent.model.text import clean, quoted
from remanent.patterns import regex

ROOT = "/"
PERSONAL = "personal"

_MAX_BYTES = 1024
_MAX_LEVELS = 16
_CONTROL = regex("[\x00-\x1f\x7f-\x9f]")
_ESCAPED = regex(r"[%/\x00-\x1f\x7f-\x9f\ud800-\udfff]|^[\s.]|\s\Z")


def normalise(space: str) -> str:
    """Validate a space and return its canonical form, which has no slash at either end."""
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
    """Escape any non-empty string as exactly one path segment. Different strings give different segments."""
    if not segment:
        raise InvalidArgument("A space's segment is empty.", "Check the user or tenant id that you passed.")
    return _ESCAPED.sub(lambda match: "".join(f"%{b:02X}" for b in match[0].encode(errors="surrogatepass")), segment)


def join(parent: str, child: str) -> str:
    return child if parent == ROOT else parent if child == ROOT else f"{parent}/{child}"


def top(space: str) -> str:
    """Return the top-level space that contains a space. Each has its own journal chain."""
    return space.partition("/")[0] or ROOT


def contains(parent: str, space: str) -> bool:
    return parent in (ROOT, space) or space.startswith(parent + "/")


def lineage(space: str) -> list[str]:
    """Return a space's ancestors, outermost first, and then the space itself. The root is left out."""
    segments = space.split("/") if space != ROOT else []
    return ["/".join(segments[: level + 1]) for level in range(len(segments))]


def common_parent(spaces: Collection[str]) -> str:
    """Return the deepest space that contains all of these spaces."""
    above = reversed(lineage(next(iter(spaces), ROOT)))
    return next((parent for parent in above if all(contains(parent, space) for space in spaces)), ROOT)


def outermost(spaces: Iterable[str]) -> tuple[str, ...]:
    """Drop each space that another one contains."""
    named = dict.fromkeys(spaces)
    return (ROOT,) if ROOT in named else tuple(s for s in named if not any(p in named for p in lineage(s)[:-1]))


def overlap(first: Iterable[str], second: Iterable[str]) -> tuple[str, ...]:
    """Return the intersection of two lists of subtrees."""
    others = list(second)
    return outermost(b if contains(a, b) else a for a in first for b in others if contains(a, b) or contains(b, a))
