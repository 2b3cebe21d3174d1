"""A statement's subject is the entity and property in its `data`. Statements on one subject may repeat or conflict."""

import hashlib
from collections.abc import Mapping
from typing import Any


def plain(value: object) -> str:
    """An entity, property or value, spelt so that trivial differences do not count."""
    return " ".join(str(value or "").casefold().replace("_", " ").split()).removeprefix("the ").rstrip(".")


def subject_of(data: Mapping[str, Any]) -> int | None:
    """A number for the subject, to index it by."""
    names = [plain(data.get(name)) for name in ("entity", "property")]
    return int.from_bytes(hashlib.sha256("\0".join(names).encode()).digest()[:7]) if all(names) else None
