"""What is measured of each system, and the figures drawn from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import mean

from benchmarks import data

LIMIT = 10
USEFUL_RECALL = 0.4
_KEYWORD_MODES = ("keyword", "BM25 fallback")


@dataclass(frozen=True)
class Answer:
    question: data.Question
    refs: list[str | None]
    tokens: int
    seconds: float


@dataclass
class Result:
    title: str
    product: str
    answers: dict[str, list[Answer]] = field(default_factory=dict)
    """By mode."""
    turns: int = 0
    write_seconds: float = 0.0
    peak_bytes: int = 0
    installed_bytes: int = 0
    listing_seconds: list[float] = field(default_factory=list)
    import_seconds: list[float] = field(default_factory=list)
    """Of the MCP SDK alone, in this system's environment."""
    tools: int = 0
    notes: list[str] = field(default_factory=list)
    failure: str | None = None
    listing_failure: str | None = None

    @property
    def writes_per_second(self) -> float:
        return self.turns / self.write_seconds


@dataclass(frozen=True)
class Mode:
    """One system asked in one way."""

    result: Result
    name: str

    @property
    def label(self) -> str:
        return f"{self.result.title}, {self.name}"

    @property
    def embeds(self) -> bool:
        return self.name not in _KEYWORD_MODES

    @property
    def answers(self) -> list[Answer]:
        return self.result.answers[self.name]

    @property
    def recall(self) -> float:
        return recall_at(self.answers, LIMIT)[0]

    def milliseconds(self, percent: int) -> float:
        return 1000 * percentile([answer.seconds for answer in self.answers], percent)


def recall_at(answers: Sequence[Answer], limit: int) -> tuple[float, float, float]:
    """The mean share of the evidence found, and the shares of questions with any of it found and with all of it."""
    shares = [data.share_found(answer.question, answer.refs[:limit]) for answer in answers]
    return mean(shares), mean(float(share > 0) for share in shares), mean(float(share == 1) for share in shares)


def percentile(values: Sequence[float], percent: int) -> float:
    """By nearest rank."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def modes(results: Sequence[Result]) -> list[Mode]:
    """Of the systems that finished."""
    return [Mode(result, name) for result in results if not result.failure for name in result.answers]


def useful_peers(results: Sequence[Result]) -> list[Mode]:
    return [mode for mode in modes(results) if mode.result.product != "remanent" and mode.recall > USEFUL_RECALL]
