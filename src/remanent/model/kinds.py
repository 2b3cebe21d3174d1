"""The kinds of record, each declared once: its fields, its states and what each transition requires."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from remanent.errors import EvidenceRequired, InvalidArgument, InvalidTransition
from remanent.model.text import quoted, suggest


@dataclass(frozen=True)
class Transition:
    source: str
    to: str
    needs_reason: bool = False
    needs_evidence: bool = False
    relation: str = "cites"
    """The relation that links the record to its evidence."""
    needs: tuple[str, str | None] | None = None
    """A kind and an optional state, which at least one of the evidence records must have."""


@dataclass(frozen=True)
class Kind:
    name: str
    about: str
    fields: Mapping[str, type | tuple[str, ...]] = field(default_factory=dict)
    """The keys of `data` that this kind defines, each with its type or choices. Callers may add other keys."""
    states: tuple[str, ...] = ()
    """A new record starts in the first state."""
    transitions: tuple[Transition, ...] = ()
    dead_states: tuple[str, ...] = ()
    """When a record enters one of these states, every record that rests on it becomes stale."""
    made_by: str = "remember"
    required: tuple[str, ...] = ()
    searched: tuple[str, ...] = ()
    """Fields that are searched and shown along with the text."""
    structural: bool = False
    """Derived records of this kind only organise others. `recall` and `brief` omit them unless the kind is named."""
    revisable: bool = True
    """If false, only the operation in `made_by` can write a new version."""
    confined: bool = False
    """A record of this kind may be readable only by callers who can read all of its sources."""
    shown: tuple[str, ...] = ()
    """Fields that appear in a card's heading."""
    unshown: tuple[str, ...] = ()
    """Internal fields, which are left out of the `data` that callers get."""
    prefix: str | None = None
    """The prefix of the record's file name. Only the kinds that make up an effort have one."""
    defaults: Mapping[str, str] = field(default_factory=dict)
    """Default values of fields, for a record that is part of an effort."""
    current: tuple[str | None, ...] = ()
    """The states in which a record is in its effort's live set."""

    optional: bool = False
    """Only a `Memory` with a capability that claims this kind may store it, or open a store that has it."""
    snapshot: bool = False
    """The record summarises its sources at one time. Any change to one makes it stale. Its links cannot change."""
    container: bool = False
    """Other records belong to this one.

    Retention and forgetting by filter both skip it, and revising its text does not reset its state.
    """
    addressed: bool = False
    """The record is for the principal in data.to, who may change its state.

    `recall` omits it unless its kind is named.
    """
    found_by_first_version: bool = False
    """Other records point to the first version, so erasure removes all versions or none."""
    guarded_as: str | None = None
    """The operation whose guards run when such a record is imported, if that is not `made_by`."""

    @property
    def first_state(self) -> str | None:
        return self.states[0] if self.states else None

    def searched_lines(self, data: Mapping[str, Any]) -> list[str]:
        return [f"{name}: {str(data[name])[:500]}" for name in self.searched if data.get(name)]

    def check_data(self, data: Mapping[str, Any]) -> None:
        for name in self.required:
            if not data.get(name):
                choices = self.fields.get(name)
                example = "|".join(choices) if isinstance(choices, tuple) else "…"
                raise InvalidArgument(
                    f"The kind {self.name} needs data.{name}.",
                    f"Its `data` must have {', '.join(self.required)}; on the command line, --data {name}={example}.",
                )
        for name, expected in self.fields.items():
            if name in data and isinstance(expected, tuple) and data[name] not in expected:
                raise InvalidArgument(
                    f"data.{name} of a {self.name} cannot be {quoted(str(data[name]))}.",
                    f"Choose from: {', '.join(expected)}.",
                )
            if name in data and isinstance(expected, type) and not isinstance(data[name], expected):
                raise InvalidArgument(
                    f"data.{name} of a {self.name} must be of type {expected.__name__}.", "Change it or leave it out."
                )

    def check_transition(self, state: str | None, to: str, *, reason: bool, evidence: bool) -> Transition:
        if not self.states:
            raise InvalidTransition(
                f"A {self.name} has no states.", "Use revise to change it, or forget to retract it."
            )
        allowed = {step.to: step for step in self.transitions if step.source == state}
        if to not in allowed:
            hint = (
                f"It can become: {', '.join(allowed)}." if allowed else f"{state!r} is final; write a new {self.name}."
            )
            raise InvalidTransition(f"A {self.name} cannot go from {state!r} to {quoted(to)}.", hint)
        if allowed[to].needs_reason and not reason:
            raise InvalidArgument(f"Going from {state!r} to {to!r} needs a reason.", "Give one as `reason`.")
        if allowed[to].needs_evidence and not evidence:
            raise EvidenceRequired(f"Going from {state!r} to {to!r} needs evidence.", "Give record ids as `evidence`.")
        return allowed[to]


