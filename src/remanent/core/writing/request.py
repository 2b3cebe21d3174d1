"""`WriteRequest`, which carries one record through the write pipeline."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from remanent.store.rows import RecordRow


@dataclass
class WriteRequest:
    row: RecordRow
    """The new record. The stages fill it in, and then store it."""
    links: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The ids or refs of the records to link to, by relation."""
    space: str | None = None
    """The space as the caller gave it, not yet resolved. The same goes for `effort`."""
    effort: str | None = None
    inherits_privacy: bool = False
    """Whether to make the record private if its key or ref belongs to a private record of its author's."""
    dated: bool = False
    """Whether the caller gave `valid_from`."""
    revises: RecordRow | None = None
    changed: Collection[str] = ()
    """For a revision: the fields that the caller gave."""

    # Filled in by the stages.
    targets: dict[str, list[RecordRow]] = field(default_factory=dict)
    """The records that `links` names, and any that the new record supersedes because it has their key."""
    source_ids: list[str] = field(default_factory=list)
    """For a revision: the ids of the new version's sources. Some of those records may have been erased."""
    existing: RecordRow | None = None
    """A stored record that the new one duplicates. Setting this stops the pipeline."""
