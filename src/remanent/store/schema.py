"""The schema, as numbered migrations. A released migration never changes; a new one is appended."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass

from remanent.model.errors import NewerStore
from remanent.model.ids import new_id
from remanent.store.database import Transaction

_EVENT_TIME = re.compile(r'"at":(\d+)')


@dataclass(frozen=True)
class Dialect:
    """The column types, the keyword index and the tuning in which databases differ."""

    serial: str
    serial_key: str
    """Completes a table whose serial column is `n`."""
    key: str
    """A primary key that the writer numbers."""
    name: str
    """Text that sorts by code point."""
    blob: str
    vector: str
    keyword_index: tuple[str, ...]
    tuning: tuple[str, ...] = ()


def _first(tx: Transaction, d: Dialect) -> None:
    # Long columns come last: SQLite walks a row's overflow pages to reach whatever follows them.
    tables = f"""
    CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE signers (id TEXT PRIMARY KEY, public_key {d.blob} NOT NULL);
    CREATE TABLE events (
        chain BIGINT NOT NULL, seq BIGINT NOT NULL, hash TEXT NOT NULL, signer TEXT NOT NULL,
        signature {d.blob} NOT NULL, body TEXT NOT NULL,
        PRIMARY KEY (chain, seq));

    CREATE TABLE records (
        n {d.serial}, chain BIGINT NOT NULL, id {d.name} NOT NULL, space {d.name} NOT NULL, kind TEXT NOT NULL,
        origin TEXT NOT NULL CHECK (origin IN ('user', 'agent', 'tool', 'service', 'derived')),
        standing TEXT NOT NULL, state TEXT, retracted TEXT, private INTEGER NOT NULL, author TEXT NOT NULL,
        at BIGINT NOT NULL, created_at BIGINT NOT NULL, valid_from BIGINT NOT NULL, valid_until BIGINT,
        ended_at BIGINT, expires_at BIGINT,
        slot BIGINT, words INTEGER NOT NULL, cues INTEGER NOT NULL, fingerprint BIGINT NOT NULL,
        role TEXT, speaker TEXT, session TEXT, effort TEXT, line TEXT NOT NULL, ref TEXT, key TEXT,
        depth INTEGER NOT NULL, priority INTEGER NOT NULL, confidence DOUBLE PRECISION NOT NULL,
        pinned INTEGER NOT NULL, salt TEXT NOT NULL, recall_id TEXT, labels TEXT, tags TEXT,
        source_uri TEXT, source_span TEXT, citations TEXT, title TEXT, data TEXT, text TEXT NOT NULL{d.serial_key});
    CREATE UNIQUE INDEX records_id ON records (id);
    CREATE INDEX records_time ON records (chain, at, n);
    CREATE INDEX records_space ON records (chain, space, at);
    CREATE INDEX records_knowledge ON records (chain, at, n) WHERE kind <> 'turn';
    CREATE INDEX records_kind ON records (chain, space, kind, at, n) WHERE kind <> 'turn';
    CREATE INDEX records_important ON records (chain, space) WHERE pinned = 1 OR priority > 6;
    CREATE INDEX records_session ON records (chain, session, at, n) WHERE session IS NOT NULL;
    CREATE INDEX records_line ON records (line) WHERE line <> id;
    CREATE INDEX records_ref ON records (ref, chain) WHERE ref IS NOT NULL;
    CREATE INDEX records_key ON records (key, chain) WHERE key IS NOT NULL;
    CREATE INDEX records_slot ON records (slot) WHERE slot IS NOT NULL;
    CREATE INDEX records_fingerprint ON records (fingerprint);

    CREATE TABLE links (
        chain BIGINT NOT NULL, id {d.name} NOT NULL, source {d.name} NOT NULL, relation TEXT NOT NULL,
        target {d.name} NOT NULL, author TEXT NOT NULL, valid_from BIGINT NOT NULL, valid_until BIGINT,
        target_standing TEXT, target_state TEXT, waived TEXT, salt TEXT NOT NULL,
        PRIMARY KEY (chain, id));
    CREATE INDEX links_source ON links (source, relation);
    CREATE INDEX links_target ON links (target, relation);

    CREATE TABLE acts (
        chain BIGINT NOT NULL, id {d.name} NOT NULL, record {d.name}, action TEXT NOT NULL, at BIGINT NOT NULL,
        author TEXT NOT NULL, state TEXT, reason TEXT, salt TEXT NOT NULL,
        PRIMARY KEY (chain, id));
    CREATE INDEX acts_record ON acts (record);

    CREATE TABLE tombstones (chain BIGINT NOT NULL, id {d.name} NOT NULL, salt TEXT NOT NULL, PRIMARY KEY (chain, id));
    CREATE INDEX tombstones_id ON tombstones (id);

    CREATE TABLE passages (
        n {d.key}, chain BIGINT NOT NULL, record BIGINT NOT NULL, start INTEGER NOT NULL, stop INTEGER NOT NULL,
        terms TEXT NOT NULL);
    CREATE INDEX passages_record ON passages (record);
    CREATE TABLE totals (
        chain BIGINT NOT NULL, space {d.name} NOT NULL, records BIGINT NOT NULL, words BIGINT NOT NULL,
        PRIMARY KEY (chain, space));
    CREATE TABLE models (id BIGINT PRIMARY KEY, name TEXT NOT NULL, revision TEXT NOT NULL, width INTEGER NOT NULL);
    CREATE TABLE vectors (
        n {d.serial}, chain BIGINT NOT NULL, space {d.name} NOT NULL, model BIGINT NOT NULL, record BIGINT NOT NULL,
        passage BIGINT NOT NULL, is_turn INTEGER NOT NULL, sketch {d.blob} NOT NULL,
        vector {d.vector} NOT NULL{d.serial_key});
    CREATE UNIQUE INDEX vectors_passage ON vectors (record, model, passage);
    CREATE TABLE backlog (
        model BIGINT NOT NULL, passage BIGINT NOT NULL, record BIGINT NOT NULL, leased_until BIGINT NOT NULL,
        PRIMARY KEY (model, passage));
    CREATE INDEX backlog_record ON backlog (record)
    """
    for statement in (*tables.split(";"), *d.keyword_index, *d.tuning):
        tx.rows(statement)
    identity = {"version": "0", "store": new_id(), "secret": os.urandom(32).hex(), "epoch": new_id()}
    tx.many("INSERT INTO meta (name, value) VALUES (?, ?)", identity.items())


def _tokens(tx: Transaction, d: Dialect) -> None:
    tx.rows(f"""
    CREATE TABLE tokens (
        chain BIGINT NOT NULL, id {d.name} NOT NULL, hash TEXT NOT NULL UNIQUE, principal TEXT NOT NULL,
        person INTEGER NOT NULL, relay INTEGER NOT NULL, grants TEXT NOT NULL, label TEXT, created_at BIGINT NOT NULL,
        expires_at BIGINT, revoked_at BIGINT, salt TEXT NOT NULL,
        PRIMARY KEY (chain, id))
    """)


def _focus(tx: Transaction, d: Dialect) -> None:
    tx.rows("CREATE INDEX records_focus ON records (chain, space, expires_at) WHERE kind = 'focus'")


def _consolidation(tx: Transaction, d: Dialect) -> None:
    tables = f"""
    CREATE TABLE cursors (
        chain BIGINT NOT NULL, space {d.name} NOT NULL, n BIGINT NOT NULL, PRIMARY KEY (chain, space));
    CREATE TABLE work (
        chain BIGINT NOT NULL, space {d.name} NOT NULL, record {d.name} NOT NULL, stage TEXT NOT NULL,
        at BIGINT NOT NULL, status TEXT NOT NULL, reason TEXT, attempts INTEGER NOT NULL, since BIGINT NOT NULL,
        PRIMARY KEY (record, stage));
    CREATE INDEX work_waiting ON work (chain, space, status, stage, at);
    CREATE TABLE claims (
        id TEXT PRIMARY KEY, chain BIGINT NOT NULL, space {d.name} NOT NULL, stage TEXT NOT NULL, holder TEXT NOT NULL,
        until BIGINT NOT NULL, inputs TEXT NOT NULL, context TEXT NOT NULL);
    CREATE INDEX records_arrival ON records (chain, space, n)
    """
    for statement in tables.split(";"):
        tx.rows(statement)


def _efforts(tx: Transaction, d: Dialect) -> None:
    tables = f"""
    ALTER TABLE records ADD COLUMN filed BIGINT;
    ALTER TABLE links ADD COLUMN filed INTEGER;
    CREATE INDEX records_effort ON records (effort, kind) WHERE effort IS NOT NULL;
    CREATE INDEX records_efforts ON records (chain, space) WHERE kind = 'effort';
    CREATE INDEX links_filed ON links (chain) WHERE filed IS NOT NULL;
    CREATE TABLE checkouts (
        id BIGINT PRIMARY KEY, space {d.name} NOT NULL, path TEXT NOT NULL, host TEXT NOT NULL, project TEXT,
        place TEXT, bound_at BIGINT NOT NULL, stamp TEXT NOT NULL, faults TEXT NOT NULL);
    CREATE TABLE manifest (
        id {d.name} NOT NULL, checkout BIGINT NOT NULL, standing TEXT, state TEXT, retracted TEXT, ended_at BIGINT,
        PRIMARY KEY (id, checkout));
    CREATE INDEX manifest_checkout ON manifest (checkout)
    """
    for statement in tables.split(";"):
        tx.rows(statement)


def _learning(tx: Transaction, d: Dialect) -> None:
    tables = f"""
    ALTER TABLE records ADD COLUMN feedback INTEGER;
    ALTER TABLE acts ADD COLUMN recall_id TEXT;
    CREATE INDEX records_recall ON records (recall_id) WHERE recall_id IS NOT NULL;
    CREATE TABLE aliases (name BIGINT NOT NULL, record BIGINT NOT NULL, PRIMARY KEY (name, record));
    CREATE TABLE observations (
        id TEXT PRIMARY KEY, at BIGINT NOT NULL, asker TEXT NOT NULL, scored INTEGER NOT NULL,
        candidates TEXT NOT NULL);
    CREATE INDEX observations_time ON observations (at);
    CREATE TABLE calibrations (
        chain BIGINT NOT NULL, author TEXT NOT NULL, band INTEGER NOT NULL, held DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (chain, author, band));
    CREATE TABLE policies (
        chain BIGINT NOT NULL, id {d.name} NOT NULL, space {d.name} NOT NULL, fields TEXT NOT NULL,
        author TEXT NOT NULL, at BIGINT NOT NULL, public_key TEXT NOT NULL, signature TEXT NOT NULL, ended_at BIGINT,
        salt TEXT NOT NULL,
        PRIMARY KEY (chain, id));
    CREATE INDEX policies_space ON policies (space)
    """
    for statement in tables.split(";"):
        tx.rows(statement)


def _governance(tx: Transaction, d: Dialect) -> None:
    added = {"signer": "TEXT", "self_signed": "INTEGER", "peer": "TEXT"}
    signed = "".join(
        f"ALTER TABLE {t} ADD COLUMN {c} {type};" for t in ("records", "links") for c, type in added.items()
    )
    tables = f"""{signed}
    ALTER TABLE acts ADD COLUMN space {d.name};
    ALTER TABLE acts ADD COLUMN after TEXT;
    CREATE INDEX acts_decided ON acts (chain, action) WHERE record IS NULL;
    ALTER TABLE events ADD COLUMN at BIGINT;
    CREATE INDEX events_time ON events (at);
    CREATE TABLE actors (hash TEXT PRIMARY KEY, name TEXT NOT NULL);
    CREATE TABLE usage (
        space {d.name} NOT NULL, principal TEXT NOT NULL, day BIGINT NOT NULL, records BIGINT NOT NULL,
        bytes BIGINT NOT NULL,
        PRIMARY KEY (space, principal));
    CREATE TABLE requests (
        id TEXT PRIMARY KEY, status TEXT NOT NULL, created_at BIGINT NOT NULL, expires_at BIGINT NOT NULL,
        body TEXT NOT NULL);
    CREATE INDEX requests_status ON requests (status, expires_at);
    CREATE TABLE webhooks (
        chain BIGINT NOT NULL, id {d.name} NOT NULL, space {d.name} NOT NULL, url TEXT NOT NULL,
        operations TEXT NOT NULL, salt TEXT NOT NULL,
        PRIMARY KEY (chain, id));
    CREATE TABLE peers (
        chain BIGINT NOT NULL, id {d.name} NOT NULL, name TEXT NOT NULL, spaces TEXT NOT NULL, keys TEXT NOT NULL,
        url TEXT, relay INTEGER NOT NULL, salt TEXT NOT NULL,
        PRIMARY KEY (chain, id));
    CREATE TABLE places (
        reader TEXT NOT NULL, chain BIGINT NOT NULL, device TEXT NOT NULL, seq BIGINT NOT NULL, hash TEXT NOT NULL,
        PRIMARY KEY (reader, chain, device));
    CREATE TABLE letters (
        id TEXT PRIMARY KEY, chain BIGINT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, at BIGINT NOT NULL,
        attempts INTEGER NOT NULL, due BIGINT, reason TEXT NOT NULL, payload TEXT NOT NULL);
    CREATE INDEX letters_due ON letters (due)
    """
    for statement in tables.split(";"):
        tx.rows(statement)
    while page := tx.rows("SELECT chain, seq, body FROM events WHERE at IS NULL LIMIT 500"):
        dated = [(int(found[1]) if (found := _EVENT_TIME.search(body)) else 0, *key) for *key, body in page]
        tx.many("UPDATE events SET at = ? WHERE chain = ? AND seq = ?", dated)


MIGRATIONS: tuple[Callable[[Transaction, Dialect], None], ...] = (
    _first,
    _tokens,
    _focus,
    _consolidation,
    _efforts,
    _learning,
    _governance,
)
VERSION = len(MIGRATIONS)


def check_version(version: int) -> None:
    if version > VERSION:
        raise NewerStore(
            f"This store has format {version}, and this Remanent reads formats up to {VERSION}. It was left untouched.",
            "Upgrade Remanent.",
        )


def migrate(tx: Transaction, dialect: Dialect, version: int) -> None:
    """Bring a store from `version` (0 when empty) to the current format, all in one transaction."""
    check_version(version)
    for migration in MIGRATIONS[version:]:
        migration(tx, dialect)
    tx.rows("UPDATE meta SET value = ? WHERE name = 'version'", [str(VERSION)])


def load_meta(tx: Transaction) -> None:
    """Read the store's identity. Another process may have upgraded or recovered it since the last transaction."""
    tx.meta = dict(tx.rows("SELECT name, value FROM meta"))
    check_version(int(tx.meta["version"]))


def new_epoch(tx: Transaction) -> None:
    """Tell every process that what it has cached or claimed from the index no longer holds."""
    tx.meta["epoch"] = new_id()
    tx.rows("UPDATE meta SET value = ? WHERE name = 'epoch'", [tx.meta["epoch"]])


def switch_on(tx: Transaction, feature: str) -> None:
    """Every transaction reads `meta`, so a store that never used a feature need not ask about it."""
    tx.rows("INSERT INTO meta (name, value) VALUES (?, '1') ON CONFLICT DO NOTHING", [feature])
    tx.meta[feature] = "1"
