"""Filters and standing as SQL conditions on `records AS r`."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from remanent.errors import InvalidArgument
from remanent.model import fading, spaces, times
from remanent.model.arguments import Filters
from remanent.model.kinds import ADDRESSED, STRUCTURAL, TURN
from remanent.model.matching import is_equality, test_of
from remanent.model.records import TIERS
from remanent.model.text import canonical
from remanent.store.database import Transaction, Where
from remanent.store.rows import RecordRow

UNEXPIRED = "(r.expires_at IS NULL OR r.expires_at > ?) AND (r.valid_until IS NULL OR r.valid_until > ?)"
ORDER = ("r.at", "COALESCE(r.first_n, r.n)", "r.n")
"""The SQL expressions that sort records by time."""
_FADED = f"r.confidence * power({fading.KEPT_EACH_WEEK}, (? - r.fades_from) / {fading.WEEK})"
"""This ignores the floor of fading, which lies within the lowest tier."""
_CONFIDENCE = f"CASE WHEN r.fades_from IS NULL THEN r.confidence ELSE {_FADED} END"
IS_FOCUS = "r.kind = 'focus'"
"""The kind is a literal, not a parameter, so that the query planner can use the partial index."""
IS_DOCUMENT = (
    "(COALESCE(r.filed, 0) < 0"
    " OR (r.origin = 'agent' AND substr(COALESCE(r.ref, ''), 1, 4) = 'file' AND length(r.ref) >= 44))"
)


def in_spaces(tx: Transaction, scope: Sequence[str]) -> Where:
    """Return the condition for rows in any of these subtrees. It works on any table with `chain` and `space`."""
    if spaces.ROOT in scope:
        return Where(tuple(scope), "1 = 1", ())
    clauses: list[str] = []
    params: list[Any] = []
    for space in scope:
        params.append(tx.chain(space))
        if "/" in space:
            # "0" follows "/", so the range holds every descendant; the last test drops names such as "api-v2".
            clauses.append("(r.chain = ? AND r.space >= ? AND r.space < ? AND (r.space = ? OR r.space > ?))")
            params += [space, space + "0", space, space + "/"]
        else:
            clauses.append("r.chain = ?")
    return Where(tuple(scope), f"({' OR '.join(clauses) or '1 = 0'})", tuple(params))


def size_of(tx: Transaction, scope: Sequence[str]) -> tuple[int, int]:
    """Return how many records and words these subtrees hold."""
    within = in_spaces(tx, scope)
    total, words = tx.rows(f"SELECT sum(r.records), sum(r.words) FROM totals r WHERE {within.sql}", within.params)[0]
    return int(total or 0), int(words or 0)


def matching(where: Where, filters: Filters) -> Where:
    """Apply every filter but `space`, `source`, and the part of `where` that `with_data` applies."""
    since, until = times.micros(filters.get("since")), times.micros(filters.get("until"))
    if since is not None and until is not None and since > until:
        raise InvalidArgument("`since` is later than `until`.", "Swap them.")
    for sql, value in (
        ("r.kind IN ?", list(filters.get("kinds") or ()) or None),
        ("r.origin IN ?", list(filters.get("origins") or ()) or None),
        ("r.state IN ?", list(filters.get("state") or ()) or None),
        ("r.key = ?", filters.get("key")),
        ("r.session = ?", filters.get("session")),
        ("r.effort = ?", filters.get("effort")),
        ("r.at >= ?", since),
        ("r.at <= ?", until),
    ):
        if value is not None:
            where = where.also(sql, value)
    if TURN not in (filters.get("kinds") or [TURN]):
        where = where.without_turns()
    if tiers := filters.get("confidence_tier"):
        either, now = " OR ".join([f"{_CONFIDENCE} >= ? AND {_CONFIDENCE} < ?"] * len(tiers)), times.now()
        where = where.also(f"({either})", *(x for tier in tiers for bound in TIERS[tier] for x in (now, bound)))
    equal = {name: value for name, value in (filters.get("where") or {}).items() if is_equality(name, value)}
    wanted = _labels(filters.get("tags") or (), equal)
    if len(wanted) > 100:
        raise InvalidArgument("A filter names more than 100 tags and keys.", "Name fewer.")
    for label in wanted:
        where = where.also("r.labels LIKE ?", f"%{label}%")
    return where


def from_sources(where: Where, names: Sequence[str]) -> Where:
    """Narrow `where` to the records whose `source_uri` is one of these, or lies below it. "" is a repository's root."""
    either = ["r.filed < 0" if not name else "r.source_uri = ? OR substr(r.source_uri, 1, ?) = ?" for name in names]
    below = {name: name if name.endswith(("/", ":")) else f"{name}/" for name in names if name}
    params = [value for name, start in below.items() for value in (name, len(start), start)]
    return where.without_turns().also(f"({' OR '.join(either)})", *params)


def with_data(tx: Transaction, where: Where, wanted: Mapping[str, Any]) -> Where:
    """Apply the conditions on `data` that are more than equality, by reading the data of every record in `where`."""
    test = test_of(wanted)
    if all(is_equality(name, value) for name, value in wanted.items()):
        return where
    found = tx.rows(f"SELECT r.n, r.data FROM {tx.records} r WHERE {where.sql} AND r.data IS NOT NULL", where.params)
    return where.also("r.n IN ?", [n for n, data in found if test(json.loads(data))])


def ordered(direction: str) -> str:
    return ", ".join(f"{column} {direction}" for column in ORDER)


def before_or_after(where: Where, side: str, place: Sequence[int]) -> Where:
    """Narrow `where` to the records before (`<`) or after (`>`) a record's `order`.

    The time is also compared by itself, so that the index can be used.
    """
    return where.also(f"r.at {side}= ? AND ({', '.join(ORDER)}) {side} (?, ?, ?)", place[0], *place)


def live(where: Where, now: int) -> Where:
    return where.also(f"r.standing = 'live' AND {UNEXPIRED}", now, now)


def recallable(where: Where) -> Where:
    """Narrow `where` to exclude messages, and derived records that only organise other records."""
    return where.also("(r.origin <> 'derived' OR NOT r.kind IN ?) AND NOT r.kind IN ?", STRUCTURAL, ADDRESSED)


def valid_at(where: Where, moment: int) -> Where:
    """Narrow `where` to the records that were valid at a time, except those that have since been forgotten."""
    return where.also(
        f"r.standing <> 'retracted' AND r.valid_from <= ? AND (r.ended_at IS NULL OR r.ended_at > ?) AND {UNEXPIRED}",
        *[moment] * 4,
    )


def labels_of(row: RecordRow) -> str | None:
    """Return a record's tags and data as hashes, which both databases can match without parsing JSON."""
    return " ".join(_labels(json.loads(row.tags or "[]"), json.loads(row.data or "{}"))) or None


def _labels(tags: Sequence[str], data: dict[str, Any]) -> list[str]:
    pairs = [
        [key, int(value) if isinstance(value, float) and value.is_integer() else value] for key, value in data.items()
    ]
    return [hashlib.blake2b(canonical(item).encode(), digest_size=8).hexdigest() for item in (*tags, *pairs)]
