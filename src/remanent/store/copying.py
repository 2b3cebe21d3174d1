"""Copying a whole store, journal and index included, from one database to another."""

from collections.abc import Iterator
from typing import Any

from remanent.store import schema
from remanent.store.database import Transaction
from remanent.store.rows import JOURNALLED, columns

_PAGE = 200

# Each table's columns, and how many of the first make up its key.
_TABLES: dict[str, tuple[tuple[str, ...], int]] = {
    "meta": (("name", "value"), 1),
    "signers": (("id", "public_key"), 1),
    "events": (("chain", "seq", "hash", "signer", "signature", "body", "at"), 2),
    **{name: (columns(table), 2) for name, table in JOURNALLED.items()},
    "records": (("n", *(name for name in columns(JOURNALLED["records"]) if name != "n")), 1),
    "passages": (("n", "chain", "record", "start", "stop", "terms"), 1),
    "totals": (("chain", "space", "records", "words"), 2),
    "models": (("id", "name", "revision", "width"), 1),
    "vectors": (("n", "chain", "space", "model", "record", "passage", "is_turn", "sketch", "vector"), 1),
    "cursors": (("chain", "space", "n"), 2),
    "work": (("record", "stage", "chain", "space", "at", "status", "reason", "attempts", "since"), 2),
    "agenda": (("stage", "chain", "space", "due"), 3),
    "webhook_pauses": (("webhook", "until"), 1),
    "claims": (("id", "chain", "space", "stage", "holder", "until", "inputs", "context"), 1),
    "checkouts": (("id", "space", "path", "host", "project", "place", "bound_at", "stamp", "faults"), 1),
    "manifest": (("id", "checkout", "standing", "state", "retracted", "ended_at"), 2),
    "aliases": (("name", "record"), 2),
    "observations": (("id", "at", "asker", "scored", "candidates"), 1),
    "calibrations": (("chain", "author", "band", "held"), 3),
    "actors": (("hash", "name"), 1),
    "usage": (("space", "principal", "day", "records", "bytes"), 2),
    "requests": (("id", "status", "created_at", "expires_at", "body"), 1),
    "places": (("reader", "chain", "device", "seq", "hash"), 3),
    "letters": (("id", "chain", "kind", "name", "at", "attempts", "due", "reason", "payload"), 1),
    "backlog": (("model", "passage", "record", "leased_until"), 2),
}


def copy_store(source: Transaction, target: Transaction) -> None:
    """Replace all that the target holds. It takes the source's secret, so the journal verifies there, but keeps
    its own id, under which its lower bounds are kept: the two stores may go separate ways."""
    store = target.meta["store"]
    target.clear_index()
    for table, (names, key_length) in _TABLES.items():
        target.rows(f"DELETE FROM {table}")
        for page in _pages(source, table, names, key_length):
            if table == "vectors":
                page = [(*row[:-1], target.pack(source.unpack(row[-1]))) for row in page]
            target.many(f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})", page)
        if table in ("records", "vectors"):
            target.resume_numbering(table)
    for model, width in target.rows("SELECT id, width FROM models"):
        target.index_vectors(model, width)
    target.rows("UPDATE meta SET value = ? WHERE name = 'store'", [store])
    schema.load_meta(target)
    schema.new_epoch(target)


def _pages(tx: Transaction, table: str, names: tuple[str, ...], key_length: int) -> Iterator[list[tuple[Any, ...]]]:
    key = ", ".join(names[:key_length])
    after: tuple[Any, ...] = ()
    while True:
        condition = f"WHERE ({key}) > ({', '.join('?' * key_length)})" if after else ""
        page = tx.rows(f"SELECT {', '.join(names)} FROM {table} {condition} ORDER BY {key} LIMIT {_PAGE}", after)
        if not page:
            return
        yield page
        after = page[-1][:key_length]
