"""Tasks: a batch of records, as a question that the classifier, an endpoint or an agent can answer."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from remanent.capabilities.consolidation import rewording, statements
from remanent.capabilities.consolidation.comparing import Comparer
from remanent.capabilities.consolidation.reasoning import context, grounding, presenting
from remanent.capabilities.consolidation.reasoning.answers import Claim
from remanent.capabilities.consolidation.reasoning.grounding import Grounds, Refused
from remanent.capabilities.consolidation.reasoning.stages import FACTS, PERSONA, REASONED, STAGES, Admitted, Stage
from remanent.capabilities.consolidation.results import TaskView
from remanent.capabilities.consolidation.work_queue import ERASED, Lease, Queue, statuses_of
from remanent.core.reader import Reader
from remanent.core.writing.writer import Writer
from remanent.model import times
from remanent.search.index.aliases import names_of
from remanent.search.text.terms import words
from remanent.store.rows import RecordRow

INPUT_CHARACTERS = 8000
"""The most that a model is shown of one record."""
_MOST_CLAIMS = 100


class BadAnswer(Exception):
    """An answer was rejected, and no part of it was stored."""

    def __init__(self, problems: list[str], refused: int = 0) -> None:
        super().__init__("; ".join(problems[:10]))
        self.problems, self.refused = problems, refused


@dataclass
class Answer:
    claims: list[tuple[int, Stage, Claim]]
    """Each with its number in the answer, and its stage."""
    refusals: list[str] = field(default_factory=list)
    drops: list[str] = field(default_factory=list)
    """The ids of the turns whose picks, unless a claim rewords them, do not last."""


@dataclass(frozen=True)
class Task:
    stages: Sequence[Stage]
    """Only the later stages come several to a task."""
    space: str
    inputs: list[RecordRow]
    context: list[RecordRow]
    characters: int = INPUT_CHARACTERS
    guesses: Sequence[str] = ()
    """The ids of the inputs from which the classifier has picked something."""

    @property
    def stage(self) -> Stage:
        return self.stages[0]

    @classmethod
    def of(cls, r: Reader, lease: Lease) -> "Task":
        """Rebuild a leased task from its records as they are now. One that is no longer live cannot be quoted."""
        inputs = [row for row in r.rows(lease.inputs) if row.standing == "live"]
        if lease.stage == FACTS.name:
            inputs = [row for row in inputs if statuses_of(r.tx, row.id).get(FACTS.name) != ("gated_out", ERASED)]
        known = [row for row in r.rows(lease.context) if not row.retracted]
        return cls(stages_of(lease), lease.space, inputs, known, guesses=rewording.with_picks(r, inputs))

    def lease(self, id: str, holder: str, until: int) -> Lease:
        inputs, known = ([row.id for row in rows] for rows in (self.inputs, self.context))
        return Lease(id, self.space, "+".join(stage.name for stage in self.stages), holder, until, inputs, known)

    def shown(self, lease: Lease) -> TaskView:
        inputs = presenting.views(self.inputs, self.characters)
        return TaskView(
            id=lease.id,
            stage=lease.stage,
            space=self.space,
            instructions=presenting.instructions(self.stages),
            inputs=[view | ({"guess": True} if view["id"] in self.guesses else {}) for view in inputs],
            context=list(presenting.views(self.context, context.CHARACTERS, from_the_end=True)),
            answer_schema=presenting.without_limits(self.schema()),
            expires_at=times.moment(lease.until),
        )

    def schema(self) -> dict[str, Any]:
        size = sum(len(row.text) for row in self.inputs)
        most = 3 + (len(self.inputs) // 2 + size // 150 if self.stage in REASONED else len(self.inputs) + size // 40)
        ids = [row.id for row in (*self.inputs, *self.context)]
        return presenting.schema(self.stages, ids, list(self.guesses), min(most, _MOST_CLAIMS))

    def parse(self, given: Any) -> Answer:
        """A claim that does not fit the schema is refused by itself."""
        listed, drops = (given.get("claims"), given.get("drops") or []) if isinstance(given, dict) else (None, [])
        if not (isinstance(listed, list) and isinstance(drops, list) and len(listed) <= _MOST_CLAIMS):
            raise BadAnswer([f"the answer must be an object whose `claims` are a list of at most {_MOST_CLAIMS}"])
        answer = Answer([], drops=list(map(str, drops)))
        for number, item in enumerate(listed, 1):
            given_fields = item.items() if isinstance(item, dict) else ()
            fields = {name: value for name, value in given_fields if value not in (None, "")}
            named = fields.pop("stage", None if self.stages[1:] else self.stage.name)
            if (stage := next((stage for stage in self.stages if stage.name == named), None)) is None:
                answer.refusals.append(f"claim {number} was refused: its `stage` is not one of the task's")
                continue
            others = {name for one in self.stages for name in one.claim.model_fields} - stage.claim.model_fields.keys()
            try:
                claim = stage.claim.model_validate({name: fields[name] for name in fields.keys() - others})
                answer.claims.append((number, stage, claim))
            except ValidationError as error:
                faults = (f"{'.'.join(map(str, one['loc']))[:80]}: {one['msg']}" for one in error.errors()[:3])
                answer.refusals.append(f"claim {number} was refused: {', '.join(faults)}")
        return answer

    def complete(self, w: Writer, answer: Answer, method: str, comparer: Comparer | None) -> dict[str, Counter[str]]:
        """Store the admitted claims, mark the inputs as read, and return each stage's counts.

        Refusals are added to the answer's. Raise `BadAnswer` if a model's claims are all refused, or if any is for an
        operation that stores its answer whole.
        """
        offered = {row.id: row for row in (*self.context, *self.inputs)}
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        counts[self.stage.name]["refused"] += len(answer.refusals)
        admitted: dict[int, tuple[Claim, Grounds]] = {}
        names = [] if method == "rules" else self._names()
        position = {row.id: place for place, row in enumerate(self.inputs)}
        in_order = sorted(answer.claims, key=lambda one: max(position.get(q.id, -1) for q in one[2].evidence))
        is_checked = self.stage is FACTS and method != "rules"
        idle = grounding.idle_claims([claim for _, _, claim in answer.claims]) if is_checked else []
        for number, stage, claim in in_order:
            try:
                if claim in idle:
                    raise Refused("like most of this answer's claims, it says nothing that lasts")
                grounds = grounding.admit(claim, offered, names)
                if any(source.standing != "live" for source in grounds.sources):
                    raise Refused("a record that it quotes is no longer live")
                if comparer and not statements.is_wanted(w, comparer, claim, grounds):
                    continue
                if stage.store:
                    stage.store(claim, Admitted(w, grounds, offered, method, counts[stage.name], comparer))
            except Refused as refusal:
                answer.refusals.append(f"claim {number} was refused: {refusal}")
                counts[stage.name]["refused"] += 1
                continue
            counts[stage.name]["admitted"] += 1
            admitted[number] = claim, grounds
        cited = {source.id for _, grounds in admitted.values() for source in grounds.sources}
        if answer.refusals and (self.stage not in REASONED or not (admitted or method == "rules")):
            raise BadAnswer(answer.refusals, len(answer.refusals))
        if self.stage not in REASONED:
            self._store_whole(w, [admitted[number] for number in sorted(admitted)], cited, method)
            counts[self.stage.name].update(tasks=1, processed=len(self.inputs))
            return counts
        # A turn whose claim was refused keeps its picks.
        kept = {quote.id for number, _, claim in answer.claims if number not in admitted for quote in claim.evidence}
        for pick in rewording.picks_of(w, [row for row in self.inputs if row.id in set(answer.drops) - kept]):
            if rewording.may_drop(pick, has_claims=bool(admitted) and not idle):
                rewording.retire(w, pick)
                counts[FACTS.name]["dropped"] += 1
        for stage in self.stages:
            read = self._mark_read(w, stage, cited, method, has_refusals=bool(answer.refusals))
            counts[stage.name].update(tasks=int(bool(read)), processed=read)
        return counts

    def _store_whole(self, w: Writer, admitted: list[tuple[Claim, Grounds]], cited: set[str], method: str) -> None:
        if (allowed := self.stage.claims) and len(admitted) not in allowed:
            raise BadAnswer(["give exactly one claim" if allowed[-1] == 1 else f"give at least {allowed[0]} claims"])
        known = [row for row in self.context if row.standing == "live"]
        if self.stage is PERSONA and not (known and cited <= {row.id for row in self.inputs}):
            raise BadAnswer(["quote only the inputs" if known else "the entity has changed; run `persona` again"])
        if self.stage.store_all:
            self.stage.store_all(w, admitted, known, method)

    def _mark_read(self, w: Writer, stage: Stage, cited: set[str], method: str, *, has_refusals: bool) -> int:
        """Return how many inputs were waiting. None is, when an answer corrects an earlier one."""
        queue, name = Queue(w.tx, self.space), stage.name if method == "rules" else stage.queue
        waiting = queue.among(name, self.inputs)
        if stage is not FACTS:
            queue.put(name, waiting, w.now, "done", f"by {method}")
            return len(waiting)
        queue.put(FACTS.name, [row for row in self.inputs if row.id in cited], w.now, "distilled", f"by {method}")
        barren = [row for row in waiting if row.id not in cited]
        if method != "rules":  # a turn whose pick stands has been distilled all the same
            picked = {turn.id for turn in w.sources([pick.id for pick in rewording.picks_of(w, barren)])}
            barren = [row for row in barren if row.id not in picked]
            queue.remove(name, self.inputs)
        queue.put(
            FACTS.name,
            barren,
            w.now,
            "gated_out",
            f"no fact {'admitted from' if has_refusals else 'found by'} {method}",
        )
        return len(waiting)

    def _names(self) -> list[str]:
        """A claim may call a thing by a name that stands elsewhere in the task, where its quote says only "she"."""
        if self.stage is PERSONA:
            return names_of(self.context[0]) if self.context else []
        rows = (*self.inputs, *self.context)
        found = (
            word for row in rows for word in words(row.text[:INPUT_CHARACTERS]) if word.isalpha() and not word.islower()
        )
        return [", ".join(dict.fromkeys([*found, *(str(row.fields.get("entity", "")) for row in rows)]))]


def stages_of(lease: Lease) -> list[Stage]:
    return [STAGES[name] for name in lease.stage.split("+")]
