"""The features by which the ranker scores each candidate. Every feature makes sense for any conversation."""

import numpy as np

from remanent.model import times
from remanent.search.ranking.candidates import REACH, Pool
from remanent.search.ranking.query import Query
from remanent.search.text import cues
from remanent.store.arrays import Floats
from remanent.store.database import POSITION_BITS

OWN = frozenset(
    {
        "keywords",
        "meaning",
        "keywords_of_long_query",
        "meaning_from_user",
        "name_when_asked",
        "keywords_and_meaning",
        "in_period",
        "after_period",
        "time_when_asked",
        "number_when_asked",
        "speaker_named",
        "user_when_first_person",
    }
)
"""The features that apply to notes as well as turns. The others describe a turn's place in a conversation."""

_GOOD_COVERAGE = 0.6
_SHORT_TURN_WORDS = 40
_AFTER_PERIOD = 14 * times.DAY
_STEPS = {"two_before": -2, "before": -1, "after": 1, "two_after": 2}


def features(query: Query, pool: Pool) -> dict[str, Floats]:
    matches, places = pool.matches, pool.places
    alone = pool.alone
    matched = matches.rows(places[:, None] + np.array(REACH))
    # The best of several poor matches is still poor, so keywords count in full only if a record has much of the query.
    trust = min(matches.coverage.max() / _GOOD_COVERAGE, 1)
    keywords = trust * matches.bm25[matched] / max(matches.bm25.max(), 1e-9)
    keywords += (pool.in_period * query.date_share)[:, None] * (np.array(REACH) == 0)
    found, present = pool.neighbours
    meaning = np.where(present, _meaning(pool, pool.cosines, keywords[:, REACH.index(0)])[found], 0.0)
    follows_question = present[:, REACH.index(-1)] & (pool.cues[found[:, REACH.index(-1)]] & cues.ASKS > 0)

    def cue(bit: int) -> Floats:
        return (pool.cues & bit > 0).astype(float)

    from_user = np.maximum(cue(cues.FROM_USER), alone) * query.first_person
    columns: dict[str, Floats] = {}
    for name, values, sides in (("keywords", keywords, _STEPS), ("meaning", meaning, ["after"])):
        columns[name] = values[:, REACH.index(0)]
        for side in sides:
            columns[f"{name}_{side}"] = values[:, REACH.index(_STEPS[side])]
        columns[f"{name}_of_question"] = values[:, REACH.index(-1)] * follows_question
    _, starts, session = np.unique(places >> POSITION_BITS, return_index=True, return_inverse=True)
    position = places & ((1 << POSITION_BITS) - 1)
    columns |= {
        "keywords_of_long_query": columns["keywords"] * np.log(np.clip(len(query.terms), 2, 12) / 4),
        "meaning_of_opening": _meaning(pool, pool.openings, columns["meaning"]),
        "lasting": pool.lasting.astype(float),
        "meaning_of_sentence": pool.best_statement(columns["meaning"]) - columns["meaning"],
        "lasting_when_first_person": pool.lasting * from_user,
        "meaning_from_user": columns["meaning"] * from_user,
        "raises_subject": matches.raised[matched[:, REACH.index(0)]],
        "follows_question": follows_question.astype(float),
        "keywords_and_meaning": columns["keywords"] * columns["meaning"],
        "keywords_nearby": trust * _relative(matches.together(matched)),
        "keywords_in_session": trust * _relative(matches.sessions(places)),
        "meaning_in_session": np.maximum.reduceat(columns["meaning"], starts)[session],
        # A note may be about anyone, so it gets this feature whenever any turn does.
        "speaker_named": (pool.named | (alone & pool.named.any())).astype(float),
        "user_when_first_person": from_user,
        "time_when_asked": cue(cues.TIME) * query.asks_when,
        "number_when_asked": cue(cues.NUMBER) * query.asks_amount,
        "name_when_asked": cue(cues.NAME) * query.asks_name,
        "first_person": cue(cues.FIRST_PERSON),
        "asks": cue(cues.ASKS),
        "length": np.log1p(np.minimum(pool.words, 60)) / np.log1p(60),
        "long": _long(pool),
        "early_in_session": 1 / np.sqrt(1 + position),
    }
    # A long turn carries its own context, so the turns around it matter less.
    columns["short"] = np.minimum(_SHORT_TURN_WORDS / np.maximum(pool.words, 1), 1)
    columns |= {
        f"{name}_if_short": columns[name] * columns["short"] for name in ("keywords_nearby", "keywords_of_question")
    }
    return columns | _date_features(query, pool)


def situations(pool: Pool) -> dict[str, float]:
    """Return how far each situation holds in which the features count differently, by the prefix of its weights."""
    lengths = _long(pool)[pool.places >= 0]
    return {"": 1.0, "named:": float(pool.named.any()), "long:": float(lengths.mean()) if len(lengths) else 0.0}


def _long(pool: Pool) -> Floats:
    return np.asarray(np.log(np.clip(pool.words, 60, 1000) / 60))


def _meaning(pool: Pool, cosines: Floats, otherwise: Floats) -> Floats:
    """Return each cosine divided by the best one. A record that has no vector yet gets its value from `otherwise`."""
    known = ~np.isnan(cosines)
    if not known.any():
        return np.zeros(len(known))
    return np.where(known, np.maximum(cosines, 0) / max(pool.cosines[known].max(), 0.3), otherwise)


def _relative(values: Floats) -> Floats:
    return values / max(float(values.max()), 1e-9)


def _date_features(query: Query, pool: Pool) -> dict[str, Floats]:
    """Return the features for dates in the query. People mention an event on the day, or in the days after it."""
    ends = np.array(query.periods, np.int64).reshape(-1, 2)[:, 1]
    at = pool.at[:, None]
    after = ((at >= ends) * np.clip(1 - (at - ends) / _AFTER_PERIOD, 0, 1)).max(axis=1, initial=0)
    return {"in_period": pool.in_period.astype(float), "after_period": after * ~pool.in_period}
