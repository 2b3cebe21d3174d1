"""Entities: looking one up by any of its names, and finding the records that are about it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from remanent.core.reader import Reader
from remanent.core.writing import pipeline
from remanent.core.writing.request import WriteRequest
from remanent.core.writing.writer import Writer
from remanent.errors import Conflict, InvalidArgument
from remanent.model import spaces
from remanent.model.callers import RECALLED
from remanent.model.kinds import ENTITY
from remanent.model.relations import ENDING, RELATIONS
from remanent.model.text import quoted
from remanent.search.index import aliases
from remanent.search.index.aliases import fold, names_of
from remanent.search.index.lookup import Lookup, Synonyms
from remanent.search.ranking.query import Query
from remanent.search.text.terms import content_terms, terms
from remanent.store import conditions
from remanent.store.database import Where
from remanent.store.rows import RecordRow, pack

_MAX_ALIASES = 100
_MAX_MENTIONS = 500
_MAX_EXPANDED_NAMES = 5


def register(w: Writer, name: str, given: Sequence[str], description: str | None, space: str) -> tuple[RecordRow, bool]:
    """Create or update the entity with this name in this space. Return its row, and whether anything changed.

    The `given` aliases are added to those that it has. A change writes a new version.
    """
    w.lock_space(space)
    if wordless := [text for text in (name, *given) if not terms(text)]:
        raise InvalidArgument(f"{quoted(wordless[0])} has no letter or digit.", "Give a name that a text could use.")
    here = [e for _, e in aliases.used_in(w.tx, name, _live(w, [space])) if e.space == space and not e.private]
    old = next((entity for entity in here if fold(names_of(entity)[0]) == fold(name)), None)
    names: dict[str, str] = {}
    for text in (*(names_of(old) if old else [name]), *given):
        names.setdefault(fold(text), " ".join(text.split()))
    title, *others = names.values()
    if len(others) > _MAX_ALIASES:
        raise InvalidArgument(f"An entity has at most {_MAX_ALIASES} aliases.", "`revise` its data to drop some.")
    row = w.draft(
        w.new(
            ENTITY,
            space,
            description or (old.text if old else title),
            title=title,
            data=pack((old.fields if old else {}) | {"aliases": others}),
            **({"line": old.line, "tags": old.tags} if old else {}),
        )
    )
    if old and (old.text, names_of(old)) == (row.text, names_of(row)):
        return old, False
    return pipeline.write(w, WriteRequest(row, {"supersedes": [old.id] if old else []}, space)), True


def named(r: Reader, name: str, near: Sequence[str] | None) -> RecordRow | None:
    """Find an entity by id or by any of its names, ignoring case. A proper name wins over another entity's alias."""
    for row in r.rows([name]):
        if row.kind == ENTITY and r.sees(row):
            return r.head(row)
    found = {
        e.id: e for alias, e in aliases.used_in(r.tx, name, _live(r, r.caller.scope(near))) if fold(alias) == fold(name)
    }
    chosen = [e for e in found.values() if fold(names_of(e)[0]) == fold(name)] or list(found.values())
    if len(chosen) > 1:
        choices = ", ".join(f"{names_of(e)[0]} ({e.id} in {e.space})" for e in chosen[:5])
        raise Conflict(f"{quoted(name)} is ambiguous: it names {choices}.", "Use the id, or another of its names.")
    return chosen[0] if chosen else None


