"""The part of a run that a language model does: leasing tasks to an endpoint or an agent, and storing their answers."""

import time
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from remanent.background.supervisor import Job
from remanent.capabilities.consolidation import work_queue
from remanent.capabilities.consolidation.pipeline import MODELS_QUEUES, Pipeline
from remanent.capabilities.consolidation.reasoning import batching
from remanent.capabilities.consolidation.reasoning.stages import FACTS, REASONED
from remanent.capabilities.consolidation.reasoning.tasks import INPUT_CHARACTERS, BadAnswer, Task, stages_of
from remanent.capabilities.consolidation.results import TaskView
from remanent.capabilities.consolidation.work_queue import REREADING, Lease, Queue
from remanent.core.writing.writer import Writer
from remanent.errors import (
    Conflict,
)
from remanent.model import times
from remanent.model.ids import new_id
from remanent.store.rows import RecordRow

if TYPE_CHECKING:
    from remanent.capabilities.consolidation.asking import Asker

LEASE_SECONDS = 6.0
"""How long a run's claim on a task lasts.

The run renews it while waiting for a model, so it can be short, and a dead run's task is soon taken over.
"""
AGENT_LEASE = times.HOUR // 6
_AGENTS_TASK, _SMALLEST_TASK = 2 * INPUT_CHARACTERS, 1000
"""In characters of input. An endpoint's starts at `INPUT_CHARACTERS`, and halves if that is too long for it."""
_RUN = "a run"
"""The holder of a claim that a run, and not an agent, has taken."""


