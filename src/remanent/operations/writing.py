"""Writing records: remember, capture, revise."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field

from remanent.curate import rules
from remanent.kernel import derivation, efforts, identity, settling, standing, transitions
from remanent.kernel.reader import Reader
from remanent.kernel.recalling import model_for, search
from remanent.kernel.writer import Writer
from remanent.model import speech, times
from remanent.model.arguments import (
    LIFETIMES,
    Citations,
    Confidence,
    Data,
    EndTime,
    KindName,
    Line,
    Message,
    Messages,
    Name,
    Names,
    Priority,
    SourceSpan,
    Space,
    Text,
    Tier,
    Time,
)
from remanent.model.callers import RECALLED
from remanent.model.efforts import title_of
from remanent.model.errors import Conflict, DamagedStore, InvalidArgument, Unavailable
from remanent.model.ids import new_id
from remanent.model.kinds import EFFORT, FOCUS, KINDS, TURN
from remanent.model.records import Hit, Record
from remanent.model.relations import JUSTIFYING
from remanent.model.results import Captured, Focused, Remembered, Written
from remanent.operations.declaration import operation
from remanent.operations.family import Family
from remanent.search.query import Query
from remanent.store import selection
from remanent.store.database import Where
from remanent.store.observations import Observation
from remanent.store.rows import RecordRow, new_salt, pack

_SIMILAR = 5
_SIMILAR_RELEVANCE = 0.55
_COMPARED_TEXT = 1000
_DRAWN = ("evidence", "value", "method", "label")


class Writing(Family):
    @operation("write", example={"text": "Staging runs Postgres 16", "kind": "fact", "key": "staging-database"})
    def remember(
        self,
        text: Text,
        *,
        space: Space | None = None,
        kind: KindName = "note",
        title: Line | None = None,
        data: Data | None = None,
        tags: Names = (),
        key: Name | None = None,
        ref: Name | None = None,
        at: Time | None = None,
        session: Name | None = None,
        speaker: Name | None = None,
        effort: Name | None = None,
        derives_from: Names = (),
        supersedes: Names = (),
        invalidates: Names = (),
        cites: Names = (),
        tier: Tier = "long",
        priority: Priority = 5,
        confidence: Confidence = 1.0,
        pinned: bool = False,
        private: bool | None = None,
        valid_from: Time | None = None,
        valid_until: EndTime | None = None,
        expires_at: EndTime | None = None,
        source_uri: Line | None = None,
        source_span: SourceSpan | None = None,
        citations: Citations = (),
        recall_id: Name | None = None,
    ) -> Remembered:
        """Store one thing worth knowing later: a fact, preference, decision or note.

        Returns the record, and similar ones that it may repeat or outdate. Secrets are masked.

        Args:
            text: One statement that makes sense on its own.
            space: Where it goes, such as acme/api.
            kind: note, fact, preference, decision, effort, finding, …
            title: A heading.
            data: Structured fields.
            tags: Labels to filter by.
            key: Names the subject; supersedes the record that has this key.
            ref: Your own id for it; makes a retry safe.
            at: When it happened; default now.
            session: The conversation it came from.
            speaker: Who said it.
            effort: The effort it belongs to.
            derives_from: Ids it rests on; it turns stale if one dies.
            supersedes: Ids it replaces.
            invalidates: Ids it shows were wrong.
            cites: Ids of citations.
            tier: Keep 6 hours, 7 days, or for good.
            priority: From 7 up, `brief` leads with it.
            confidence: How sure you are.
            pinned: Always first in `brief`.
            private: Only you can read it.
            valid_from: True from; default `at`.
            valid_until: True until.
            expires_at: Drop out of recall at.
            source_uri: Where it was read.
            source_span: The place there.
            citations: Outside references.
            recall_id: The recall that led to it.
        """
        if KINDS[kind].made_by != "remember":
            raise InvalidArgument(f"The kind {kind} is not written with `remember`.", f"Use `{KINDS[kind].made_by}`.")
        if expires_at and tier != "long":
            raise InvalidArgument("Both `tier` and `expires_at` set the expiry.", "Give one of them.")
        with self._call.write() as w:
            happened = w.now if at is None else times.micros(at)
            lifetime = LIFETIMES[tier]
            row = RecordRow(
                space="",
                kind=kind,
                state=KINDS[kind].first_state,
                origin=w.caller.origin(),
                author=w.caller.name,
                text=text,
                title=title or None,
                data=pack(data),
                tags=pack(list(dict.fromkeys(tags))),
                key=key,
                ref=ref,
                session=session,
                speaker=speaker,
                at=happened,
                created_at=w.now,
                valid_from=happened if valid_from is None else times.micros(valid_from),
                valid_until=times.micros(valid_until),
                expires_at=w.now + lifetime if lifetime else times.micros(expires_at),
                priority=priority,
                confidence=confidence,
                pinned=int(pinned),
                private=int(bool(private)),
                source_uri=source_uri,
                source_span=pack(source_span),
                citations=pack(citations),
                recall_id=recall_id,
            )
            if row.valid_until is not None and row.valid_until < row.valid_from:
                raise InvalidArgument(
                    "`valid_until` is before the record begins.", "Give an earlier `at` or `valid_from`."
                )
            links = {"derives_from": derives_from, "supersedes": supersedes, "invalidates": invalidates}
            links["cites"] = cites
            if kind == "citation" and (blob := row.fields.get("blob")):
                links["blob"], row.data = [str(blob)], pack({k: v for k, v in row.fields.items() if k != "blob"})
            efforts.join(w, row, effort, space)
            transitions.place_goal(w, w.draft(row))
            efforts.complete(w, row)
            if private is None:
                row.private |= identity.updates_private(w, row)
            stored = identity.store(w, row, links, dated=valid_from is not None)
            record = w.record(stored)
            if recall_id and not (self._call.engine.observations.find(recall_id) or Observation.find(w.tx, recall_id)):
                self._call.degraded.append("No recall with that `recall_id` is on record here; it was kept as given.")
        similar = self._similar(stored, record.sources) if stored is row else []
        return Remembered(record=record, changed=stored is row, redacted=w.redactor.count, similar=similar)

    @operation("write", example={"messages": [{"role": "user", "text": "We ship on Fridays."}], "session": "planning"})
    def capture(
        self,
        messages: Messages,
        *,
        space: Space | None = None,
        session: Name | None = None,
        on_conflict: Literal["error", "skip"] = "error",
    ) -> Captured:
        """Store a conversation's messages, word for word, as turns.

        Sending a message again adds nothing. It is known by its `ref`, else by session, speaker, time and text.

        Args:
            messages: Each has `role` (user, assistant, tool or system) and `text` or `content`; optionally `name`,
                `at`, `ref` and `data`.
            space: Where they go.
            session: The conversation's id.
            on_conflict: What to do with a message whose `ref` is stored with other content.
        """
        messages = list(map(_spoken, messages))
        spoken = [message for message in messages if message["text"]]
        with self._call.write() as w:
            target = w.caller.target(space)
            drafts = [identity.turn(w, message, target, session) for message in spoken]
            dated = [message.get("at") is not None for message in spoken]
            earlier = w.caller.defaults[1:] if w.caller.unasked else ()
            ids, new = identity.recognise(w, drafts, dated, strict=on_conflict == "error", also=earlier)
            w.add(new)
        found = iter(ids)
        return Captured(
            ids=[next(found) if message["text"] else None for message in messages],
            added=len(new),
            duplicates=len(ids) - len(new),
            empty=len(messages) - len(spoken),
            redacted=w.redactor.count,
        )

    @operation("write", example={"id": "ID", "text": "Staging runs Postgres 17", "reason": "upgraded"})
    def revise(
        self,
        id: Name,
        text: Text | None = None,
        *,
        title: Line | None = None,
        data: Data | None = None,
        tags: Names | None = None,
        priority: Priority | None = None,
        confidence: Confidence | None = None,
        pinned: bool | None = None,
        derives_from: Names | None = None,
        at: Time | None = None,
        reason: Line | None = None,
    ) -> Written:
        """Correct or update a record. A new version supersedes it, and keeps whatever you leave out.

        New text starts again from the kind's first state, and an expiry that has passed is dropped.

        Args:
            id: The record's id or ref.
            text: New text.
            title: New title.
            data: New data.
            tags: New tags.
            priority: New priority.
            confidence: New confidence.
            pinned: Pin or unpin.
            derives_from: New sources.
            at: When it changed; default now. A turn keeps its time.
            reason: Why.
        """
        given = {"text": text, "title": title, "data": data, "tags": tags, "priority": priority, "pinned": pinned}
        changed = {name: value for name, value in (given | {"confidence": confidence}).items() if value is not None}
        if not changed and derives_from is None and at is None:
            raise InvalidArgument("`revise` was given nothing to change.", "To clear staleness alone, use `reaffirm`.")
        with self._call.write() as w:
            old = w.take(id)
            if not (kind := KINDS[old.kind]).revisable:
                raise InvalidArgument(f"A {old.kind} cannot be revised.", f"`{kind.made_by}` writes its next version.")
            if old.standing == "retracted":
                raise Conflict(f"{old.id} has been forgotten.", "Restore it first, or remember something new.")
            if old.standing == "superseded":
                raise Conflict(f"{old.id} is no longer the head.", f"Read {w.head(old).id}, and revise that.")
            row = _successor(w, old, times.micros(at), changed)
            if derives_from is None:
                sources = settling.current_sources(w, old, w.links("source", [old.id], ["derives_from"]))
            else:
                found = [w.find(name, [old.space]) for name in derives_from]
                for source in found:
                    efforts.check_link(row, "derives_from", source)
                sources = list(dict.fromkeys(source.id for source in found))
            derivation.admit(w, row, w.rows(sources))
            w.draft(row)
            if row.fields.get("parent") != old.fields.get("parent"):
                transitions.place_goal(w, row)
            efforts.complete(w, row)
            efforts.name(w, row)
            w.add([row])
            standing.connect(w, row, "supersedes", old, new=True)
            standing.rest_on(w, row, sources)
            _carry_links(w, old, row)
            w.note("revise", reason, [row])
            return Written(record=w.record(row), changed=True, redacted=w.redactor.count)

    @operation("write", example={"text": "Moving billing to the new queue", "hours": 8})
    def focus(
        self,
        text: Line | None = None,
        *,
        space: Space | None = None,
        hours: Annotated[float, Field(gt=0, le=87_600)] | None = None,
        expires_at: EndTime | None = None,
        clear: bool = False,
    ) -> Focused:
        """Set, read or clear what is being worked on in a space. `brief` leads with it until it expires.

        Args:
            text: The new focus. Leave it out to read the present one.
            space: Exactly this space.
            hours: How long it lasts; default 24.
            expires_at: When it ends, instead of `hours`.
            clear: End it now.
        """
        if (
            (clear and text)
            or (hours and expires_at)
            or ((hours or expires_at) and not text)
            or (text is not None and not text.strip())
        ):
            raise InvalidArgument(
                "These arguments do not go together.", "Give a `text` and at most one expiry, or `clear`, or nothing."
            )
        space = self._call.caller.target(space)

        def current(r: Reader) -> list[RecordRow]:
            where = selection.live(r.where({"space": [space]}), r.now).also(
                f"r.space = ? AND {selection.IS_FOCUS}", space
            )
            return RecordRow.select(r.tx, f"{where.sql} ORDER BY r.n DESC", where.params)

        if not text and not clear:
            with self._call.read() as r:
                return Focused(focus=next(iter(r.records(current(r), Record)), None), changed=False)
        with self._call.write() as w:
            w.enter(space)
            before = current(w)
            for old in before:  # it ends by expiry, so that it makes nothing stale and leads no recall to the next
                w.changes.update(old, expires_at=w.now)
            if not text:
                return Focused(focus=None, changed=bool(before))
            end = times.micros(expires_at) if expires_at else w.now + int((hours or 24) * times.HOUR)
            w.add([row := w.draft(w.new(FOCUS, space, text, expires_at=end))])
            return Focused(focus=w.record(row), changed=True)

    def _similar(self, row: RecordRow, sources: list[str]) -> list[Hit]:
        """Runs after the commit and never waits for a download, so it cannot cost the write anything."""

        def conditions(r: Reader) -> tuple[Where, None]:
            where = selection.live(r.where({"space": [row.space], "origins": RECALLED}), r.now)
            return selection.substantive(where).without_turns().also("r.n <> ?", row.n), None

        looking = replace(self._call, degraded=[])
        try:
            query = Query.read(row.text[:_COMPARED_TEXT], row.at, model_for(looking, patience=0))
            hits = search(looking, replace(query, depth=2 * _SIMILAR), conditions, _SIMILAR, catch_up=32).hits
        except (Unavailable, DamagedStore) as error:
            hits, looking.degraded = [], [str(error)]
        self._call.degraded += [f"Stored, but `similar` may be incomplete. {note}" for note in looking.degraded]
        return [hit for hit in hits if hit.relevance >= _SIMILAR_RELEVANCE and hit.id not in sources]


def _successor(w: Writer, old: RecordRow, at: int | None, changed: Mapping[str, Any]) -> RecordRow:
    """A copy with a new identity, in the reviser's own name. An expiry that has passed is not inherited."""
    happened = at if at is not None else old.at if old.kind == TURN else w.now  # an edited turn keeps its place
    at = w.now if at is None else at
    row = replace(
        old,
        **{"confidence": old.confidence_at(w.now), **changed},
        fades_from=None,
        fades_at=None,
        id=new_id(),
        salt=new_salt(),
        standing="live",
        ended_at=None,
        recall_id=None,
        filed=None,
        feedback=None,
        peer=None,
    )
    row.title, row.pinned = row.title or None, int(row.pinned)
    for name in changed.keys() & {"data", "tags"}:
        setattr(row, name, pack(changed[name]))
    if row.text != old.text and "title" not in changed and old.title == title_of(None, old.text):
        row.title = None  # it was made from the old words, as a file's is
    if row.text != old.text and old.origin == "derived":  # the new words were not drawn from those quotations
        row.data = row.data if "data" in changed else pack({k: v for k, v in old.fields.items() if k not in _DRAWN})
        row.confidence = changed.get("confidence", 1.0)
    if row.text != old.text and "grounds" in row.fields and "data" not in changed:  # it may have another subject now
        row.data = pack({k: v for k, v in row.fields.items() if k not in _DRAWN} | rules.subject_in(row))
    if row.text != old.text and row.kind != EFFORT:  # whoever accepted or rejected the old words has not seen these
        row.state = KINDS[row.kind].first_state
    row.origin, row.author = w.caller.origin(), w.caller.name
    row.at, row.valid_from, row.created_at = happened, at, w.now
    for name in ("expires_at", "valid_until"):
        if (end := getattr(row, name)) is not None and end <= max(at, w.now):
            setattr(row, name, None)
    return row


def _carry_links(w: Writer, old: RecordRow, row: RecordRow) -> None:
    """A new version keeps its citations, and the causes of a state that it keeps. What cited the old one follows it."""
    kept = ["cites", "blob", *(JUSTIFYING if row.state == old.state else ())]
    for link in w.links("source", [old.id], kept):
        for target in w.rows([link.target]):
            if link.relation != "cites" or target.kind == "citation":
                standing.rest_on(w, row, [target.id], relation=link.relation)
    for link in w.links("target", [old.id], ["cites", "blob"]) if old.kind in ("citation", "blob") else ():
        for source in w.rows([link.source]):
            if w.caller.may("write", source.space) and w.sees(source):
                standing.disconnect(w, link)
                standing.connect(w, source, link.relation, row)


def _spoken(message: Message) -> Message:
    text = speech.spoken(message.get("text") or str(message.get("content") or ""), message["role"])
    return message | {"text": text if speech.without_private(text).strip() else ""}