def expand_aliases(r: Reader, query: Query, scope: Sequence[str], notes: list[str]) -> Query:
    """Expand each entity name in a query, so that it also matches that entity's other names."""
    used = aliases.used_in(r.tx, query.text, _live(r, scope))
    used = [
        (name, e)
        for name, e in used
        if not any(fold(name) != fold(other) and aliases.mentions(other, name) for other, _ in used)
    ]
    synonyms, text, query_terms = [], query.text, list(query.terms)
    for name, entity in used[:_MAX_EXPANDED_NAMES]:
        own = content_terms(name)
        others = [content_terms(other) for other in names_of(entity) if other != name]
        synonyms.append(Synonyms(own, others, [row.n for row in _linked(r, entity)]))
        query_terms += [term for term in own if term not in query_terms]
        text += f" ({names_of(entity)[0]})" if name != names_of(entity)[0] else ""
        if len(rivals := [names_of(e)[0] for other, e in used if fold(other) == fold(name)]) > 1:
            notes.append(f"{quoted(name)} is ambiguous, and was taken to mean each of: {', '.join(rivals[:5])}.")
    return replace(query, text=text, terms=query_terms, synonyms=tuple(synonyms)) if synonyms else query


def about(r: Reader, entity: RecordRow, kinds: Sequence[str]) -> list[RecordRow]:
    """Return the live records of these kinds that name the entity or are linked to it.

    A reflection also counts if all of its sources do.
    """
    where = conditions.live(r.where({"space": [entity.space], "origins": RECALLED}), r.now).without_turns()
    names = names_of(entity)
    unique_names = {fold(name) for name in names if _ids_with_name(r, entity, name) == {entity.id}}
    numbers = Lookup(r.tx, [max(terms(name), key=len) for name in names], where).records(_MAX_MENTIONS)
    found = {
        row.id: row
        for row in RecordRow.select(r.tx, "r.n IN ?", [numbers])
        if _is_named_in(r, entity, f"{row.title or ''}. {row.text}")
        or fold(str(row.fields.get("entity"))) in unique_names
    } | {row.id: row for row in _linked(r, entity)}
    frontier = list(found)
    while frontier:
        dependants = r.dependants(frontier)
        frontier = []
        for row in (row for row in dependants if row.kind == "reflection" and row.id not in found):
            if all(link.target in found for link in r.links_from([row.id], ["derives_from"])):
                found[row.id] = row
                frontier.append(row.id)
    return RecordRow.select(
        r.tx, f"r.id IN ? AND r.kind IN ? AND {where.probe}", [list(found), list(kinds), *where.params]
    )


def _is_named_in(r: Reader, entity: RecordRow, text: str) -> bool:
    """Return whether a text unambiguously names this entity: "Sam Ortiz" is not Sam, and "mark it" is not Mark."""
    for name in names_of(entity):
        is_word = name.isalpha() and name.istitle()
        found = re.search(rf"\b{re.escape(name)}\b(?! [A-Z][a-z])", text) if is_word else aliases.mentions(text, name)
        if found and (name == names_of(entity)[0] or _ids_with_name(r, entity, name) == {entity.id}):
            return True
    return False


def _ids_with_name(r: Reader, entity: RecordRow, name: str) -> set[str]:
    return {
        other.id for alias, other in aliases.used_in(r.tx, name, _live(r, [entity.space])) if fold(alias) == fold(name)
    }


def _live(r: Reader, scope: Sequence[str]) -> Where:
    """Return the condition for the live records in this scope or its ancestors that the caller may read.

    Ancestors are included because an entity also applies in the descendants of its space.
    """
    above = [parent for space in scope for parent in spaces.lineage(space) if r.caller.may("read", parent)]
    within = conditions.in_spaces(r.tx, scope)
    either = Where(within.scope, f"({within.sql} OR r.space IN ?)", (*within.params, above))
    return conditions.live(either.also("(r.private = 0 OR r.author = ?)", r.caller.name), r.now)


def _linked(r: Reader, entity: RecordRow) -> list[RecordRow]:
    versions = [
        entity.line,
        *r.tx.column(f"SELECT id FROM {r.tx.records} r WHERE line = ? AND line <> id", [entity.line]),
    ]
    relations = [name for name in RELATIONS if name not in ENDING]
    ids = [link.source for link in r.links_to(versions, relations)]
    return r.rows((ids + [link.target for link in r.links_from(versions, relations)])[:_MAX_MENTIONS])
