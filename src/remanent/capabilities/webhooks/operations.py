"""Adding, listing, removing and replaying webhooks."""

import json

from remanent.capabilities.webhooks import delivery
from remanent.capabilities.webhooks.capability import WebhooksCapability
from remanent.capabilities.webhooks.results import Webhook, WebhookList
from remanent.core.operation import Operations, operation
from remanent.core.reader import Reader
from remanent.errors import InvalidArgument, NotFound
from remanent.model import spaces, times
from remanent.model.arguments import Line, Name, Names, Space, Time
from remanent.model.text import canonical, quoted
from remanent.store import journal, migrations, outbox
from remanent.store.rows import WebhookRow


class Webhooks(Operations, family="deliveries", capability=WebhooksCapability):
    @operation("admin", example={"url": "https://hooks.example.com/memory", "operations": ["forget"]})
    def webhook_add(self, url: Line, *, space: Space | None = None, operations: Names = ()) -> WebhookList:
        """Have each change in a top-level space posted to a URL, as ids without any text.

        The signing secret is shown only once.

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
        names = [self._call.engine.registry.named(name).name for name in operations]
        delivery.address_for(url, allow_private=self._call.engine.settings.private_webhooks)
        with self._call.write() as w:
            hook = WebhookRow(chain=w.lock_space(space), space=space, url=url, operations=canonical(names))
            w.changes.insert([hook])
            migrations.switch_on(w.tx, delivery.USED)
            head = journal.head_of(w.tx, hook.chain)
            outbox.set_cursor(w.tx, hook.id, hook.chain, head._replace(seq=head.seq + 1))  # skip this call's own event
            return WebhookList(webhooks=[_show(w, hook)], secret=delivery.secret_of(w.tx, hook))

    @operation("admin", example={})
    def webhooks(self) -> WebhookList:
        """List the webhooks of the spaces that you administer."""
        with self._call.read() as r:
            return WebhookList(webhooks=[_show(r, hook) for hook in _hooks(r)])

    @operation("admin", example={"id": "WEBHOOK_ID"})
    def webhook_remove(self, id: Name) -> WebhookList:
        """Stop posting to a webhook, and drop its undelivered events.

        Args:
            id: The webhook's id, from `webhooks`.
        """
        with self._call.write() as w:
            w.changes.delete([hook := _hook(w, id)])
            w.tx.rows("DELETE FROM letters WHERE name = ?", [hook.id])
            w.tx.rows("DELETE FROM places WHERE reader = ?", [hook.id])
            delivery.resume(w.tx, hook.id)
            return WebhookList(webhooks=[_show(w, other) for other in _hooks(w)])

    @operation("admin", example={"id": "WEBHOOK_ID", "since": "2026-01-01"})
    def webhook_replay(self, id: Name, *, since: Time) -> WebhookList:
        """Post a webhook's past events again, with their original ids.

        Args:
            id: The webhook's id, from `webhooks`.
            since: From this time.
        """
        with self._call.write() as w:
            hook = _hook(w, id)
            queued = delivery.enqueue(w.tx, hook, "at >= ?", [times.micros(since)])
            delivery.resume(w.tx, hook.id)
            shown = _show(w, hook)
        self._call.degraded += delivery.deliver(self._call.engine)[1]
        return WebhookList(webhooks=[shown], queued=queued)


def _hooks(r: Reader) -> list[WebhookRow]:
    return [
        hook for hook in WebhookRow.select(r.tx, "1 = 1 ORDER BY r.space, r.id") if r.caller.may("admin", hook.space)
    ]


def _hook(r: Reader, id: str) -> WebhookRow:
    for hook in (hook for hook in _hooks(r) if hook.id == id):
        return hook
    raise NotFound(f"There is no webhook {quoted(id)}.", "`webhooks` lists them.")


def _show(r: Reader, hook: WebhookRow) -> Webhook:
    until = delivery.paused_until(r.tx, hook) or 0
    return Webhook(
        id=hook.id,
        space=hook.space,
        url=hook.url,
        operations=json.loads(hook.operations),
        stopped=until == delivery.STOPPED,
        paused_until=times.moment(until) if r.now < until < delivery.STOPPED else None,
    )
