"""The SQL that creates each store format, in which `d` is the database's `Dialect`.

A released format never changes; a new one is appended.
"""

import re

# The store's identity, and its signed events.
_JOURNAL = """
    CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);

    CREATE TABLE signers (id TEXT PRIMARY KEY, public_key {d.blob} NOT NULL);

    CREATE TABLE events (
        chain BIGINT NOT NULL, seq BIGINT NOT NULL, hash TEXT NOT NULL, signer TEXT NOT NULL, at BIGINT,
        signature {d.blob} NOT NULL, body TEXT NOT NULL,
        PRIMARY KEY (chain, seq));
    CREATE INDEX events_time ON events (at);

    CREATE TABLE actors (hash TEXT PRIMARY KEY, name TEXT NOT NULL);
"""

# Rows that change only with an event. Long columns come last: to read past one, SQLite walks its overflow pages.
_JOURNALLED = """
    CREATE TABLE records (
        n {d.serial}, chain BIGINT NOT NULL, id {d.name} NOT NULL, space {d.name} NOT NULL, kind TEXT NOT NULL,
        origin TEXT NOT NULL CHECK (origin IN ('user', 'agent', 'tool', 'service', 'derived')),
        standing TEXT NOT NULL, state TEXT, retracted TEXT, private INTEGER NOT NULL, author TEXT NOT NULL,
        at BIGINT NOT NULL, created_at BIGINT NOT NULL, valid_from BIGINT NOT NULL, valid_until BIGINT,
        ended_at BIGINT, expires_at BIGINT,
        slot BIGINT, words INTEGER NOT NULL, cues INTEGER NOT NULL, fingerprint BIGINT NOT NULL,
        filed BIGINT, feedback INTEGER, signer TEXT, self_signed INTEGER, peer TEXT,
        role TEXT, speaker TEXT, session TEXT, effort TEXT, line TEXT NOT NULL, ref TEXT, key TEXT,
        depth INTEGER NOT NULL, priority INTEGER NOT NULL, confidence DOUBLE PRECISION NOT NULL,
        pinned INTEGER NOT NULL, salt TEXT NOT NULL, recall_id TEXT, labels TEXT, tags TEXT,
        source_uri TEXT, source_span TEXT, citations TEXT, title TEXT, data TEXT, text TEXT NOT NULL{d.serial_key});
    CREATE UNIQUE INDEX records_id ON records (id);
    CREATE INDEX records_time ON records (chain, at, n);
    CREATE INDEX records_space ON records (chain, space, at);
    CREATE INDEX records_knowledge ON records (chain, at, n) WHERE kind <> 'turn';
    CREATE INDEX records_kind ON records (chain, kind, space, at, n) WHERE kind <> 'turn';
    CREATE INDEX records_important ON records (chain, space) WHERE pinned = 1 OR priority > 6;
    CREATE INDEX records_session ON records (chain, session, at, n) WHERE session IS NOT NULL;
    CREATE INDEX records_line ON records (line) WHERE line <> id;
    CREATE INDEX records_ref ON records (ref, chain) WHERE ref IS NOT NULL;
    CREATE INDEX records_key ON records (key, chain) WHERE key IS NOT NULL;
    CREATE INDEX records_slot ON records (slot) WHERE slot IS NOT NULL;
    CREATE INDEX records_fingerprint ON records (fingerprint);
    CREATE INDEX records_arrival ON records (chain, space, n);
    CREATE INDEX records_effort ON records (effort, kind) WHERE effort IS NOT NULL;
    CREATE INDEX records_efforts ON records (chain, space) WHERE kind = 'effort';
    CREATE INDEX records_recall ON records (recall_id) WHERE recall_id IS NOT NULL;
    CREATE INDEX records_focus ON records (chain, space, expires_at) WHERE kind = 'focus';

    CREATE TABLE links (
        chain BIGINT NOT NULL, id {d.name} NOT NULL, source {d.name} NOT NULL, relation TEXT NOT NULL,
        target {d.name} NOT NULL, author TEXT NOT NULL, valid_from BIGINT NOT NULL, valid_until BIGINT,
        target_standing TEXT, target_state TEXT, waived TEXT, salt TEXT NOT NULL,
        filed INTEGER, signer TEXT, self_signed INTEGER, peer TEXT,
        PRIMARY KEY (chain, id));
    CREATE INDEX links_source ON links (source, relation);
    CREATE INDEX links_target ON links (target, relation);
    CREATE INDEX links_filed ON links (chain) WHERE filed IS NOT NULL;

    CREATE TABLE acts (
        chain BIGINT NOT NULL, id {d.name} NOT NULL, record {d.name}, action TEXT NOT NULL, at BIGINT NOT NULL,
        author TEXT NOT NULL, state TEXT, reason TEXT, salt TEXT NOT NULL,
        recall_id TEXT, space {d.name}, after TEXT,
        PRIMARY KEY (chain, id));
    CREATE INDEX acts_record ON acts (record);
    CREATE INDEX acts_decided ON acts (chain, action) WHERE record IS NULL;

    CREATE TABLE tombstones (chain BIGINT NOT NULL, id {d.name} NOT NULL, salt TEXT NOT NULL, PRIMARY KEY (chain, id));
    CREATE INDEX tombstones_id ON tombstones (id);

    CREATE TABLE tokens (
        chain BIGINT NOT NULL, id {d.name} NOT NULL, hash TEXT NOT NULL UNIQUE, principal TEXT NOT NULL,
        person INTEGER NOT NULL, relay INTEGER NOT NULL, grants TEXT NOT NULL, label TEXT, created_at BIGINT NOT NULL,
        expires_at BIGINT, revoked_at BIGINT, salt TEXT NOT NULL,
        PRIMARY KEY (chain, id));

    CREATE TABLE policies (
        chain BIGINT NOT NULL, id {d.name} NOT NULL, space {d.name} NOT NULL, fields TEXT NOT NULL,
        author TEXT NOT NULL, at BIGINT NOT NULL, public_key TEXT NOT NULL, signature TEXT NOT NULL, ended_at BIGINT,
        salt TEXT NOT NULL,
        PRIMARY KEY (chain, id));
    CREATE INDEX policies_space ON policies (space);

    CREATE TABLE webhooks (
        chain BIGINT NOT NULL, id {d.name} NOT NULL, space {d.name} NOT NULL, url TEXT NOT NULL,
        operations TEXT NOT NULL, salt TEXT NOT NULL,
        PRIMARY KEY (chain, id));

    CREATE TABLE peers (
        chain BIGINT NOT NULL, id {d.name} NOT NULL, name TEXT NOT NULL, spaces TEXT NOT NULL, keys TEXT NOT NULL,
        url TEXT, relay INTEGER NOT NULL, salt TEXT NOT NULL,
        PRIMARY KEY (chain, id));
"""

