"""Whether a candidate bears on the query at all. The ranker only orders, and some candidate is always first."""

import math

import numpy as np
from numpy.typing import NDArray

from remanent.search.ranking.candidates import REACH, Pool
from remanent.search.ranking.query import Query
from remanent.search.text import cues
from remanent.store.arrays import Floats

ANSWERED = 0.08
"""Unless some candidate's relevance reaches this, the store has nothing on the subject."""
RELATED = 0.03
"""The relevance that every hit needs, itself or through a turn beside it."""
_BESIDE_A_SURE_HIT = 0.1, 0.42
"""What a turn needs, and any other record, when the best candidate is certain."""
_BY_CHANCE = 0.3
"""If many candidates are closer than this, they are on the subject."""
_SINGLE_WORD = 0.15
"""A single word looks this much closer to any short text than a question does. The fitted sets have no such query."""
_LARGEST_FITTED, _PASSAGE_WORDS = 3000, 120


def closeness(query: Query, pool: Pool) -> Floats:
    """From 0 to 1: closeness in meaning, or the weighted share of the query's terms that are held, or both."""
    cosine, share = np.clip(pool.cosines, 0, 1), _share(query, pool)
    return np.where(np.isnan(cosine), share**0.7, 1 - (1 - cosine) * (1 - 0.6 * share**2))


def signs(query: Query, pool: Pool) -> dict[str, Floats]:
    """Return the features from which relevance is estimated. They are comparable across queries."""
    share, ones = pool.best_statement(_share(query, pool)), np.ones(len(pool.records))
    cosine = pool.best_statement(pool.cosines) - _SINGLE_WORD * (len(query.text.split()) == 1)
    cosine = np.where(np.isnan(cosine), 0.7 * share * (not np.isnan(cosine).all()), cosine)
    is_kept = pool.lasting | (pool.places < 0)
    tells_of_user = (pool.cues & cues.FIRST_PERSON > 0) & (pool.cues & cues.FROM_USER > 0)
    # The closest of many records looks fairly close to any query, so it must stand out. A note need only do so among
    # notes: that someone wrote it down says more than the talk around it.
    is_note = (pool.places < 0) & (pool.cues & cues.DERIVED == 0)
    rivals = min(max(pool.matches.total, 1), _LARGEST_FITTED)
    rival_notes = is_note.sum() if 0 < is_note.sum() < query.depth / 2 else rivals
    return {
        "base": ones,
        "meaning": cosine,
        "meaning_of_the_rest": np.where(is_note, _of_the_rest(cosine[is_note]), _of_the_rest(cosine)),
        "rivals": np.log10(np.where(is_note, rival_notes, rivals)),
        "length": np.log1p(np.clip(pool.words, 4, _PASSAGE_WORDS)) / 4,
        "words": share,
        "words_of_long_query": share * math.log(min(len(query.terms), 12)),
        "unknown_words": ones * (pool.matches.counts == 0).all(axis=0).mean(),
        "kept": is_kept.astype(float),
        # People ask about themselves in other words than they told it in. Where several speak, "I" may be anyone.
        "about_the_user": (is_kept | tells_of_user) * float(query.first_person and pool.people <= 1),
        "speaker_named": ones * pool.named.any(),
    }


def least(query: Query, pool: Pool) -> Floats:
    """The relevance that a candidate has for its words alone. One with all of the query's is found in any store."""
    return np.asarray(0.9 * np.maximum(_share(query, pool) ** 4, pool.in_period * query.is_mostly_a_date))


def relevant(pool: Pool, relevance: Floats) -> NDArray[np.bool_]:
    if relevance.max() < ANSWERED:
        return np.zeros(len(relevance), bool)
    # An answer often shares no word with the query, and is found through the turns around it.
    (found, present), is_turn = pool.neighbours, pool.places >= 0
    needed = np.maximum(RELATED, np.where(is_turn, *_BESIDE_A_SURE_HIT) * relevance.max() ** 6)
    present = present & is_turn[:, None]
    is_beside = (np.where(present, relevance[found], 0).max(axis=1) >= 4 * needed) & (relevance >= needed / 8)
    answers = present[:, REACH.index(-1)] & (pool.cues[before := found[:, REACH.index(-1)]] & cues.ASKS > 0)
    return np.asarray((relevance >= needed) | is_beside | (answers & (relevance[before] >= needed)))


def _of_the_rest(cosines: Floats) -> float:
    return min(float(np.sort(cosines)[::-1][5:25].sum()) / 20, _BY_CHANCE)


def _share(query: Query, pool: Pool) -> Floats:
    share = pool.matches.coverage[pool.matches.rows(pool.places)]
    return np.asarray(np.minimum(share + pool.in_period * query.date_share, 1))
