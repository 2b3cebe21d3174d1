"""The linear ranker. Its weights are data, fitted by `benchmarks/fit.py`."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from remanent.errors import InvalidArgument
from remanent.search.ranking import clusters
from remanent.search.ranking.candidates import Pool
from remanent.search.ranking.features import OWN, features, situations
from remanent.search.ranking.query import Query
from remanent.search.ranking.relevance import least, signs
from remanent.store.arrays import Floats

SHIPPED = Path(__file__).with_name("weights.json")
NO_CONTEXT = "stands_alone"
_ASKS_FOR_DATE = 10.0


@dataclass(frozen=True)
class Weights:
    turn: dict[str, float]
    alone: dict[str, float]
    """Weights that estimate, from a note's own match, what it would gain if it had neighbours and a speaker."""

    relevance: dict[str, float]
    """Of the logistic model that gives the probability that a candidate is on the query's subject."""


class Ranker:
    def __init__(self, path: Path = SHIPPED) -> None:
        self._matrices: dict[tuple[object, ...], Floats] = {}
        """For each table of weights, a row per feature and a column per situation."""
        try:
            fitted = json.loads(path.read_text(encoding="utf-8"))
            if "relevance" not in fitted["hybrid"]:  # a file may give only the weights that order hits
                shipped = json.loads(SHIPPED.read_text(encoding="utf-8"))
                fitted = {mode: shipped[mode] | fitted[mode] for mode in shipped}
            self._weights = {
                mode: Weights(*({k: float(v) for k, v in fitted[mode][part.name].items()} for part in fields(Weights)))
                for mode in ("hybrid", "keyword")
            }
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise InvalidArgument(
                f"Cannot read ranking weights from {path}: {error!r}.", "Make them with benchmarks/fit.py."
            ) from error

    def shares(self, query: Query, pool: Pool, adjustments: Mapping[str, Floats]) -> tuple[list[str], Floats]:
        """Return the features' names, and their shares of the scores: a row per feature, a column per candidate."""
        weights, columns, holding = self._for(pool), features(query, pool), situations(pool)

        def weigh(table: dict[str, float], names: Iterable[str]) -> Floats:
            if (key := (id(table), *names)) not in self._matrices:
                self._matrices[key] = np.array(
                    [[table.get(prefix + name, 0.0) for prefix in holding] for name in names]
                )
            return np.asarray(self._matrices[key] @ np.array(list(holding.values())))

        values = np.array(list(columns.values()))
        shares = values * weigh(weights.turn, columns)[:, None]
        shares[np.ix_(np.array([name not in OWN for name in columns]), pool.places < 0)] = 0
        *slopes, base = weigh(weights.alone, ("keywords", "meaning", "base"))
        estimate = (np.dot(slopes, [columns["keywords"], columns["meaning"]]) + base) * pool.alone
        shares[list(columns).index("in_period")] += _ASKS_FOR_DATE * pool.in_period * query.is_mostly_a_date
        change = clusters.reordering(shares.sum(axis=0) + estimate, np.where(pool.alone, pool.contrasts, np.nan))
        return [*columns, "unlike_its_crowd", *adjustments, NO_CONTEXT], np.vstack(
            [shares, change, *adjustments.values(), estimate]
        )

    def relevance(self, query: Query, pool: Pool) -> Floats:
        weights = self._for(pool).relevance
        odds = sum(weights.get(name, 0.0) * values for name, values in signs(query, pool).items())
        return np.asarray(np.maximum(1 / (1 + np.exp(-odds)), least(query, pool)))

    def _for(self, pool: Pool) -> Weights:
        return self._weights["keyword" if np.isnan(pool.cosines).all() else "hybrid"]
