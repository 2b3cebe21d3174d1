"""A run of consolidation. Every step is one transaction that holds its output and its place in the queue."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from remanent.background.supervisor import Job
from remanent.curate import structure
from remanent.curate.deriving import curator
from remanent.curate.gate import why_unimportant
from remanent.curate.stages import FACTS, REASONED, Stage
from remanent.curate.structure import CHORES, EPISODES, Chore
from remanent.curate.tasks import BadAnswer, Task, next_task
from remanent.kernel.call import Call
from remanent.kernel.writer import Writer
from remanent.model import times
from remanent.model.arguments import Answerer
from remanent.model.errors import Conflict
from remanent.model.ids import new_id
from remanent.model.results import Consolidated
from remanent.model.results import Task as Shown
from remanent.store import selection, work
from remanent.store.rows import RecordRow
from remanent.store.work import Claim, Queue

if TYPE_CHECKING:
    from remanent.curate.endpoint import Endpoint

LEASE_SECONDS = 6.0
"""A run renews its claim while it waits for a model, so one that has died is soon taken over."""
AGENT_LEASE = times.HOUR // 6
_PAGE = 1000
_RUN = "a run"


class Run:
    def __init__(self, call: Call, answerer: Answerer | None = None, *, gate: bool = True) -> None:
        settings = call.engine.settings
        self._call = call
        self._gate = gate
        self.holder = f"agent {call.caller.name}"
        self._rehearsal: Writer | None = None
        self.answerer = answerer or settings.answerer or ("endpoint" if settings.llm_url else "rules")
        self.endpoint: Endpoint | None = None
        if self.answerer == "endpoint":
            from remanent.curate import endpoint

            self.endpoint = endpoint.Endpoint(settings, call.engine.supervisor.sleep)
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self.errors: list[str] = []
        self.added: list[str] = []

    @contextmanager
    def rehearsing(self) -> Iterator[None]:
        """Everything in the block is one transaction that is rolled back. No endpoint is called."""
        self.endpoint = None
        with self._call.write(dry_run=True) as self._rehearsal:
            yield

    @contextmanager
    def writer(self, space: str) -> Iterator[Writer]:
        self._call.caller.require("write", space)
        call = replace(
            self._call, caller=curator(space), principal=self._call.caller
        )  # which also refuses once the store has been closed
        rehearsal = self._rehearsal
        opened: AbstractContextManager[Writer] = (
            nullcontext(Writer(rehearsal.tx, call.caller, rehearsal.changes)) if rehearsal else call.write()
        )
        with opened as w:
            w.enter(space)
            yield w

    def spaces(self, named: Sequence[str] | None) -> list[str]:
        """Those that hold records, among the named ones and their descendants."""
        with self._call.read() as r:
            where = selection.in_spaces(r.tx, r.caller.scope(named, "write"))
            return r.tx.column(f"SELECT r.space FROM totals r WHERE {where.sql} ORDER BY r.space", where.params)

    def consolidate(self, space: str) -> None:
        self.receive(space)
        self._chore(space, EPISODES)
        for stage in REASONED:
            self.reason(space, stage)
            self.receive(space)
        for chore in CHORES:
            self._chore(space, chore)
        with self.writer(space) as w:
            self.counts["sweep"] += structure.sweep(w, space)
        self.tally(space)

    def receive(self, space: str) -> None:
        """Offer each new record to every stage. The gate judges turns here, once."""
        while True:
            with self.writer(space) as w:
                queue = Queue(w.tx, space)
                rows = RecordRow.select(
                    w.tx,
                    f"r.chain = ? AND r.space = ? AND r.n > ? ORDER BY r.n LIMIT {_PAGE}",
                    [w.tx.chain(space), space, queue.cursor()],
                )
                if not rows:
                    return
                for stage in (*REASONED[1:], EPISODES, *CHORES):
                    queue.put(stage.name, list(filter(stage.takes, rows)), w.now)
                self.counts[FACTS.name]["gated"] += self.offer(w, list(filter(FACTS.takes, rows)), gate=self._gate)
                queue.advance(rows[-1].n)

    def offer(self, w: Writer, turns: list[RecordRow], *, gate: bool) -> int:
        """Queue one space's turns for the facts stage. Returns how many the gate dropped."""
        by_reason = defaultdict(list)
        for turn in turns:
            by_reason[why_unimportant(turn.text) if gate else None].append(turn)
        for reason, rows in by_reason.items():
            Queue(w.tx, rows[0].space).put(FACTS.name, rows, w.now, "gated_out" if reason else "received", reason)
        return len(turns) - len(by_reason[None])

    def reason(self, space: str, stage: Stage) -> None:
        """Answer a stage's tasks in order, until one fails or nobody here can answer."""
        rules = stage.rules if self.answerer == "rules" else None
        deadline = time.monotonic() + LEASE_SECONDS + 1
        while True:
            counts: Counter[str] = Counter()
            with self.writer(space) as w:
                held = holder_of(w, space, stage)
                task = None if held else next_task(w, space, stage, by_rules=bool(rules))
                if task and rules:
                    counts = task.complete(
                        w, [claim for turn in task.inputs for claim in rules(turn)], "rules", strict=False
                    )
                elif task and self.endpoint and not self.endpoint.spent:
                    Queue(w.tx, space).hold(
                        claim := task.claim(new_id(), _RUN, w.now + int(LEASE_SECONDS * times.SECOND))
                    )
                elif not (held and held.holder == _RUN and time.monotonic() < deadline and not self._rehearsal):
                    return
            if task is None:  # another run holds it, and may have died
                time.sleep(0.25)
            elif not rules and not self.ask(task, claim):
                return
            self._count(stage.name, counts)

    def ask(self, task: Task, claim: Claim) -> bool:
        """Put a claimed task to the endpoint, with one chance to correct its answer. False if it is still open."""
        from remanent.curate.endpoint import Stopped, TimedOut

        endpoint, shown = self.endpoint, task.shown(claim)
        if endpoint is None:
            return False
        messages = endpoint.converse(shown)
        try:
            with self._renewing(claim):
                try:
                    self.submit(claim, endpoint.ask(messages, shown.answer_schema), endpoint.method, strict=True)
                except BadAnswer as bad:
                    if isinstance(bad, TimedOut):
                        raise
                    messages.append(
                        {"role": "user", "content": f"That was not accepted: {bad}. Answer again, in full."}
                    )
                    self.submit(claim, endpoint.ask(messages, shown.answer_schema), endpoint.method, strict=False)
        except (BadAnswer, Stopped, Conflict) as error:
            self.fail(claim, error, release=True)
            self.endpoint = None if isinstance(error, Stopped) else endpoint
            return False
        return True

    def pose(self, task: Task) -> Shown | None:
        """Put a task that a caller asked for to the endpoint. Without one, it is theirs to answer, and is returned."""
        with self.writer(task.space) as w:
            Queue(w.tx, task.space).hold(claim := task.claim(new_id(), self.holder, w.now + AGENT_LEASE))
        if not self.endpoint:
            return task.shown(claim)
        self.ask(task, claim)
        return None

    def submit(self, claim: Claim, answer: object, method: str, *, strict: bool) -> None:
        with self.writer(claim.space) as w:
            if not work.release(w.tx, claim):
                raise Conflict("The task has been answered, or was taken over.", "Ask `consolidate_next` for another.")
            task = Task.of(w, claim)
            counts = task.complete(w, task.parse(answer), method, strict=strict)
        self.added += [row.id for row in w.changes.touched if isinstance(row, RecordRow) and row.created_at == w.now]
        self._count(claim.stage, counts)

    def fail(self, claim: Claim, error: Exception, *, release: bool) -> None:
        self.errors.append(f"{claim.stage} in {claim.space}: {error}")
        with self.writer(claim.space) as w:
            if isinstance(error, BadAnswer):
                self.counts[claim.stage]["refused"] += error.refused
                release = Queue(w.tx, claim.space).failed(claim.stage, claim.inputs) or release
            if release:
                work.release(w.tx, claim)

    def tally(self, space: str) -> None:
        with self.writer(space) as w:
            queue = Queue(w.tx, space)
            for name, waiting in (("waiting", queue.count("received")), ("set_aside", queue.count("set_aside"))):
                for stage in REASONED:
                    self.counts[stage.name][name] += waiting.get(stage.name, 0)

    def result(self) -> Consolidated:
        stages = {name: dict(+counts) for name, counts in self.counts.items()}
        pending, aside = (
            [name for name, counts in stages.items() if counts.get(key)] for key in ("waiting", "set_aside")
        )
        if aside:
            self._call.degraded.append(
                f"Tasks that kept failing were set aside in: {', '.join(aside)}. `retry` takes them up again."
            )
        if self.endpoint and self.endpoint.spent and pending:
            self._call.degraded.append("The cap on calls was reached. The next run goes on from here.")
        progressed = any(counts.get("tasks") for counts in stages.values())
        return Consolidated(
            status="ok" if not self.errors else "partial" if progressed else "failed",
            answerer=self.answerer,
            stages=stages,
            waiting=pending,
            errors=self.errors,
        )

    def _chore(self, space: str, chore: Chore) -> None:
        while True:
            with self.writer(space) as w:
                queue = Queue(w.tx, space)
                if not (
                    rows := queue.waiting(chore.name, chore.batch, before=w.now - chore.every if chore.every else 2**62)
                ):
                    return
                live = [row for row in rows if row.standing_at(w.now) == "live"]
                counts = chore.do(w, live) if live else Counter()
                queue.put(chore.name, rows, w.now, "done")
                queue.put(chore.name, live if chore.every else [], w.now)
            self._count(chore.name, counts + Counter(processed=len(rows)))

    def _count(self, stage: str, counts: Counter[str]) -> None:
        self.counts[stage] += counts
        if self._call.progress:
            self._call.progress(f"Consolidating: {stage}", self.counts[stage]["processed"], None)

    def _renewing(self, claim: Claim) -> AbstractContextManager[None]:
        engine = self._call.engine

        def renew() -> None:
            with engine.database.write() as tx:
                work.renew(tx, claim, times.now() + int(LEASE_SECONDS * times.SECOND))

        return engine.supervisor.running(Job("task_lease", renew, LEASE_SECONDS / 3, inherited=False))


def holder_of(w: Writer, space: str, stage: Stage) -> Claim | None:
    """A stage has one task out at a time in a space, so its records are read in order. An expired claim is dropped."""
    for claim in Queue(w.tx, space).claims():
        if claim.stage == stage.name and (claim.until > w.now or not work.release(w.tx, claim)):
            return claim
    return None
