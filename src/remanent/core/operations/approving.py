"""The operations that list, approve and deny requests for approval."""

from remanent.core.call import Grant
from remanent.core.operation import Operations, operation
from remanent.core.policy import approvals
from remanent.core.policy.approvals import StoredRequest
from remanent.core.results.policy import ApprovalList, ApprovalResult
from remanent.errors import NotFound, RemanentError, Unavailable
from remanent.model.arguments import Line, Name
from remanent.model.text import quoted


class Approvals(Operations, family="governance"):
    @operation("read", example={})
    def approvals(self, id: Name | None = None, *, history: bool = False) -> ApprovalList:
        """List the held operations that wait for someone's approval: your own, and those that you can decide.

        Args:
            id: Only this request, whatever its status.
            history: Include requests closed in the last month.
        """
        with self._call.read() as r:
            settled = ["done", "failed", "denied", "lapsed"] if history or id else []
            found = [
                request.show(r.now).model_copy(update={"may_approve": approvals.may_approve(r, request)})
                for request in approvals.visible(r, [*approvals.OPEN, *settled])
            ]
        found = [request for request in found if id in (None, request.id) and (settled or request.status != "lapsed")]
        if id and not found:
            raise NotFound(f"There is no request {quoted(id)}.", "`approvals` lists them.")
        return ApprovalList(requests=found)

    @operation("write", example={"id": "REQUEST_ID"})
    def approve(self, id: Name, *, option: Name | None = None, reason: Line | None = None) -> ApprovalResult:
        """Approve someone else's held operation. When it has enough approvals, it runs once, as its requester.

        The store's admin may approve their own, if nobody else could.

        Args:
            id: The `pending` id.
            option: Your answer, if a guard asked a question.
            reason: Why.
        """
        with self._call.for_bookkeeping().write() as w:
            request = approvals.decide(w, id, approve=True, option=option, reason=reason)
        return ApprovalResult(
            request=(self._carry_out(request) if request.status == "approved" else request).show(w.now)
        )

    @operation("write", example={"id": "REQUEST_ID", "reason": "not ours to decide"})
    def deny(self, id: Name, *, reason: Line | None = None) -> ApprovalResult:
        """Reject a held operation, or withdraw your own.

        Args:
            id: The `pending` id.
            reason: Why.
        """
        with self._call.for_bookkeeping().write() as w:
            return ApprovalResult(
                request=approvals.decide(w, id, approve=False, option=None, reason=reason).show(w.now)
            )

    def _carry_out(self, request: StoredRequest) -> StoredRequest:
        grant, error = Grant(request), None
        try:
            with self._call.for_bookkeeping().read() as r:
                known = [caller.name for caller in approvals.remote_callers(r)]
            if request.caller.remote and request.caller.name not in known:
                error = "Its requester no longer has a token that works."
            elif (
                result := self._run(self._call.engine.registry.named(request.operation), request.arguments or {}, grant)
            ).pending:
                error = f"It needs more approval, as {result.pending}."
        except Unavailable:
            if not grant.used:  # the request stays approved, so approving it again runs it
                raise
            error = "The store became unavailable part of the way through."
        except RemanentError as refusal:
            error = f"{refusal.code}: {refusal.message}"
        with self._call.for_bookkeeping().write() as w:
            return approvals.finish(w, request.id, error, ran_here=grant.used)
