"""Finding an effort by its id, ref or slug."""

from collections.abc import Sequence
from typing import NamedTuple

from remanent.core.reader import Reader, nearest
from remanent.errors import Conflict, NotFound
from remanent.model import spaces
from remanent.model.kinds import EFFORT
from remanent.model.text import quoted
from remanent.store.rows import RecordRow


class Effort(NamedTuple):
    ref: str
    """The value of the `effort` column in the effort's records."""
    space: str
    row: RecordRow | None
    """None if the store has the effort's records but not the effort itself, as when its file cannot be read."""


def find(r: Reader, name: str, near: Sequence[str] | None = None) -> Effort:
    """Find the effort with this id, ref or slug, preferring one in the spaces `near` (by default the caller's)."""
    where = r.where({"space": [spaces.ROOT]})
    versions = _versions(r)
    lines = {row.line for row in versions if name in (row.id, row.ref, row.fields.get("slug"))}
    lines = lines or {row.line for row in r.in_any_checkout(name)}
    heads = {row.line: row for row in versions if row.line in lines}.values()
    found = [Effort(row.ref or row.line, row.space, row) for row in heads] or [
        Effort(name, space, None)
        for space in r.tx.column(
            f"SELECT DISTINCT r.space FROM {r.tx.records} r WHERE r.effort = ? AND {where.probe}", [name, *where.params]
        )
    ]
    found = nearest(found, near or r.caller.defaults, lambda effort: effort.space)
    if not found:
        raise NotFound(
            f"There is no effort {quoted(name)}.",
            "`records` with kinds=effort lists them." + " Give a prompt as `query`." * (" " in name),
        )
    if len(found) > 1:
        choices = ", ".join(f"{effort.ref} in {effort.space}" for effort in found[:5])
        raise Conflict(f"{quoted(name)} names several efforts: {choices}.", "Use the ref of the one you mean.")
    return found[0]


def _versions(r: Reader) -> list[RecordRow]:
    where = r.where({"space": [spaces.ROOT]})
    return r.select(where.also(f"r.kind = '{EFFORT}'"), "r.n + 0")


def with_slug(r: Reader, slug: str) -> list[RecordRow]:
    """Return the newest version of each readable effort that has this slug."""
    return [row for row in {row.line: row for row in _versions(r)}.values() if row.fields.get("slug") == slug]
