"""A record that a search has found, and how it came to its place."""

from dataclasses import dataclass, field

from remanent.store.arrays import Floats
from remanent.store.rows import RecordRow


@dataclass
class Match:
    row: RecordRow
    score: float
    closeness: float
    """From 0 to 1: how much it has of the query's meaning and words."""
    relevance: float
    features: list[str]
    shares: Floats
    """Each feature's share of the score."""
    quotes: set[int]
    """The numbers of the turns that it was distilled from, or of the record that it is an atom of."""
    reranked: float = 0.0
    via: str | None = None
    duplicates: list[str] = field(default_factory=list)
    span: tuple[int, int] = (0, 0)

    @property
    def passage(self) -> str:
        return self.row.text[slice(*self.span)]

    def explain(self) -> dict[str, float]:
        shares = zip([*self.features, "rerank"], [*self.shares.tolist(), self.reranked], strict=True)
        return {name: share for name, share in shares if share}
