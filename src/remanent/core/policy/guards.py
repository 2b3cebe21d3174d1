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
"""Besides operations' names. The first is heard along with any event that changes the store."""


class Decision(Shape):
    action: Literal["allow", "modify", "deny", "ask"] = "allow"
    reason: Annotated[str, Field(max_length=2000)] = ""
    arguments: dict[str, Any] = {}


class _Failed(Exception):
    """Its message completes "The guard …"."""


@dataclass
class GuardRunner:
    """For one call."""

    guards: Sequence[Guard]
    caller: Caller
    home: Path
    answers: dict[str, str] = field(default_factory=dict)
    """What each guard's question was answered with, if the call is one that was approved."""
    only: Callable[[Guard], bool] = lambda guard: True

    def listens_to(self, name: str, *, writes: bool) -> bool:
        return any(self._chosen(phase, name, [spaces.ROOT], writes) for phase in ("pre", "post"))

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
        """The payload, with its arguments as the guards left them. Raises `GuardDenied`, or `Hold` if `can_wait`.

        A question does not end the round, so a later guard can still deny, and cannot undo the question.
        """
        questions = []
        for label, guard in self._chosen("pre", name, concerned, writes):
            try:
                event = self._event("pre", name, concerned, payload) | (
                    {"answer": self.answers[label]} if label in self.answers else {}
                )
                said = self._run(guard, event)
                decision = _parse(Decision, said)
                if decision.action == "modify" and modify:
                    payload = payload | {"arguments": modify(payload["arguments"] | decision.arguments)}
                elif decision.action == "ask" and can_wait:
                    question = _parse(Question, {**said, "guard": label})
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
        """Warnings. A guard can withhold what a read found, but what was written stands."""
        notes = []
        for _, guard in self._chosen("post", name, concerned, writes):
            try:
                decision = _parse(Decision, self._run(guard, self._event("post", name, concerned, payload)))
            except _Failed as error:
                notes.append(f"The guard {guard.name!r} {error}.")
                continue
            reason = decision.reason.rstrip(".") or "no reason given"
            said = f"The guard {guard.name!r} answered `{decision.action}` afterwards: {reason}."
            if decision.action == "deny" and not writes and name not in OTHER_EVENTS:
                raise GuardDenied(said, "Whoever runs this store set it up.").journalled(concerned[0])
            notes += [said] * (decision.action != "allow")
        return notes

    def _chosen(self, phase: str, name: str, concerned: Sequence[str], writes: bool) -> list[tuple[str, Guard]]:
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
        spelt = to_json(event)
        try:
            if callable(guard.run):
                return _call(guard.run, json.loads(spelt), guard.timeout) or {}
            return json.loads(_execute(guard.run, spelt, guard.timeout, self.home).strip() or "{}")
        except (TimeoutError, subprocess.TimeoutExpired):
            raise _Failed(f"did not answer in {guard.timeout:g} seconds") from None
        except _Failed:
            raise
        except Exception as error:  # a guard is other people's code; what it raised may quote what callers must not see
            raise _Failed(f"failed ({type(error).__name__})") from error


def _parse(shape: Any, said: Any) -> Any:
    try:
        if isinstance(said, Mapping) and said and "action" not in said:
            raise _Failed("gave an answer without `action`")
        return shape.model_validate(said)
    except ValidationError:
        raise _Failed("gave an answer that is no decision") from None


def _call(function: Callable[[dict[str, Any]], Any], event: dict[str, Any], seconds: float) -> Any:
    outcome: Future[Any] = Future()

    def work() -> None:
        try:
            said = function(event)
            outcome.set_result(said if said is None or isinstance(said, Mapping) else [said])
        except BaseException as error:  # noqa: BLE001 - raised again in the caller's thread
            outcome.set_exception(error if isinstance(error, Exception) else RuntimeError(error))

    threading.Thread(target=work, name="remanent-guard", daemon=True).start()
    return outcome.result(seconds)


def _execute(command: Sequence[str], event: bytes, seconds: float, home: Path) -> bytes:
    """It runs in the home folder, so that no relative path leads into a project that someone else wrote."""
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
    """A guard on a misspelt event would silently never run."""
    known = [f"{phase}_{name}" for phase in ("pre", "post") for name in (*operations, *OTHER_EVENTS) if guards]
    for pattern in (pattern for guard in guards for pattern in guard.events):
        if not any(map(Guard(pattern, print).listens_to, known)):
            raise InvalidArgument(f"A guard names {quoted(pattern)}, which is no event.", suggest(pattern, known))
