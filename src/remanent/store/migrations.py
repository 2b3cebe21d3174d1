"""The schema, as numbered migrations. A released migration never changes; a new one is appended."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass

from remanent.errors import NewerStore
from remanent.model.ids import new_id
from remanent.model.subjects import subject_of
from remanent.store import tables
from remanent.store.database import Transaction

NEEDS_REPAIR = "needs_repair"
"""The key that a migration sets in `meta` until the journalled part of the upgrade is done.

A migration cannot do that part itself, because it has no signing key.
"""


@dataclass(frozen=True)
class Dialect:
    """The SQL that differs between databases: column types, the keyword index and tuning."""

    serial: str
    serial_key: str
    """The key constraints to append to a table whose serial column is `n`."""
    key: str
    """The type of an integer primary key whose values the writer supplies."""
    name: str
    """A text type that sorts by code point."""
    blob: str
    vector: str
    keyword_index: tuple[str, ...]
    tuning: tuple[str, ...] = ()
    statistics: tuple[str, ...] = ()
    """Statements that tell the query planner about the indexes. They may be run again."""


def _initialise(tx: Transaction, dialect: Dialect) -> None:
    for statement in (*dialect.keyword_index, *dialect.tuning):
        tx.rows(statement)
    identity = {"version": "0", "store": new_id(), "secret": os.urandom(32).hex(), "epoch": new_id()}
    tx.many("INSERT INTO meta (name, value) VALUES (?, ?)", identity.items())


def _index_subjects(tx: Transaction, dialect: Dialect) -> None:
    after = 0
    find = "SELECT n, data FROM records WHERE n > ? AND kind <> 'turn' AND data IS NOT NULL ORDER BY n LIMIT 1000"
    while page := tx.rows(find, [after]):
        subjects = [(subject_of(json.loads(data)), n) for n, data in page]
        tx.many("UPDATE records SET subject = ? WHERE n = ?", [pair for pair in subjects if pair[0]])
        after = page[-1][0]
    if tx.value("SELECT 1 FROM records LIMIT 1"):
        tx.rows("INSERT INTO meta (name, value) VALUES (?, '1')", [NEEDS_REPAIR])


def _tune(tx: Transaction, dialect: Dialect) -> None:
    for statement in dialect.statistics:
        tx.rows(statement)


_AFTER_STATEMENTS: dict[int, Callable[[Transaction, Dialect], None]] = {1: _initialise, 2: _index_subjects, 3: _tune}
"""For each format number, the part of its migration that SQL alone cannot do."""
VERSION = len(tables.FORMATS)


def check_version(version: int) -> None:
    if version > VERSION:
        raise NewerStore(
            f"This store has format {version}, and this Remanent reads formats up to {VERSION}. It was left untouched.",
            "Upgrade Remanent.",
        )


def migrate(tx: Transaction, dialect: Dialect, version: int) -> None:
    """Bring a store from `version` (0 when empty) to the current format, all in one transaction."""
    check_version(version)
    for number, statements in enumerate(tables.FORMATS[version:], version + 1):
        for statement in statements.split(";")[:-1]:
            tx.rows(statement.format(d=dialect))
        if number in _AFTER_STATEMENTS:
            _AFTER_STATEMENTS[number](tx, dialect)
    tx.rows("UPDATE meta SET value = ? WHERE name = 'version'", [str(VERSION)])


def load_meta(tx: Transaction) -> None:
    """Load `tx.meta`. Another process may have upgraded or recovered the store since the last transaction."""
    tx.meta = dict(tx.rows("SELECT name, value FROM meta"))
    check_version(int(tx.meta["version"]))


def new_epoch(tx: Transaction) -> None:
    """Invalidate whatever any process has cached or leased from the index."""
    tx.meta["epoch"] = new_id()
    tx.rows("UPDATE meta SET value = ? WHERE name = 'epoch'", [tx.meta["epoch"]])


def switch_on(tx: Transaction, feature: str) -> None:
    """Flag in `meta` that a feature is in use.

    Every transaction reads `meta`, so a store that has never used the feature can skip its queries.
    """
    tx.rows("INSERT INTO meta (name, value) VALUES (?, '1') ON CONFLICT DO NOTHING", [feature])
    tx.meta[feature] = "1"
