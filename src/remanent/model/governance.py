"""What the operations of governance and exchange return."""

from datetime import datetime
from typing import Any, Literal

from remanent.model.policy import Need, Question, Rule, Verdict, Vote
from remanent.model.records import Shape
from remanent.model.results import Result


class Held(Result):
    """Stands in for any operation's result."""

    why: str
    expires_at: datetime

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"There is no `{name}`: the operation waits for approval as {self.__dict__.get('pending')}."
        )


class Setting(Shape):
    value: Any
    source: str | None
    """The space that set it; null for a default."""
    advisory: bool = False


class PolicyRead(Result):
    space: str
    fields: dict[str, Setting]
    """The strictest value of each field, with one entry for each kind that has a retention."""
    rules: list[Rule]
    levels: dict[str, dict[str, Any]]
    """What each space on the path has set. All of these hold at once."""


class Request(Shape):
    id: str
    operation: str
    arguments: dict[str, Any] | None
    """Dropped once it is settled."""
    requester: str
    status: Literal["pending", "approved", "done", "failed", "denied", "lapsed"]
    needs: list[Need]
    question: Question | None
    votes: list[Vote]
    created_at: datetime
    expires_at: datetime
    records: list[str]
    """Those that it added or changed."""
    error: str | None


class Decided(Result):
    request: Request

    @property
    def failed(self) -> bool:
        return self.request.status == "failed"


class RequestList(Result):
    requests: list[Request]


class Checked(Result):
    verdict: Verdict
    rules: list[Rule]
    """Those that matched, the strictest first."""

    @property
    def failed(self) -> bool:
        return self.verdict == "deny"


class Maintained(Result):
    erased: int = 0
    lapsed: int = 0
    delivered: int = 0
    undelivered: int = 0


class Event(Shape):
    chain: str
    seq: int
    at: datetime
    operation: str
    actor: str
    signer: str
    changes: dict[str, list[str]]
    """Ids, under "records added", "links changed" and the like."""
    notes: list[str]
    """Reasons and decisions, as far as they have not been erased."""


class Audited(Result):
    events: list[Event]
    next_cursor: str | None


class Key(Result):
    id: str
    public_key: str
    holder: str | None
    """The agent whose own it is; null for this installation's."""
    replaces: str | None = None


class Webhook(Shape):
    id: str
    space: str
    url: str
    operations: list[str]
    stopped: bool = False
    """Its receiver answered 410 Gone. `dead_letter_retry` or `webhook_replay` starts it again."""
    paused_until: datetime | None = None
    """Its receiver asked, with `Retry-After`, to be left alone until then."""


class WebhookList(Result):
    webhooks: list[Webhook]
    secret: str | None = None
    queued: int = 0


class Letter(Shape):
    id: str
    kind: Literal["webhook", "peer"]
    name: str
    """The webhook's id, or the peer's name."""
    reason: str
    attempts: int
    at: datetime
    retry_at: datetime | None
    """Null once a delivery has been given up. A peer's event is tried again at each sync."""


class LetterList(Result):
    letters: list[Letter]


class Peer(Shape):
    name: str
    spaces: list[str]
    keys: list[str]
    url: str | None
    relay: bool


class PeerList(Result):
    peers: list[Peer]
    public_key: str
    """This installation's, for a peer to enrol."""


class Bundled(Result):
    path: str
    events: int


class Synced(Result):
    sent: int = 0
    applied: int = 0
    waiting: int = 0
    """In the dead-letter list."""
    refused: dict[str, int] = {}
    """By reason: replayed, forged, out_of_scope or out_of_order."""
    contradictions: list[str] = []
    """Those that are open between concurrent changes."""
    bundle: str | None = None
    """From `sync_exchange`: the server's answer."""

    @property
    def failed(self) -> bool:
        return bool(self.refused.keys() & {"forged", "out_of_scope"})
