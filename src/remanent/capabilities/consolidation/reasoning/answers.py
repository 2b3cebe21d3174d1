"""The schema of an answer: for every stage, a list of claims that each quote their evidence."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from remanent.model.records import Shape

Short = Annotated[str, Field(min_length=1, max_length=200)]
Sentence = Annotated[str, Field(min_length=1, max_length=1000)]


class Closed(Shape):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)


class Quote(Closed):
    id: Short
    quote: Sentence


class Claim(Closed):
    evidence: Annotated[list[Quote], Field(min_length=1, max_length=10)]
    text: Sentence

    def mentions(self) -> list[str]:
        """The ids that it names, besides its evidence's."""
        return []

    def phrases(self) -> list[str]:
        """Fields that, like its text, may add no name or number."""
        return []


class FactClaim(Claim):
    kind: Literal["fact", "preference", "decision", "constraint", "lesson", "todo", "done"] = "fact"
    replaces: Annotated[list[Short], Field(max_length=10)] = []
    entity: Short | None = None
    property: Short | None = None
    value: Short | None = None
    exclusive: bool = False
    change: bool = False

    def mentions(self) -> list[str]:
        return self.replaces

    def phrases(self) -> list[str]:
        return [self.value] if self.value else []


class RelationClaim(Claim):
    subject: Short
    predicate: Short
    object: Short

    def phrases(self) -> list[str]:
        return [self.subject, self.object]


class CauseClaim(Claim):
    cause: Short
    effect: Short

    def mentions(self) -> list[str]:
        return [self.cause, self.effect]


class Verdict(Claim):
    about: Short

    def mentions(self) -> list[str]:
        return [self.about]


class GoalClaim(Verdict):
    verdict: Literal["progress", "suggested_complete", "contradicted"]


class HypothesisClaim(Verdict):
    verdict: Literal["supports", "weakens", "contradicts"]
    confidence: Annotated[float, Field(ge=0, le=1)]
    assumption: Sentence | None = None


class ComparisonClaim(Claim):
    verdict: Literal["same", "replacement", "contradiction", "compatible"]
