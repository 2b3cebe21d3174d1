"""Taking the next task from a space's queues. Waiting records that no longer need one are closed along the way."""

from collections.abc import Sequence

from remanent.capabilities.consolidation import rewording
from remanent.capabilities.consolidation.reasoning import context
from remanent.capabilities.consolidation.reasoning.stages import FACTS, LATER, Stage
from remanent.capabilities.consolidation.reasoning.tasks import INPUT_CHARACTERS, Task
from remanent.capabilities.consolidation.work_queue import MOST_ATTEMPTS, Queue
from remanent.core.provenance import aftermath
from remanent.core.writing.writer import Writer
from remanent.store.rows import RecordRow

_MOST_FOR_CLASSIFIER = 200
_CHARACTERS_FOR_EACH = 80
"""A task has at most one input for this many characters of its size."""


def for_classifier(w: Writer, space: str, most: int | None) -> Task | None:
    waiting = _waiting(w, space, FACTS, FACTS.name, most or _MOST_FOR_CLASSIFIER)
    return Task([FACTS], space, _fitting(waiting, 8 * INPUT_CHARACTERS), []) if waiting else None


def for_facts(w: Writer, space: str, size: int, most: int | None) -> Task | None:
    """`size` is in characters of input."""
    if not (waiting := _waiting(w, space, FACTS, FACTS.queue, most or size // _CHARACTERS_FOR_EACH)):
        return None
    inputs = _fitting(waiting, size)
    known = context.for_facts(w, inputs)
    return Task([FACTS], space, inputs, known, min(size, INPUT_CHARACTERS), rewording.with_picks(w, inputs))


def for_later_stages(w: Writer, space: str, size: int, most: int | None) -> Task | None:
    """Return one task for all the later stages that have something to judge."""
    queue, most = Queue(w.tx, space), most or size // _CHARACTERS_FOR_EACH
    while True:
        waiting = {stage.name: _waiting(w, space, stage, stage.name, most) for stage in LATER}
        rows = sorted({row.id: row for rows in waiting.values() for row in rows}.values(), key=lambda row: row.order)
        failing = [row for name, rows in waiting.items() for row in rows[:1] if _keeps_failing(queue, name, row)]
        inputs = failing[:1] or _fitting(rows[:most], size)
        chosen = {row.id for row in inputs}
        own = {name: [row for row in rows if row.id in chosen] for name, rows in waiting.items()}
        stages = [stage for stage in LATER if own[stage.name]]
        known = context.for_stages(w, space, stages, inputs) if stages else []
        kinds = [row.kind for row in (*inputs, *known)]
        unneeded = [stage for stage in stages if stage.subject and stage.subject not in kinds]
        # A stage with too few records to compare keeps waiting.
        ready = [s for s in stages if s not in unneeded and sum(kind in s.reads for kind in kinds) >= s.least]
        shown = [row for row in inputs if any(_is_worth_showing(row, stage, [*inputs, *known]) for stage in ready)]
        for stage in (*unneeded, *ready):
            idle = [row for row in own[stage.name] if stage in unneeded or row not in shown]
            queue.put(stage.name, idle, w.now, "done", "nothing to judge")
        if shown:
            # A cause or a pattern may involve an input that is not worth judging by itself.
            known = context.for_stages(w, space, ready, shown)
            return Task(ready, space, shown, known, min(size, INPUT_CHARACTERS))
        if not (unneeded or ready):
            return None


def _is_worth_showing(row: RecordRow, stage: Stage, others: Sequence[RecordRow]) -> bool:
    """A model has read the turn behind a statement already. What someone wrote on purpose, it has not."""
    return row.origin != "derived" or stage.may_judge(row, others)


def _keeps_failing(queue: Queue, name: str, row: RecordRow) -> bool:
    return queue.attempts(name, row.id) >= MOST_ATTEMPTS - 1


def _waiting(w: Writer, space: str, stage: Stage, name: str, most: int) -> list[RecordRow]:
    """Return the next records of a queue, or only the first if its tasks keep failing."""
    queue = Queue(w.tx, space)
    while waiting := queue.waiting(name, max(most, 1)):
        # A model's claim is checked against the corrected words themselves. The classifier skips the whole turn.
        corrections = aftermath.of(w, waiting).corrections if name == FACTS.name else {}
        reasons = [(row, _why_unwanted(w, stage, row, bool(corrections.get(row.id)))) for row in waiting]
        for row, reason in (pair for pair in reasons if pair[1]):
            queue.put(name, [row], w.now, "gated_out", reason)
        if not any(reason for _, reason in reasons):
            return waiting[:1] if _keeps_failing(queue, name, waiting[0]) else waiting
    return []


def _why_unwanted(w: Writer, stage: Stage, row: RecordRow, is_corrected: bool) -> str | None:
    if row.standing_at(w.now) != "live" or not stage.takes(row):
        return "no longer live"
    if is_corrected:
        return "what was drawn from it has been corrected"
    return "no longer open" if row.kind == stage.subject and row.state not in stage.open_states else None


def _fitting(rows: Sequence[RecordRow], room: int) -> list[RecordRow]:
    """The first is always taken."""
    return [row for place, row in enumerate(rows) if (room := room - len(row.text)) >= 0 or not place]
