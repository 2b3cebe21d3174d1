"""Deciding whether a candidate is relevant at all, since the ranker only orders and some candidate is always first."""

import math

import numpy as np
from numpy.typing import NDArray

from remanent.search.ranking.candidates import Pool
from remanent.store.arrays import Floats

_MIN_BEST_RELEVANCE = 0.185
"""The relevance that some candidate must reach. If none does, the store has nothing on the subject."""
_CHANCE_PER_DECADE = 0.042
"""The extra relevance that turns need, for each tenfold increase in the number of records.

Conversations cover many topics, so the closest of many turns looks fairly close to any query by chance.
"""
_MAX_CHANCE = 0.15
_MIN_HIT_RELEVANCE = 0.15
"""The relevance that every hit must reach, either itself or in a neighbouring turn."""
_SHARE_OF_BEST = 0.3


def relevance(pool: Pool) -> Floats:
    """Return each candidate's relevance, from 0 to 1: its cosine combined with its share of the query's terms."""
    share = pool.matches.coverage[pool.matches.rows(pool.places)]
    closeness = np.clip(pool.cosines, 0, 1)
    return np.where(np.isnan(closeness), share**0.7, 1 - (1 - closeness) * (1 - 0.6 * share**2))


def relevant(pool: Pool, own: Floats) -> NDArray[np.bool_]:
    """Return which candidates are relevant enough to show. `own` is the result of `relevance`."""
    turn = pool.places >= 0
    chance = min(_CHANCE_PER_DECADE * math.log10(max(pool.matches.total, 1)), _MAX_CHANCE)
    turns_answer = own[turn].max(initial=0) >= _MIN_BEST_RELEVANCE + chance
    answered = np.where(turn, turns_answer, turns_answer or own[~turn].max(initial=0) >= _MIN_BEST_RELEVANCE)
    found, present = pool.neighbours
    nearby = np.where(present, own[found], 0).max(axis=1)
    return np.asarray(answered & (nearby >= max(_MIN_HIT_RELEVANCE, _SHARE_OF_BEST * own.max())))
