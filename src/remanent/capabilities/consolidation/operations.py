"""The operations that turn conversations into knowledge backed by quotes."""

from contextlib import nullcontext
from itertools import chain, islice
from typing import Annotated, Any

from pydantic import BeforeValidator

from remanent.capabilities.consolidation import atoms, personas, statements, work_queue
from remanent.capabilities.consolidation.answering import Run
from remanent.capabilities.consolidation.capability import ConsolidationCapability
from remanent.capabilities.consolidation.pipeline import REFUSALS
from remanent.capabilities.consolidation.reasoning.stages import ATOMS, COMPARISON, FACTS, PERSONA
from remanent.capabilities.consolidation.reasoning.tasks import INPUT_CHARACTERS, BadAnswer, Task
from remanent.capabilities.consolidation.results import (
    AtomiseResult,
    CompareResult,
    ConsolidateResult,
    PersonaResult,
    ReplayResult,
    TaskResult,
)
from remanent.capabilities.consolidation.work_queue import Lease, Queue
from remanent.core import dispatch, entities
from remanent.core.operation import Operations, operation
from remanent.errors import (
    Conflict,
    Contended,
    EvidenceRequired,
    InvalidArgument,
    NotFound,
    SourceTooSmall,
    TooLarge,
    describe,
)
from remanent.model import times
from remanent.model.arguments import Answerer, Data, Name, Names, Space, Spaces, Time
from remanent.model.callers import RECALLED
from remanent.model.records import Record
from remanent.model.text import counted, parse_json, quoted
from remanent.store.rows import RecordRow

_DEFAULT_REPLAY_WINDOW = 7 * times.DAY
_SHOWN_REFUSALS = 10
_PROBE_SECONDS = 5.0
Answer = Annotated[
    Data, BeforeValidator(lambda value: parse_json(value, "The answer") if isinstance(value, str) else value)
]


