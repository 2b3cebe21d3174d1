"""Walks over links, as recursive SQL. UNION visits each record once, so a walk ends even on a cycle."""

from typing import NamedTuple

from remanent.store.database import Transaction


def _walk(start: str, end: str) -> str:
    return (
        "WITH RECURSIVE reached (id) AS (SELECT id FROM records WHERE id IN ? UNION"
        f" SELECT l.{end} FROM reached JOIN links l ON l.{start} = reached.id"
        " WHERE l.relation = ? AND l.valid_until IS NULL)"
    )


def reaches(tx: Transaction, start: str, relation: str, goal: str) -> bool:
    return bool(tx.value(f"{_walk('source', 'target')} SELECT 1 FROM reached WHERE id = ?", [[start], relation, goal]))


def roots(tx: Transaction, id: str) -> set[str]:
    """What a record rests on in the end; itself, if on nothing."""
    return set(
        tx.column(
            f"{_walk('source', 'target')} SELECT id FROM reached WHERE NOT EXISTS (SELECT 1 FROM links l"
            " WHERE l.source = reached.id AND l.relation = 'derives_from' AND l.valid_until IS NULL)",
            [[id], "derives_from"],
        )
    )


class Foundation(NamedTuple):
    """A link, and how its target stands now. `standing` is null if the target is gone."""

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


def foundations(tx: Transaction, ids: list[str]) -> list[Foundation]:
    """Every current link out of these records and all that they rest on."""
    found = tx.rows(
        f"{_walk('source', 'target')} SELECT l.source, (SELECT s.kind FROM records s WHERE s.id = l.source),"
        " l.relation, l.target, l.target_standing, l.target_state,"
        " l.waived, t.standing, t.state, t.kind, t.space, t.private, t.author"
        " FROM reached CROSS JOIN links l LEFT JOIN records t ON t.id = l.target"
        " WHERE l.source = reached.id AND l.valid_until IS NULL ORDER BY l.valid_from, l.target",
        [ids, "derives_from"],
    )
    return list(map(Foundation._make, found))


def successors(tx: Transaction, id: str) -> list[str]:
    """The records that supersede this one, at any remove, and are not themselves superseded."""
    return tx.column(
        f"{_walk('target', 'source')} SELECT id FROM reached WHERE id <> ? AND NOT EXISTS (SELECT 1 FROM links l"
        " WHERE l.target = reached.id AND l.relation = 'supersedes' AND l.valid_until IS NULL)",
        [[id], "supersedes", id],
    )
