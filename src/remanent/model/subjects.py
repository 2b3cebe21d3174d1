"""A statement's subject, used to find repeats and conflicts: the entity and property in its `data`."""

import hashlib
from collections.abc import Mapping
from typing import Any


def plain(value: object) -> str:
    """Normalise an entity, property or value, so that case, spacing and other trivial differences are ignored."""
    return " ".join(str(value or "").casefold().replace("_", " ").split()).removeprefix("the ").rstrip(".")


def subject_of(data: Mapping[str, Any]) -> int | None:
    """Return a hash of the subject for the index, or None if the entity or property is missing."""
    names = [plain(data.get(name)) for name in ("entity", "property")]
    return int.from_bytes(hashlib.sha256("\0".join(names).encode()).digest()[:7]) if all(names) else None
