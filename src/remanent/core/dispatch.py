"""The way of every call: its guards, the operation with its retries, and what follows a refusal or a hold."""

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
from remanent.errors import Conflict, Contended, Forbidden, GuardDenied, NotFound, RemanentError
from remanent.model import times
from remanent.model.policy import Hold
from remanent.store.rows import RecordRow

_ATTEMPTS = 20
_BACK_OFF = 0.05
_UNFINISHED = "The upgrade of this store could not be finished just now, so some staleness may not show yet."
_SECRET = ("token",)


def run(call: Call, handle: Callable[[Call], Any], operation: Operation[..., R], arguments: dict[str, Any]) -> R:
    """`handle` gives the object on which an operation's body runs."""
    is_unfinished = not _finish_upgrade(call, operation)
    writes, guard_runner = operation.access != "read", call.guard_runner
    is_guarded = guard_runner.listens_to(operation.name, writes=writes)
    concerned = _concerned(call, operation, arguments) if is_guarded else []
    try:
        try:
            outer = (
                replace(guard_runner, only=lambda guard: guard.covers(concerned))
                if operation.by_space
                else guard_runner
            )
            guarded = _before(outer, operation, arguments, concerned) if is_guarded else arguments
            result = _attempt(call, handle, operation, guarded)
        except Hold as hold:
            return cast(R, _hold(call, operation, arguments, hold))
        result.degraded += [_UNFINISHED] * is_unfinished
        if is_guarded:
            event = {
                "operation": operation.name,
                "arguments": _shown(guarded),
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
    """For an operation that goes `by_space`: ask the guards that cover only part of its scope about one space."""
    inner = replace(call.guard_runner, only=lambda guard: not guard.covers(scope) and guard.covers(arguments["space"]))
    return _before(inner, operation, arguments, arguments["space"])


def report_refusal(
    call: Call, operation: Operation[..., R], arguments: dict[str, Any], refusal: Hold | RemanentError
) -> str:
    """Journal a refusal of part of a call, or ask for its approval, and say which."""
    try:
        if isinstance(refusal, Hold):
            return f"It waits for approval as {_hold(call, operation, arguments, refusal).pending}."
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


def _before(
    guard_runner: GuardRunner, operation: Operation[..., R], arguments: dict[str, Any], concerned: list[str]
) -> dict[str, Any]:
    def modify(changed: dict[str, Any]) -> dict[str, Any]:
        valid = operation.validate(changed)
        roles = [[message["role"] for message in given.get("messages", ())] for given in (arguments, valid)]
        if roles[0] != roles[1]:
            raise Forbidden("A message's role decides its origin, and must stay as it is.")
        return valid

    writes = operation.access != "read"
    event: dict[str, Any] = {"operation": operation.name, "arguments": _shown(arguments)}
    can_wait = writes and not arguments.get("dry_run")
    event = guard_runner.before(operation.name, concerned, event, writes=writes, modify=modify, can_wait=can_wait)
    return dict(event["arguments"]) | {name: arguments[name] for name in _SECRET if name in arguments}


def _attempt(call: Call, handle: Callable[[Call], Any], operation: Operation[..., R], arguments: dict[str, Any]) -> R:
    attempt = 0
    while True:
        named = arguments.get("space", ())
        own = replace(call, named=[named] if isinstance(named, str) else named, degraded=[], faults=[], erased=[])
        try:
            result = operation.function(handle(own), **arguments)
        except Contended:
            if (attempt := attempt + 1) == _ATTEMPTS:
                raise
            time.sleep(random.uniform(0, _BACK_OFF * attempt))
            continue
        except NotFound as error:
            error.hint = " ".join([error.hint, *own.warnings()])  # it may be in a file that cannot be read
            raise
        own.degraded += own.engine.database.scrub() if own.erased else []
        result.degraded = list(dict.fromkeys(own.degraded + own.warnings() + result.degraded))
        return result


def _hold(call: Call, operation: Operation[..., R], arguments: dict[str, Any], hold: Hold) -> HeldResult:
    concerned = list(dict.fromkeys(need.space for need in hold.needs))
    event = {"operation": operation.name, "arguments": _shown(arguments), "decision": "held", "reason": str(hold)}
    call.guard_runner.before("decision", concerned, event, writes=False)
    stored = {name: value.absolute() if isinstance(value, Path) else value for name, value in _shown(arguments).items()}
    with call.for_bookkeeping().write() as w:
        request = approvals.hold(w, operation.name, to_jsonable_python(stored), hold, call.guard_runner.answers)
        is_alone = approvals.has_no_other_approver(w, request)
    notes = call.guard_runner.after("decision", concerned, event | {"pending": request.id}, writes=False)
    why = f"{hold} Nobody else can approve it, so you may: `approve {request.id}`." if is_alone else str(hold)
    return HeldResult(pending=request.id, why=why, expires_at=times.moment(request.expires_at), degraded=notes)


def _concerned(call: Call, operation: Operation[..., R], arguments: Mapping[str, Any]) -> list[str]:
    """The spaces that a call names or whose records it names; else its default ones."""
    named = arguments.get("space") or []
    if operation.by_space:
        return list(call.caller.scope(named, operation.access))
    found = [named] if isinstance(named, str) else list(named)
    found += [arguments[name] for name in operation.space_arguments if name in arguments]
    found += [row.space for row in _named_records(call, operation, arguments)]
    lands_at_home = not named and not arguments.keys() & {"id", "source", "effort"}
    home = call.caller.defaults if operation.access == "read" else call.caller.defaults[:1]
    return list(dict.fromkeys([*found, *(home if lands_at_home or not found else ())]))


def _named_records(call: Call, operation: Operation[..., R], arguments: Mapping[str, Any]) -> list[RecordRow]:
    space, found = arguments.get("space"), []
    near = [space] if isinstance(space, str) else space[:1] if space else None
    with call.for_bookkeeping().read() as r:
        for name in approvals.names_in(arguments):
            try:
                found.append(r.find(name, near, admin=operation.access == "admin"))
            except (NotFound, Conflict):  # the operation itself says so, after the guards
                continue
    return found


def _shown(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in _SECRET}
