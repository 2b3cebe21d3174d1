"""Requests for the approval of held operations.

An approved operation runs only once, because the transaction that does its work also marks its request as done.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from remanent.core.reader import Reader
from remanent.core.results.policy import ApprovalRequest
from remanent.core.writing.writer import Writer
from remanent.errors import Conflict, Forbidden, InvalidArgument, NotFound
from remanent.model import spaces, times
from remanent.model.callers import Access, Caller
from remanent.model.ids import new_id
from remanent.model.policy import Hold, Need, Question, Vote
from remanent.model.records import Shape
from remanent.model.text import quoted
from remanent.store.database import Params, Transaction
from remanent.store.locks import Lock
from remanent.store.rows import RecordRow

OPEN = ("pending", "approved")

_GUARD_ASKED = "A guard asked."
_KEEP_AFTER_EXPIRY = 30 * times.DAY
_MAX_PENDING = 200
"""The most pending requests that one requester may have in one top-level space."""
_RECORD_ARGUMENTS = (
    "id",
    "ids",
    "source",
    "target",
    "effort",
    "derives_from",
    "supersedes",
    "invalidates",
    "cites",
    "evidence",
)
"""The arguments that name records."""


class StoredRequest(Shape):
    id: str
    status: Literal["pending", "approved", "done", "failed", "denied", "lapsed"] = "pending"
    created_at: int
    expires_at: int
    operation: str
    arguments: dict[str, Any] | None
    caller: Caller
    needs: list[Need]
    question: Question | None
    votes: list[Vote] = []
    answers: dict[str, str] = {}
    """The answer to each guard's question, by the guard's label."""
    records: list[str] = []
    error: str | None = None

    @property
    def spaces(self) -> list[str]:
        return list(dict.fromkeys(need.space for need in self.needs))

    @classmethod
    def select(cls, tx: Transaction, condition: str, params: Params = ()) -> list[Self]:
        return [
            cls.model_validate_json(body) for body in tx.column(f"SELECT body FROM requests WHERE {condition}", params)
        ]

    def save(self, tx: Transaction) -> None:
        if self.status not in OPEN:  # drop a closed request's text, which may quote a record that is later erased
            self.arguments = None
            self.needs = [
                need.model_copy(update={"why": _GUARD_ASKED}) if self.question else need for need in self.needs
            ]
            self.question = self.question and self.question.model_copy(update={"prompt": _GUARD_ASKED})
        tx.rows(
            "INSERT INTO requests VALUES (?, ?, ?, ?, ?) ON CONFLICT (id)"
            " DO UPDATE SET status = excluded.status, body = excluded.body",
            [self.id, self.status, self.created_at, self.expires_at, self.model_dump_json()],
        )

    def is_for(self, caller: Caller, access: Access = "write") -> bool:
        """Return whether the caller has this access to all of the request's spaces."""
        return all(caller.may(access, space) for space in self.spaces)

    def is_seen_by(self, caller: Caller) -> bool:
        """Return whether the caller may see this request.

        Its arguments may be private, so only its requester, its approvers and admins may.
        """
        if caller.name == self.caller.name:
            return self.is_for(caller, "read")
        return self.is_for(caller, "write" if self.is_decided_by(caller) else "admin")

    def is_decided_by(self, caller: Caller) -> bool:
        """Return whether the caller's vote would count towards approving this request."""
        return any(need.counts(Vote(principal=caller.name, person=caller.person)) for need in self.needs)

    def show(self, now: int) -> ApprovalRequest:
        is_expired = self.status == "pending" and self.expires_at <= now
        return ApprovalRequest(
            **{
                name: getattr(self, name)
                for name in ("id", "operation", "arguments", "needs", "question", "votes", "records", "error")
            },
            requester=self.caller.name,
            status="lapsed" if is_expired and not (self.question and self.question.default) else self.status,
            created_at=times.moment(self.created_at),
            expires_at=times.moment(self.expires_at),
        )


