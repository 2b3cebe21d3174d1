"""The kinds of record, each declared once: its fields, its states and what each transition requires."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from remanent.model.errors import EvidenceRequired, InvalidArgument, InvalidTransition
from remanent.model.text import quoted, suggest


@dataclass(frozen=True)
class Transition:
    source: str
    to: str
    needs_reason: bool = False
    needs_evidence: bool = False


@dataclass(frozen=True)
class Kind:
    name: str
    about: str
    fields: Mapping[str, type] = field(default_factory=dict)
    """Optional keys of `data` that have a meaning for this kind. Other keys are the caller's own."""
    states: tuple[str, ...] = ()
    """A new record has the first."""
    transitions: tuple[Transition, ...] = ()
    dead_states: tuple[str, ...] = ()
    """Reaching one of these makes whatever rests on the record stale."""
    made_by: str = "remember"

    @property
    def first_state(self) -> str | None:
        return self.states[0] if self.states else None

    def check_data(self, data: Mapping[str, Any]) -> None:
        for name, expected in self.fields.items():
            if name in data and not isinstance(data[name], expected):
                raise InvalidArgument(
                    f"data.{name} of a {self.name} must be of type {expected.__name__}.", "Change it or leave it out."
                )

    def check_transition(self, state: str | None, to: str, *, reason: bool, evidence: bool) -> None:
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


TURN = "turn"
FOCUS = "focus"

KINDS = {
    kind.name: kind
    for kind in (
        Kind("note", "Anything worth keeping."),
        Kind(TURN, "One message of a conversation.", made_by="capture"),
        Kind(FOCUS, "What is being worked on in a space.", made_by="focus"),
        Kind("fact", "Something held to be true.", fields={"entity": str, "property": str}),
        Kind("preference", "How someone likes things done."),
        Kind("observation", "Something seen to happen, without a conclusion."),
        Kind("claim", "Something asserted and not yet checked."),
        Kind("concept", "What a term or an idea means."),
        Kind("event", "Something that happened at a time."),
        Kind(
            "relation", "How two things stand to each other.", fields={"subject": str, "predicate": str, "object": str}
        ),
        Kind("conversation", "A summary of a conversation."),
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
        ),
    )
}

STATES = tuple(dict.fromkeys(state for kind in KINDS.values() for state in kind.states))


def kind_named(name: str) -> Kind:
    if name not in KINDS:
        raise InvalidArgument(f"There is no kind {quoted(name)}.", suggest(name, KINDS))
    return KINDS[name]
