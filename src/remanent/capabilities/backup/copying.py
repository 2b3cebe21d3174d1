"""Copying a whole store, journal and index included, from one database to another."""

from collections.abc import Iterator
from typing import Any

from remanent.store import migrations, tables
from remanent.store.database import Transaction

_ROWS_PER_PAGE = 200


def copy_store(source: Transaction, target: Transaction) -> None:
    """Replace everything in the target with the source's data.

    The target takes the source's secret, so that the journal verifies there. It keeps its own store id, under which its
    head bounds are kept, because the two stores may diverge.
    """
    store = target.meta["store"]
    target.clear_index()
    for table in tables.NAMES:
        columns, key = source.layout(table)
        names = [*key, *(name for name in columns if name not in key)]
        target.rows(f"DELETE FROM {table}")
        for page in _pages(source, table, names, len(key)):
            if table == "vectors":
                page = [(*row[:-1], target.pack(source.unpack(row[-1]))) for row in page]
            target.many(f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})", page)
        if table in ("records", "vectors"):
            target.resume_numbering(table)
    for model, width in target.rows("SELECT id, width FROM models"):
        target.index_vectors(model, width)
    target.rows("UPDATE meta SET value = ? WHERE name = 'store'", [store])
    migrations.load_meta(target)
    migrations.new_epoch(target)


def _pages(tx: Transaction, table: str, names: list[str], key_length: int) -> Iterator[list[tuple[Any, ...]]]:
    key = ", ".join(names[:key_length])
    after: tuple[Any, ...] = ()
    while True:
        condition = f"WHERE ({key}) > ({', '.join('?' * key_length)})" if after else ""
        page = tx.rows(
            f"SELECT {', '.join(names)} FROM {table} {condition} ORDER BY {key} LIMIT {_ROWS_PER_PAGE}", after
        )
        if not page:
            return
        yield page
        after = page[-1][:key_length]
