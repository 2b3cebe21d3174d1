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
"""Each from its first bound, and below its second."""


class Shape(BaseModel):
    """Schemas are built on first use, which keeps start-up short."""

    model_config = ConfigDict(defer_build=True)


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
    """A source, at any depth, that has died since the record came to rest on it."""

    id: str | None
    """Null when the caller may not read the source."""
    why: str
    """What became of it: superseded, invalidated, retracted, erased, or a state such as rejected; absent, if it is
    a file that this checkout lacks; code_gone or code_rewritten, if it is an anchor."""


class Retraction(Shape):
    at: datetime
    reason: str | None


class Correction(Shape):
    """What became of a record that quoted this turn."""

    id: str
    why: str
    successor: str | None = None
    text: str | None = None
    """The start of what is believed instead."""


class Dispute(Shape):
    """A live record that contradicts this one."""

    id: str
    text: str
    contradiction: str | None
    """The record to `transition` in order to resolve it, if consolidation opened one."""


class Signed(Shape):
    signer: str | None
    """The key that first signed it."""
    attestation: Attestation
    """Whose word that is: this store's, its author's own key's, or only a peer's."""
    peer: str | None
    """The peer that it came through."""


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
    sources: list[str]
    depth: int
    arrival_depth: int | None
    """Its depth when it came from a peer."""
    priority: int
    confidence: float
    confidence_tier: ConfidenceTier
    feedback: int
    """How often it was marked helpful, less how often harmful."""
    pinned: bool
    private: bool
    source_uri: str | None
    source_span: Span | None
    citations: list[Citation]
    recall_id: str | None
    edited: bool = False
    """It is a turn that was revised afterwards, so these are not the words as they were said."""


class Hit(Record):
    score: float = 0.0
    """Orders the hits of one recall. It means nothing across recalls."""
    relevance: float = 0.0
    """From 0 to 1: how closely the record's own words answer the query. Comparable across recalls."""
    passage: str = ""
    """The part of the text that matched; all of a short text."""
    offset: int = 0
    """Where the passage starts in the whole text, for `get`."""
    partial: bool = False
    """The passage is not the whole text. Under a budget, `text` holds only the passage too."""
    via: str | None = None
    """The superseded record that matched, when this is its successor."""
    duplicates: list[str] = []
    """Other matches that say the same thing."""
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
    """For `derives_from`: how the target stood when the link was made."""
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
