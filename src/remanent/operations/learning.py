"""Turning experience into insight: entities, reflections, atoms and personas."""

from remanent.curate import atoms, personas
from remanent.curate.pipeline import Run
from remanent.curate.stages import ATOMS, PERSONA
from remanent.curate.tasks import INPUT_CHARACTERS, Task
from remanent.kernel import derivation, entities, identity
from remanent.model.arguments import Answerer, Confidence, Line, Name, Names, Priority, Space, Spaces, Text
from remanent.model.callers import RECALLED
from remanent.model.errors import Conflict, EvidenceRequired, InvalidArgument, NotFound, SourceTooSmall, TooLarge
from remanent.model.records import Record
from remanent.model.results import Atomised, EntityFound, Portrayed, Written
from remanent.model.text import quoted
from remanent.operations.declaration import operation
from remanent.operations.family import Family
from remanent.store.rows import pack


class Learning(Family):
    @operation("write", example={"name": "PostgreSQL", "aliases": ["Postgres", "pg"]})
    def entity_register(
        self, name: Name, *, aliases: Names = (), description: Line | None = None, space: Space | None = None
    ) -> Written:
        """Register a person, system or other thing with its aliases, so that recall finds it by any of its names.

        Registering a name again adds to its aliases.

        Args:
            name: Its proper name.
            aliases: Its other names.
            description: What it is.
            space: Where it goes. It holds beneath that space too.
        """
        with self._call.write() as w:
            row, changed = entities.register(w, name, aliases, description, w.caller.target(space))
            return Written(record=w.record(row), changed=changed, redacted=w.redactor.count)

    @operation("read", example={"name": "pg"})
    def entity_get(self, name: Name, *, space: Spaces | None = None) -> EntityFound:
        """Look up who or what a name or alias refers to, with that entity's latest persona.

        Args:
            name: Any of its names, in any case, or its id.
            space: Where to look.
        """
        with self._call.read() as r:
            if (row := entities.named(r, name, space)) is None:
                raise NotFound(f"No entity has the name {quoted(name)}.", "`entity_register` adds one.")
            persona = personas.latest(r, row)
            return EntityFound(
                record=r.record(row), persona=r.record(persona) if persona and persona.standing == "live" else None
            )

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
    ) -> Written:
        """Record an insight or lesson that you draw from several earlier records.

        Its depth is that of its deepest source plus one, up to the space's cap. It is private if a source is.

        Args:
            text: The insight.
            derives_from: Ids of its sources.
            title: A heading.
            space: Its sources' space, which is the default, or one above.
            tags: Labels to filter by.
            priority: From 7 up, `brief` leads with it.
            confidence: How sure you are.
            private: Only you can read it.
            ref: Your own id for it; makes a retry safe.
            recall_id: The recall that found its sources.
        """
        with self._call.write() as w:
            sources = [w.find(name, [space] if space else None) for name in derives_from]
            row = w.new(
                "reflection",
                w.caller.target(space or derivation.home_of(sources)),
                text,
                title=title or None,
                tags=pack(list(dict.fromkeys(tags))),
                priority=priority,
                confidence=confidence,
                private=int(private or any(source.private for source in sources)),
                ref=ref,
                recall_id=recall_id,
            )
            stored = identity.store(w, w.draft(row), {"derives_from": [source.id for source in sources]}, dated=False)
            return Written(record=w.record(stored), changed=stored is row, redacted=w.redactor.count)

    @operation("write", example={"id": "LONG_ID"})
    def atomise(self, id: Name, *, answerer: Answerer | None = None) -> Atomised:
        """Split a long record into short claims that each stand alone, which recall then prefers.

        All are stored, or none.

        Args:
            id: The record's id or ref.
            answerer: rules split by structure; an endpoint or agent rewrites. By default, as configured.
        """
        run = Run(self._call, answerer)
        with self._call.write() as w:
            source = w.take(id)
            if source.origin not in RECALLED:
                raise InvalidArgument(f"A record of origin {source.origin} is not split.", "`remember` what it shows.")
            if source.standing_at(w.now) != "live":
                raise Conflict(f"{source.id} is no longer live.", "`get` with `head` gives its newest version.")
            if existing := atoms.of(w, source):
                return Atomised(atoms=w.records(existing, Record), changed=False)
            spans = atoms.split(source.text)
            if len(source.text) < atoms.SMALLEST_SOURCE or (run.answerer == "rules" and len(spans) < 2):
                raise SourceTooSmall(
                    f"{source.id} is too short to split, or is one statement.",
                    f"It takes {atoms.SMALLEST_SOURCE} characters, and more than one statement.",
                )
            if run.answerer == "rules":
                atoms.store(w, source, spans, "rules")
                return Atomised(atoms=w.records(atoms.of(w, source), Record), changed=True)
        if len(source.text) > INPUT_CHARACTERS:
            raise TooLarge(f"A model is given at most {INPUT_CHARACTERS:,} characters.", "Use the answerer `rules`.")
        task = run.pose(Task(ATOMS, source.space, [source], []))
        with self._call.read() as r:
            made = r.records(atoms.of(r, source), Record)
        return Atomised(atoms=made, changed=bool(made), task=task, errors=run.errors)

    @operation("write", example={"entity": "PostgreSQL"})
    def persona(self, entity: Name, *, space: Space | None = None, answerer: Answerer | None = None) -> Portrayed:
        """Write a footnoted profile of what is known about a person or other entity, from reflections and facts.

        Each run adds a version.

        Args:
            entity: Any of its names, or its id. A new name is registered.
            space: Where the entity is.
            answerer: rules quote the sources; an endpoint or agent writes its own. By default, as configured.
        """
        run = Run(self._call, answerer)
        with self._call.write() as w:
            row = entities.named(w, entity, [space] if space else None)
            row = row or entities.register(w, entity, (), None, w.caller.target(space))[0]
            w.enter(row.space)
            if not (sources := personas.sources_for(w, row)):
                raise EvidenceRequired(
                    f"No sound reflection, fact or preference in {row.space!r} is about {quoted(entity)}.",
                    "Write some that name it, or `link` them to the entity.",
                )
            if run.answerer == "rules":
                return Portrayed(record=w.record(personas.extract(w, row, sources)))
        task = run.pose(Task(PERSONA, row.space, sources, [row]))
        with self._call.read() as r:
            return Portrayed(
                record=next(iter(r.records(r.rows(run.added), Record)), None), task=task, errors=run.errors
            )
