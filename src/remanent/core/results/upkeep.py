"""The results of the operations that look after a store."""

from datetime import datetime
from typing import Literal

from remanent.model.cards import Paint
from remanent.model.records import Shape
from remanent.model.results import (
    ListResult,
    Problem,
    Result,
)
from remanent.model.text import counted, one_line


class IndexResult(Result):
    indexed: int
    """The number of passages that this call embedded."""
    backlog: int
    model: str | None


class StatsResult(Result):
    records: int
    kinds: dict[str, int]
    standings: dict[str, int]
    origins: dict[str, int]
    links: int
    backlog: int
    """The number of passages that are not yet embedded."""
    models: dict[str, int]
    """The number of vectors, by model and revision."""
    size: int | None
    """Bytes on disk. Like `events`, given only to a caller who may read the whole store."""
    events: int | None
    rules: int
    """The number of `check_action` rules in force in these spaces."""
    approvals: int
    """The number of pending approval requests that you can see."""
    decisions: dict[str, int]
    """Counts of the decisions by policy, guards and approvers, by outcome, in the spaces that you administer."""


class Signer(Shape):
    id: str
    events: int
    local: bool
    """True if this installation holds the private key."""


class VerifyResult(Result):
    ok: bool
    events: int
    problems: list[Problem]
    signers: list[Signer]

    @property
    def failed(self) -> bool:
        return not self.ok

    def render(self, paint: Paint) -> str:
        signers = ", ".join(f"{one_line(key.id)}{' (this installation)' if key.local else ''}" for key in self.signers)
        verdict = paint("Verified", "good") if self.ok else paint("NOT VERIFIED", "warning")
        lines = [f"{verdict}: {counted(self.events, 'event')}{', signed by ' if signers else ''}{signers}."]
        return "\n".join(lines + [f"  {problem.code}: {one_line(problem.message)}" for problem in self.problems])


class MaintainResult(Result):
    erased: int = 0
    lapsed: int = 0
    delivered: int = 0
    undelivered: int = 0


class JournalEvent(Shape):
    chain: str
    seq: int
    at: datetime
    operation: str
    actor: str
    signer: str
    changes: dict[str, list[str]]
    """The ids of the affected rows, under keys such as "records added" and "links changed"."""
    notes: list[str]
    """The reasons and decisions recorded with the event, without any words that have been erased."""


class DeadLetter(Shape):
    id: str
    kind: Literal["webhook", "peer"]
    name: str
    """The webhook's id, or the peer's name."""
    reason: str
    attempts: int
    at: datetime
    retry_at: datetime | None
    """When the next attempt is due; null once a delivery is abandoned. A peer's event is retried at each sync."""


class DeadLetterList(ListResult):
    letters: list[DeadLetter]