# Tables that `index` rebuilds from the records.
_INDEX = """
    CREATE TABLE passages (
        n {d.key}, chain BIGINT NOT NULL, record BIGINT NOT NULL, start INTEGER NOT NULL, stop INTEGER NOT NULL,
        terms TEXT NOT NULL);
    CREATE INDEX passages_record ON passages (record);

    CREATE TABLE totals (
        chain BIGINT NOT NULL, space {d.name} NOT NULL, records BIGINT NOT NULL, words BIGINT NOT NULL,
        PRIMARY KEY (chain, space));

    CREATE TABLE aliases (name BIGINT NOT NULL, record BIGINT NOT NULL, PRIMARY KEY (name, record));

    CREATE TABLE models (id BIGINT PRIMARY KEY, name TEXT NOT NULL, revision TEXT NOT NULL, width INTEGER NOT NULL);

    CREATE TABLE vectors (
        n {d.serial}, chain BIGINT NOT NULL, space {d.name} NOT NULL, model BIGINT NOT NULL, record BIGINT NOT NULL,
        passage BIGINT NOT NULL, is_turn INTEGER NOT NULL, sketch {d.blob} NOT NULL,
        vector {d.vector} NOT NULL{d.serial_key});
    CREATE UNIQUE INDEX vectors_passage ON vectors (record, model, passage);

    CREATE TABLE backlog (
        model BIGINT NOT NULL, passage BIGINT NOT NULL, record BIGINT NOT NULL, leased_until BIGINT NOT NULL,
        PRIMARY KEY (model, passage));
    CREATE INDEX backlog_record ON backlog (record);
"""

