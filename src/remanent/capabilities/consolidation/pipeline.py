"""One run of consolidation, in which each step commits its output and its queue position in one transaction."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from remanent.background import forking
from remanent.capabilities.consolidation import agenda, structure
from remanent.capabilities.consolidation.comparing import HISTORY, is_compared
from remanent.capabilities.consolidation.derived_records import consolidation_caller
from remanent.capabilities.consolidation.distiller import Distiller, is_reply
from remanent.capabilities.consolidation.gate import why_unimportant
from remanent.capabilities.consolidation.reasoning import batching
from remanent.capabilities.consolidation.reasoning.stages import FACTS, LATER, REASONED
from remanent.capabilities.consolidation.results import ConsolidateResult
from remanent.capabilities.consolidation.structure import CHORES, EPISODES, Chore
from remanent.capabilities.consolidation.work_queue import REREADING, Queue
from remanent.core.call import Call
from remanent.core.writing.writer import Writer
from remanent.errors import (
    DamagedStore,
    DepthExceeded,
    Forbidden,
    GuardDenied,
    NewerStore,
    QuotaExceeded,
    RemanentError,
    Unavailable,
    describe,
)
from remanent.model import times
from remanent.model.arguments import Answerer
from remanent.model.policy import Hold
from remanent.store.rows import RecordRow

if TYPE_CHECKING:
    from remanent.capabilities.consolidation.asking import Asker

MODELS_QUEUES = [stage.queue for stage in REASONED]
_A_MODEL_WOULD = {
    "facts": "reword what lasts, find more of it and say what it replaces",
    "relationships": "relate named things",
    "causes": "link causes to effects",
    "patterns": "find patterns",
    "goals": "assess any goals",
    "failures": "notice repeated failures",
    "hypotheses": "judge any hypotheses",
}
_PAGE = 1000
_CHORES = "chores"
_SET_ASIDE = "set_aside"
"""`_CHORES` and `_SET_ASIDE` are pseudo-stages on the agenda, beside the stages that need reasoning."""
_MAX_CHORE_ROUNDS = 3
REFUSALS = (Hold, Forbidden, GuardDenied, QuotaExceeded, DepthExceeded)
"""The exceptions by which a space's policy or guards stop a run in that space."""


