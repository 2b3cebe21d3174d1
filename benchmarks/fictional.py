"""A seeded fictional project, built through the public operations, with questions that are proved against its graph."""

import json
import random
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path

from benchmarks import project_words as words
from benchmarks.project_words import Aspect
from remanent import Memory
from remanent.capabilities.exchange import archive
from remanent.model import efforts, ids

_START = datetime(2025, 1, 6, tzinfo=UTC)
_ASPECTS_EACH = 4
_RECORDS = 500

Step = tuple[str, str, str]
"""A relation, its direction, and the kind of the one record that it leads to."""


@dataclass(frozen=True)
class Question:
    text: str
    answer: str
    evidence: list[str]
    """The records on the path from what the question names to what holds its answer."""

    @property
    def hops(self) -> int:
        return len(self.evidence) - 1


@dataclass
class Project:
    memory: Memory
    seed: int = 1
    questions: list[Question] = field(default_factory=list)

    def build(self, scale: int) -> None:
        """At `scale` times the size, filler makes up the rest."""
        self._random, self._clock = random.Random(self.seed), _START
        refs = {
            slug: self.memory.remember(f"Rebuild the {slug} systems", kind="effort", data={"slug": slug}).record.ref
            for slug in words.EFFORTS
        }
        _fill(self.memory, list(refs.values()), (scale - 1) * _RECORDS, random.Random(self.seed))
        for effort, components in words.EFFORTS.items():
            topics = [(c, aspect) for c in components for aspect in self._random.sample(words.ASPECTS, _ASPECTS_EACH)]
            decided = []
            for number, (component, aspect) in enumerate(topics, 1):
                decided.append(self._topic(effort, component, aspect))
                if number in (len(topics) // 2, len(topics) - 1):
                    summary = " ".join(self.memory.get(id).record.title + "." for id in decided)
                    self.memory.compact(effort, f"Settled so far. {summary}", derives_from=decided[-10:])

    def _topic(self, effort: str, component: str, aspect: Aspect) -> str:
        """A question, its answers over time and their evidence. Returns the decision that stands."""
        pick, memory = self._random, self.memory

        def write(kind: str, title: str, text: str, **more: object) -> str:
            self._clock += timedelta(hours=pick.randint(2, 30))
            return memory.remember(text, title=title, kind=kind, effort=effort, at=self._clock, **more).record.id

        def measure(port: str, figure: int) -> str:
            source = write("citation", f"{port} trial report", f"https://example.com/trials/{port.lower()}/{figure}")
            return write(
                "finding", *_measured(component, aspect.metric, figure), data={"kind": "measurement"}, cites=[source]
            )

        def decide(value: str, *sources: str, **more: object) -> str:
            return write("decision", *_decided(component, aspect.written, value), derives_from=sources, **more)

        first, turned_down, current, never = pick.sample(aspect.values, 4)
        (early_port, late_port), (early, late) = pick.sample(words.SOURCES, 2), pick.sample(range(110, 990), 2)
        question = write("issue", *_opened(component, aspect.written), data={"kind": "question"})
        before = measure(early_port, early)
        old, rival = decide(first, question, before), decide(turned_down, question)
        memory.transition(old, "accepted")
        after = measure(late_port, late)
        head = decide(current, question, after, supersedes=[old])
        memory.transition(head, "accepted")
        memory.transition(question, "resolved", evidence=[head])
        rule = write("constraint", *_ruled(component, aspect.rule), derives_from=[head])
        levels = {"likelihood": pick.choice(("low", "medium")), "severity": "high"}
        risk = write("risk", *_feared(component, aspect.risk), data=levels)
        memory.transition(risk, "mitigated", evidence=[head])
        if pick.random() < 0.3:
            flaw = f"The {early_port} figure for the {component} came from a misconfigured rig."
            write("finding", f"{early_port} rig was faulty", flaw, invalidates=[before])
        if pick.random() < 0.3:
            memory.forget(decide(never), reason="written against the wrong project")

        subject = f"for the {component}"
        basis, source, replaced = (
            ("derives_from", "out", "finding"),
            ("cites", "out", "citation"),
            ("supersedes", "out", "decision"),
        )
        choice = ("derives_from", "out", "decision")
        asked: list[tuple[str, object, str, list[Step]]] = [
            (f"What did we settle on as {aspect.asked}, {subject}?", current, head, []),
            (f"What number did we last get on {aspect.metric_asked}, {subject}?", late, after, []),
            (f"What did we have before the present choice of {aspect.asked}, {subject}?", first, head, [replaced]),
            (f"Which choice gave us the rule about {aspect.rule_asked}, {subject}?", current, rule, [choice]),
            (
                f"In which port was the test that led to the present pick of {aspect.asked}, {subject}?",
                late_port,
                head,
                [basis, source],
            ),
            (
                f"Our rule about {aspect.rule_asked}, {subject}, follows a choice that replaced another."
                " What number backed that other?",
                early,
                rule,
                [choice, replaced, basis],
            ),
            (
                f"We dealt with the danger of {aspect.risk_asked}, {subject}."
                " Where was the test for the choice that this displaced?",
                early_port,
                risk,
                [("mitigated_by", "out", "decision"), replaced, basis, source],
            ),
            (f"Which option did we turn down as {aspect.asked}, {subject}?", turned_down, rival, []),
        ]
        self.questions += [
            self._proved(text, str(answer), start, path) for text, answer, start, path in pick.sample(asked, 5)
        ]
        return head

    def _proved(self, text: str, answer: str, start: str, path: list[Step]) -> Question:
        """Each step must lead to exactly one record, and the last must hold the answer."""
        evidence = [start]
        for relation, direction, kind in path:
            hops = self.memory.graph(
                evidence[-1], relations=[relation], direction=direction, depth=1, history=True
            ).hops
            (reached,) = [hop.record.id for hop in hops if hop.record.kind == kind]
            evidence.append(reached)
        if answer not in self.memory.get(evidence[-1]).record.title:
            raise SystemExit(f"The graph does not answer {text!r} with {answer!r}.")
        return Question(text, answer, evidence)


def _opened(component: str, aspect: str) -> tuple[str, str]:
    return (
        f"Choose the {aspect} of the {component}",
        f"The {component} has no agreed {aspect}, and work depends on one.",
    )


def _decided(component: str, aspect: str, value: str) -> tuple[str, str]:
    return f"{component.capitalize()} {aspect}: {value}", f"Adopt {value} as the {aspect} of the {component}."


def _measured(component: str, metric: str, figure: int) -> tuple[str, str]:
    return (
        f"{component.capitalize()} trial gave {figure}",
        f"In the trial of the {component}, {metric} came to {figure}.",
    )


def _ruled(component: str, rule: str) -> tuple[str, str]:
    return rule, f"{rule} in the {component}. Reviewers reject changes that break this."


def _feared(component: str, risk: str) -> tuple[str, str]:
    return risk, f"{risk} in the {component} during the summer peak."


def _filler(pick: random.Random) -> Iterator[tuple[str, str, str, str | None, dict[str, str]]]:
    """The real sentences about other components; and three times in ten, other matters of the real components."""
    real = [component for components in words.EFFORTS.values() for component in components]
    others = [f"{a} {b}" for a, b in product(words.OTHER_OWNERS, words.OTHER_THINGS) if f"{a} {b}" not in real]
    while True:
        if pick.random() < 0.3:
            component, matter = pick.choice(real), pick.choice(words.OTHER_ASPECTS)
            aspect = Aspect(
                matter, "", words.OTHER_VALUES, f"comments on the {matter}", "",
                f"The {matter} must follow the handbook", "", f"The {matter} could drift", "",
            )  # fmt: skip
        else:
            component, aspect = pick.choice(others), pick.choice(words.ASPECTS)
        yield pick.choice(
            (
                ("issue", *_opened(component, aspect.written), "deferred", {"kind": "question"}),
                ("decision", *_decided(component, aspect.written, pick.choice(aspect.values)), "accepted", {}),
                (
                    "finding",
                    *_measured(component, aspect.metric, pick.randrange(110, 990)),
                    None,
                    {"kind": "measurement"},
                ),
                ("constraint", *_ruled(component, aspect.rule), None, {"kind": "soft"}),
                ("risk", *_feared(component, aspect.risk), "open", {"likelihood": "low", "severity": "low"}),
            )
        )


def _fill(memory: Memory, refs: list[str], count: int, pick: random.Random) -> None:
    """Unlinked records, spread over the same period, through `import`."""
    lines, space = [archive.header()], memory.spaces().default
    for number, (kind, title, text, state, data) in zip(range(count), _filler(pick), strict=False):
        id, at = ids.derived_id("filler", str(number)), (_START + timedelta(hours=pick.randrange(8000))).isoformat()
        record = {"type": "record", "id": id, "line": id, "space": space, "origin": "agent", "author": "filler"}
        record |= {"kind": kind, "title": title, "text": text, "state": state, "data": data, "standing": "live"}
        record |= {"effort": pick.choice(refs), "ref": efforts.name(kind, title, pick.randbytes(16))}
        lines.append(record | dict.fromkeys(("at", "created_at", "valid_from"), at))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "filler.jsonl")
        path.write_text("".join(json.dumps(line) + "\n" for line in (*lines, archive.footer(count))))
        if count and memory.import_(path).added != count:
            raise SystemExit("Some filler was not imported.")