# Working state outside the journal: queues, cursors and counters.
_WORKING = """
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

    CREATE TABLE checkouts (
        id BIGINT PRIMARY KEY, space {d.name} NOT NULL, path TEXT NOT NULL, host TEXT NOT NULL, project TEXT,
        place TEXT, bound_at BIGINT NOT NULL, stamp TEXT NOT NULL, faults TEXT NOT NULL);

    CREATE TABLE manifest (
        id {d.name} NOT NULL, checkout BIGINT NOT NULL, standing TEXT, state TEXT, retracted TEXT, ended_at BIGINT,
        PRIMARY KEY (id, checkout));
    CREATE INDEX manifest_checkout ON manifest (checkout);

    CREATE TABLE observations (
        id TEXT PRIMARY KEY, at BIGINT NOT NULL, asker TEXT NOT NULL, scored INTEGER NOT NULL,
        candidates TEXT NOT NULL);
    CREATE INDEX observations_time ON observations (at);

    CREATE TABLE calibrations (
        chain BIGINT NOT NULL, author TEXT NOT NULL, band INTEGER NOT NULL, held DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (chain, author, band));

    CREATE TABLE usage (
        space {d.name} NOT NULL, principal TEXT NOT NULL, day BIGINT NOT NULL, records BIGINT NOT NULL,
        bytes BIGINT NOT NULL,
        PRIMARY KEY (space, principal));

    CREATE TABLE requests (
        id TEXT PRIMARY KEY, status TEXT NOT NULL, created_at BIGINT NOT NULL, expires_at BIGINT NOT NULL,
        body TEXT NOT NULL);
    CREATE INDEX requests_status ON requests (status, expires_at);

    CREATE TABLE places (
        reader TEXT NOT NULL, chain BIGINT NOT NULL, device TEXT NOT NULL, seq BIGINT NOT NULL, hash TEXT NOT NULL,
        PRIMARY KEY (reader, chain, device));

    CREATE TABLE letters (
        id TEXT PRIMARY KEY, chain BIGINT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, at BIGINT NOT NULL,
        attempts INTEGER NOT NULL, due BIGINT, reason TEXT NOT NULL, payload TEXT NOT NULL);
    CREATE INDEX letters_due ON letters (due);
"""

_FORMAT_2 = """
    ALTER TABLE records ADD COLUMN fades_from BIGINT;
    ALTER TABLE records ADD COLUMN subject BIGINT;
    ALTER TABLE records ADD COLUMN first_n BIGINT;
    CREATE INDEX records_subject ON records (subject, space, standing, at, n) WHERE subject IS NOT NULL;
    ALTER TABLE acts ADD COLUMN about TEXT;
    CREATE INDEX acts_about ON acts (chain) WHERE about IS NOT NULL;
    CREATE INDEX acts_notices ON acts (record) WHERE action = 'source_changed';
    CREATE TABLE agenda (
        stage TEXT NOT NULL, chain BIGINT NOT NULL, space {d.name} NOT NULL, due BIGINT NOT NULL,
        PRIMARY KEY (stage, chain, space));
    CREATE INDEX agenda_due ON agenda (stage, due);
    INSERT INTO agenda SELECT 'new', chain, space, 0 FROM totals;
    CREATE TABLE webhook_pauses (webhook TEXT PRIMARY KEY, until BIGINT NOT NULL);
"""
_FORMAT_3 = """
    ALTER TABLE records ADD COLUMN pin INTEGER;
    DROP INDEX records_important;
    CREATE INDEX records_important ON records (chain, space) WHERE COALESCE(pin, pinned) = 1 OR priority > 6;
    CREATE INDEX records_followed ON records (filed) WHERE filed < 0;
    ALTER TABLE checkouts ADD COLUMN follows TEXT;
    ALTER TABLE manifest ADD COLUMN file BIGINT;
    ALTER TABLE manifest ADD COLUMN source_span TEXT;
    ALTER TABLE manifest ADD COLUMN source_uri TEXT;
    DROP INDEX manifest_checkout;
    CREATE INDEX manifest_checkout ON manifest (checkout, file);
    CREATE TABLE followed (
        checkout BIGINT NOT NULL, file BIGINT NOT NULL, stamp TEXT NOT NULL, content BIGINT NOT NULL, neighbours BIGINT,
        ignores BIGINT NOT NULL, PRIMARY KEY (checkout, file));
"""
FORMATS = (_JOURNAL + _JOURNALLED + _INDEX + _WORKING, _FORMAT_2, _FORMAT_3)
"""The statements that make each format from the one before. Each ends with a semicolon."""
NAMES: list[str] = re.findall(r"CREATE TABLE (\w+)", "".join(FORMATS))
