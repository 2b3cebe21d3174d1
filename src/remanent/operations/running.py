"""The way of every call: its guards, the operation with its retries, and what follows a refusal or a hold."""

import random
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from pydantic_core import to_jsonable_python

from remanent.kernel import approvals
from remanent.kernel.call import Call
from remanent.model import times
from remanent.model.errors import Conflict, Contended, Forbidden, NotFound, RemanentError
from remanent.model.governance import Held
from remanent.model.policy import Hold
from remanent.operations.declaration import Operation, R

_ATTEMPTS = 20
_BACK_OFF = 0.05
_SECRET = ("token",)


def run(call: Call, handle: Callable[[Call], Any], operation: Operation[..., R], arguments: dict[str, Any]) -> R:
    """`handle` gives the object on which an operation's body runs."""
    writes, guarding = operation.access != "read", call.guarding
    is_guarded = guarding.hears(operation.name, writes=writes)
    concerned = _concerned(call, operation, arguments) if is_guarded else []
    try:
        try:
            guarded = _before(call, operation, arguments, concerned) if is_guarded else arguments
            result = _attempt(call, handle, operation, guarded)
        except Hold as hold:
            return cast(R, _hold(call, operation, arguments, hold))
        if is_guarded:
            event = {
                "operation": operation.name,
                "arguments": _shown(guarded),
                "result": result.model_dump(exclude={"secret"}),
            }
            result.degraded += guarding.after(operation.name, concerned, event, writes=writes)
        return result
    except RemanentError as error:
        call.note_refusal(error)
        if error.refused_in:
            event = {"operation": operation.name, "decision": error.code, "reason": error.message}
            error.hint = " ".join([error.hint, *guarding.after("decision", [error.refused_in], event, writes=False)])
        raise


def _before(
    call: Call, operation: Operation[..., R], arguments: dict[str, Any], concerned: list[str]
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
    event = call.guarding.before(operation.name, concerned, event, writes=writes, modify=modify, can_wait=can_wait)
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


def _hold(call: Call, operation: Operation[..., R], arguments: dict[str, Any], hold: Hold) -> Held:
    concerned = list(dict.fromkeys(need.space for need in hold.needs))
    event = {"operation": operation.name, "arguments": _shown(arguments), "decision": "held", "reason": str(hold)}
    call.guarding.before("decision", concerned, event, writes=False)
    stored = {name: value.absolute() if isinstance(value, Path) else value for name, value in _shown(arguments).items()}
    with call.aside().write() as w:
        request = approvals.hold(w, operation.name, to_jsonable_python(stored), hold, call.guarding.answers)
    notes = call.guarding.after("decision", concerned, event | {"pending": request.id}, writes=False)
    return Held(pending=request.id, why=str(hold), expires_at=times.moment(request.expires_at), degraded=notes)


def _concerned(call: Call, operation: Operation[..., R], arguments: Mapping[str, Any]) -> list[str]:
    """The spaces that a call names or whose records it names; else its default ones."""
    named = arguments.get("space") or []
    found = [named] if isinstance(named, str) else list(named)
    found += [arguments["to"]] if operation.name == "share" else []
    with call.aside().read() as r:
        for key in ("id", "source", "target", "effort", "derives_from", "supersedes", "invalidates"):
            for name in [value] if isinstance(value := arguments.get(key, ()), str) else value:
                try:
                    found.append(r.find(name, found[:1] if named else None, admin=operation.access == "admin").space)
                except (NotFound, Conflict):  # the operation itself says so, after the guards
                    continue
    lands_at_home = not named and not arguments.keys() & {"id", "source", "effort"}
    home = call.caller.defaults if operation.access == "read" else call.caller.defaults[:1]
    return list(dict.fromkeys([*found, *(home if lands_at_home or not found else ())]))


def _shown(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in _SECRET}
