"""A record that a search has found, and the parts of its score."""

from dataclasses import dataclass, field

from remanent.search.text.duplicates import Wording
from remanent.store.arrays import Floats
from remanent.store.rows import RecordRow


@dataclass
class Match:
    wording: Wording
    score: float
    relevance: float
    features: list[str]
    shares: Floats
    terms: bytes
    """One byte for each of the query's terms: 1 if the record contains it, else 0."""
    quotes: set[int]
    """The numbers of the turns that the record was distilled from, or of the record that it is an atom of."""
    lift: float = 0.0
    """The score that the record gained by being a later update on the same subject as another hit."""
    reranked: float = 0.0
    via: str | None = None
    duplicates: list[str] = field(default_factory=list)
    span: tuple[int, int] = (0, 0)

    @property
    def row(self) -> RecordRow:
        return self.wording.row

    @property
    def passage(self) -> str:
        return self.row.text[slice(*self.span)]

    def explain(self) -> dict[str, float]:
        names = [*self.features, "rerank", "later_on_the_subject"]
        shares = zip(names, [*self.shares.tolist(), self.reranked, self.lift], strict=True)
        return {name: share for name, share in shares if share}
