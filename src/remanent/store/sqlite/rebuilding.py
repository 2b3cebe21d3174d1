"""Replacing the derived tables and the indexes of a SQLite store, even if their pages are corrupt."""

from remanent.store.database import Transaction

_DERIVED = ["passages", "vectors", "backlog", "totals", "models", "aliases", "keywords"]
_DISPOSABLE = "tbl_name IN ? OR tbl_name GLOB 'keywords_*' OR (type = 'index' AND sql IS NOT NULL)"


def renew(tx: Transaction) -> None:
    """Recreate the derived tables empty, and rebuild every index from its table.

    DROP and REINDEX both walk the B-tree that they discard, and fail on a damaged page. So the trees are deleted from
    the schema instead, and their pages stay unused until a VACUUM:
    https://sqlite.org/pragma.html#pragma_writable_schema
    """
    definitions = tx.column(
        f"SELECT sql FROM sqlite_schema WHERE ({_DISPOSABLE}) AND sql IS NOT NULL"
        " AND NOT tbl_name GLOB 'keywords_*' ORDER BY type <> 'table'",  # FTS5 makes its own tables
        [_DERIVED],
    )
    tx.rows("PRAGMA writable_schema=ON")
    try:
        tx.rows(f"DELETE FROM sqlite_schema WHERE {_DISPOSABLE}", [_DERIVED])
    finally:
        tx.rows("PRAGMA writable_schema=RESET")
    for definition in definitions:
        tx.rows(definition)
