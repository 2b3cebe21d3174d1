"""Running the classifiers for one run of consolidation: first the models, and then one short write transaction."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property

from remanent.capabilities.consolidation import statements, work_queue
from remanent.capabilities.consolidation.comparing import HISTORY, Comparer
from remanent.capabilities.consolidation.lasting.classifiers import Classifiers
from remanent.capabilities.consolidation.lasting.picking import MOST_SENTENCES, Picker, Picks
from remanent.capabilities.consolidation.reasoning.stages import FACTS
from remanent.capabilities.consolidation.reasoning.tasks import Answer, Task
from remanent.core.call import Call
from remanent.core.reader import Reader
from remanent.core.writing.writer import Writer
from remanent.errors import ModelUnavailable
from remanent.search.embedding.models import Model
from remanent.store import conditions
from remanent.store.rows import RecordRow

Writing = Callable[[str], AbstractContextManager[Writer]]
"""Opens a write transaction in a space."""


class Distiller:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._dry_run: dict[str, Comparer] | None = None
        """By space. No search sees what a dry run has written, so its comparers last for the whole run."""

    @cached_property
    def classifiers(self) -> Classifiers:
        engine = self._call.engine
        try:
            found = Classifiers(model := engine.loader.get(engine.download_wait))
            why = "" if found.model else f"Its weights are for the default embedding model, not {model.name}."
        except ModelUnavailable as error:
            found, why = Classifiers(None), str(error)
        self._call.degraded += [f"The classifier read words alone, and so picks and compares less well. {why}"] * bool(
            why
        )
        return found

    @property
    def model(self) -> Model | None:
        """The embedding model, whether or not the classifiers can use it."""
        return self.classifiers.model or self._call.engine.loader.loaded

    @cached_property
    def _dry_run_picker(self) -> Picker:
        return Picker(self.classifiers)

    def prepare_dry_run(self, spaces: Sequence[str]) -> None:
        """A dry run is one write transaction, so read and embed its turns before that starts."""
        self._dry_run = {}
        for space in spaces:
            with self._call.read() as r:
                queue = work_queue.Queue(r.tx, space)
                turns = queue.waiting(FACTS.name, 2**31) + list(filter(FACTS.takes, queue.unoffered(2**31)))
                before = _two_turns_before(r, turns)
            if turns:
                self._dry_run_picker.pick(turns, before)

    def embed_waiting(self, space: str) -> None:
        """Give a space's records their vectors, which a brief needs and does not compute."""
        if self._dry_run is None and (model := self.model):
            with self._call.read() as r:
                where = conditions.in_spaces(r.tx, [space]).also("r.space = ?", space)
            try:
                self._call.engine.indexer.drain(model, where)
            except ModelUnavailable as error:
                self._call.degraded.append(f"Some records still wait for their vectors. {error}")

    def comparer(self, space: str, texts: Sequence[str], picker: Picker | None = None) -> Comparer:
        comparer = Comparer(self._call, self.classifiers, space)
        if self._dry_run is not None:
            comparer = self._dry_run.setdefault(space, comparer)
        comparer.prepare(texts, picker.vectors if picker else {}, may_write=self._dry_run is None)
        return comparer

    def answer(self, task: Task, writing: Writing) -> Counter[str]:
        """Pick and store the lasting statements of a task's turns."""
        with self._call.read() as r:
            before = _two_turns_before(r, task.inputs)
        picker = Picker(self.classifiers) if self._dry_run is None else self._dry_run_picker
        picked = picker.pick(task.inputs, before)
        texts = [text for picks in picked.values() for text in (*(c.text for c in picks.claims), *picks.mentions)]
        comparer = self.comparer(task.space, texts, picker)
        with writing(task.space) as w:
            turns = _still_waiting(w, FACTS.name, task.inputs)
            context = [row for row in w.rows([row.id for row in before.values()]) if row.standing == "live"]
            cited = {row.id for row in (*turns, *context)}
            claims = [c for turn in turns for c in picked[turn.id].claims if all(q.id in cited for q in c.evidence)]
            answer = Answer([(number, FACTS, claim) for number, claim in enumerate(claims, 1)])
            counts = replace(task, inputs=turns, context=context).complete(w, answer, "rules", comparer)[FACTS.name]
            for turn in turns:
                self._follow_mentions(w, comparer, turn, picked[turn.id], counts)
        return counts

    def place(self, rows: Sequence[RecordRow], writing: Writing) -> Counter[str]:
        """Link records of one space to the others on their subjects."""
        comparer = self.comparer(rows[0].space, [row.text for row in rows])
        counts = Counter(processed=len(rows))
        with writing(rows[0].space) as w:
            for row in _still_waiting(w, HISTORY, rows):
                if (row := w.reread(row)).standing_at(w.now) == "live":
                    statements.place(w, comparer, row, counts)
            work_queue.Queue(w.tx, rows[0].space).put(HISTORY, w.rows([row.id for row in rows]), w.now, "done")
        return counts

    def _follow_mentions(
        self, w: Writer, comparer: Comparer, turn: RecordRow, picks: Picks, counts: Counter[str]
    ) -> None:
        for sentence in picks.mentions:
            statements.note_mention(w, comparer, turn, sentence, counts)
        if picks.is_cut:
            self._call.degraded.append(f"Only the first {MOST_SENTENCES:,} sentences of {turn.id} were read.")


def is_reply(r: Reader, turn: RecordRow) -> bool:
    """Return whether a turn is the user's answer to the assistant, in which even a bare "2" may decide something."""
    return turn.origin == "user" and any(row.role == "assistant" for row in _turns_before(r, [turn]).values())


def _two_turns_before(r: Reader, turns: Sequence[RecordRow]) -> dict[str, RecordRow]:
    before = _turns_before(r, turns)
    return before | _turns_before(r, list(before.values()))


def _turns_before(r: Reader, turns: Sequence[RecordRow]) -> dict[str, RecordRow]:
    """Return, by each turn's id, the live turn just before it in its session."""
    slots = {turn.slot - 1: turn for turn in turns if turn.slot is not None}
    found = RecordRow.select(r.tx, "r.slot IN ? AND r.standing = 'live' AND r.private = 0", [list(slots)])
    return {slots[row.slot].id: row for row in found if row.slot is not None and row.space == slots[row.slot].space}


def _still_waiting(w: Writer, stage: str, rows: Sequence[RecordRow]) -> list[RecordRow]:
    """Another run may have taken some, and someone may have forgotten or erased others, while the models ran."""
    waiting = [row.id for row in work_queue.Queue(w.tx, rows[0].space).among(stage, rows)]
    return sorted((row for row in w.rows(waiting) if row.standing == "live"), key=lambda row: row.order)
