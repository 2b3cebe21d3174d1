"""Whether a candidate bears on the query at all. The ranker only orders, and some candidate is always first."""

import math

import numpy as np
from numpy.typing import NDArray

from remanent.search.ranking.candidates import Pool
from remanent.store.arrays import Floats

_ANSWERED = 0.185
"""Unless some candidate reaches this, the store has nothing on the subject."""
_CHANCE_PER_DECADE = 0.042
"""Conversations wander, so the closest of many turns looks fairly close to any query. Turns must clear that too."""
_MOST_CHANCE = 0.15
_RELATED = 0.15
"""What every hit must reach, itself or through a turn beside it."""
_SHARE_OF_BEST = 0.3


def relevance(pool: Pool) -> Floats:
    """From 0 to 1: closeness in meaning, or the weighted share of the query's terms that are held, or both."""
    share = pool.matches.coverage[pool.matches.rows(pool.places)]
    closeness = np.clip(pool.cosines, 0, 1)
    return np.where(np.isnan(closeness), share**0.7, 1 - (1 - closeness) * (1 - 0.6 * share**2))


def relevant(pool: Pool, own: Floats) -> NDArray[np.bool_]:
    turn = pool.places >= 0
    chance = min(_CHANCE_PER_DECADE * math.log10(max(pool.matches.total, 1)), _MOST_CHANCE)
    turns_answer = own[turn].max(initial=0) >= _ANSWERED + chance
    answered = np.where(turn, turns_answer, turns_answer or own[~turn].max(initial=0) >= _ANSWERED)
    found, present = pool.neighbours
    nearby = np.where(present, own[found], 0).max(axis=1)
    return np.asarray(answered & (nearby >= max(_RELATED, _SHARE_OF_BEST * own.max())))
