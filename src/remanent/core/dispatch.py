"""Running a call: its guards, the operation with its retries, and the handling of a refusal or a hold."""

import random
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from pydantic_core import to_jsonable_python

from remanent.core import upgrade
from remanent.core.call import Call
from remanent.core.operation import Operation, R
from remanent.core.policy import approvals
from remanent.core.policy.guards import GuardRunner
from remanent.core.results.policy import HeldResult
from remanent.errors import Conflict, Contended, Forbidden, GuardDenied, NotFound, Outdated, RemanentError
from remanent.model import times
from remanent.model.policy import Hold
from remanent.store.rows import RecordRow

_MAX_ATTEMPTS = 20
_BACK_OFF_SECONDS = 0.05
_UPGRADE_UNFINISHED = "The upgrade of this store could not be finished just now, so some staleness may not show yet."
_SECRET_ARGUMENTS = ("token",)


def run(call: Call, handle: Callable[[Call], Any], operation: Operation[..., R], arguments: dict[str, Any]) -> R:
    """Run an operation between its guards. `handle` returns the object to use as the method's `self`."""
    is_unfinished = not _finish_upgrade(call, operation)
    writes, guard_runner = operation.access != "read", call.guard_runner
    is_guarded = guard_runner.listens_to(operation.name, writes=writes)
    concerned = _affected_spaces(call, operation, arguments) if is_guarded else []
    try:
        try:
            outer = (
                replace(guard_runner, only=lambda guard: guard.covers(concerned))
                if operation.by_space
                else guard_runner
            )
            guarded = _run_pre_guards(outer, operation, arguments, concerned) if is_guarded else arguments
            result = _run_with_retries(call, handle, operation, guarded)
        except Hold as hold:
            return cast(R, _hold_for_approval(call, operation, arguments, hold))
        result.degraded += [_UPGRADE_UNFINISHED] * is_unfinished
        if is_guarded:
            event = {
                "operation": operation.name,
                "arguments": _without_secrets(guarded),
                "result": result.model_dump(exclude={"secret"}),
            }
            result.degraded += guard_runner.after(operation.name, concerned, event, writes=writes)
        return result
    except RemanentError as error:
        _note_refusal(call, operation, arguments, error)
        raise


def _finish_upgrade(call: Call, operation: Operation[..., R]) -> bool:
    if call.engine.is_upgraded or not operation.needs_store:
        return True
    call.engine.is_upgraded = upgrade.finish_upgrade(call)
    return call.engine.is_upgraded


def guard_one_space(
    call: Call, operation: Operation[..., R], arguments: dict[str, Any], scope: Sequence[str]
) -> dict[str, Any]:
    """Ask guards about one space of a `by_space` operation, and return the arguments as they left them.

    This asks only the guards that cover part of `scope`. `run` has already asked those that cover all of it.
    """
    inner = replace(call.guard_runner, only=lambda guard: not guard.covers(scope) and guard.covers(arguments["space"]))
    return _run_pre_guards(inner, operation, arguments, arguments["space"])


def report_refusal(
    call: Call, operation: Operation[..., R], arguments: dict[str, Any], refusal: Hold | RemanentError
) -> str:
    """Journal the refusal of part of a call, or request approval for that part. Return a message that says which."""
    try:
        if isinstance(refusal, Hold):
            return f"It waits for approval as {_hold_for_approval(call, operation, arguments, refusal).pending}."
    except (GuardDenied, Conflict) as error:
        refusal = error
    if isinstance(refusal, RemanentError):
        _note_refusal(call, operation, arguments, refusal)
    return str(refusal)


def _note_refusal(call: Call, operation: Operation[..., R], arguments: dict[str, Any], error: RemanentError) -> None:
    if error.refused_in:
        named = _named_records(call, operation, arguments) if isinstance(error, GuardDenied) else []
        call.note_refusal(error, [row.id for row in named])
        event = {"operation": operation.name, "decision": error.code, "reason": error.message}
        error.hint = " ".join(
            [error.hint, *call.guard_runner.after("decision", [error.refused_in], event, writes=False)]
        )


