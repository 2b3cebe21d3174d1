"""Opening the database that an address names."""

import re
from pathlib import Path

from remanent.errors import InvalidArgument, Unavailable
from remanent.patterns import regex
from remanent.store.database import Database
from remanent.store.head_bounds import HeadBounds
from remanent.store.removals import RemovalList
from remanent.store.sqlite.database import SQLiteDatabase

# A mistyped URL, a host and port, or a libpq key=value string must not be mistaken for a file name.
_NOT_A_PATH = regex(
    r"://|^(?:postgres(?:ql)?|https?):|^[\w.-]+:\d+$|^(?:host|dbname|user|service)=|^(?::memory:)?$", re.IGNORECASE
)


def open_database(address: str) -> Database:
    if address.startswith(("postgresql://", "postgres://")):
        try:
            from remanent.store.postgres.database import PostgresDatabase
        except ImportError as error:
            raise Unavailable(
                f"PostgreSQL support is not installed: {error}.", "Install Remanent with its `postgres` extra."
            ) from error
        return PostgresDatabase(address)
    if _NOT_A_PATH.search(address):
        raise InvalidArgument(
            "The store's address is not one that Remanent can open.",
            "Give the path of a file, or a URL that starts with postgresql://, http:// or https://.",
        )
    return SQLiteDatabase(Path(address))


def head_bounds_for(database: Database, home: Path) -> HeadBounds:
    return HeadBounds(Path(f"{database.path}-heads") if database.path else home / "heads.db")


def removal_list_for(database: Database, home: Path) -> RemovalList:
    return RemovalList(Path(f"{database.path}-removed") if database.path else home / "removed.db")
