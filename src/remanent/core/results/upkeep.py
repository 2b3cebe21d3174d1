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
    """Passages that this call gave a vector."""
    backlog: int
    model: str | None


class StatsResult(Result):
    records: int
    kinds: dict[str, int]
    standings: dict[str, int]
    origins: dict[str, int]
    links: int
    backlog: int
    """Passages that wait for a vector."""
    models: dict[str, int]
    """Vectors, by model and revision."""
    size: int | None
    """Bytes on disk. Like `events`, given only to a caller who may read the whole store."""
    events: int | None
    rules: int
    """For `check_action`, in force in these spaces."""
    approvals: int
    """Requests that wait, and that you can see."""
    decisions: dict[str, int]
    """What policy, guards and approvers have decided in the spaces that you administer."""


class Signer(Shape):
    id: str
    events: int
    local: bool
    """This installation holds the private key."""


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
    """Ids, under "records added", "links changed" and the like."""
    notes: list[str]
    """Reasons and decisions, as far as they have not been erased."""


class DeadLetter(Shape):
    id: str
    kind: Literal["webhook", "peer"]
    name: str
    """The webhook's id, or the peer's name."""
    reason: str
    attempts: int
    at: datetime
    retry_at: datetime | None
    """Null once a delivery has been given up. A peer's event is tried again at each sync."""


class DeadLetterList(ListResult):
    letters: list[DeadLetter]