def _run_pre_guards(
    guard_runner: GuardRunner, operation: Operation[..., R], arguments: dict[str, Any], concerned: list[str]
) -> dict[str, Any]:
    def modify(changed: dict[str, Any]) -> dict[str, Any]:
        valid = operation.validate(changed)
        roles = [[message["role"] for message in given.get("messages", ())] for given in (arguments, valid)]
        if roles[0] != roles[1]:
            raise Forbidden("A message's role decides its origin, and must stay as it is.")
        return valid

    writes = operation.access != "read"
    event: dict[str, Any] = {"operation": operation.name, "arguments": _without_secrets(arguments)}
    can_wait = writes and not arguments.get("dry_run")
    event = guard_runner.before(operation.name, concerned, event, writes=writes, modify=modify, can_wait=can_wait)
    return dict(event["arguments"]) | {name: arguments[name] for name in _SECRET_ARGUMENTS if name in arguments}


def _run_with_retries(
    call: Call, handle: Callable[[Call], Any], operation: Operation[..., R], arguments: dict[str, Any]
) -> R:
    attempt = 0
    while True:
        named = arguments.get("space", ())
        attempt_call = replace(
            call, named=[named] if isinstance(named, str) else named, degraded=[], faults=[], erased=[]
        )
        try:
            result = operation.function(handle(attempt_call), **arguments)
        except Contended as error:
            if (attempt := attempt + 1) == _MAX_ATTEMPTS:
                raise
            time.sleep(0 if isinstance(error, Outdated) else random.uniform(0, _BACK_OFF_SECONDS * attempt))
            continue
        except NotFound as error:
            error.hint = " ".join([error.hint, *attempt_call.warnings()])  # the record may be in an unreadable file
            raise
        attempt_call.degraded += attempt_call.engine.database.scrub() if attempt_call.erased else []
        result.degraded = list(dict.fromkeys(attempt_call.degraded + attempt_call.warnings() + result.degraded))
        return result


def _hold_for_approval(call: Call, operation: Operation[..., R], arguments: dict[str, Any], hold: Hold) -> HeldResult:
    concerned = list(dict.fromkeys(need.space for need in hold.needs))
    event = {
        "operation": operation.name,
        "arguments": _without_secrets(arguments),
        "decision": "held",
        "reason": str(hold),
    }
    call.guard_runner.before("decision", concerned, event, writes=False)
    stored = {
        name: value.absolute() if isinstance(value, Path) else value
        for name, value in _without_secrets(arguments).items()
    }
    with call.for_bookkeeping().write() as w:
        request = approvals.hold(w, operation.name, to_jsonable_python(stored), hold, call.guard_runner.answers)
        is_sole_approver = approvals.has_no_other_approver(w, request)
    notes = call.guard_runner.after("decision", concerned, event | {"pending": request.id}, writes=False)
    why = f"{hold} Nobody else can approve it, so you may: `approve {request.id}`." if is_sole_approver else str(hold)
    return HeldResult(pending=request.id, why=why, expires_at=times.moment(request.expires_at), degraded=notes)


def _affected_spaces(call: Call, operation: Operation[..., R], arguments: Mapping[str, Any]) -> list[str]:
    """Return the spaces that a call names or whose records it names, or else the caller's default spaces."""
    named = arguments.get("space") or []
    if operation.by_space:
        return list(call.caller.scope(named, operation.access))
    found = [named] if isinstance(named, str) else list(named)
    found += [arguments[name] for name in operation.space_arguments if name in arguments]
    found += [row.space for row in _named_records(call, operation, arguments)]
    uses_defaults = not named and not arguments.keys() & {"id", "source", "effort"}
    defaults = call.caller.defaults if operation.access == "read" else call.caller.defaults[:1]
    return list(dict.fromkeys([*found, *(defaults if uses_defaults or not found else ())]))


def _named_records(call: Call, operation: Operation[..., R], arguments: Mapping[str, Any]) -> list[RecordRow]:
    space, found = arguments.get("space"), []
    near = [space] if isinstance(space, str) else space[:1] if space else None
    with call.for_bookkeeping().read() as r:
        for name in approvals.names_in(arguments):
            try:
                found.append(r.find(name, near, admin=operation.access == "admin"))
            except (NotFound, Conflict):  # the operation raises this itself, after the guards have run
                continue
    return found


def _without_secrets(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in _SECRET_ARGUMENTS}