class Consolidation(Operations, family="consolidation", capability=ConsolidationCapability):
    @operation("write", example={"dry_run": True}, by_space=True)
    def consolidate(
        self,
        *,
        space: Spaces | None = None,
        answerer: Answerer | None = None,
        gate: bool = True,
        retry: bool = False,
        dry_run: bool = False,
    ) -> ConsolidateResult:
        """Distil new turns into facts that quote their evidence, and run the other consolidation stages.

        A stage that needs judgement stays pending until an endpoint or an agent answers it.

        Args:
            space: Spaces, with their descendants. Each is consolidated separately.
            answerer: Who answers the tasks; agent leaves them all for `consolidate_next`. By default, as configured.
            gate: Skip turns that look like chatter.
            retry: Retry the tasks that were set aside after failing.
            dry_run: Only count. No endpoint is called.
        """
        call, run = self._call, Run(self._call, answerer, gate=gate)
        scope = call.caller.scope(space, "write")
        arguments: dict[str, Any] = {"answerer": answerer, "gate": gate, "retry": retry, "dry_run": dry_run}
        refusals: list[str] = []
        due = run.spaces(scope, retry=retry)
        first = list(islice(due, 2))
        first += due if dry_run else ()
        is_only_one = len(first) == 1 and first[0] in scope
        with run.rehearsing(first) if dry_run and first else nullcontext():
            for name in chain(first, due, run.unfinished()):
                space_arguments = Consolidation.consolidate.validate(arguments | {"space": [name]})
                try:
                    allowed = (
                        space_arguments
                        if dry_run
                        else dispatch.guard_one_space(call, Consolidation.consolidate, space_arguments, scope)
                    )
                    run.configure(allowed.get("answerer"), gate=allowed["gate"])
                    if retry:
                        with run.writer(name) as w:
                            Queue(w.tx, name).retry_set_aside(w.now)
                    run.consolidate(name)
                except Exception as error:
                    if is_only_one or dry_run or isinstance(error, Contended):
                        raise
                    self._report_failed_space(name, space_arguments, error, run, refusals)
        run.configure(answerer, gate=gate)
        more = len(refusals) - _SHOWN_REFUSALS
        call.degraded += refusals[:_SHOWN_REFUSALS] + [f"The same goes for {more:,} more spaces."] * (more > 0)
        return run.result(scope, refused=bool(refusals))

    def _report_failed_space(
        self, space: str, arguments: dict[str, Any], error: Exception, run: Run, refusals: list[str]
    ) -> None:
        """Record why one space failed, so that the run can go on. Raise if the whole store cannot be written."""
        with self._call.engine.database.write(wait=_PROBE_SECONDS):
            pass
        if isinstance(error, REFUSALS):
            why = dispatch.report_refusal(self._call, Consolidation.consolidate, arguments, error)
            refusals.append(f"{space!r} was not consolidated. {why}")
        else:
            run.errors.append(f"consolidation in {space}: {describe(error)}")

    @operation("write", example={})
    def consolidate_next(self, *, space: Spaces | None = None) -> TaskResult:
        """Get the next consolidation task, to answer with your own reasoning through `consolidate_submit`.

        The task is reserved for you for ten minutes. If none is returned, no work is waiting.

        Args:
            space: Spaces, with their descendants.
        """
        run = Run(self._call, "agent")
        for name in run.spaces(self._call.caller.scope(space, "write"), for_agent=True):
            task = run.task_for_agent(name)
            run.schedule(name)
            if task:
                return TaskResult(task=task)
        return TaskResult(task=None)

    @operation("write", example={"task": "TASK_ID", "answer": {"claims": []}})
    def consolidate_submit(self, task: Name, answer: Answer) -> ConsolidateResult:
        """Answer a task that another operation gave you. A refused claim costs only itself: send it again, corrected.

        Args:
            task: The task's id.
            answer: An object that fits the task's `answer_schema`.
        """
        run = Run(self._call, "agent")
        with self._call.read() as r:
            found = [
                c
                for c in Lease.select(r.tx, "id = ? AND holder = ?", [task, run.holder])
                if r.caller.may("write", c.space)
            ]
        if not found:
            raise NotFound(
                "You hold no such task. It may have been answered, or have expired.", "Call `consolidate_next`."
            )
        try:
            run.errors += run.submit(found[0], answer, run.holder)
        except BadAnswer as bad:
            run.fail(found[0], bad)
        run.receive(found[0].space)
        run.schedule(found[0].space)
        return run.result([found[0].space]).model_copy(update={"added": list(dict.fromkeys(run.added))})

    @operation("write", example={"since": "2026-01-01"})
    def replay(
        self,
        *,
        space: Spaces | None = None,
        ids: Names = (),
        since: Time | None = None,
        answerer: Answerer | None = None,
    ) -> ReplayResult:
        """Extract facts again from recent turns, or from named ones. Tool and service records are never read.

        Args:
            space: Spaces, with their descendants.
            ids: Turns to read, even if they look like chatter.
            since: Read turns from this time on; default a week ago.
            answerer: Who extracts the facts. By default, as configured.
        """
        if ids and since:
            raise InvalidArgument("Both `ids` and `since` were given.", "Give one of them.")
        run, result = Run(self._call, answerer), ReplayResult()
        method = "by " + (run.asker.endpoint.method if run.asker else run.answerer)
        queue = FACTS.name if run.answerer == "rules" else FACTS.queue
        turns = self._named_turns(ids, space, result) if ids else self._turns_since(space, since)
        for name in dict.fromkeys(turn.space for turn in turns):
            run.receive(name)
            with run.writer(name) as w:
                rows = w.rows([turn.id for turn in turns if turn.space == name])
                wanted = [
                    row
                    for row, record in zip(rows, w.records(rows, Record), strict=True)
                    if record.standing == "live"
                    and not record.corrections
                    and work_queue.statuses_of(w.tx, row.id).get(FACTS.name)
                    not in (("distilled", method), ("gated_out", work_queue.ERASED))
                ]
                result.skipped += len(rows) - len(wanted)
                result.gated += run.offer(w, wanted, gate=not ids, to_model=run.answerer != "rules")
            run.classify(name)
            run.reason(name, later_stages=False)
            run.schedule(name)
            with run.writer(name) as w:
                statuses = [work_queue.statuses_of(w.tx, row.id).get(queue, ("",))[0] for row in wanted]
            result.waiting += sum(status in ("received", "set_aside") for status in statuses)
            result.processed += len(wanted)
        result.processed -= result.gated + result.waiting
        result.errors = run.errors
        result.claims = {name: run.counts[FACTS.name][name] for name in ("admitted", "refused")}
        if result.refused_service:
            result.warnings.append(
                f"Refused {counted(result.refused_service, 'service or tool record')}: only speech is distilled."
            )
        if result.missing:
            result.warnings.append(f"{counted(result.missing, 'id')} named no record.")
        return result

    @operation("write", example={"id": "ID", "other": "OTHER_ID"})
    def compare(self, id: Name, other: Name) -> CompareResult:
        """Judge whether two records agree or conflict. A replacement supersedes, and a conflict opens a contradiction.

        If rules cannot decide and no endpoint is configured, the result is a task for `consolidate_submit`.

        Args:
            id: One record's id or ref.
            other: The other record's id or ref.
        """
        with self._call.read() as r:
            a, b = r.find(id), r.find(other)
        if a.id == b.id or a.space != b.space or any(row.private or row.origin not in RECALLED for row in (a, b)):
            raise InvalidArgument(
                "These cannot be compared.", "Name two records of one space that are not private, service or tool."
            )
        run = Run(self._call)
        comparer = run.distiller.comparer(a.space, [a.text, b.text])
        with run.writer(a.space) as w:
            a, b = sorted(map(w.reread, (a, b)), key=lambda row: (row.at, row.n))
            if a.standing != "live" or b.standing != "live":
                raise Conflict("One of them is no longer live.", "`get` with `head` gives its newest version.")
            if verdict := comparer.judge_two(a, b):
                if (
                    verdict in ("replacement", "contradiction")
                    and statements.settle(w, a, b, verdict, "rules") != "superseded"
                ):
                    verdict = "contradiction"
                return CompareResult(verdict=verdict)
        if task := run.ask_or_return(Task([COMPARISON], a.space, [a, b], [])):
            return CompareResult(verdict="undecided", task=task)
        verdicts = [
            name.removeprefix("verdict_") for name in run.counts[COMPARISON.name] if name.startswith("verdict_")
        ]
        return CompareResult(verdict=next(iter(verdicts), "undecided"), errors=run.errors)

    @operation("write", example={"id": "LONG_ID"}, family="learning")
    def atomise(self, id: Name, *, answerer: Answerer | None = None) -> AtomiseResult:
        """Split a long record into short claims that each stand alone, which recall then prefers.

        Either all the claims are stored, or none.

        Args:
            id: The record's id or ref.
            answerer: rules split by structure; an endpoint or agent rewrites the text. By default, as configured.
        """
        run = Run(self._call, answerer)
        with self._call.write() as w:
            source = w.find_to_change(id)
            if source.origin not in RECALLED:
                raise InvalidArgument(f"A record of origin {source.origin} is not split.", "`remember` what it shows.")
            if source.standing_at(w.now) != "live":
                raise Conflict(f"{source.id} is no longer live.", "`get` with `head` gives its newest version.")
            if existing := atoms.of(w, source):
                return AtomiseResult(atoms=w.records(existing, Record), changed=False)
            spans = atoms.split(source.text)
            if len(source.text) < atoms.SMALLEST_SOURCE or (run.answerer == "rules" and len(spans) < 2):
                raise SourceTooSmall(
                    f"{source.id} is too short to split, or is one statement.",
                    f"It takes {atoms.SMALLEST_SOURCE} characters, and more than one statement.",
                )
            if run.answerer == "rules":
                atoms.store(w, source, spans, "rules")
                return AtomiseResult(atoms=w.records(atoms.of(w, source), Record), changed=True)
        if len(source.text) > INPUT_CHARACTERS:
            raise TooLarge(f"A model is given at most {INPUT_CHARACTERS:,} characters.", "Use the answerer `rules`.")
        task = run.ask_or_return(Task([ATOMS], source.space, [source], []))
        with self._call.read() as r:
            made = r.records(atoms.of(r, source), Record)
        return AtomiseResult(atoms=made, changed=bool(made), task=task, errors=run.errors)

    @operation("write", example={"entity": "PostgreSQL"}, family="learning")
    def persona(self, entity: Name, *, space: Space | None = None, answerer: Answerer | None = None) -> PersonaResult:
        """Write a footnoted profile of what is known about a person or other entity, from reflections and facts.

        Each call adds a new version of the profile.

        Args:
            entity: Any of its names, or its id. A new name is registered. `user` is whoever speaks in the space.
            space: The entity's space.
            answerer: rules quote the sources; an endpoint or agent rewords them. By default, as configured.
        """
        run = Run(self._call, answerer)
        if is_user := entity.casefold() == personas.USER:
            run.receive(own := self._call.caller.target(space))
            run.classify(own)
        with self._call.write() as w:
            row = None if is_user else entities.named(w, entity, [space] if space else None)
            row = row or entities.register(w, entity, (), None, w.caller.target(space))[0]
            w.lock_space(row.space)
            if not (sources := personas.sources_for(w, row)):
                raise EvidenceRequired(
                    f"No sound reflection, fact or preference in {row.space!r} is about {quoted(entity)}.",
                    "Write some that name it, or `link` them to the entity.",
                )
            if run.answerer == "rules":
                return PersonaResult(record=w.record(personas.extract(w, row, sources)))
        task = run.ask_or_return(Task([PERSONA], row.space, sources, [row]))
        with self._call.read() as r:
            return PersonaResult(
                record=next(iter(r.records(r.rows(run.added), Record)), None), task=task, errors=run.errors
            )

    def _turns_since(self, space: Spaces | None, since: Time | None) -> list[RecordRow]:
        with self._call.read() as r:
            where = r.where(
                {"space": space, "kinds": FACTS.reads, "since": since or times.moment(r.now - _DEFAULT_REPLAY_WINDOW)},
                "write",
            )
            return list(filter(FACTS.takes, r.select(where)))

    def _named_turns(self, ids: Names, space: Spaces | None, result: ReplayResult) -> list[RecordRow]:
        """Return the turns that `ids` name, and count the other ids in `result`.

        Origin is checked here, before anything is queued or claimed.
        """
        turns = []
        with self._call.read() as r:
            for name in dict.fromkeys(ids):
                try:
                    row = r.find(name, space)
                except NotFound:
                    result.missing += 1
                    continue
                r.caller.require("write", row.space)
                if row.origin not in RECALLED:
                    result.refused_service += 1
                elif FACTS.takes(row):
                    turns.append(row)
                else:
                    result.skipped += 1
        return turns
