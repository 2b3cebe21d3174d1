"""The results of the operations on webhooks."""

from datetime import datetime

from remanent.model.records import Shape
from remanent.model.results import ListResult


class Webhook(Shape):
    id: str
    space: str
    url: str
    operations: list[str]
    stopped: bool = False
    """Its receiver answered 410 Gone. `dead_letter_retry` or `webhook_replay` starts it again."""
    paused_until: datetime | None = None
    """Its receiver asked, with `Retry-After`, to be left alone until then."""


class WebhookList(ListResult):
    webhooks: list[Webhook]
    secret: str | None = None
    queued: int = 0
