"""Consolidation's hooks into the core: writing, erasure, reading and background jobs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import cast

from remanent.background.supervisor import Job
from remanent.capabilities.consolidation import agenda, contradictions, personas, regrounding, work_queue
from remanent.capabilities.consolidation.lasting import picking
from remanent.capabilities.consolidation.reasoning.stages import FACTS
from remanent.capabilities.consolidation.repairs import REPAIRS
from remanent.capabilities.consolidation.results import ConsolidateResult
from remanent.core.capability import Capability
from remanent.core.erasure.copies import Erasure
from remanent.core.reader import Reader
from remanent.core.results.reading import EntityResult, GetResult, StageStatus
from remanent.core.writing.writer import Writer
from remanent.errors import RemanentError
from remanent.model import times
from remanent.model.callers import CONSOLIDATION, Role
from remanent.model.results import Result
from remanent.store.rows import RecordRow


class ConsolidationCapability(Capability):
    tables = ("agenda", "cursors", "work", "claims")
    kinds = ("episode", "assessment", "persona")
    repairs = REPAIRS

    def on_add(self, w: Writer, rows: Sequence[RecordRow]) -> None:
        agenda.add_new(w.tx, [(row.chain, row.space) for row in rows])

    def before_commit(self, w: Writer) -> None:
        contradictions.review(w, w.contradictions_of(w.changed_standing()))

    @contextmanager
    def committing(self, w: Writer) -> Iterator[None]:
        """Have what a program captures read soon after, as a hook does for itself: with no language model."""
        yield
        if w.call.operation == "capture" and not w.caller.is_hook:
            for space in {row.space for row in w.changes.added if isinstance(row, RecordRow)}:
                self.engine.follow_ups.add(replace(w.caller, is_hook=True), "consolidate", space)

    @contextmanager
    def erasing(self, w: Writer, erasure: Erasure) -> Iterator[None]:
        """Repair what an erasure breaks.

        Rewrite each erased fact that surviving turns still support. If one side of an open contradiction is erased,
        compare the other side with the next value in time.
        """
        rows = [] if erasure.from_peer else erasure.rows.values()
        plans = [] if erasure.from_peer else regrounding.plan(w, erasure)
        opened = [row for row in rows if (row.kind, row.state, row.standing) == ("contradiction", "open", "live")]
        conflicts = [w.rows([str(row.fields.get(side)) for side in ("old", "new")]) for row in opened]
        _requeue_surviving_turns(w, erasure)
        _close_turns_of_erased_statements(w, erasure)
        yield
        erasure.rewritten += regrounding.write(w, plans, erasure.rows)
        erasure.replaced |= {id for plan in plans for id in plan.old_ids}
        for sides in conflicts:
            contradictions.close_gap(w.acting_as(CONSOLIDATION), sides, erasure.rows)

    def on_erase(self, w: Writer, rows: Sequence[RecordRow]) -> None:
        work_queue.drop(w.tx, rows)

    def lasting_scores(self, said: Sequence[tuple[str, Role]]) -> list[float]:
        return [picking.lasting_score(text, "u" if role == "user" else "a") for text, role in said]

    def annotate(self, r: Reader, row: RecordRow, result: Result) -> None:
        if isinstance(result, GetResult):
            result.stages = {FACTS.name: StageStatus(status="received", reason=None)} if FACTS.takes(row) else {}
            statuses = work_queue.statuses_of(r.tx, row.id)
            # Where a model is expected, a turn has not been read until that has read it.
            if (for_model := statuses.pop(work_queue.REREADING, None)) and self.features()["consolidation"] != "rules":
                statuses[FACTS.name] = for_model
            for name, (status, reason) in statuses.items():
                result.stages[name] = StageStatus(status=status, reason=reason)
        elif isinstance(result, EntityResult) and (persona := personas.latest(r, row)) and persona.standing == "live":
            result.persona = r.record(persona)

    def features(self) -> dict[str, str]:
        settings = self.engine.settings
        default = f"endpoint, with {settings.llm_model}" if settings.llm_url else "rules"
        return {"consolidation": settings.answerer or default}

    def gauges(self, r: Reader) -> dict[str, float]:
        since = agenda.oldest_unread_turn(r.tx, FACTS.name)
        return {"oldest_unconsolidated_turn_seconds": max(r.now - (since or r.now), 0) / times.SECOND}

    def jobs(self, run: Callable[[str], Result], seconds: float) -> list[Job]:
        def consolidate() -> list[str]:
            result = cast(ConsolidateResult, run("consolidate"))
            if result.pending:
                return [f"It waits for approval as {result.pending}."]
            if result.errors:  # error details may quote a record, so only stage names reach the logs
                stages = ", ".join(dict.fromkeys(error.partition(":")[0] for error in result.errors[:5]))
                raise RemanentError(f"These stages failed: {stages}.", "`remanent consolidate --retry` shows why.")
            return result.degraded

        return [Job("consolidation", consolidate, seconds, awaited=False)]


def _requeue_surviving_turns(w: Writer, erasure: Erasure) -> None:
    """Queue the surviving turns of erased episodes, so that the next run groups them into new episodes.

    Erasing any one turn erases its whole episode.
    """
    episodes = [row.id for row in erasure.rows.values() if row.kind == "episode" and row.id not in erasure.asked]
    turns = w.rows(
        [link.target for link in w.links_from(episodes, ["derives_from"]) if link.target not in erasure.rows]
    )
    for turn in turns:
        work_queue.Queue(w.tx, turn.space).put("episodes", [turn], w.now)
    agenda.add_new(w.tx, [(turn.chain, turn.space) for turn in turns])


def _close_turns_of_erased_statements(w: Writer, erasure: Erasure) -> None:
    """Another answerer could word an erased statement otherwise, so its turns are never read again."""
    statements = [id for id in erasure.asked if "grounds" in erasure.rows[id].fields]
    for turn in w.sources(statements):
        if turn.id not in erasure.rows:
            work_queue.Queue(w.tx, turn.space).put(FACTS.name, [turn], w.now, "gated_out", work_queue.ERASED)
            work_queue.Queue(w.tx, turn.space).remove(work_queue.REREADING, [turn])