class Pipeline(ABC):
    """The order of the stages, and all that needs no language model."""

    def __init__(self, call: Call, answerer: Answerer | None = None, *, gate: bool = True) -> None:
        self._call = call
        self.holder = f"agent {call.caller.name}"
        self._dry_run_writer: Writer | None = None
        self._asker: Asker | None = None
        self._may_call = True
        self._batch_limits: dict[tuple[str, str], int] = {}
        """Reduced batch sizes by (space, stage), used to find the record that makes a stage fail."""
        self._lacking_context: dict[str, set[str]] = defaultdict(set)
        """For each space, the stages whose waiting records have nothing to be compared with yet."""
        self._tallies: dict[str, tuple[dict[str, int], dict[str, int]]] = {}
        """For each space, the counts of waiting and of set-aside records, by queue."""
        self._began = times.now()
        self._served: set[str] = set()
        self._round: list[str] = []
        self._unfinished: list[str] = []
        """The spaces that share the calls now, and those of them that needed more than their share."""
        self.distiller = Distiller(call)
        self.configure(answerer, gate=gate)
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self.errors: list[str] = []
        self.added: list[str] = []

    def configure(self, answerer: Answerer | None, *, gate: bool) -> None:
        settings = self._call.engine.settings
        self._gate = gate
        self.answerer = answerer or settings.answerer or ("endpoint" if settings.llm_url else "rules")
        if self.answerer == "endpoint" and not self._asker:
            with forking.delayed():
                from remanent.capabilities.consolidation import asking
            self._asker = asking.Asker(self._call.engine)

    @property
    def asker(self) -> "Asker | None":
        return self._asker if self.answerer == "endpoint" and self._may_call else None

    @contextmanager
    def rehearsing(self, spaces: Sequence[str]) -> Iterator[None]:
        """Make the block a dry run: one transaction that is rolled back, with no calls to the endpoint."""
        self._may_call = False
        self.distiller.prepare_dry_run(spaces if self.answerer != "agent" else ())
        with self._call.write(dry_run=True) as self._dry_run_writer:
            yield

    @contextmanager
    def writer(self, space: str) -> Iterator[Writer]:
        self._call.caller.require("write", space)
        # Writing through a `Call` also raises once the store has been closed.
        call = replace(self._call, caller=consolidation_caller(space), principal=self._call.caller)
        dry_run_writer = self._dry_run_writer
        opened: AbstractContextManager[Writer] = (
            nullcontext(Writer(dry_run_writer.tx, call, dry_run_writer.changes)) if dry_run_writer else call.write()
        )
        with opened as w:
            w.lock_space(space)
            yield w

    def spaces(self, scope: Sequence[str], *, retry: bool = False, for_agent: bool = False) -> Iterator[str]:
        """Yield the spaces in which this run has work. This only reads, so an idle run takes no write lock.

        The one that has waited longest for a model goes first. Each gets an equal share of the calls.
        """
        with self._call.read() as r:
            due = agenda.due(r.tx, scope, self._runnable_stages(for_agent), r.now)
            aside = agenda.due(r.tx, scope, [_SET_ASIDE], agenda.NEVER) if retry else {}

        def waiting_since(space: str) -> tuple[int, str]:
            return min(due.get(space, {}).get(name, agenda.NEVER) for name in MODELS_QUEUES), space

        self._round = sorted(due | aside, key=waiting_since)
        for space in self._round:
            # Check again for each space, because the endpoint may have stopped in an earlier one.
            if space in aside or due[space].keys() & self._runnable_stages(for_agent):
                yield space

    def unfinished(self) -> Iterator[str]:
        """Yield, in turn, the spaces that needed more than their share, for as long as calls are left."""
        while self._unfinished and self.asker and not self.asker.cap:
            self._round, self._unfinished = self._unfinished, []
            yield from (space for space in self._round if self.asker and not self.asker.cap)

    def _runnable_stages(self, for_agent: bool) -> list[str]:
        if for_agent:
            return [agenda.NEW, *MODELS_QUEUES]
        has_model = bool(self.asker and not self.asker.cap)
        return [agenda.NEW, _CHORES, *[FACTS.name] * (self.answerer != "agent"), *MODELS_QUEUES * has_model]

    def consolidate(self, space: str) -> None:
        self.receive(space)
        self.distiller.embed_waiting(space)
        if self._call.caller.is_hook:  # it runs after each reply, which is too often for episodes
            self._place_in_history(space)
            self.classify(space)
            self.schedule(space)
            return
        self._run_chore(space, EPISODES)
        self._place_in_history(space)
        self.classify(space)
        self.reason(space)
        self.receive(space)
        with self.writer(space) as w:
            self.counts["sweep"] += structure.sweep(w, space)
        for _ in range(_MAX_CHORE_ROUNDS):  # chores write records too
            for chore in CHORES:
                self._run_chore(space, chore)
            if not self.receive(space):
                break
        self.schedule(space)

    @abstractmethod
    def reason(self, space: str) -> None:
        """Have a language model answer what waits for one."""

    def receive(self, space: str) -> bool:
        """Queue each new record for the stages that take it, and return whether there were any new records.

        The importance gate is applied to turns here, once.
        """
        any_new = False
        while True:
            with self._isolating_failures(space, FACTS.name, is_offering=True) as batch, self.writer(space) as w:
                queue = Queue(w.tx, space)
                batch += queue.unoffered(self._batch_limits.get((space, FACTS.name), _PAGE))
                if not batch:
                    return any_new
                for stage in (*LATER, EPISODES, *CHORES):
                    queue.put(stage.name, taken := list(filter(stage.takes, batch)), w.now)
                    self._lacking_context[space] -= {stage.name} if taken else set()
                queue.put(
                    HISTORY,
                    [
                        row
                        for row in batch
                        if is_compared(row) and not (row.origin == "derived" and "grounds" in row.fields)
                    ],
                    w.now,
                )
                self.counts[FACTS.name]["gated"] += self.offer(w, list(filter(FACTS.takes, batch)), gate=self._gate)
                queue.advance(batch[-1].n)
            any_new = True

    def offer(self, w: Writer, turns: list[RecordRow], *, gate: bool, to_model: bool = True) -> int:
        """Queue one space's turns for the facts stage, and return how many the importance gate dropped."""
        by_reason = defaultdict(list)
        for turn in turns:
            self._lacking_context[turn.space].discard(REREADING)
            reason = why_unimportant(turn.text) if gate else None
            by_reason[None if reason == "chatter" and is_reply(w, turn) else reason].append(turn)
        for reason, rows in by_reason.items():
            Queue(w.tx, rows[0].space).put(FACTS.name, rows, w.now, "gated_out" if reason else "received", reason)
        if by_reason[None] and to_model:
            Queue(w.tx, turns[0].space).put(REREADING, by_reason[None], w.now)
        return len(turns) - len(by_reason[None])

    def classify(self, space: str) -> None:
        """Have the classifier read the new turns, before any model does and whether or not one ever will."""
        while self.answerer != "agent":
            with self._isolating_failures(space, FACTS.name) as batch:
                with self.writer(space) as w:
                    task = batching.for_classifier(w, space, self._batch_limits.get((space, FACTS.name)))
                if task is None:
                    return
                batch += task.inputs
                counts = self.distiller.answer(task, self.writer)
                self._count(FACTS.name, counts if self.answerer == "rules" else Counter(picked=counts["added"]))

    def _place_in_history(self, space: str) -> None:
        """Compare the records that were not distilled here, such as notes, with the others in their space."""
        while True:
            with self._isolating_failures(space, HISTORY) as batch:
                with self.writer(space) as w:
                    batch += Queue(w.tx, space).waiting(HISTORY, self._batch_limits.get((space, HISTORY), 100))
                if not batch:
                    return
                self._count(HISTORY, self.distiller.place(batch, self.writer))

    @contextmanager
    def _isolating_failures(self, space: str, stage: str, *, is_offering: bool = False) -> Iterator[list[RecordRow]]:
        """Catch a failure in the block, and narrow it down to the record that causes it.

        The block adds the records that it works on to the yielded list. If it raises, the next attempt takes half as
        many. A record that fails on its own is set aside.
        """
        batch: list[RecordRow] = []
        try:
            yield batch
        except (*REFUSALS, Unavailable, DamagedStore, NewerStore):
            raise
        except Exception as error:
            if not batch:
                raise
            self._batch_limits[space, stage] = len(batch) // 2
            with self.writer(space) as w:
                queue = Queue(w.tx, space)
                if len(batch) == 1:
                    del self._batch_limits[space, stage]
                    # Store only the code of our own errors, because their messages may quote a record.
                    why = error.code if isinstance(error, RemanentError) else describe(error)
                    queue.put(stage, batch, w.now, "set_aside", f"it broke the stage: {why}")
                    if is_offering:
                        queue.advance(batch[0].n)
                    self.errors.append(f"{stage} in {space}: {batch[0].id} was set aside. {describe(error)}")

    def schedule(self, space: str) -> None:
        """Record on the agenda which queues still have work in a space, and when it is due."""
        with self.writer(space) as w:
            queue = Queue(w.tx, space)
            waiting, aside = self._tallies[space] = queue.count("received"), queue.count("set_aside")
            later = [
                queue.earliest(name) for name in (HISTORY, EPISODES.name, *(c.name for c in CHORES)) if name in waiting
            ]
            later += [claim.until + structure.STRANDED for claim in queue.claims()]
            if unread := queue.earliest(FACTS.name):
                later.append(unread + structure.OVERDUE)
            due: dict[str, int | None] = {
                agenda.NEW: 0 if queue.unoffered(1) else None,
                _CHORES: min(filter(None, later), default=None),
                _SET_ASIDE: agenda.NEVER if aside else None,
                FACTS.name: 0 if unread else None,
            }
            # A model's queue is due from when it began to wait, so that a space that was served goes to the back.
            since = (
                dict.fromkeys(MODELS_QUEUES, w.now) if space in self._served else agenda.of(w.tx, space, MODELS_QUEUES)
            )
            for name in MODELS_QUEUES:
                time_due = (
                    agenda.NEVER if name in self._lacking_context[space] else min(since.get(name, self._began), w.now)
                )
                due[name] = time_due if name in waiting else None
            agenda.replace(w.tx, space, due)

    def result(self, scope: Sequence[str], *, refused: bool = False) -> ConsolidateResult:
        """Build the run's result.

        The counts cover the spaces that were named or worked on. `waiting` covers their descendants too.
        """
        with self._call.read() as r:
            for space in set(scope) - self._tallies.keys():
                self._tallies[space] = Queue(r.tx, space).count("received"), Queue(r.tx, space).count("set_aside")
            listed = agenda.stages_with_work(r.tx, scope, [*MODELS_QUEUES, _SET_ASIDE])
        counts = defaultdict(Counter, {name: Counter(counted) for name, counted in self.counts.items()})
        for waiting, set_aside in self._tallies.values():
            listed += waiting
            for stage in REASONED:
                counts[stage.name]["waiting"] += waiting.get(stage.name if self.answerer == "rules" else stage.queue, 0)
            for name, count in set_aside.items():
                counts[FACTS.name if name == REREADING else name]["set_aside"] += count
        stages = {name: dict(+counted) for name, counted in counts.items()}
        pending = [stage.name for stage in REASONED if stage.queue in listed]
        aside = [name for name, counted in stages.items() if counted.get("set_aside")]
        if aside or _SET_ASIDE in listed:
            self._call.degraded.append(
                f"Records that kept failing were set aside{' in: ' * bool(aside)}{', '.join(aside)}."
                " `retry` takes them up again."
            )
        if self.asker and pending and (cap := self.asker.cap):
            self._call.degraded.append(cap)
        progressed = any(counted.get("tasks") for counted in stages.values())
        return ConsolidateResult(
            status="ok" if not (self.errors or refused) else "partial" if progressed or not self.errors else "failed",
            answerer=self.answerer,
            stages=stages,
            waiting=pending,
            errors=self.errors,
            a_model_would=[_A_MODEL_WOULD[name] for name in pending if self.answerer == "rules"],
            usage=dict(self._asker.endpoint.usage) if self._asker else {},
        )

    def _run_chore(self, space: str, chore: Chore) -> None:
        while True:
            with self._isolating_failures(space, chore.name) as batch:
                with self.writer(space) as w:
                    queue = Queue(w.tx, space)
                    most = self._batch_limits.get((space, chore.name), chore.batch)
                    batch += queue.waiting(chore.name, most, before=w.now + 1)
                    if not batch:
                        return
                    queue.put(chore.name, batch, w.now, "done")
                    live = [row for row in batch if row.standing_at(w.now) == "live"]
                    counts = chore.do(w, live) if live else Counter()
                self._count(chore.name, counts + Counter(processed=len(batch)))

    def _count(self, stage: str, counts: Counter[str]) -> None:
        self.counts[stage] += counts
        if self._call.progress:
            self._call.progress(f"Consolidating: {stage}", self.counts[stage]["processed"], None)
