"""Keeping the keyword index in step with the records, inside the transaction that writes them."""

import json
from collections import Counter
from collections.abc import Sequence

from remanent.model import spaces
from remanent.model.callers import SPEECH
from remanent.model.kinds import ENTITY, KINDS, TURN
from remanent.model.subjects import subject_of
from remanent.search.index import aliases
from remanent.search.text import passages
from remanent.search.text.cues import ATOM, DERIVED, FROM_USER, cues_of
from remanent.search.text.terms import terms, token
from remanent.store.conditions import labels_of
from remanent.store.database import PASSAGE_BITS, POSITION_BITS, Transaction, Where
from remanent.store.rows import RecordRow

Passage = tuple[int, int, str]
"""A passage's start and stop in its record's text, and its index tokens joined by spaces."""


def within(where: Where) -> list[str]:
    """Return the space tokens of which a passage needs at least one to meet `where`; empty if all passages qualify."""
    if where.turns and spaces.ROOT in where.scope:
        return []
    return [token(("/" if where.turns else "//") + space) for space in where.scope]


def _space_tokens(row: RecordRow) -> list[str]:
    """Return a token for the record's space and each ancestor. A record that is not a turn gets a second set too.

    The second set lets a search skip turns.
    """
    lineage = spaces.lineage(row.space)
    without_turns = [] if row.kind == TURN else [*lineage, spaces.ROOT]
    return [token("/" + space) for space in lineage] + [token("//" + space) for space in without_turns]


def fingerprint(tx: Transaction, row: RecordRow) -> int:
    """Return a hash that is equal for the same text, speaker and session. Times are compared separately."""
    parts = (row.space, row.kind, row.session, row.role, row.speaker, row.title, row.text)
    return int.from_bytes(tx.keyed_hash("words", *(part or "" for part in parts))[:8]) >> 1


def prepare(tx: Transaction, rows: Sequence[RecordRow]) -> dict[str, list[Passage]]:
    """Fill the rows' derived columns, and return each one's passages for `add`."""
    next_slot: dict[int, int] = {}
    latest: dict[str, RecordRow] = {}
    prepared = {}
    for row in rows:
        spans = passages.split(row.text)
        found = [terms(row.text[start:stop]) for start, stop in spans]
        fields = row.fields
        entity_names = (
            aliases.names_of(row) if row.kind == ENTITY else [str(fields.get("entity", ""))] * (row.origin != "derived")
        )
        found[0] += terms(
            " ".join(
                [row.title or "", *json.loads(row.tags or "[]"), *KINDS[row.kind].searched_lines(fields), *entity_names]
            )
        )
        space_tokens = _space_tokens(row)
        prepared[row.id] = [
            (start, stop, " ".join([*map(token, dict.fromkeys(passage_terms)), *space_tokens]))
            for (start, stop), passage_terms in zip(spans, found, strict=True)
        ]
        row.words = sum(map(len, found))
        row.cues = cues_of(row.text) | (FROM_USER if (row.role or row.origin) == "user" else 0)
        row.cues |= DERIVED if row.origin == "derived" and row.speaker else 0
        row.cues |= ATOM if row.origin == "derived" and row.kind == "claim" and row.source_span else 0
        row.labels = labels_of(row)
        row.fingerprint = row.fingerprint or fingerprint(tx, row)
        row.subject = subject_of(fields) if row.kind != TURN else None
        row.slot = row.first_n = None
        if row.role and row.line != row.id:
            _inherit_slot(tx, row, latest.get(row.line))
        elif row.role and row.origin in SPEECH:
            row.slot = _take_slot(tx, row, next_slot)
        latest[row.line] = row
    return prepared


def add(tx: Transaction, rows: Sequence[RecordRow], prepared: dict[str, list[Passage]]) -> None:
    """Index stored rows, and queue their passages for every embedding model that the store has used."""
    tx.many(
        "INSERT INTO passages (n, chain, record, start, stop, terms) VALUES (?, ?, ?, ?, ?, ?)",
        [
            (row.n << PASSAGE_BITS | position, row.chain, row.n, *passage)
            for row in sorted(rows, key=lambda row: row.n)
            for position, passage in enumerate(prepared[row.id])
        ],
    )
    tx.rows(
        "INSERT INTO backlog SELECT m.id, p.n, p.record, 0 FROM passages p CROSS JOIN models m WHERE p.record IN ?",
        [[row.n for row in rows]],
    )
    tx.many(
        "UPDATE records SET first_n = COALESCE((SELECT f.n FROM records f WHERE f.id = ?), n) WHERE n = ?",
        [(row.line, row.n) for row in rows if row.role and row.line != row.id],
    )
    _update_totals(tx, rows, 1)
    aliases.add(tx, rows)


