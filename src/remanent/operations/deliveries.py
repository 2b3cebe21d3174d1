"""Webhooks, and the letters that could not be delivered or applied."""

import json
from dataclasses import replace

from remanent.kernel import receiving, webhooks
from remanent.kernel.reader import Reader
from remanent.model import spaces, times
from remanent.model.arguments import Line, Name, Names, Space, Time
from remanent.model.errors import InvalidArgument, NotFound
from remanent.model.governance import Letter, LetterList, Webhook, WebhookList
from remanent.model.text import canonical, quoted
from remanent.operations.declaration import operation, operation_named
from remanent.operations.family import Family
from remanent.store import journal, letters, schema
from remanent.store.letters import LetterRow
from remanent.store.rows import WebhookRow


class Deliveries(Family):
    @operation("admin", example={"url": "https://hooks.example.com/memory", "operations": ["forget"]})
    def webhook_add(self, url: Line, *, space: Space | None = None, operations: Names = ()) -> WebhookList:
        """Have each change in a top-level space posted to a URL, as ids without any text.

        Its secret is shown this once.

        Args:
            url: Where to post.
            space: A top-level space.
            operations: Only these operations' events.
        """
        self._call.caller.require("admin", space := space or self._call.caller.defaults[0])
        if space != spaces.top(space):
            raise InvalidArgument(
                "A webhook follows a whole top-level space's journal.", f"Name {spaces.top(space)!r}."
            )
        names = [operation_named(name).name for name in operations]
        webhooks.address_for(url, allow_private=self._call.engine.settings.private_webhooks)
        with self._call.write() as w:
            hook = WebhookRow(chain=w.enter(space), space=space, url=url, operations=canonical(names))
            w.changes.insert([hook])
            schema.switch_on(w.tx, webhooks.USED)
            head = journal.head_of(w.tx, hook.chain)
            letters.move(w.tx, hook.id, hook.chain, head._replace(seq=head.seq + 1))  # past this very event
            return WebhookList(webhooks=[_show(w, hook)], secret=webhooks.secret_of(w.tx, hook))

    @operation("admin", example={})
    def webhooks(self) -> WebhookList:
        """List the webhooks of the spaces that you administer."""
        with self._call.read() as r:
            return WebhookList(webhooks=[_show(r, hook) for hook in _hooks(r)])

    @operation("admin", example={"id": "WEBHOOK_ID"})
    def webhook_remove(self, id: Name) -> WebhookList:
        """Stop posting to a webhook, and drop what waits for it.

        Args:
            id: As `webhooks` lists it.
        """
        with self._call.write() as w:
            w.changes.delete([hook := _hook(w, id)])
            w.tx.rows("DELETE FROM letters WHERE name = ?", [hook.id])
            w.tx.rows("DELETE FROM places WHERE reader = ?", [hook.id])
            webhooks.resume(w.tx, hook.id)
            return WebhookList(webhooks=[_show(w, other) for other in _hooks(w)])

    @operation("admin", example={"id": "WEBHOOK_ID", "since": "2026-01-01"})
    def webhook_replay(self, id: Name, *, since: Time) -> WebhookList:
        """Post a webhook's past events again, under the ids that they had.

        Args:
            id: As `webhooks` lists it.
            since: From this time.
        """
        with self._call.write() as w:
            hook = _hook(w, id)
            queued = webhooks.enqueue(w.tx, hook, "at >= ?", [times.micros(since)])
            webhooks.resume(w.tx, hook.id)
            shown = _show(w, hook)
        self._call.degraded += webhooks.deliver(self._call.engine)[1]
        return WebhookList(webhooks=[shown], queued=queued)

    @operation("admin", example={})
    def dead_letters(self) -> LetterList:
        """List the webhook deliveries that have failed, and the events from peers that could not be applied."""
        with self._call.read() as r:
            return _listed(_letters(r))

    @operation("admin", example={})
    def dead_letter_retry(self, ids: Names = (), *, discard: bool = False) -> LetterList:
        """Try failed deliveries and peers' waiting events again, and list those that still fail.

        A peer's event is now judged as your own doing, so this is how one that policy held back is let in.

        Args:
            ids: Only these; by default all.
            discard: Drop them instead.
        """
        call = self._call
        with call.write() as w:
            chosen = [letter for letter in _letters(w) if not ids or letter.id in ids]
            for id in set(ids) - {letter.id for letter in chosen}:
                raise NotFound(f"There is no dead letter {quoted(id)}.", "`dead_letters` lists them.")
            for letter in chosen:
                if discard:
                    letter.drop(w.tx)
                elif letter.kind == "webhook":
                    replace(letter, due=0).save(w.tx)
                    webhooks.resume(w.tx, letter.name)
            w.note_chains(
                "discard", ", ".join(letter.id for letter in chosen), list({k.chain for k in chosen if discard})
            )
        if not discard:
            receiving.retry(call, [letter for letter in chosen if letter.kind == "peer"], vouched=True)
            webhooks.deliver(call.engine)
        with call.read() as r:
            return _listed(_letters(r))


def _hooks(r: Reader) -> list[WebhookRow]:
    return [
        hook for hook in WebhookRow.select(r.tx, "1 = 1 ORDER BY r.space, r.id") if r.caller.may("admin", hook.space)
    ]


def _hook(r: Reader, id: str) -> WebhookRow:
    for hook in (hook for hook in _hooks(r) if hook.id == id):
        return hook
    raise NotFound(f"There is no webhook {quoted(id)}.", "`webhooks` lists them.")


def _letters(r: Reader) -> list[LetterRow]:
    chains = r.own_chains()
    return [k for k in LetterRow.select(r.tx, "attempts > 0 ORDER BY at, id") if chains is None or k.chain in chains]


def _listed(found: list[LetterRow]) -> LetterList:
    return LetterList(
        letters=[
            Letter(
                id=k.id,
                kind=k.kind,
                name=k.name,
                reason=k.reason,
                attempts=k.attempts,
                at=times.moment(k.at),
                retry_at=times.moment(k.due),
            )
            for k in found
        ]
    )


def _show(r: Reader, hook: WebhookRow) -> Webhook:
    until = webhooks.paused_until(r.tx, hook) or 0
    return Webhook(
        id=hook.id,
        space=hook.space,
        url=hook.url,
        operations=json.loads(hook.operations),
        stopped=until == webhooks.STOPPED,
        paused_until=times.moment(until) if r.now < until < webhooks.STOPPED else None,
    )
