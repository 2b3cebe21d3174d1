"""Putting the same work to every system by turns, so that a machine whose speed drifts treats them alike."""

import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.data import Conversation, Question
from benchmarks.peers import environments, listing
from benchmarks.peers.commands import Failed
from benchmarks.peers.results import LIMIT, Answer, Result
from benchmarks.peers.systems import Setup, System
from benchmarks.peers.worker import Worker
from remanent import Message
from remanent.model.text import count_tokens

_QUESTIONS_IN_A_RUN = 20
_WARM_UP: list[Message] = [
    {"role": "user", "text": f"The kettle took {n} minutes.", "at": datetime(2020, 1, n, tzinfo=UTC), "ref": str(n)}
    for n in range(2, 8)
]


@dataclass
class _Entrant:
    system: System
    setup: Setup
    worker: Worker
    result: Result

    def warm_up(self) -> None:
        """Models and indexes load on first use, which is no part of a write's time or a question's."""
        self.worker.call("write", "warm-up", "0", _WARM_UP)
        for mode in self.system.modes:
            self.worker.call("select", "warm-up", mode)
            self.worker.call("ask", "warm-up", mode, "How long did the kettle take in January 2020?", LIMIT)

    def write(self, space: str, session: str, turns: list[Message]) -> None:
        _, seconds = self.worker.call("write", space, session, turns)
        self.result.turns += len(turns)
        self.result.write_seconds += seconds

    def ask(self, conversation: Conversation, questions: Sequence[Question]) -> None:
        speakers = {turn["ref"]: f"{turn.get('name', turn['role'])}: " for turn in conversation.turns}
        for mode in self.system.modes:
            self.worker.call("select", conversation.space, mode)
            for question in questions:
                hits, seconds = self.worker.call("ask", conversation.space, mode, question.text, LIMIT)
                refs = [ref for ref, _ in hits]
                if len(refs) > LIMIT or not speakers.keys() >= set(refs):
                    raise Failed(f"these are not {LIMIT} or fewer of the turns of {conversation.space}: {refs}")
                tokens = sum(count_tokens(text.removeprefix(speakers[ref])) for ref, text in hits)
                self.result.answers.setdefault(mode, []).append(Answer(question, refs, tokens, seconds))

    def weigh(self) -> None:
        self.result.peak_bytes = max(self.result.peak_bytes, self.worker.memory_bytes())

    def list_tools(self) -> None:
        if not self.system.mcp_command or self.result.listing_failure:
            return
        try:
            self.result.tools, seconds = listing.list_tools(self.system.mcp_command, self.setup)
            self.result.listing_seconds.append(seconds)
            if self.system.product == "remanent":
                self.result.import_seconds.append(listing.import_sdk(self.setup))
        except Failed as failure:
            self.result.listing_failure = str(failure)


def measure(
    systems: Sequence[System], conversations: Sequence[Conversation], folder: Path, weights: Path | None
) -> list[Result]:
    results = [Result(system.title, system.product) for system in systems]
    with ExitStack() as cleanup:
        entrants = []
        for system, result in zip(systems, results, strict=True):
            try:
                entrants.append(_enter(system, result, folder, weights, cleanup))
            except Failed as failure:
                _fail(result, failure)
        _each(entrants, _Entrant.warm_up)
        for conversation in conversations:
            print(f"writing {conversation.space}", file=sys.stderr)
            for number, turns in enumerate(conversation.sessions):
                _each(entrants, _Entrant.write, conversation.space, str(number), turns)
            _each(entrants, _Entrant.weigh)
        for conversation in conversations:
            print(f"asking {conversation.space}", file=sys.stderr)
            for start in range(0, len(conversation.questions), _QUESTIONS_IN_A_RUN):
                _each(entrants, _Entrant.ask, conversation, conversation.questions[start : start + _QUESTIONS_IN_A_RUN])
            _each(entrants, _Entrant.weigh)
        for entrant in entrants:
            entrant.worker.close()
        print("starting MCP servers", file=sys.stderr)
        for start in range(max(system.starts for system in systems)):
            _each([entrant for entrant in entrants if start < entrant.system.starts], _Entrant.list_tools)
    return results


def _enter(system: System, result: Result, folder: Path, weights: Path | None, cleanup: ExitStack) -> _Entrant:
    environment = environments.install(system.product, folder)
    result.installed_bytes = environments.installed_bytes(environment)
    home = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="remanent-peers.")))
    setup = Setup(environment / "bin", home, cleanup, notes=result.notes)
    system.prepare(setup)
    if weights and system.product == "remanent":
        setup.variables["PEERS_WEIGHTS"] = str(weights.resolve())
        result.notes.append(f"asked with the weights in {weights.name}")
    worker = Worker(system.product, setup)
    cleanup.callback(worker.close)
    return _Entrant(system, setup, worker, result)


def _each(entrants: list[_Entrant], step: Callable[..., None], *arguments: object) -> None:
    for entrant in entrants:
        if entrant.result.failure:
            continue
        try:
            step(entrant, *arguments)
        except Failed as failure:
            _fail(entrant.result, failure)
            entrant.worker.close()


def _fail(result: Result, failure: Failed) -> None:
    result.failure = str(failure)
    print(f"{result.title} failed: {failure}", file=sys.stderr)
