"""Walks over links, as recursive SQL. UNION visits each record once, so a walk ends even on a cycle."""

from collections.abc import Sequence
from typing import NamedTuple

from remanent.store.database import Transaction, Where
from remanent.store.rows import LinkRow


def _walk(tx: Transaction, start: str, end: str) -> str:
    return (
        f"WITH RECURSIVE reached (id) AS (SELECT id FROM {tx.records} r WHERE id IN ? UNION"
        f" SELECT l.{end} FROM reached JOIN {tx.links} l ON l.{start} = reached.id"
        " WHERE l.relation = ? AND l.valid_until IS NULL)"
    )


def reaches(tx: Transaction, start: str, relation: str, goal: str) -> bool:
    return bool(
        tx.value(f"{_walk(tx, 'source', 'target')} SELECT 1 FROM reached WHERE id = ?", [[start], relation, goal])
    )


def roots(tx: Transaction, id: str) -> set[str]:
    """Return the ultimate sources that a record rests on, or the record itself if it has no sources."""
    return set(
        tx.column(
            f"{_walk(tx, 'source', 'target')} SELECT id FROM reached WHERE NOT EXISTS (SELECT 1 FROM {tx.links} l"
            " WHERE l.source = reached.id AND l.relation = 'derives_from' AND l.valid_until IS NULL)",
            [[id], "derives_from"],
        )
    )


class SourceLink(NamedTuple):
    """A link, and the current status of its target. `standing` is null if the target no longer exists."""

    source: str
    source_kind: str
    relation: str
    target: str
    was: str | None
    was_state: str | None
    waived: str | None
    standing: str | None
    state: str | None
    kind: str
    space: str
    private: int
    author: str


def source_links(tx: Transaction, ids: list[str]) -> list[SourceLink]:
    """Return every current link from these records, and from every record that they rest on at any depth."""
    found = tx.rows(
        f"{_walk(tx, 'source', 'target')} SELECT l.source, (SELECT s.kind FROM {tx.records} s WHERE s.id = l.source),"
        " l.relation, l.target, l.target_standing, l.target_state,"
        " l.waived, t.standing, t.state, t.kind, t.space, t.private, t.author"
        f" FROM reached CROSS JOIN {tx.links} l LEFT JOIN {tx.records} t ON t.id = l.target"
        " WHERE l.source = reached.id AND l.valid_until IS NULL ORDER BY l.valid_from, l.target",
        [ids, "derives_from"],
    )
    return list(map(SourceLink._make, found))


def dependants(tx: Transaction, ids: list[str]) -> list[str]:
    """Return these records, and every record that rests on them at any depth."""
    return tx.column(f"{_walk(tx, 'target', 'source')} SELECT id FROM reached", [ids, "derives_from"])


def waiving_links(tx: Transaction, ids: list[str]) -> list[LinkRow]:
    """Return the `derives_from` links that may have accepted a dead source, of those that lead to these records.

    Links are followed to any depth.
    """
    return LinkRow.select(
        tx,
        "r.target IN ? AND r.relation = 'derives_from' AND r.valid_until IS NULL"
        " AND (r.waived IS NOT NULL OR r.target_standing <> 'live' OR r.target_state IS NOT NULL)",
        [dependants(tx, ids)],
    )


def ancestors(tx: Transaction, id: str) -> list[str]:
    """Return a record, and every record that it supersedes, directly or indirectly."""
    return tx.column(f"{_walk(tx, 'source', 'target')} SELECT id FROM reached", [[id], "supersedes"])


def successors(tx: Transaction, id: str) -> list[str]:
    """Return the records that supersede this one, directly or indirectly, and are not themselves superseded."""
    return tx.column(
        f"{_walk(tx, 'target', 'source')} SELECT id FROM reached WHERE id <> ? AND NOT EXISTS (SELECT 1"
        f" FROM {tx.links} l"
        " WHERE l.target = reached.id AND l.relation = 'supersedes' AND l.valid_until IS NULL)",
        [[id], "supersedes", id],
    )


def neighbourhood(
    tx: Transaction, start: str, ends: Sequence[str], depth: int, links: Where, records: Where, most: int
) -> tuple[list[LinkRow], bool]:
    """Return the links within `depth` hops of `start`, and whether the list is complete despite the limit `most`.

    The walk follows links that meet `links`, through records that meet `records`. Both conditions use the alias `r`.
    `ends` names the ends from which a link may be followed: "source", "target" or both.
    """
    joined = " OR ".join(f"r.{end} = reached.id" for end in ends)
    far_end = "CASE WHEN r.source = reached.id THEN r.target ELSE r.source END"
    record_sql = records.probe.replace("r.", "t.")
    inner = tx.column(
        f"WITH RECURSIVE reached (id, depth) AS (SELECT id, 0 FROM {tx.records} r WHERE id = ? UNION"
        f" SELECT {far_end}, reached.depth + 1 FROM reached CROSS JOIN {tx.links} r WHERE reached.depth < ?"
        f" AND ({joined})"
        f" AND {links.sql} AND (SELECT 1 FROM {tx.records} t WHERE t.id = {far_end} AND {record_sql}) IS NOT NULL)"
        " SELECT id FROM reached LIMIT ?",
        [start, depth - 1, *links.params, *records.params, most],
    )
    touching = " OR ".join(f"r.{end} IN ?" for end in ends)
    found = LinkRow.select(tx, f"({touching}) AND {links.sql} LIMIT ?", [*[inner] * len(ends), *links.params, most])
    others = list({end for link in found for end in (link.source, link.target)}.difference(inner))
    passable = {
        *inner,
        *tx.column(f"SELECT r.id FROM {tx.records} r WHERE r.id IN ? AND {records.probe}", [others, *records.params]),
    }
    kept = [link for link in found if link.source in passable and link.target in passable]
    return sorted(kept, key=lambda link: (link.valid_from, link.id)), max(len(inner), len(found)) < most