def remove(tx: Transaction, rows: Sequence[RecordRow]) -> None:
    for table in ("backlog", "vectors", "passages", "aliases"):
        tx.rows(f"DELETE FROM {table} WHERE record IN ?", [[row.n for row in rows]])
    _update_totals(tx, rows, -1)
    tx.rows(
        "DELETE FROM totals WHERE records <= 0 AND chain IN ? AND NOT EXISTS"
        " (SELECT 1 FROM records r WHERE r.chain = totals.chain AND r.space = totals.space AND NOT r.n IN ?)",
        [list({row.chain for row in rows}), [row.n for row in rows]],
    )


def rebuild(tx: Transaction) -> None:
    """Rebuild the whole index from the records. This drops every vector, and the list of embedding models."""
    tx.clear_index()
    for table in ("backlog", "models", "totals", "aliases"):
        tx.rows(f"DELETE FROM {table}")
    tx.rows("UPDATE records SET slot = NULL WHERE slot IS NOT NULL")
    after = 0
    while rows := RecordRow.select(tx, "r.n > ? ORDER BY r.n LIMIT 500", [after]):
        for row in rows:
            row.fingerprint = 0
        prepared = prepare(tx, rows)
        tx.many(
            "UPDATE records SET slot = ?, words = ?, cues = ?, fingerprint = ?, labels = ?, subject = ? WHERE n = ?",
            [(r.slot, r.words, r.cues, r.fingerprint, r.labels, r.subject, r.n) for r in rows],
        )
        add(tx, rows, prepared)
        after = rows[-1].n


def _inherit_slot(tx: Transaction, row: RecordRow, in_batch: RecordRow | None) -> None:
    """Move the slot from a turn's earlier version to the edited one, so that the turn keeps its neighbours."""
    if in_batch:
        row.slot, in_batch.slot = in_batch.slot, None
        return
    versions = "(id = ? OR line = ? AND line <> id) AND +slot IS NOT NULL"
    for n, slot in tx.rows(f"SELECT n, slot FROM records WHERE {versions}", [row.line, row.line]):
        tx.rows("UPDATE records SET slot = NULL WHERE n = ?", [n])
        row.slot = slot


def _take_slot(tx: Transaction, row: RecordRow, next_slot: dict[int, int]) -> int | None:
    """Return a turn's slot: its session's hash, then its position in the low bits. None if the session is full."""
    first, last = _slots_of(tx, row)
    if first not in next_slot:
        taken = last_slot(tx, row)
        next_slot[first] = first if taken is None else taken + 1
    next_slot[first] += 1
    return next_slot[first] - 1 if next_slot[first] <= last else None


def last_slot(tx: Transaction, turn: RecordRow) -> int | None:
    """Return the last slot that is taken in a turn's session."""
    taken = tx.value(f"SELECT max(slot) FROM {tx.records} r WHERE slot >= ? AND slot <= ?", _slots_of(tx, turn))
    return None if taken is None else int(taken)


def _slots_of(tx: Transaction, turn: RecordRow) -> tuple[int, int]:
    session = int.from_bytes(tx.keyed_hash("session", turn.space, turn.session or "")[:8])
    first = session >> (POSITION_BITS + 2) << POSITION_BITS
    return first, first + (1 << POSITION_BITS) - 8


def _update_totals(tx: Transaction, rows: Sequence[RecordRow], sign: int) -> None:
    """Update each space's counts of records and words.

    Derived records are left out, so that consolidating does not change the rank of any other record.
    """
    records: Counter[tuple[int, str]] = Counter()
    words: Counter[tuple[int, str]] = Counter()
    for row in rows:
        counts = row.origin != "derived"
        records[row.chain, row.space] += counts
        words[row.chain, row.space] += row.words * counts
    tx.many(
        "INSERT INTO totals VALUES (?, ?, ?, ?) ON CONFLICT (chain, space)"
        " DO UPDATE SET records = totals.records + excluded.records, words = totals.words + excluded.words",
        [(*key, sign * count, sign * words[key]) for key, count in records.items()],
    )