def hold(w: Writer, operation: str, arguments: dict[str, Any], why: Hold, answers: dict[str, str]) -> StoredRequest:
    """Store a request for approval and return it. If the caller has an identical one pending, return that instead."""
    w.tx.lock(Lock.APPROVALS)
    w.mask_as_in(need.space for need in why.needs)
    arguments = w.redactor.value(arguments)
    for need in why.needs:
        need.why = w.redactor.text(need.why)
    if why.question:
        why.question.prompt = w.redactor.text(why.question.prompt)
    own = [
        r
        for r in StoredRequest.select(w.tx, "status = 'pending' AND expires_at > ?", [w.now])
        if r.caller.name == w.caller.name
        and r.caller.bound == w.caller.bound
        and spaces.top(r.spaces[0]) == spaces.top(why.needs[0].space)
    ]
    for request in own:
        if (request.operation, request.arguments, request.needs) == (operation, arguments, why.needs):
            return request
    if len(own) >= _MAX_PENDING:
        raise Conflict(f"You have {len(own)} requests waiting for approval.", "Wait until some are settled.")
    request = StoredRequest(
        id=new_id(),
        created_at=w.now,
        expires_at=w.now + int(why.seconds * times.SECOND),
        operation=operation,
        arguments=arguments,
        caller=w.caller,
        needs=why.needs,
        question=why.question,
        answers=answers,
    )
    request.save(w.tx)
    _journal(w, "held", request, _GUARD_ASKED if why.question else str(why))
    return request


def visible(r: Reader, statuses: list[str]) -> list[StoredRequest]:
    return [
        s for s in StoredRequest.select(r.tx, "status IN ? ORDER BY created_at", [statuses]) if s.is_seen_by(r.caller)
    ]


def decide(w: Writer, id: str, *, approve: bool, option: str | None, reason: str | None) -> StoredRequest:
    w.tx.lock(Lock.APPROVALS)
    request = next(
        (r for r in StoredRequest.select(w.tx, "id = ?", [id]) if r.is_seen_by(w.caller) or r.is_for(w.caller)), None
    )
    if request is None:
        raise NotFound(f"There is no request {quoted(id)}.", "`approvals` lists them.")
    vote, is_own = Vote(principal=w.caller.name, person=w.caller.person), w.caller.name == request.caller.name
    if is_own and approve and not has_no_other_approver(w, request):
        raise Forbidden("Nobody approves their own request.", "Ask another.").journalled(request.spaces[0])
    if not (request.is_decided_by(w.caller) or (not approve and (is_own or request.is_for(w.caller, "admin")))):
        who = ", ".join(dict.fromkeys(need.approver or "a person" for need in request.needs))
        raise Forbidden(f"This request is for {who} to decide.", "Ask them.").journalled(request.spaces[0])
    if request.status == "approved" and approve:  # the process that was to run it died, so let this one run it
        return request
    if request.status != "pending" or request.expires_at <= w.now:
        raise Conflict(
            f"The request is {request.status if request.status != 'pending' else 'past its time'}.",
            "`approvals` with its id shows what became of it.",
        )
    options = request.question.options if request.question else []
    if option is not None and option not in options:
        raise InvalidArgument(f"{quoted(option)} is not an option.", f"Choose from: {', '.join(options) or 'nothing'}.")
    if not approve or option == "deny":
        return _close(w, request, "denied", reason)
    if vote not in request.votes:
        request.votes.append(vote)
        alone = "by its requester, since nobody else could" if is_own else None
        _journal(w, "approved", request, "; ".join(filter(None, (alone, reason))))
    if request.question:
        request.answers[request.question.guard] = option or next((o for o in options if o != "deny"), "allow")
    request.status = "approved" if all(need.is_met(request.votes) for need in request.needs) else "pending"
    request.save(w.tx)
    return request


def may_approve(r: Reader, request: StoredRequest) -> bool:
    is_own = r.caller.name == request.caller.name
    return request.is_decided_by(r.caller) and (not is_own or has_no_other_approver(r, request))


