"""The results of the recall log and calibration."""

from datetime import datetime
from typing import Literal

from remanent.model.cards import Paint
from remanent.model.records import Shape
from remanent.model.results import (
    Result,
)
from remanent.model.text import counted, one_line


class Candidate(Shape):
    id: str
    rank: int
    score: float
    retrievers: list[str]
    """How search found the record: `keyword`, `vector`, or `neighbour` for a turn next to one that matched."""
    shown: bool
    cited_by: list[str]
    feedback: Literal["helpful", "harmful"] | None


class RecallLog(Result):
    recall_id: str
    at: datetime
    scored: int
    candidates: list[Candidate]

    def render(self, paint: Paint) -> str:
        lines = [f"{self.at:%Y-%m-%d %H:%M} UTC: {counted(self.scored, 'candidate')} scored"]
        for found in self.candidates:
            facts = [
                *found.retrievers,
                *["shown"] * found.shown,
                *(f"cited by {id}" for id in found.cited_by),
                found.feedback,
            ]
            lines.append(
                f"{found.rank:3}. {paint(f'[{found.id}]', 'id')} {found.score:.2f} {', '.join(filter(None, facts))}"
            )
        return "\n".join(lines)


class ConfidenceBand(Shape):
    least: float
    most: float
    claims: int
    stated: float
    """The mean confidence that the author gave these claims."""
    held: float
    """The fraction of these claims that held."""


class Reliability(Shape):
    author: str
    claims: int
    undecided: int
    """The number of claims left out because they are superseded, expired, or still being tested."""
    brier: float | None
    bands: list[ConfidenceBand]


class CalibrationResult(Result):
    authors: list[Reliability]
    applied: bool
    """Whether ranking uses a calibration in any of these spaces."""

    def render(self, paint: Paint) -> str:
        lines = []
        for one in self.authors:
            score = "" if one.brier is None else f", Brier score {one.brier:.3f}"
            lines.append(
                f"{paint(one_line(one.author), 'id')}: {counted(one.claims, 'claim')}{score};"
                f" {one.undecided:,} undecided"
            )
            lines += [f"  said {b.stated:.0%}, held {b.held:.0%}, of {b.claims:,}" for b in one.bands]
        return "\n".join([*lines, f"Ranking {'uses' if self.applied else 'does not use'} calibration here."])
