"""The results of the operations on policy and approvals."""

from datetime import datetime
from typing import Any, Literal

from remanent.model.cards import Paint
from remanent.model.policy import Need, Question, Rule, Vote
from remanent.model.records import Shape
from remanent.model.rendering import cut, inline, paragraphs
from remanent.model.results import (
    Result,
)
from remanent.model.text import one_line


class HeldResult(Result):
    """Returned instead of an operation's own result when the operation waits for approval."""

    why: str
    expires_at: datetime

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"There is no `{name}`: the operation waits for approval as {self.__dict__.get('pending')}."
        )

    def render(self, paint: Paint) -> str:
        return (
            f"{paint('Not done yet', 'warning')}: it waits as {paint(str(self.pending), 'id')}"
            f" until {self.expires_at:%Y-%m-%d %H:%M} UTC. {one_line(self.why)}\nIt runs after `approve`."
        )


class PolicyValue(Shape):
    value: Any
    source: str | None
    """The space that set this value; null for a default."""
    advisory: bool = False


class PolicyResult(Result):
    space: str
    fields: dict[str, PolicyValue]
    """The strictest value of each field, with one entry for each kind that has a retention."""
    rules: list[Rule]
    levels: dict[str, dict[str, Any]]
    """The fields that this space and each of its ancestors has set. All of them apply at once."""

    def render(self, paint: Paint) -> str:
        lines = [paint(one_line(self.space), "strong")]
        for name, found in self.fields.items():
            source = f"from {found.source}{', advisory' * found.advisory}" if found.source else "default"
            value = "none" if found.value is None else inline(found.value)
            lines.append(f"  {name}: {value} {paint(f'({one_line(source)})', 'quiet')}")
        for space, level in self.levels.items():
            lines += [
                one_line(f"[{r['id']}] {r['verdict']} {r['action']} {r['pattern']}: {r['reason']} (from {space})")
                for r in level.get("rules", ())
            ]
        return "\n".join(lines)


class ApprovalRequest(Shape):
    id: str
    operation: str
    arguments: dict[str, Any] | None
    """The operation's arguments. Null once the request is closed."""
    requester: str
    status: Literal["pending", "approved", "done", "failed", "denied", "lapsed"]
    needs: list[Need]
    question: Question | None
    votes: list[Vote]
    created_at: datetime
    expires_at: datetime
    records: list[str]
    """The ids of the records that the operation added or changed."""
    error: str | None
    may_approve: bool = False
    """In `approvals`: whether the caller's approval would count."""

    def render(self, paint: Paint) -> str:
        lines = [f"{paint(f'[{self.id}]', 'id')} `{self.operation}` by {one_line(self.requester)}: {self.status}"]
        lines += [f"  {name}: {cut(inline(value), 2000)}" for name, value in (self.arguments or {}).items()]
        for need in self.needs if self.status == "pending" else ():
            who = (
                " and ".join(filter(None, (need.approver, f"{need.quorum} principals" if need.quorum else "")))
                or "a person"
            )
            lines.append(paint(one_line(f"{need.why} Needs {who}, by {self.expires_at:%Y-%m-%d %H:%M} UTC."), "quiet"))
        facts = {
            "options": self.question and self.question.options,
            "approved by": [v.principal for v in self.votes],
        }
        facts |= {"records": self.records, "error": [self.error] if self.error else []}
        return "\n".join(lines + [paint(f"{name}: {inline(value)}", "quiet") for name, value in facts.items() if value])


class ApprovalResult(Result):
    request: ApprovalRequest

    @property
    def failed(self) -> bool:
        return self.request.status == "failed"

    def render(self, paint: Paint) -> str:
        return self.request.render(paint)


class ApprovalList(Result):
    requests: list[ApprovalRequest]

    def render(self, paint: Paint) -> str:
        return paragraphs(request.render(paint) for request in self.requests) or "Nothing waits for approval."
