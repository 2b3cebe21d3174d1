"""Copying a whole store, journal and index included, from one database to another."""

from collections.abc import Iterator
from typing import Any

from remanent.search.index import keywords
from remanent.store import migrations, tables
from remanent.store.database import Transaction
from remanent.store.rows import RecordRow

_ROWS_PER_PAGE = 200
_NUMBERED = ("records", "passages", "vectors", "totals")
"""The tables with a chain that depend on records' numbers."""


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


def _pages(
    tx: Transaction, table: str, names: list[str], key_length: int, only: str = "1 = 1"
) -> Iterator[list[tuple[Any, ...]]]:
    key = ", ".join(names[:key_length])
    after: tuple[Any, ...] = ()
    while True:
        condition = f"AND ({key}) > ({', '.join('?' * key_length)})" if after else ""
        page = tx.rows(
            f"SELECT {', '.join(names)} FROM {table} WHERE {only} {condition} ORDER BY {key} LIMIT {_ROWS_PER_PAGE}",
            after,
        )
        if not page:
            return
        yield page
        after = page[-1][:key_length]


def copy_tenant(source: Transaction, target: Transaction, space: str) -> None:
    """Replace one top-level space with the source's. Its records get new numbers, so they are indexed anew."""
    chain, after = target.chain(space), 0
    while rows := RecordRow.select(target, "r.chain = ? LIMIT 2000", [chain]):
        keywords.remove(target, rows)
        target.rows("DELETE FROM records WHERE n IN ?", [[row.n for row in rows]])
    target.rows("DELETE FROM totals WHERE chain = ?", [chain])
    for table in tables.NAMES:
        columns, key = source.layout(table)
        names = [*key, *(name for name in columns if name not in key)]
        insert = f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
        is_chained = "chain" in columns and table not in _NUMBERED
        if is_chained:
            target.rows(f"DELETE FROM {table} WHERE chain = ?", [chain])
        if is_chained or table in ("signers", "actors"):
            for page in _pages(source, table, names, len(key), f"chain = {chain:d}" if is_chained else "1 = 1"):
                target.many(f"{insert} ON CONFLICT DO NOTHING", page)
    read = dict(source.rows("SELECT space, n FROM cursors WHERE chain = ?", [chain]))
    renumbered = dict.fromkeys(read, 0)
    while rows := RecordRow.select(source, "r.n > ? AND +r.chain = ? ORDER BY r.n LIMIT 500", [after, chain]):
        after, offered = rows[-1].n, [row for row in rows if row.n <= read.get(row.space, 0)]
        prepared = keywords.prepare(target, rows)
        RecordRow.insert(target, rows)
        numbers = dict(target.rows("SELECT id, n FROM records WHERE id IN ?", [[row.id for row in rows]]))
        for row in rows:
            row.n = numbers[row.id]
        keywords.add(target, rows, prepared)
        renumbered |= {row.space: row.n for row in offered}
    target.many(
        "UPDATE cursors SET n = ? WHERE chain = ? AND space = ?", [(n, chain, s) for s, n in renumbered.items()]
    )
    target.rows("DELETE FROM usage WHERE space = ? OR substr(space, 1, ?) = ?", [space, len(space) + 1, f"{space}/"])
    target.rows("UPDATE checkouts SET stamp = ''")
    target.rows("UPDATE followed SET stamp = '', content = 0")
    migrations.new_epoch(target)
