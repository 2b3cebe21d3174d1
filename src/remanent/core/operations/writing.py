"""Writing records: remember, capture, revise."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field

from remanent.core import recall
from remanent.core.call import Call
from remanent.core.operation import Operations, operation
from remanent.core.reader import Reader
from remanent.core.recall import SearchRequest
from remanent.core.results.writing import CaptureResult, FocusResult, RememberResult, WriteResult
from remanent.core.writing import pipeline, turns
from remanent.core.writing.request import WriteRequest
from remanent.core.writing.revision import next_version
from remanent.errors import Conflict, DamagedStore, InvalidArgument, Unavailable
from remanent.model import speech, times
from remanent.model.arguments import (
    LIFETIMES,
    NEVER,
    Citations,
    Confidence,
    Data,
    EndTime,
    Expiry,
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
from remanent.model.kinds import FOCUS, KINDS
from remanent.model.records import Hit, Record
from remanent.store import conditions
from remanent.store.rows import RecordRow, pack

_MAX_SIMILAR = 5
_SIMILAR_QUERY_CHARACTERS = 1000
_SIMILAR_CLOSENESS = 0.55


class Writing(Operations, family="writing"):
    @operation(
        "write",
        example={"text": "Staging runs Postgres 16", "kind": "fact", "key": "staging-database"},
        phrasings=("make a note that something is so", "write this down", "keep this in mind for later"),
    )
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
    ) -> RememberResult:
        """Store one thing worth knowing later: a fact, preference, decision or note.

        Returns the record, and similar ones that it may duplicate or replace. Secrets are masked.

        Args:
            text: One statement that makes sense on its own.
            space: Where it goes, such as acme/api.
            kind: note, fact, preference, decision, effort, finding, …
            title: A heading.
            data: Structured fields.
            tags: Labels to filter by.
            key: Its subject; supersedes the record with the same key.
            ref: Your own id for it; makes a retry safe.
            at: When it happened; default now.
            session: The conversation it came from.
            speaker: Who said it.
            effort: The effort it belongs to.
            derives_from: Ids of its sources; it turns stale if one stops being true.
            supersedes: Ids it replaces.
            invalidates: Ids it shows were wrong.
            cites: Ids of citations.
            tier: Keep 6 hours, 7 days, or forever.
            priority: 7 or more puts it early in `brief`.
            confidence: How sure you are.
            pinned: Always first in `brief`.
            private: Only you can read it.
            valid_from: When it became true; default `at`.
            valid_until: When it stops being true.
            expires_at: When it drops out of recall.
            source_uri: Where it was read.
            source_span: Where in that source.
            citations: External references.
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
            request = WriteRequest(
                row, links, space, effort, inherits_privacy=private is None, dated=valid_from is not None
            )
            stored = pipeline.write(w, request)
            record = w.record(stored)
        similar = _similar(self._call, stored, record.sources) if stored is row else []
        return RememberResult(record=record, changed=stored is row, redacted=w.redactor.count, similar=similar)

    @operation("write", example={"messages": [{"role": "user", "text": "We ship on Fridays."}], "session": "planning"})
    def capture(
        self,
        messages: Messages,
        *,
        space: Space | None = None,
        session: Name | None = None,
        on_conflict: Literal["error", "skip"] = "error",
        dry_run: bool = False,
    ) -> CaptureResult:
        """Store a conversation's messages, word for word, as turns.

        Sending a message again adds nothing, so the whole history can be sent on every turn, trimmed or not.

        Args:
            messages: Each has `role` (user, assistant, tool or system) and `text` or `content`; optionally `name`,
                `at`, `ref` and `data`. Or they are as OpenAI, Anthropic, LangChain or Pydantic AI holds them.
            space: Where they go.
            session: The conversation's id.
            on_conflict: What to do with a message whose `ref` is stored with other content.
            dry_run: Store nothing. Only the ids of the messages that are stored already mean anything.
        """
        messages = list(map(_with_spoken_text, messages))
        nonempty = [message for message in messages if message["text"]]
        with self._call.write(dry_run=dry_run) as w:
            target = w.caller.target(space)
            drafts = [turns.turn(w, message, target, session) for message in nonempty]
            dated = [message.get("at") is not None for message in nonempty]
            turns.keep_in_order(w, drafts, dated)
            earlier_spaces = w.caller.defaults[1:] if w.caller.is_hook else ()
            ids, new = turns.deduplicate(w, drafts, dated, strict=on_conflict == "error", also=earlier_spaces)
            w.add([] if dry_run else new)
        found = iter(ids)
        return CaptureResult(
            ids=[next(found) if message["text"] else None for message in messages],
            added=len(new),
            duplicates=len(ids) - len(new),
            empty=len(messages) - len(nonempty),
            redacted=w.redactor.count,
        )

    @operation(
        "write",
        example={"id": "ID", "text": "Staging runs Postgres 17", "reason": "upgraded"},
        phrasings=("edit a memory", "this has changed, update it"),
    )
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
        expires_at: Expiry | None = None,
        reason: Line | None = None,
    ) -> WriteResult:
        """Correct or update a record. A new version supersedes it, and keeps whatever you leave out.

        New text resets the state to the kind's first. An expiry that has passed is dropped.

        Args:
            id: The record's id or ref.
            text: New text.
            title: New title.
            data: New data.
            tags: New tags.
            priority: New priority.
            confidence: New confidence.
            pinned: Pin or unpin; by itself, makes no new version.
            derives_from: New sources.
            at: When it changed; default now. A turn keeps its time.
            expires_at: New expiry, or `never`; by itself, makes no new version.
            reason: Why.
        """
        given = {"text": text, "title": title, "data": data, "tags": tags, "priority": priority, "pinned": pinned}
        changed = {name: value for name, value in (given | {"confidence": confidence}).items() if value is not None}
        is_new_version = bool(changed.keys() - {"pinned"}) or derives_from is not None or at is not None
        in_place: dict[str, Any] = (
            {} if expires_at is None else {"expires_at": None if expires_at == NEVER else times.micros(expires_at)}
        )
        if not (is_new_version or in_place or changed):
            raise InvalidArgument("`revise` was given nothing to change.", "To clear staleness alone, use `reaffirm`.")
        with self._call.write() as w:
            old = w.find_to_change(id)
            if not (kind := KINDS[old.kind]).revisable and (is_new_version or in_place):
                raise InvalidArgument(f"A {old.kind} cannot be revised.", f"`{kind.made_by}` writes its next version.")
            if old.standing == "retracted":
                raise Conflict(f"{old.id} has been forgotten.", "Restore it first, or remember something new.")
            if old.standing == "superseded":
                raise Conflict(f"{old.id} is no longer the head.", f"Read {w.head(old).id}, and revise that.")
            if not is_new_version and not (
                in_place and old.filed is not None and not old.is_followed
            ):  # a file holds its own expiry
                in_place |= {"pin": int(bool(pinned))} if pinned not in (None, old.is_pinned) else {}
                if is_changed := w.changes.update(old, **in_place):
                    w.add_act("revise", reason, [old] if reason else [])
                return WriteResult(record=w.record(old), changed=is_changed)
            row = replace(next_version(w, old, times.micros(at), changed), **in_place)
            links = {} if derives_from is None else {"derives_from": derives_from}
            pipeline.write(w, WriteRequest(row, links, revises=old, changed=changed))
            w.add_act("revise", reason, [row])
            return WriteResult(record=w.record(row), changed=True, redacted=w.redactor.count)

    @operation("write", example={"text": "Moving billing to the new queue", "hours": 8})
    def focus(
        self,
        text: Line | None = None,
        *,
        space: Space | None = None,
        hours: Annotated[float, Field(gt=0, le=87_600)] | None = None,
        expires_at: EndTime | None = None,
        clear: bool = False,
    ) -> FocusResult:
        """Set, read or clear what is being worked on in a space. `brief` shows it first until it expires.

        Args:
            text: The new focus. Leave it out to read the current one.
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
            where = conditions.live(r.where({"space": [space]}), r.now).also(
                f"r.space = ? AND {conditions.IS_FOCUS}", space
            )
            return r.select(where, "r.n DESC")

        if not text and not clear:
            with self._call.read() as r:
                return FocusResult(focus=next(iter(r.records(current(r), Record)), None), changed=False)
        with self._call.write() as w:
            w.lock_space(space)
            before = current(w)
            # Expire the old focus. Superseding it would make its dependants stale, and redirect recall to the new one.
            for old in before:
                w.changes.update(old, expires_at=w.now)
            if not text:
                return FocusResult(focus=None, changed=bool(before))
            end = times.micros(expires_at) if expires_at else w.now + int((hours or 24) * times.HOUR)
            w.add([row := w.draft(w.new(FOCUS, space, text, expires_at=end))])
            return FocusResult(focus=w.record(row), changed=True)


def _similar(call: Call, row: RecordRow, sources: list[str]) -> list[Hit]:
    """Return the live records that resemble a new one.

    This runs after the commit and never waits for a model download, so the write does not depend on it.
    """
    search_call = replace(call, degraded=[])
    request = SearchRequest(row.text[:_SIMILAR_QUERY_CHARACTERS], {"space": [row.space]}, _MAX_SIMILAR, similar_to=row)
    try:
        found = recall.search(search_call, request)
        hits = [
            hit
            for hit, match in zip(found.hits, found.ranking.chosen, strict=True)
            if match.closeness >= _SIMILAR_CLOSENESS
        ]
    except (Unavailable, DamagedStore) as error:
        hits, search_call.degraded = [], [str(error)]
    call.degraded += [f"Stored, but `similar` may be incomplete. {note}" for note in search_call.degraded]
    return [hit for hit in hits if hit.id not in sources]


def _with_spoken_text(message: Message) -> Message:
    text = speech.spoken(message.get("text") or "", message["role"])
    return message | {"text": text if speech.without_private(text).strip() else ""}