def has_no_other_approver(r: Reader, request: StoredRequest) -> bool:
    """Return whether the caller administers the whole store, and is the only person who could approve the request."""
    vote = Vote(principal=r.caller.name, person=r.caller.person)
    if not (vote.person and r.caller.may("admin", spaces.ROOT) and all(need.is_met([vote]) for need in request.needs)):
        return False
    others = [other for other in remote_callers(r) if other.name != vote.principal]
    return not any(request.is_decided_by(other) and request.is_for(other) for other in others)


def remote_callers(r: Reader) -> list[Caller]:
    return [caller for capability in r.capabilities for caller in capability.remote_callers(r)]


def names_in(arguments: Mapping[str, Any]) -> list[str]:
    """Return the ids and refs of the records that an operation's arguments name."""
    values = [arguments.get(key) or () for key in _RECORD_ARGUMENTS]
    return [name for value in values for name in ([value] if isinstance(value, str) else value)]


def lapse(w: Writer) -> list[StoredRequest]:
    """Close the expired requests, and return them.

    If a guard's question has a default other than deny, its request is approved instead, and the caller must run it.
    """
    w.tx.lock(Lock.APPROVALS)
    w.tx.rows("DELETE FROM requests WHERE expires_at < ?", [w.now - _KEEP_AFTER_EXPIRY])
    expired = StoredRequest.select(w.tx, "status IN ? AND expires_at <= ?", [list(OPEN), w.now])
    for request in (request for request in expired if request.status == "pending"):
        if request.question and request.question.default not in (None, "deny"):
            request.answers[request.question.guard], request.status = str(request.question.default), "approved"
            _journal(w, "approved", request, "by default, since nobody answered")
            request.save(w.tx)
        else:
            _close(w, request, "lapsed", None)
    return expired


def fail_requests_naming(tx: Transaction, erased: Sequence[RecordRow]) -> None:
    """Fail the open requests that name an erased record, since they may quote it. A ref matches only in its space."""
    ids, refs = {row.id for row in erased}, {(row.space, row.ref) for row in erased}
    for request in StoredRequest.select(tx, "status IN ?", [list(OPEN)]):
        arguments = request.arguments or {}
        names = [*names_in(arguments), *filter(None, [arguments.get("ref")])]
        if any(name in ids or any((space, name) in refs for space in request.spaces) for name in names):
            fail_as_erased(tx, request)


def fail_as_erased(tx: Transaction, request: StoredRequest) -> None:
    if request.operation != "erase":
        request.status, request.error = "failed", "A record that it names or quotes was erased."
        request.save(tx)


def use(w: Writer, id: str) -> None:
    """Mark an approved request as done, in the transaction that does its work. Refuse if it has already run."""
    if not w.tx.rows("UPDATE requests SET status = 'done' WHERE id = ? AND status = 'approved' RETURNING id", [id]):
        raise Conflict("The request has been run already.", "`approvals` shows how it went.")
    for request in StoredRequest.select(w.tx, "id = ?", [id]):
        request.status = "done"
        request.records = list(dict.fromkeys(row.id for row in w.changes.touched if isinstance(row, RecordRow)))[:100]
        request.save(w.tx)


def finish(w: Writer, id: str, error: str | None, *, ran_here: bool) -> StoredRequest:
    """Record the outcome of running a request. `use` has not done so if the operation failed or changed nothing."""
    w.tx.lock(Lock.APPROVALS)
    (request,) = StoredRequest.select(w.tx, "id = ?", [id])
    if request.status == "approved" or (error and ran_here):
        request.status, request.error = "failed" if error else "done", error
        request.save(w.tx)
    return request


def _close(w: Writer, request: StoredRequest, status: Literal["denied", "lapsed"], reason: str | None) -> StoredRequest:
    request.status = status
    request.save(w.tx)
    _journal(w, status, request, reason)
    return request


def _journal(w: Writer, action: str, request: StoredRequest, reason: str | None) -> None:
    what = f"{request.id}, `{request.operation}` by {request.caller.name}" + (f": {reason}" if reason else "")
    w.add_space_act(action, what, request.spaces[0])
