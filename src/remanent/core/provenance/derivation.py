"""What a record inherits from its sources: its depth and, for some kinds, who may read it."""

from collections import defaultdict
from collections.abc import Sequence
from graphlib import TopologicalSorter

from remanent.core.policy import policies
from remanent.core.reader import Reader
from remanent.errors import DepthExceeded, EvidenceRequired, Forbidden
from remanent.model import spaces
from remanent.model.kinds import KINDS
from remanent.store import graph
from remanent.store.rows import RecordRow


def common_space(sources: Sequence[RecordRow]) -> str | None:
    """Return the deepest space that contains all these sources, or None if only the root does."""
    parent = spaces.common_parent({source.space for source in sources})
    return None if parent == spaces.ROOT else parent


def is_as_restricted(space: str, source: RecordRow) -> bool:
    """Return whether everyone who can read `space` can read `source`.

    A grant covers a subtree, so an ancestor space has no more readers than its descendants.
    """
    return not source.private and spaces.contains(space, source.space)


def apply_sources(r: Reader, row: RecordRow, sources: Sequence[RecordRow]) -> None:
    """Raise a new record's depth above its sources', and refuse the record if those sources do not allow it."""
    row.depth = max([row.depth, *(source.depth + 1 for source in sources)])
    if KINDS[row.kind].confined:
        row.private |= any(source.private for source in sources)
        row.depth = max(row.depth, check_sources(r, row, sources))
    if row.kind == "reflection" and not sources:
        raise EvidenceRequired("A reflection must rest on something.", "Give the ids of its sources in `derives_from`.")


def check_sources(r: Reader, row: RecordRow, sources: Sequence[RecordRow]) -> int:
    """Check that a record may rest on these sources, and return the depth that they give it.

    Only `confined` kinds are checked. For the others, the result is 0.
    """
    if not KINDS[row.kind].confined or not sources:
        return 0
    for source in sources:
        if not row.private and not is_as_restricted(row.space, source):
            raise Forbidden(
                f"A {row.kind} in {row.space!r} could be read by some who cannot read its source {source.id}.",
                "Put it in its sources' space or one above, or make it private.",
            )
    depth = _deepest(r, sources) + 1
    if row.kind == "reflection" and depth > (cap := policies.max_depth(r.tx, row.space)):
        raise DepthExceeded(
            f"The reflection would have depth {depth}, and {row.space!r} allows {cap}.",
            "Reflect on records nearer to the evidence; `why` shows them.",
        ).journalled(row.space)
    return depth


def _deepest(r: Reader, sources: Sequence[RecordRow]) -> int:
    """Return the greatest depth among the sources, computed from current links so that links added later count."""
    sources_of = defaultdict(list)
    for link in graph.source_links(r.tx, [source.id for source in sources]):
        if link.relation == "derives_from":
            sources_of[link.source].append(link.target)
    order = list(TopologicalSorter(sources_of).static_order())
    depths: dict[str, int] = dict(r.tx.rows(f"SELECT id, depth FROM {r.tx.records} r WHERE id IN ?", [order]))
    for id in order:
        depths[id] = max([depths.get(id, 0), *(depths[target] + 1 for target in sources_of[id])])
    return max(depths.get(source.id, source.depth) for source in sources)
