"""One record on its way into the store."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from remanent.store.rows import RecordRow


@dataclass
class WriteRequest:
    row: RecordRow
    """The new record. The stages fill it in, and then store it."""
    links: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By relation: the ids or refs of the records that it is to point to."""
    space: str | None = None
    """As the caller gave it. So is `effort`."""
    effort: str | None = None
    inherits_privacy: bool = False
    """It is private if its key or ref belongs to a private record of its author's."""
    dated: bool = False
    """The caller said from when it is true."""
    revises: RecordRow | None = None
    changed: Collection[str] = ()
    """For a revision: the fields that the caller gave."""

    # Found by the stages.
    targets: dict[str, list[RecordRow]] = field(default_factory=dict)
    """The records that `links` names, and any that it supersedes because it has their key."""
    source_ids: list[str] = field(default_factory=list)
    """For a revision: what it will rest on. Some of those records may have been erased."""
    existing: RecordRow | None = None
    """A stored record that already says this. Setting it ends the request."""