class Run(Pipeline):
    def reason(self, space: str, *, later_stages: bool = True) -> None:
        """Put a space's tasks to the endpoint in order, until one fails or the space has had its share of the calls."""
        deadline = time.monotonic() + LEASE_SECONDS + 1
        left = self.asker.calls_left if self.asker else 0
        floor = left - max(self._call.engine.settings.llm_calls // max(len(self._round), 1), 1)
        while (asker := self.asker) and not asker.cap:
            if asker.calls_left <= floor:
                self._unfinished.append(space)
                return
            self._prepare(space)
            with self._isolating_failures(space, REREADING) as batch:
                with self.writer(space) as w:
                    held = active_lease(w, space)
                    size = max(INPUT_CHARACTERS >> asker.endpoint.learned.halvings, _SMALLEST_TASK)
                    if task := None if held else self._next_task(w, space, size, later_stages=later_stages):
                        lease = task.lease(new_id(), _RUN, w.now + int(LEASE_SECONDS * times.SECOND))
                        Queue(w.tx, space).hold(lease)
                        batch += task.inputs * (task.stage is FACTS)
                    elif not (held and held.holder == _RUN and time.monotonic() < deadline):
                        return
                if task is None:  # another run holds it, and may have died
                    time.sleep(0.25)
                elif not self._ask(asker, task, lease):
                    return

    def task_for_agent(self, space: str) -> TaskView | None:
        self._prepare(space)
        with self.writer(space) as w:
            if (lease := active_lease(w, space)) and lease.holder == self.holder:
                task = Task.of(w, lease)
                if any(Queue(w.tx, space).among(stage.queue, task.inputs) for stage in task.stages):
                    return task.shown(lease)
                work_queue.release(w.tx, lease)  # it was kept only for corrections
                lease = None
            if not lease and (new := self._next_task(w, space, _AGENTS_TASK)):
                Queue(w.tx, space).hold(lease := new.lease(new_id(), self.holder, w.now + AGENT_LEASE))
                return new.shown(lease)
        return None

    def _prepare(self, space: str) -> None:
        """Queue what is new, and embed it, since a task's context is found by its vectors."""
        self.receive(space)
        if model := self.distiller.model:
            with self._call.read() as r:
                where = r.where({"space": [space]})
            self._call.engine.indexer.drain(model, where)

    def _next_task(self, w: Writer, space: str, size: int, *, later_stages: bool = True) -> Task | None:
        most = self._batch_limits.get((space, REREADING))
        task = batching.for_facts(w, space, size, most)
        if task is None and later_stages and (task := batching.for_later_stages(w, space, size, most)) is None:
            self._lacking_context[space] |= set(MODELS_QUEUES)
        return task

    def _ask(self, asker: "Asker", task: Task, lease: Lease) -> bool:
        """Put a leased task to the endpoint, and return whether the run may go on in this space."""
        from remanent.capabilities.consolidation.reasoning.endpoint import Filtered, Overlong, Stopped

        self._served.add(task.space)
        try:
            with self._renewing(lease):
                submit = partial(self.submit, lease, method=asker.endpoint.method)
                refusals = asker.ask(task.shown(lease), task.schema(), submit)
            self.errors += [f"{lease.stage} in {lease.space}: {refusal}" for refusal in refusals]
            return True
        except (BadAnswer, Stopped, Conflict) as error:
            may_shrink = isinstance(error, Overlong) and task.stage in REASONED
            if may_shrink and self._shrink(asker, task, is_filtered=isinstance(error, Filtered)):
                return True
            self.fail(lease, error)
            self._may_call = not isinstance(error, Stopped)
            return False
        finally:
            with self.writer(lease.space) as w:
                work_queue.release(w.tx, lease)

    def _shrink(self, asker: "Asker", task: Task, *, is_filtered: bool) -> bool:
        """Make the next task smaller, and return whether it can be. A record that a filter refuses is left unread."""
        size = min(sum(len(row.text) for row in task.inputs), task.characters)
        if size > _SMALLEST_TASK and not is_filtered:
            asker.endpoint.learned.halvings = (INPUT_CHARACTERS // size).bit_length()
        elif len(task.inputs) > 1:
            self._batch_limits[task.space, REREADING] = len(task.inputs) // 2
        elif is_filtered:
            self._batch_limits.pop((task.space, REREADING), None)
            self._call.degraded.append(f"The endpoint's content filter refused {task.inputs[0].id}, so it is skipped.")
            with self.writer(task.space) as w:
                for stage in task.stages:
                    Queue(w.tx, task.space).put(stage.queue, task.inputs, w.now, "gated_out", "a filter refused it")
        else:  # the record may be the cause after all, so the others go first next time, at their usual size
            asker.endpoint.learned.halvings = 0
            with self.writer(task.space) as w:
                for stage in task.stages:
                    Queue(w.tx, task.space).put_last(stage.queue, task.inputs[0], w.now)
            return False
        return True

    def ask_or_return(self, task: Task) -> TaskView | None:
        """Send a task that a caller requested to the endpoint. With no endpoint, return it for the caller to answer."""
        with self.writer(task.space) as w:
            Queue(w.tx, task.space).hold(lease := task.lease(new_id(), self.holder, w.now + AGENT_LEASE))
        if not self.asker:
            return task.shown(lease)
        self._ask(self.asker, task, lease)
        return None

    def submit(self, lease: Lease, given: object, method: str) -> list[str]:
        """Store an answer, and return its refusals. If there are any, the lease stays, for a correction."""
        answer = Task(stages_of(lease), lease.space, [], []).parse(given)
        texts = [claim.text for _, _, claim in answer.claims]
        comparer = self.distiller.comparer(lease.space, texts) if lease.stage == FACTS.name else None
        with self.writer(lease.space) as w:
            if not work_queue.release(w.tx, lease):
                raise Conflict("The task has been answered, or was taken over.", "Ask `consolidate_next` for another.")
            counts = Task.of(w, lease).complete(w, answer, method, comparer)
            if answer.refusals:
                until = max(lease.until, w.now + int(LEASE_SECONDS * times.SECOND))
                Queue(w.tx, lease.space).hold(replace(lease, until=until))
        self._served.add(lease.space)
        self.added += [row.id for row in w.changes.touched if isinstance(row, RecordRow) and row.created_at == w.now]
        for stage, counted in counts.items():
            self._count(stage, counted)
        return answer.refusals

    def fail(self, lease: Lease, error: Exception) -> None:
        """Report a failed task. Only a bad answer counts against its records."""
        problems = error.problems if isinstance(error, BadAnswer) else [str(error)]
        self.errors += [f"{lease.stage} in {lease.space}: {problem}" for problem in problems]
        if isinstance(error, BadAnswer):
            self.counts[stages_of(lease)[0].name]["refused"] += error.refused
            with self.writer(lease.space) as w:
                if sum(Queue(w.tx, lease.space).failed(stage.queue, lease.inputs) for stage in stages_of(lease)):
                    work_queue.release(w.tx, lease)

    def _renewing(self, claim: Lease) -> AbstractContextManager[None]:
        engine = self._call.engine

        def renew() -> None:
            with engine.database.write() as tx:
                work_queue.renew(tx, claim, times.now() + int(LEASE_SECONDS * times.SECOND))

        return engine.supervisor.running(Job("task_lease", renew, LEASE_SECONDS / 3, inherited=False))


def active_lease(w: Writer, space: str) -> Lease | None:
    """Return the unexpired lease on a space's queues, if there is one. Release expired leases.

    A space has only one such task open at a time, so that its records are read in order.
    """
    for lease in Queue(w.tx, space).claims():
        if stages_of(lease)[0] in REASONED and (lease.until > w.now or not work_queue.release(w.tx, lease)):
            return lease
    return None
