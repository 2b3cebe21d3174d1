"""Indexing the names of entities, and finding which of those names a text mentions."""

import re
import unicodedata
from collections.abc import Sequence

from remanent.model.kinds import ENTITY
from remanent.search.text.terms import is_stop_word, terms, token, words
from remanent.store import migrations
from remanent.store.database import Transaction, Where
from remanent.store.rows import RecordRow

_HAS_ENTITIES = "entities"
"""The key that is set in `meta` once the store has an entity."""


def fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def names_of(entity: RecordRow) -> list[str]:
    """Return an entity's searchable names: its main name first, then its aliases."""
    names = (entity.title or entity.text, *entity.fields.get("aliases", ()))
    return [name for name in names if isinstance(name, str) and terms(name)]


def mentions(text: str, name: str) -> bool:
    """Return whether a text has a name as whole words. Case matters only for stop words, such as Will or IT."""
    if all(is_stop_word(word.lower()) for word in words(name)):
        return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))
    return bool(re.search(rf"(?<![a-z0-9а-я_]){re.escape(fold(name))}(?![a-z0-9а-я_+#])", fold(text)))


def add(tx: Transaction, rows: Sequence[RecordRow]) -> None:
    """Index the names of the entities among these rows, each name by its first term."""
    entries = {(_key(terms(name)[0]), row.n) for row in rows if row.kind == ENTITY for name in names_of(row)}
    if entries:
        migrations.switch_on(tx, _HAS_ENTITIES)
        tx.many("INSERT INTO aliases (name, record) VALUES (?, ?)", entries)


def used_in(tx: Transaction, text: str, where: Where) -> list[tuple[str, RecordRow]]:
    """Return a (name, entity) pair for each name that a text mentions, among the entities that meet `where`."""
    if _HAS_ENTITIES not in tx.meta:
        return []
    numbers = tx.column("SELECT record FROM aliases WHERE name IN ?", [list(set(map(_key, terms(text))))])
    entities = (
        RecordRow.select(tx, f"r.n IN ? AND {where.probe} ORDER BY r.n", [numbers, *where.params]) if numbers else []
    )
    return [
        (name, entity)
        for entity in entities
        for name in names_of(entity)
        if mentions(text, name) or fold(name) == fold(text)
    ]


def _key(term: str) -> int:
    return int(token(term), 16)
