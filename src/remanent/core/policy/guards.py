"""Running the operator's guards: in order, each within its deadline, and never under the database's lock."""

import json
import os
import signal
import subprocess
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError
from pydantic_core import to_json

from remanent.errors import GuardDenied, InvalidArgument, RemanentError
from remanent.model import spaces
from remanent.model.callers import Caller
from remanent.model.guards import Guard
from remanent.model.policy import Hold, Need, Question
from remanent.model.records import Shape
from remanent.model.text import quoted, suggest

OTHER_EVENTS = ("write", "intake", "expire", "decision")
"""The events that are not operations. A guard on `write` runs for every event that changes the store."""


class Decision(Shape):
    action: Literal["allow", "modify", "deny", "ask"] = "allow"
    reason: Annotated[str, Field(max_length=2000)] = ""
    arguments: dict[str, Any] = {}


class _Failed(Exception):
    """A guard failed or refused. The message completes the sentence "The guard …"."""


@dataclass
class GuardRunner:
    """Runs the guards for one call."""

    guards: Sequence[Guard]
    caller: Caller
    home: Path
    answers: dict[str, str] = field(default_factory=dict)
    """When running an approved request: the answer to each guard's question, by the guard's label."""
    only: Callable[[Guard], bool] = lambda guard: True

    def listens_to(self, name: str, *, writes: bool) -> bool:
        return any(self._matching(phase, name, [spaces.ROOT], writes) for phase in ("pre", "post"))

    def before(
        self,
        name: str,
        concerned: Sequence[str],
        payload: dict[str, Any],
        *,
        writes: bool,
        modify: Callable[[dict[str, Any]], dict[str, Any]] | None = None,
        can_wait: bool = False,
    ) -> dict[str, Any]:
        """Run the `pre` guards, and return the payload with their changes to its arguments.

        Raises `GuardDenied`, or `Hold` if a guard asks a question and `can_wait`. The remaining guards still run after
        a question, so they can deny the call, but they cannot cancel the question.
        """
        questions = []
        for label, guard in self._matching("pre", name, concerned, writes):
            try:
                event = self._event("pre", name, concerned, payload) | (
                    {"answer": self.answers[label]} if label in self.answers else {}
                )
                reply = self._run(guard, event)
                decision = _parse(Decision, reply)
                if decision.action == "modify" and modify:
                    payload = payload | {"arguments": modify(payload["arguments"] | decision.arguments)}
                elif decision.action == "ask" and can_wait:
                    question = _parse(Question, {**reply, "guard": label})
                    if question.default not in (None, *question.options):
                        raise _Failed("gave a default that is not among its options")
                    questions += [question] * (label not in self.answers)
                elif decision.action == "deny":
                    raise _Failed(f"denied it: {decision.reason or 'no reason given'}")
                elif decision.action != "allow":
                    raise _Failed(f"answered `{decision.action}`, which `pre_{name}` does not take")
            except (_Failed, RemanentError) as error:
                why = (
                    f"changed it in a way that is not allowed: {error.message}"
                    if isinstance(error, RemanentError)
                    else error
                )
                denial = GuardDenied(
                    f"The guard {guard.name!r} {str(why).rstrip('.')}.", "Whoever runs this store set it up."
                )
                raise denial.journalled(concerned[0]) from None
        for question in questions:
            raise Hold([Need(space=space, why=question.prompt) for space in concerned], question.timeout, question)
        return payload

    def after(self, name: str, concerned: Sequence[str], payload: dict[str, Any], *, writes: bool) -> list[str]:
        """Run the `post` guards, and return warnings. A guard can withhold a read's result, but cannot undo a write."""
        notes = []
        for _, guard in self._matching("post", name, concerned, writes):
            try:
                decision = _parse(Decision, self._run(guard, self._event("post", name, concerned, payload)))
            except _Failed as error:
                notes.append(f"The guard {guard.name!r} {error}.")
                continue
            reason = decision.reason.rstrip(".") or "no reason given"
            message = f"The guard {guard.name!r} answered `{decision.action}` afterwards: {reason}."
            if decision.action == "deny" and not writes and name not in OTHER_EVENTS:
                raise GuardDenied(message, "Whoever runs this store set it up.").journalled(concerned[0])
            notes += [message] * (decision.action != "allow")
        return notes

    def _matching(self, phase: str, name: str, concerned: Sequence[str], writes: bool) -> list[tuple[str, Guard]]:
        return [
            (f"{position} {guard.name}", guard)
            for position, guard in enumerate(self.guards, 1)
            if (guard.listens_to(f"{phase}_{name}") or (writes and guard.listens_to(f"{phase}_write")))
            and spaces.overlap([guard.space], concerned)
            and self.only(guard)
        ]

    def _event(self, phase: str, name: str, concerned: Sequence[str], payload: dict[str, Any]) -> dict[str, Any]:
        return {
            "event": f"{phase}_{name}",
            "principal": self.caller.name,
            "person": self.caller.person,
            "spaces": concerned,
            **payload,
        }

    def _run(self, guard: Guard, event: dict[str, Any]) -> Any:
        encoded = to_json(event)
        try:
            if callable(guard.run):
                return _call(guard.run, json.loads(encoded), guard.timeout) or {}
            return json.loads(_execute(guard.run, encoded, guard.timeout, self.home).strip() or "{}")
        except (TimeoutError, subprocess.TimeoutExpired):
            raise _Failed(f"did not answer in {guard.timeout:g} seconds") from None
        except _Failed:
            raise
        except Exception as error:  # a guard can raise anything, and its message may quote what callers must not see
            raise _Failed(f"failed ({type(error).__name__})") from error


def _parse(shape: Any, reply: Any) -> Any:
    try:
        if isinstance(reply, Mapping) and reply and "action" not in reply:
            raise _Failed("gave an answer without `action`")
        return shape.model_validate(reply)
    except ValidationError:
        raise _Failed("gave an answer that is no decision") from None


def _call(function: Callable[[dict[str, Any]], Any], event: dict[str, Any], seconds: float) -> Any:
    outcome: Future[Any] = Future()

    def work() -> None:
        try:
            reply = function(event)
            outcome.set_result(reply if reply is None or isinstance(reply, Mapping) else [reply])
        except BaseException as error:  # noqa: BLE001 - raised again in the caller's thread
            outcome.set_exception(error if isinstance(error, Exception) else RuntimeError(error))

    threading.Thread(target=work, name="remanent-guard", daemon=True).start()
    return outcome.result(seconds)


def _execute(command: Sequence[str], event: bytes, seconds: float, home: Path) -> bytes:
    """Run a guard's command, and return its output.

    It runs in Remanent's home folder, so that no relative path leads into a project that someone else wrote.
    """
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=home, start_new_session=True
    ) as process:
        try:
            output, _ = process.communicate(event, seconds)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()
            raise
    if process.returncode:
        raise _Failed(f"exited with status {process.returncode}")
    return output


def check_events(guards: Sequence[Guard], operations: Iterable[str]) -> None:
    """Refuse a guard that names an unknown event, because it would silently never run."""
    known = [f"{phase}_{name}" for phase in ("pre", "post") for name in (*operations, *OTHER_EVENTS) if guards]
    for pattern in (pattern for guard in guards for pattern in guard.events):
        if not any(map(Guard(pattern, print).listens_to, known)):
            raise InvalidArgument(f"A guard names {quoted(pattern)}, which is no event.", suggest(pattern, known))
