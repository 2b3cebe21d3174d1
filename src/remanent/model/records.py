"""Records and links as callers see them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from remanent.model.callers import Origin, Role
from remanent.model.relations import Standing

Attestation = Literal["store", "self_signed", "peer_attested"]
ConfidenceTier = Literal["confirmed", "likely", "ambiguous"]
TIERS: dict[ConfidenceTier, tuple[float, float]] = {
    "confirmed": (0.95, 2),
    "likely": (0.7, 0.95),
    "ambiguous": (0, 0.7),
}
"""Each tier's range of confidence: the lower bound is inclusive, and the upper bound exclusive."""


class Shape(BaseModel):
    """The base of our Pydantic models. Their schemas are built on first use, which keeps start-up fast."""

    model_config = ConfigDict(defer_build=True, json_schema_serialization_defaults_required=True)


class Span(Shape):
    start: int
    end: int


class Citation(Shape):
    uri: str
    title: str | None = None
    accessed_at: datetime | None = None
    hash: str | None = None
    span: Span | None = None


class Stale(Shape):
    """A direct or indirect source that died after the record was linked to it."""

    id: str | None
    """Null when the caller may not read the source."""
    why: str
    """What happened to the source: superseded, invalidated, retracted, erased, or a state such as rejected.

    It is `absent` for a file that this checkout lacks, and `code_gone` or `code_rewritten` for a code anchor.
    """


class Retraction(Shape):
    at: datetime
    reason: str | None


class Correction(Shape):
    """A record that quoted this turn and has since died, and why."""

    id: str
    why: str
    successor: str | None = None
    text: str | None = None
    """The start of the successor's text."""
    span: tuple[int, int] | None = None
    """Where the corrected words start and end in the turn, if that is known."""


class Later(Shape):
    """A later statement on the same subject. It may replace this record, or both may be true."""

    id: str
    at: datetime
    text: str


class Dispute(Shape):
    """A live record that contradicts this one."""

    id: str
    text: str
    contradiction: str | None
    """The id to pass to `transition` to resolve the conflict, if consolidation opened a contradiction record."""


class Signed(Shape):
    signer: str | None
    """The id of the key that first signed the record or link."""
    attestation: Attestation
    """Who attests to it: this store, its author with their own key, or only a peer."""
    peer: str | None
    """The peer from which this store received it."""


class Record(Signed):
    id: str
    ref: str | None
    key: str | None
    space: str
    kind: str
    title: str | None
    text: str
    data: dict[str, Any]
    tags: list[str]
    origin: Origin
    author: str
    role: Role | None
    speaker: str | None
    session: str | None
    effort: str | None
    at: datetime
    created_at: datetime
    valid_from: datetime
    valid_until: datetime | None
    expires_at: datetime | None
    standing: Standing
    state: str | None
    retraction: Retraction | None
    stale: list[Stale]
    corrections: list[Correction]
    contradictions: list[Dispute]
    later: list[Later] = []
    """Newest first."""
    sources: list[str]
    depth: int
    arrival_depth: int | None
    """The record's depth when it arrived from a peer."""
    priority: int
    confidence: float
    confidence_tier: ConfidenceTier
    feedback: int
    """The number of times that it was marked helpful, minus the number that it was marked harmful."""
    pinned: bool
    private: bool
    source_uri: str | None
    source_span: Span | None
    source_line: int | None = None
    """For a passage of a file: its first line, counted from 1."""
    citations: list[Citation]
    recall_id: str | None
    edited: bool = False
    """True for a turn that was revised later, so its text is not what was originally said."""


class Hit(Record):
    score: float = 0.0
    """Orders the hits of one recall. Not comparable across recalls."""
    relevance: float = 0.0
    """The estimated probability that the record is on the subject of the query. It is comparable across recalls."""
    passage: str = ""
    """The part of the text that matched, or the whole text if it is short."""
    offset: int = 0
    """Where the passage starts in the whole text, for `get`."""
    partial: bool = False
    """True if the passage is not the whole text. With a budget, `text` also holds only the passage."""
    via: str | None = None
    """If a superseded record matched and this is its successor: the id of the superseded record."""
    duplicates: list[str] = []
    """The ids of other matches that say the same thing."""
    explain: dict[str, float] | None = None
    """Each feature's share of the score."""


class Link(Signed):
    id: str
    source: str
    relation: str
    target: str
    author: str
    valid_from: datetime
    valid_until: datetime | None
    target_standing: str | None
    """For `derives_from`: the target's standing when the link was made."""
    target_state: str | None


class Act(Shape):
    """Something done to a record after it was written."""

    action: str
    at: datetime
    author: str
    reason: str | None
    state: str | None
    """The state that a transition led to."""


def confidence_tier(confidence: float) -> ConfidenceTier:
    return next(tier for tier, (least, _) in TIERS.items() if confidence >= least)
