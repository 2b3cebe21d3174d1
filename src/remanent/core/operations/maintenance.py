"""The `maintain` operation, which applies retention, closes expired requests and runs each capability's upkeep."""

from collections import defaultdict

from remanent.core.erasure import retention
from remanent.core.operation import operation
from remanent.core.operations.approving import Approvals
from remanent.core.policy import approvals, policies
from remanent.core.results.upkeep import MaintainResult
from remanent.errors import GuardDenied
from remanent.model import spaces
from remanent.model.spaces import ROOT
from remanent.model.text import counted


class Maintenance(Approvals, family="governance"):
    @operation("admin", example={}, whole_store=True, destructive=True)
    def maintain(self) -> MaintainResult:
        """Erase records past their retention period, close expired approval requests, and deliver webhooks.

        A running `serve` or `mcp` does this automatically.
        """
        call, result = self._call, MaintainResult()
        with call.read() as r:
            overdue = r.tx.value(
                "SELECT 1 FROM requests WHERE status IN ? AND expires_at <= ?", [list(approvals.OPEN), r.now]
            )
        if overdue:
            with call.write() as w:
                expired = approvals.lapse(w)
            result.lapsed = len(expired)
            for request in (request for request in expired if request.status == "approved"):
                self._carry_out(request)
        result.erased = self._apply_retention()
        for capability in call.engine.capabilities:
            capability.maintain(call, result)
        return result

    def _apply_retention(self) -> int:
        """Erase the records that are past their retention period, and return how many.

        A space is skipped if its guard refuses or its policy cannot be read. The other spaces are still processed.
        """
        call, erased = self._call, 0
        unreadable: list[str] = []
        with call.read() as r:
            levels = [level for level in policies.within(r.tx, [ROOT], unreadable) if level.policy.retention]
            spared = list(unreadable and r.tx.column("SELECT space FROM totals"))
        spared = [space for space in spared if any(spaces.contains(parent, space) for parent in unreadable)]
        call.degraded += [
            f"The policy of {space!r} cannot be read, so nothing was erased there." for space in unreadable
        ]
        while True:
            with call.read() as r:
                due = list(retention.due(r, [level for level in levels if not level.is_advisory], spared))
                advised = [] if due else list(retention.due(r, [v for v in levels if v.is_advisory], spared))
            if not due:
                break
            allowed: dict[str, list[str]] = defaultdict(list)
            for row in {row.id: row for row in due}.values():
                allowed[row.space].append(row.id)
            for space, ids in list(allowed.items()):
                try:
                    call.guard_runner.before("expire", [space], {"ids": ids}, writes=True)
                except GuardDenied as denial:
                    call.note_refusal(denial, ids)
                    call.degraded.append(f"Nothing was erased in {space!r}. {denial.message}")
                    spared.append(space)
                    del allowed[space]
            with call.write() as w:
                erased += retention.erase(w, [id for ids in allowed.values() for id in ids])
            for space, ids in allowed.items():
                call.degraded += call.guard_runner.after("expire", [space], {"ids": ids}, writes=True)
        if advised:
            call.degraded.append(f"An advisory retention would erase at least {counted(len(advised), 'record')}.")
        return erased
