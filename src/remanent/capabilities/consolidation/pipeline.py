"""One run of consolidation, in which each step commits its output and its queue position in one transaction."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from remanent.background import forking
from remanent.background.supervisor import Job
from remanent.capabilities.consolidation import agenda, structure, work_queue
from remanent.capabilities.consolidation.comparing import HISTORY, is_compared
from remanent.capabilities.consolidation.derived_records import consolidation_caller
from remanent.capabilities.consolidation.distiller import Distiller, is_reply
from remanent.capabilities.consolidation.gate import why_unimportant
from remanent.capabilities.consolidation.reasoning.stages import FACTS, REASONED, Stage
from remanent.capabilities.consolidation.reasoning.tasks import BadAnswer, Task, next_task
from remanent.capabilities.consolidation.results import ConsolidateResult, TaskView
from remanent.capabilities.consolidation.structure import CHORES, EPISODES, Chore
from remanent.capabilities.consolidation.work_queue import Lease, Queue
from remanent.core.call import Call
from remanent.core.writing.writer import Writer
from remanent.errors import (
    Conflict,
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
from remanent.model.ids import new_id
from remanent.model.policy import Hold
from remanent.store.rows import RecordRow

if TYPE_CHECKING:
    from remanent.capabilities.consolidation.reasoning.endpoint import Endpoint

LEASE_SECONDS = 6.0
"""How long a run's claim on a task lasts.

The run renews it while waiting for a model, so it can be short, and a dead run's task is soon taken over.
"""
AGENT_LEASE = times.HOUR // 6
_PAGE = 1000
_RUN = "a run"
"""The holder of a claim that a run, and not an agent, has taken."""
_CHORES = "chores"
_SET_ASIDE = "set_aside"
"""`_CHORES` and `_SET_ASIDE` are pseudo-stages on the agenda, beside the stages that need reasoning."""
_MAX_CHORE_ROUNDS = 3
REFUSALS = (Hold, Forbidden, GuardDenied, QuotaExceeded, DepthExceeded)
"""The exceptions by which a space's policy or guards stop a run in that space."""


