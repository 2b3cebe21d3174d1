"""The policy that an operator can set for a space, and the approvals that a held operation needs."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from remanent.model.arguments import KindName, PrincipalName
from remanent.model.records import Shape

Who = Literal["any", "author", "admin", "approval"]
Act = Literal["write", "promote", "forget"]
Action = Literal["shell", "file", "network", "process"]
Verdict = Literal["allow", "warn", "ask", "deny"]
PersonalNumber = Literal["card", "iban", "national_id"]
Depth = Annotated[int, Field(ge=0, le=100)]
Quota = Annotated[int, Field(ge=0, le=2**62)]
Quorum = Annotated[int, Field(ge=1, le=100)]
Hours = Annotated[float, Field(gt=0, le=8760)]
Retention = dict[KindName, Annotated[float, Field(gt=0, le=36_500)]]

MAX_DEPTH = 3
APPROVAL_HOURS = 24.0
DECISIONS = (
    *("forbidden", "depth_exceeded", "quota_exceeded", "guard_denied", "advisory", "forged", "out_of_scope"),
    *("held", "approved", "denied", "lapsed", "action_allow", "action_warn", "action_ask", "action_deny"),
)


class Rule(Shape):
    id: str
    action: Action
    pattern: str
    verdict: Literal["warn", "ask", "deny"]
    reason: str


class Policy(Shape):
    """The settings of one space. A null field is not set on this space."""

    model_config = ConfigDict(extra="forbid")

    mode: Literal["enforce", "advisory"] | None = None
    write: Who | None = None
    promote: Who | None = None
    forget: Who | None = None
    approver: PrincipalName | None = None
    quorum: Quorum | None = None
    approval_hours: Hours | None = None
    max_depth: Depth | None = None
    approval_depth: Depth | None = None
    records_per_day: Quota | None = None
    max_bytes: Quota | None = None
    retention: Retention = {}
    mask: list[PersonalNumber] = []
    rules: list[Rule] = []


class Vote(Shape):
    principal: str
    person: bool


class Need(Shape):
    """One requirement for approval. With neither `approver` nor `quorum`, any one person's vote meets it."""

    space: str
    why: str
    approver: str | None = None
    quorum: int | None = None

    def is_met(self, votes: Sequence[Vote]) -> bool:
        if self.approver is None and self.quorum is None:
            return any(vote.person for vote in votes)
        return len(votes) >= (self.quorum or 1) and self.approver in (None, *(vote.principal for vote in votes))

    def counts(self, vote: Vote) -> bool:
        return vote.principal == self.approver or self.quorum is not None or (self.approver is None and vote.person)


class Question(Shape):
    """A guard's question. Choosing `deny` refuses the operation; any other option goes to the guard as `answer`."""

    prompt: Annotated[str, Field(min_length=1, max_length=2000)]
    options: Annotated[list[str], Field(min_length=1, max_length=20)] = ["allow", "deny"]
    default: str | None = None
    timeout: Annotated[float, Field(gt=0, le=8760 * 3600)] = APPROVAL_HOURS * 3600
    guard: str = ""


class Hold(Exception):
    """Raised when an operation needs approval. The operation is rolled back, and waits to be approved."""

    def __init__(self, needs: Sequence[Need], seconds: float, question: Question | None = None) -> None:
        super().__init__("; ".join(dict.fromkeys(need.why for need in needs)))
        self.needs, self.seconds, self.question = list(needs), seconds, question
