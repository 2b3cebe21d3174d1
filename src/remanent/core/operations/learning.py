"""The operations on entities and reflections."""

from remanent.core import entities
from remanent.core.operation import Operations, operation
from remanent.core.provenance import derivation
from remanent.core.results.reading import EntityResult
from remanent.core.results.writing import WriteResult
from remanent.core.writing import pipeline
from remanent.core.writing.request import WriteRequest
from remanent.errors import NotFound
from remanent.model.arguments import Confidence, Line, Name, Names, Priority, Space, Spaces, Text
from remanent.model.text import quoted
from remanent.store.rows import pack


class Learning(Operations, family="learning"):
    @operation("write", example={"name": "PostgreSQL", "aliases": ["Postgres", "pg"]})
    def entity_register(
        self, name: Name, *, aliases: Names = (), description: Line | None = None, space: Space | None = None
    ) -> WriteResult:
        """Register a person, system or other thing with its aliases, so that recall finds it by any of its names.

        Registering a name again adds to its aliases.

        Args:
            name: Its proper name.
            aliases: Its other names.
            description: What it is.
            space: Where it goes. It also applies in that space's descendants.
        """
        with self._call.write() as w:
            row, changed = entities.register(w, name, aliases, description, w.caller.target(space))
            return WriteResult(record=w.record(row), changed=changed, redacted=w.redactor.count)

    @operation("read", example={"name": "pg"})
    def entity_get(self, name: Name, *, space: Spaces | None = None) -> EntityResult:
        """Look up who or what a name or alias refers to, with that entity's latest persona.

        Args:
            name: Any of its names, in any case, or its id.
            space: Where to look.
        """
        with self._call.read() as r:
            if (row := entities.named(r, name, space)) is None:
                raise NotFound(f"No entity has the name {quoted(name)}.", "`entity_register` adds one.")
            result = EntityResult(record=r.record(row), persona=None)
            for capability in r.capabilities:
                capability.annotate(r, row, result)
            return result

    @operation("write", example={"text": "Outages follow Friday deploys", "derives_from": ["ID", "OTHER_ID"]})
    def reflect(
        self,
        text: Text,
        *,
        derives_from: Names,
        title: Line | None = None,
        space: Space | None = None,
        tags: Names = (),
        priority: Priority = 5,
        confidence: Confidence = 1.0,
        private: bool = False,
        ref: Name | None = None,
        recall_id: Name | None = None,
    ) -> WriteResult:
        """Record an insight or lesson that you draw from several earlier records.

        Its depth is its deepest source's plus one, and may not exceed the space's cap. It is private if a source is.

        Args:
            text: The insight.
            derives_from: Ids of its sources.
            title: A heading.
            space: Its sources' space, which is the default, or one above.
            tags: Labels to filter by.
            priority: 7 or more puts it early in `brief`.
            confidence: How sure you are.
            private: Only you can read it.
            ref: Your own id for it; makes a retry safe.
            recall_id: The recall that found its sources.
        """
        with self._call.write() as w:
            sources = [w.find(name, [space] if space else None) for name in derives_from]
            row = w.new(
                "reflection",
                w.caller.target(space or derivation.common_space(sources)),
                text,
                title=title or None,
                tags=pack(list(dict.fromkeys(tags))),
                priority=priority,
                confidence=confidence,
                private=int(private or any(source.private for source in sources)),
                ref=ref,
                recall_id=recall_id,
            )
            stored = pipeline.write(
                w, WriteRequest(row, {"derives_from": [source.id for source in sources]}, row.space)
            )
            return WriteResult(record=w.record(stored), changed=stored is row, redacted=w.redactor.count)
