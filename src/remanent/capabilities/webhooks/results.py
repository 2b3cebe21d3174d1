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
    """Whether the receiver answered 410 Gone. `dead_letter_retry` or `webhook_replay` restarts delivery."""
    paused_until: datetime | None = None
    """When delivery resumes, if the receiver asked for a pause with `Retry-After`."""


class WebhookList(ListResult):
    webhooks: list[Webhook]
    secret: str | None = None
    queued: int = 0