class Run:
    def __init__(self, call: Call, answerer: Answerer | None = None, *, gate: bool = True) -> None:
        self._call = call
        self.holder = f"agent {call.caller.name}"
        self._dry_run_writer: Writer | None = None
        self._endpoint: Endpoint | None = None
        self._may_call = True
        self._batch_limits: dict[tuple[str, str], int] = {}
        """Reduced batch sizes by (space, stage), used to find the record that makes a stage fail."""
        self._lacking_context: dict[str, set[str]] = defaultdict(set)
        """For each space, the stages whose waiting records have nothing to be compared with yet."""
        self._tallied: set[str] = set()
        self.distiller = Distiller(call)
        self.configure(answerer, gate=gate)
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self.errors: list[str] = []
        self.added: list[str] = []

    def configure(self, answerer: Answerer | None, *, gate: bool) -> None:
        settings = self._call.engine.settings
        self._gate = gate
        self.answerer = answerer or settings.answerer or ("endpoint" if settings.llm_url else "rules")
        if self.answerer == "endpoint" and not self._endpoint:
            with forking.delayed():
                from remanent.capabilities.consolidation.reasoning import endpoint
            self._endpoint = endpoint.Endpoint(settings, self._call.engine.supervisor.sleep)

    @property
    def endpoint(self) -> "Endpoint | None":
        return self._endpoint if self.answerer == "endpoint" and self._may_call else None

    @contextmanager
    def rehearsing(self, spaces: Sequence[str]) -> Iterator[None]:
        """Make the block a dry run: one transaction that is rolled back, with no calls to the endpoint."""
        self._may_call = False
        self.distiller.prepare_dry_run(spaces if self.answerer == "rules" else ())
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
        """Yield the spaces in which this run has work. This only reads, so an idle run takes no write lock."""
        with self._call.read() as r:
            due = agenda.due(r.tx, scope, self._runnable_stages(for_agent), r.now)
            aside = agenda.due(r.tx, scope, [_SET_ASIDE], agenda.NEVER) if retry else {}
        for space in sorted(due | aside):
            # Check again for each space, because the endpoint may have stopped in an earlier one.
            if space in aside or due[space].intersection(self._runnable_stages(for_agent)):
                yield space

    def _runnable_stages(self, for_agent: bool) -> list[str]:
        if for_agent:
            return [agenda.NEW, *(stage.name for stage in REASONED)]
        has_model = self.endpoint and not self.endpoint.at_call_limit
        answered = [stage.name for stage in REASONED if has_model or (stage is FACTS and self.answerer == "rules")]
        return [agenda.NEW, _CHORES, *answered]

    def consolidate(self, space: str) -> None:
        self.receive(space)
        if self._call.caller.is_hook:  # it runs after each reply, which is too often for episodes
            self._place_in_history(space)
            self.reason(space, FACTS)
            self.schedule(space)
            return
        self._run_chore(space, EPISODES)
        self._place_in_history(space)
        for stage in REASONED:
            self.reason(space, stage)
            self.receive(space)
        with self.writer(space) as w:
            self.counts["sweep"] += structure.sweep(w, space)
        for _ in range(_MAX_CHORE_ROUNDS):  # chores write records too
            for chore in CHORES:
                self._run_chore(space, chore)
            if not self.receive(space):
                break
        self.schedule(space)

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
                for stage in (*REASONED[1:], EPISODES, *CHORES):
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

    def offer(self, w: Writer, turns: list[RecordRow], *, gate: bool) -> int:
        """Queue one space's turns for the facts stage, and return how many the importance gate dropped."""
        by_reason = defaultdict(list)
        for turn in turns:
            self._lacking_context[turn.space].discard(FACTS.name)
            reason = why_unimportant(turn.text) if gate else None
            by_reason[None if reason == "chatter" and is_reply(w, turn) else reason].append(turn)
        for reason, rows in by_reason.items():
            Queue(w.tx, rows[0].space).put(FACTS.name, rows, w.now, "gated_out" if reason else "received", reason)
        return len(turns) - len(by_reason[None])

    def reason(self, space: str, stage: Stage) -> None:
        """Answer a stage's tasks in order, until one fails or this run has no answerer for the next."""
        by_rules = stage is FACTS and self.answerer == "rules"
        deadline = time.monotonic() + LEASE_SECONDS + 1
        while True:
            with self._isolating_failures(space, stage.name) as batch:
                with self.writer(space) as w:
                    held = active_lease(w, space, stage)
                    task = None if held else self.next_task(w, space, stage, by_rules=by_rules)
                    batch += task.inputs if task else []
                    if task and self.endpoint and not self.endpoint.at_call_limit:
                        claim = task.claim(new_id(), _RUN, w.now + int(LEASE_SECONDS * times.SECOND))
                        Queue(w.tx, space).hold(claim)
                    elif not (task and by_rules) and not (
                        held and held.holder == _RUN and time.monotonic() < deadline and not self._dry_run_writer
                    ):
                        return
                if task is None:  # another run holds it, and may have died
                    time.sleep(0.25)
                elif by_rules:
                    self._count(stage.name, self.distiller.answer(task, self.writer))
                elif not self.ask(task, claim):
                    return

    def _place_in_history(self, space: str) -> None:
        """Compare the records that were not distilled here, such as notes, with the others in their space."""
        while True:
            with self._isolating_failures(space, HISTORY) as batch:
                with self.writer(space) as w:
                    batch += Queue(w.tx, space).waiting(HISTORY, self._batch_limits.get((space, HISTORY), 100))
                if not batch:
                    return
                self._count(HISTORY, self.distiller.place(batch, self.writer))

    def next_task(self, w: Writer, space: str, stage: Stage, *, by_rules: bool = False) -> Task | None:
        task = next_task(w, space, stage, by_rules=by_rules, most=self._batch_limits.get((space, stage.name)))
        if task is None:
            self._lacking_context[space].add(stage.name)
        return task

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
                for claim in queue.claims():
                    if (claim.stage, claim.holder, claim.inputs) == (stage, _RUN, [row.id for row in batch]):
                        work_queue.release(w.tx, claim)
                if len(batch) == 1:
                    del self._batch_limits[space, stage]
                    # Store only the code of our own errors, because their messages may quote a record.
                    why = error.code if isinstance(error, RemanentError) else describe(error)
                    queue.put(stage, batch, w.now, "set_aside", f"it broke the stage: {why}")
                    if is_offering:
                        queue.advance(batch[0].n)
                    self.errors.append(f"{stage} in {space}: {batch[0].id} was set aside. {describe(error)}")

    def ask(self, task: Task, claim: Lease) -> bool:
        """Send a claimed task to the endpoint, allowing one corrected answer. Return whether the task was completed."""
        from remanent.capabilities.consolidation.reasoning.endpoint import Stopped, TimedOut

        endpoint, view = self.endpoint, task.shown(claim)
        if endpoint is None:
            return False
        messages = endpoint.converse(view)
        try:
            with self._renewing(claim):
                try:
                    self.submit(claim, endpoint.ask(messages, view.answer_schema), endpoint.method, strict=True)
                except BadAnswer as bad:
                    if isinstance(bad, TimedOut):
                        raise
                    messages.append(
                        {"role": "user", "content": f"That was not accepted: {bad}. Answer again, in full."}
                    )
                    self.submit(claim, endpoint.ask(messages, view.answer_schema), endpoint.method, strict=False)
        except (BadAnswer, Stopped, Conflict) as error:
            self.fail(claim, error, release=True)
            self._may_call = not isinstance(error, Stopped)
            return False
        return True

    def ask_or_return(self, task: Task) -> TaskView | None:
        """Send a task that a caller requested to the endpoint. With no endpoint, return it for the caller to answer."""
        with self.writer(task.space) as w:
            Queue(w.tx, task.space).hold(claim := task.claim(new_id(), self.holder, w.now + AGENT_LEASE))
        if not self.endpoint:
            return task.shown(claim)
        self.ask(task, claim)
        return None

    def submit(self, claim: Lease, answer: object, method: str, *, strict: bool) -> None:
        comparer = None
        if claim.stage == FACTS.name:
            texts = [made.text for made in Task(FACTS, claim.space, [], []).parse(answer)]
            comparer = self.distiller.comparer(claim.space, texts)
        with self.writer(claim.space) as w:
            if not work_queue.release(w.tx, claim):
                raise Conflict("The task has been answered, or was taken over.", "Ask `consolidate_next` for another.")
            task = Task.of(w, claim)
            counts = task.complete(w, task.parse(answer), method, strict=strict, comparer=comparer)
        self.added += [row.id for row in w.changes.touched if isinstance(row, RecordRow) and row.created_at == w.now]
        self._count(claim.stage, counts)

    def fail(self, claim: Lease, error: Exception, *, release: bool) -> None:
        self.errors.append(f"{claim.stage} in {claim.space}: {error}")
        with self.writer(claim.space) as w:
            if isinstance(error, BadAnswer):
                self.counts[claim.stage]["refused"] += error.refused
                release = Queue(w.tx, claim.space).failed(claim.stage, claim.inputs) or release
            if release:
                work_queue.release(w.tx, claim)

    def schedule(self, space: str) -> None:
        """Record on the agenda which stages still have work in a space, and when it is due."""
        with self.writer(space) as w:
            queue = Queue(w.tx, space)
            waiting, aside = self._tally(queue, space)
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
            }
            for stage in (stage.name for stage in REASONED):
                is_stuck = stage in self._lacking_context[space]
                due[stage] = None if stage not in waiting else agenda.NEVER if is_stuck else 0
            agenda.replace(w.tx, space, due)

    def _tally(self, queue: Queue, space: str) -> tuple[dict[str, int], dict[str, int]]:
        """Return the counts of waiting and of set-aside records, by stage. Add them to `counts` once per space."""
        waiting, aside = queue.count("received"), queue.count("set_aside")
        if space not in self._tallied:
            self._tallied.add(space)
            for stage in REASONED:
                self.counts[stage.name]["waiting"] += waiting.get(stage.name, 0)
            for name, count in aside.items():
                self.counts[name]["set_aside"] += count
        return waiting, aside

    def result(self, scope: Sequence[str], *, refused: bool = False) -> ConsolidateResult:
        """Build the run's result.

        The counts cover the spaces that were named or worked on. `waiting` covers their descendants too.
        """
        with self._call.read() as r:
            for space in set(scope) - self._tallied:
                self._tally(Queue(r.tx, space), space)
            listed = agenda.stages_with_work(r.tx, scope, [*(stage.name for stage in REASONED), _SET_ASIDE])
        stages = {name: dict(+counts) for name, counts in self.counts.items()}
        pending = [stage.name for stage in REASONED if stage.name in listed or stages[stage.name].get("waiting")]
        aside = [name for name, counts in stages.items() if counts.get("set_aside")]
        if aside or _SET_ASIDE in listed:
            self._call.degraded.append(
                f"Records that kept failing were set aside{' in: ' * bool(aside)}{', '.join(aside)}."
                " `retry` takes them up again."
            )
        if self.endpoint and self.endpoint.at_call_limit and pending:
            self._call.degraded.append("The cap on calls was reached. The next run goes on from here.")
        progressed = any(counts.get("tasks") for counts in stages.values())
        return ConsolidateResult(
            status="ok" if not (self.errors or refused) else "partial" if progressed or not self.errors else "failed",
            answerer=self.answerer,
            stages=stages,
            waiting=pending,
            errors=self.errors,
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

    def _renewing(self, claim: Lease) -> AbstractContextManager[None]:
        engine = self._call.engine

        def renew() -> None:
            with engine.database.write() as tx:
                work_queue.renew(tx, claim, times.now() + int(LEASE_SECONDS * times.SECOND))

        return engine.supervisor.running(Job("task_lease", renew, LEASE_SECONDS / 3, inherited=False))


def active_lease(w: Writer, space: str, stage: Stage) -> Lease | None:
    """Return the unexpired claim on a stage in a space, if there is one. Release expired claims.

    A stage has only one task open at a time in a space, so that its records are read in order.
    """
    for claim in Queue(w.tx, space).claims():
        if claim.stage == stage.name and (claim.until > w.now or not work_queue.release(w.tx, claim)):
            return claim
    return None
