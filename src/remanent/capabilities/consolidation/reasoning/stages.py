"""The stages that need reasoning: what each reads, what it asks, and how it stores an admitted claim."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from remanent.capabilities.consolidation import atoms, personas, statements, work_queue
from remanent.capabilities.consolidation.comparing import Comparer
from remanent.capabilities.consolidation.derived_records import derive
from remanent.capabilities.consolidation.reasoning import answers
from remanent.capabilities.consolidation.reasoning.grounding import Grounds, Refused
from remanent.core.provenance import linking, transitions
from remanent.core.writing.writer import Writer
from remanent.model.callers import RECALLED, SPEECH
from remanent.model.ids import cause_id
from remanent.model.kinds import TURN
from remanent.patterns import regex
from remanent.search.text.terms import content_terms
from remanent.store import graph
from remanent.store.rows import RecordRow

KNOWLEDGE = ("fact", "observation", "event", "decision", "preference", "constraint", "lesson", "note", "claim")

_NAME = regex(r"\b(?!(?:The|An?|My|Our|We|It|User|No|Never|Always|Also|Just)\b)[A-Z]\w+(?: [A-Z]\w+)*")
_CAUSAL = regex(r"\b(?:because|caus\w+|due to|led to|result\w*|after|so that|broke|fail\w*|crash\w*)\b", re.I)
_DECISIVE_CONFIDENCE = 0.9
"""The confidence that an assessment needs to change the state of a hypothesis."""


@dataclass(frozen=True)
class Admitted:
    """What a stage needs to store a claim that has passed the admission gate."""

    w: Writer
    grounds: Grounds
    offered: Mapping[str, RecordRow]
    method: str
    counts: Counter[str]
    comparer: Comparer | None
    """Prepared for the claims of the stage `facts`."""

    def derive(self, kind: str, text: str, data: dict[str, Any], **columns: Any) -> RecordRow | None:
        sources = self.grounds.sources
        data = data | {"label": "inferred", "method": self.method, "evidence": self.grounds.quotes}
        confidence = min(0.7, *(source.confidence_at(self.w.now) for source in sources))
        row = derive(self.w, kind, text, sources, data, confidence=confidence, **columns)
        self.counts["added"] += bool(row)
        return row

    def subject(self, id: str, kind: str) -> RecordRow:
        if self.offered[id].kind != kind:
            raise Refused(f"`about` must name a {kind}")
        if all(source.id == id or source.kind in (kind, "assessment") for source in self.grounds.sources):
            raise Refused(f"it needs evidence other than a {kind} or an earlier assessment")
        return self.offered[id]


@dataclass(frozen=True)
class Stage:
    name: str
    instructions: str
    claim: type[answers.Claim]
    store: Callable[[Any, Admitted], None] | None
    reads: tuple[str, ...] = ()
    """The kinds of record that the stage takes as evidence."""
    subject: str | None = None
    """The kind of record that the stage assesses. If no such record is open, the stage has no task."""
    open_states: tuple[str | None, ...] = (None,)
    least: int = 1
    """The fewest records of the kinds in `reads` that a task needs."""
    claims: range | None = None
    """How many claims an answer must have, if the stage restricts that."""
    store_all: Callable[[Writer, Sequence[tuple[answers.Claim, Grounds]], Sequence[RecordRow], str], None] | None = None
    """Stores a whole answer at once, in place of `store`. It is called only if every claim is admitted."""

    may_judge: Callable[[RecordRow, Sequence[RecordRow]], bool] = lambda row, others: True
    """Whether a statement, among others, gives the stage anything to judge."""

    @property
    def queue(self) -> str:
        """The queue of what waits for a model. The classifier has a queue of its own for `facts`."""
        return work_queue.REREADING if self is FACTS else self.name

    def takes(self, row: RecordRow) -> bool:
        """Return whether the stage reads this record. That depends on origin, privacy and kind, never on the text."""
        allowed = row.origin in (SPEECH if row.kind == TURN else RECALLED)
        return allowed and not row.private and (row.kind in self.reads or row.kind == self.subject)


def _has_a_like(row: RecordRow, others: Sequence[RecordRow]) -> bool:
    ours = set(content_terms(row.text))
    rest = (set(content_terms(other.text)) for other in others if other.id != row.id and other.kind != "relation")
    return row.kind != "relation" and any(len(ours & theirs) >= max(2, len(ours | theirs) / 3) for theirs in rest)


def _fact(claim: answers.FactClaim, admitted: Admitted) -> None:
    statements.store(
        admitted.w,
        cast(Comparer, admitted.comparer),
        claim,
        admitted.grounds,
        admitted.method,
        admitted.counts,
        [admitted.offered[id] for id in claim.replaces],
    )


def _relationship(claim: answers.RelationClaim, admitted: Admitted) -> None:
    admitted.derive(
        "relation", claim.text, {"subject": claim.subject, "predicate": claim.predicate, "object": claim.object}
    )


def _cause(claim: answers.CauseClaim, admitted: Admitted) -> None:
    if claim.cause == claim.effect or not {claim.cause, claim.effect} <= {
        source.id for source in admitted.grounds.sources
    }:
        raise Refused("it must quote both the cause and the effect, which must differ")
    data = {"subject": claim.cause, "predicate": "causes", "object": claim.effect}
    if admitted.derive("relation", claim.text, data, id=cause_id(claim.cause, claim.effect)):
        linking.connect(admitted.w, admitted.offered[claim.cause], "causes", admitted.offered[claim.effect])


def _assess(claim: answers.Verdict, admitted: Admitted, subject: RecordRow) -> RecordRow | None:
    data = claim.model_dump(exclude={"text", "evidence"}) | {"about": subject.line}
    if row := admitted.derive("assessment", claim.text, data):
        linking.connect(admitted.w, row, "cites", subject)
    return row


def _goal(claim: answers.GoalClaim, admitted: Admitted) -> None:
    _assess(claim, admitted, admitted.subject(claim.about, "goal"))


def _hypothesis(claim: answers.HypothesisClaim, admitted: Admitted) -> None:
    subject = admitted.subject(claim.about, "hypothesis")
    is_decisive = claim.confidence >= _DECISIVE_CONFIDENCE
    if is_decisive and claim.verdict == "contradicts" and not claim.assumption:
        raise Refused("a rejection must name the `assumption` at fault")
    steps = {("supports", "proposed"): "testing", ("supports", "testing"): "confirmed"}
    steps |= {("contradicts", state): "rejected" for state in ("proposed", "testing")}
    to = steps.get((claim.verdict, subject.state or "")) if is_decisive else None
    # Evidence that started the testing cannot also end it, and one answer moves a hypothesis by at most one state.
    used = {link.target for link in admitted.w.links_from([subject.id], ["cites"])}
    fresh = [source for source in admitted.grounds.sources if source.id not in used and source.kind in KNOWLEDGE]
    if (
        _assess(claim, admitted, subject)
        and to
        and fresh
        and (current := admitted.w.reread(subject)).state == subject.state
    ):
        reason = claim.text + (f" At fault: {claim.assumption}" if to == "rejected" else "")
        transitions.move(admitted.w, current, to, reason, fresh)
        admitted.counts[to] += 1


def _failure(claim: answers.Verdict, admitted: Admitted) -> None:
    failure = admitted.offered[claim.about]
    if failure.kind != "failure" or failure not in admitted.grounds.sources:
        raise Refused("`about` must name a failure, and that must be quoted")
    _pattern(claim, admitted, {"type": "repeated failure", "lesson": failure.fields.get("lesson")})


def _pattern(claim: answers.Claim, admitted: Admitted, data: dict[str, Any] | None = None) -> None:
    """Store a pattern if two of its sources are independent.

    Records that rest on the same original, such as a fact and a record derived from it, count as one source.
    """
    roots = [graph.roots(admitted.w.tx, source.id) for source in admitted.grounds.sources]
    if not any(a.isdisjoint(b) for a in roots for b in roots):
        raise Refused("it needs two sources that do not rest on the same words")
    admitted.derive("pattern", claim.text, data or {})


def _comparison(claim: answers.ComparisonClaim, admitted: Admitted) -> None:
    if len(admitted.grounds.sources) != 2:
        raise Refused("it must quote both records")
    earlier, later = sorted(admitted.grounds.sources, key=lambda row: (row.at, row.n))
    verdict = claim.verdict
    if verdict in ("replacement", "contradiction"):
        admitted.counts[done := statements.settle(admitted.w, earlier, later, verdict, admitted.method)] += 1
        verdict = "replacement" if done == "superseded" else "contradiction"
    admitted.counts[f"verdict_{verdict}"] += 1


FACTS = Stage(
    "facts",
    "Extract the lasting facts: what someone would want known in a later conversation. That is the user's standing"
    " rules (constraint; often typed as a correction), preferences, facts, decisions, lessons (a cause, fix or dead"
    " end) and work put off (todo). Most turns have none: skip one-off orders, progress reports, questions, general"
    " advice and pasted text. Write each as one short sentence that stands alone, and quote the turn that says it; for"
    " a terse assent, the offer too. In `replaces`, name each context record, or turn of an earlier claim, that it"
    " makes out of date. Kind done only closes the todos that it replaces. Optional: `entity`, `property`, `value`;"
    " `exclusive` if it has one value at a time; `change` if said to change. A turn with no `origin` is the user's."
    " From one marked `guess` a program has kept sentences: list its id in `drops` to discard those you do not claim.",
    answers.FactClaim,
    _fact,
    (TURN,),
)
COMPARISON = Stage(
    "comparison",
    "Give one claim that quotes both records. Its verdict: same; replacement, if the later says that things have"
    " changed; contradiction, if both cannot be true; or compatible.",
    answers.ComparisonClaim,
    _comparison,
    claims=range(1, 2),
)
ATOMS = Stage(
    "atoms",
    "Rewrite all that the input says as short claims. Each must make sense by itself, with names in place of pronouns.",
    answers.Claim,
    None,
    claims=range(2, 101),
    store_all=atoms.store_claims,
)
PERSONA = Stage(
    "persona",
    "Write a profile of the entity in the context from the inputs, a sentence to a claim, the most telling first.",
    answers.Claim,
    None,
    claims=range(1, 101),
    store_all=personas.store_claims,
)
REASONED = (
    FACTS,
    Stage(
        "relationships",
        "State each relationship between two named things in an input, as `subject`, `predicate` and `object`.",
        answers.RelationClaim,
        _relationship,
        KNOWLEDGE,
        may_judge=lambda row, others: len(_NAME.findall(row.text)) > 1,
    ),
    Stage(
        "causes",
        "Where one record directly caused another, give their ids as `cause` and `effect`, and quote both.",
        answers.CauseClaim,
        _cause,
        KNOWLEDGE,
        least=2,
        may_judge=lambda row, others: bool(_CAUSAL.search(row.text)),
    ),
    Stage(
        "goals",
        "For each goal that the other records bear on, give a `verdict`, and quote them. `about` is the goal's id. Do"
        " not repeat an earlier assessment.",
        answers.GoalClaim,
        _goal,
        KNOWLEDGE,
        "goal",
        ("active",),
    ),
    Stage(
        "failures",
        "Say where a recorded failure is happening again. `about` is its id. Quote it, and the record that repeats it.",
        answers.Verdict,
        _failure,
        (*KNOWLEDGE, "failure"),
        "failure",
        least=2,
    ),
    Stage(
        "patterns",
        "State each regularity that at least two independent records show, and quote each of them.",
        answers.Claim,
        _pattern,
        (*KNOWLEDGE, "relation"),
        least=2,
        may_judge=_has_a_like,
    ),
    Stage(
        "hypotheses",
        "For each hypothesis that the other records bear on, give a `verdict` by its `plan` and a `confidence`, and"
        " quote them. `about` is its id. Where they contradict it, name the `assumption` at fault.",
        answers.HypothesisClaim,
        _hypothesis,
        KNOWLEDGE,
        "hypothesis",
        ("proposed", "testing"),
    ),
)
LATER = REASONED[1:]
"""These share their tasks."""
STAGES = {stage.name: stage for stage in (*REASONED, COMPARISON, ATOMS, PERSONA)}