TURN = "turn"
FOCUS = "focus"
ENTITY = "entity"
MESSAGE = "message"
EFFORT = "effort"
COMPACTION = "compaction"

_LEVELS = ("low", "medium", "high")

KINDS = {
    kind.name: kind
    for kind in (
        Kind("note", "Anything worth keeping."),
        Kind(TURN, "One message of a conversation.", made_by="capture"),
        Kind(FOCUS, "What is being worked on in a space.", made_by="focus"),
        Kind("fact", "Something held to be true.", fields={"entity": str, "property": str}),
        Kind("preference", "How someone likes things done."),
        Kind("lesson", "A cause, a fix or a dead end that is worth knowing next time."),
        Kind(
            "todo",
            "Work that was put off or left open.",
            states=("open", "done", "dropped"),
            transitions=(
                *(Transition("open", to) for to in ("done", "dropped")),
                *(Transition(source, "open") for source in ("done", "dropped")),
            ),
        ),
        Kind("observation", "Something seen to happen, without a conclusion."),
        Kind("claim", "Something asserted and not yet checked."),
        Kind("concept", "What a term or an idea means."),
        Kind("event", "Something that happened at a time."),
        Kind(
            "relation", "How two things stand to each other.", fields={"subject": str, "predicate": str, "object": str}
        ),
        Kind("conversation", "A summary of a conversation.", structural=True),
        Kind(
            "episode",
            "A run of turns on one subject.",
            made_by="consolidate",
            structural=True,
            optional=True,
            guarded_as="remember",
        ),
        Kind(
            ENTITY,
            "A person or thing, with its other names in data.aliases.",
            fields={"aliases": list},
            made_by="entity_register",
            found_by_first_version=True,
        ),
        Kind("reflection", "An insight drawn from other records.", made_by="reflect", confined=True),
        Kind(
            "persona",
            "A footnoted profile of an entity.",
            made_by="persona",
            revisable=False,
            confined=True,
            optional=True,
            guarded_as="remember",
        ),
        Kind(
            "skill",
            "A procedure in the Agent Skills format.",
            made_by="skill_register",
            revisable=False,
            confined=True,
            unshown=("files",),
            optional=True,
        ),
        Kind(
            MESSAGE,
            "From one principal to another.",
            made_by="notify",
            revisable=False,
            searched=("to",),
            optional=True,
            addressed=True,
            states=("unread", "read"),
            transitions=(Transition("unread", "read"), Transition("read", "unread")),
        ),
        Kind("pattern", "A regularity that independent records show.", searched=("lesson",)),
        Kind(
            "assessment",
            "How some evidence bears on a goal or a hypothesis.",
            made_by="consolidate",
            searched=("verdict",),
            optional=True,
            guarded_as="remember",
        ),
        Kind(
            "failure",
            "Something that went wrong, with data.reason and data.lesson.",
            fields={"reason": str, "lesson": str},
            required=("reason", "lesson"),
            searched=("reason", "lesson"),
        ),
        Kind(
            "goal",
            "Something to achieve; data.parent names the goal that it is part of.",
            fields={"parent": str},
            optional=True,
            found_by_first_version=True,
            states=("active", "completed", "abandoned"),
            transitions=(Transition("active", "completed"), Transition("active", "abandoned")),
        ),
        Kind(
            "hypothesis",
            "Something to be tested; data.plan says how.",
            fields={"plan": str},
            searched=("plan",),
            states=("proposed", "testing", "confirmed", "rejected"),
            transitions=(
                Transition("proposed", "testing"),
                Transition("proposed", "rejected"),
                Transition("testing", "proposed"),
                Transition("testing", "confirmed", needs_evidence=True),
                Transition("testing", "rejected"),
            ),
            dead_states=("rejected",),
        ),
        Kind(
            "contradiction",
            "Two records that cannot both be true. Its state says which was right; it is overtaken if one has ended.",
            made_by="consolidate",
            structural=True,
            guarded_as="remember",
            states=("open", "old", "new", "both", "neither", "overtaken"),
            transitions=tuple(Transition("open", to) for to in ("old", "new", "both", "neither")),
        ),
        Kind(
            "decision",
            "A choice, and why it was made.",
            states=("proposed", "accepted", "rejected", "deprecated"),
            transitions=(
                Transition("proposed", "accepted"),
                Transition("proposed", "rejected"),
                Transition("rejected", "proposed", needs_reason=True),
                Transition("accepted", "deprecated"),
            ),
            dead_states=("rejected", "deprecated"),
            prefix="dec",
            current=("proposed", "accepted"),
        ),
        Kind(
            EFFORT,
            "A unit of work, which other records name as their `effort`.",
            fields={"slug": str},
            shown=("slug",),
            states=("active", "paused", "completed", "abandoned"),
            transitions=tuple(
                Transition(source, to)
                for source in ("active", "paused")
                for to in ("active", "paused", "completed", "abandoned")
                if to != source
            ),
            prefix="eff",
            optional=True,
            container=True,
        ),
        Kind(
            "issue",
            "Something to settle; data.kind is question, blocker, defect or gap.",
            fields={"kind": str},
            required=("kind",),
            shown=("kind",),
            states=("open", "resolved", "deferred", "wontfix"),
            transitions=tuple(
                Transition("open", to, needs_evidence=True, relation="resolved_by")
                for to in ("resolved", "deferred", "wontfix")
            ),
            prefix="iss",
            current=("open",),
        ),
        Kind(
            "finding",
            "Something learnt; data.kind may be measurement, survey, dead-end or retrospective.",
            fields={"kind": str},
            shown=("kind",),
            prefix="fnd",
            defaults={"kind": "observation"},
            current=(None,),
        ),
        Kind(
            "constraint",
            "A rule that must be kept; data.kind is hard or soft.",
            fields={"kind": ("hard", "soft")},
            shown=("kind",),
            prefix="con",
            defaults={"kind": "hard"},
            current=(None,),
        ),
        Kind(
            "risk",
            "Something that may go wrong; data.likelihood and data.severity are low, medium or high.",
            fields={"likelihood": _LEVELS, "severity": _LEVELS},
            required=("likelihood", "severity"),
            searched=("likelihood", "severity"),
            states=("open", "mitigated", "realized", "accepted"),
            transitions=(
                Transition(
                    "open", "mitigated", needs_evidence=True, relation="mitigated_by", needs=("decision", "accepted")
                ),
                Transition("open", "realized", needs_evidence=True, relation="evidence", needs=("finding", None)),
                Transition("open", "accepted", needs_evidence=True, relation="evidence"),
            ),
            prefix="rsk",
            current=("open", "realized"),
        ),
        Kind(
            "citation",
            "An outside source. With data.role code, its text is path#symbol@commit. data.blob names a blob.",
            fields={"role": str},
            shown=("role",),
            unshown=("baseline",),
            prefix="cit",
        ),
        Kind("blob", "A payload that a citation points to.", fields={"kind": str}, shown=("kind",), prefix="blb"),
        Kind(
            COMPACTION,
            "A summary of an effort so far.",
            made_by="compact",
            revisable=False,
            unshown=("covers",),
            optional=True,
            snapshot=True,
            prefix="fnd",
        ),
    )
}

STRUCTURAL = [kind.name for kind in KINDS.values() if kind.structural]
STATEMENTS = ("constraint", "preference", "fact", "decision", "lesson", "todo")
"""The kinds of lasting statement: those that consolidation draws from turns."""
CONTAINERS = [kind.name for kind in KINDS.values() if kind.container]
ADDRESSED = [kind.name for kind in KINDS.values() if kind.addressed]
STATES = tuple(dict.fromkeys(state for kind in KINDS.values() for state in kind.states))


def kind_named(name: str) -> Kind:
    if name not in KINDS:
        raise InvalidArgument(f"There is no kind {quoted(name)}.", suggest(name, KINDS))
    return KINDS[name]
