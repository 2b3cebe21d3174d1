"""The linear ranker. Its weights are data, fitted by `benchmarks/fit.py`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from remanent.errors import InvalidArgument
from remanent.search.ranking import clusters
from remanent.search.ranking.candidates import Pool
from remanent.search.ranking.features import OWN, features
from remanent.search.ranking.query import Query
from remanent.store.arrays import Floats

SHIPPED = Path(__file__).with_name("weights.json")
NO_CONTEXT = "stands_alone"


@dataclass(frozen=True)
class Weights:
    turn: dict[str, float]
    alone: dict[str, float]
    """Weights that estimate, from a note's own match, what it would gain if it had neighbours and a speaker."""


class Ranker:
    def __init__(self, path: Path = SHIPPED) -> None:
        try:
            fitted = json.loads(path.read_text(encoding="utf-8"))
            self._weights = {
                mode: Weights(*({k: float(v) for k, v in fitted[mode][part].items()} for part in ("turn", "alone")))
                for mode in ("hybrid", "keyword")
            }
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise InvalidArgument(
                f"Cannot read ranking weights from {path}: {error!r}.", "Make them with benchmarks/fit.py."
            ) from error

    def shares(self, query: Query, pool: Pool, adjustments: Mapping[str, Floats]) -> tuple[list[str], Floats]:
        """Return the features' names, and their shares of the scores: a row per feature, a column per candidate."""
        weights = self._weights["keyword" if np.isnan(pool.cosines).all() else "hybrid"]
        columns = features(query, pool)
        values = np.array(list(columns.values()))
        shares = values * np.array([[weights.turn.get(name, 0.0)] for name in columns])
        shares[np.ix_(np.array([name not in OWN for name in columns]), pool.places < 0)] = 0
        slopes = np.array([weights.alone.get(name, 0.0) for name in columns])
        estimate = (slopes @ values + weights.alone.get("base", 0.0)) * pool.alone
        change = clusters.reordering(shares.sum(axis=0) + estimate, np.where(pool.alone, pool.contrasts, np.nan))
        return [*columns, "unlike_its_crowd", *adjustments, NO_CONTEXT], np.vstack(
            [shares, change, *adjustments.values(), estimate]
        )
