"""Fit the ranker's weights on every conversation in a folder, and write them where the package ships them."""

import json
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from benchmarks import data, harness
from remanent import Memory
from remanent.model import times
from remanent.search.ranking.candidates import gather, query_indexes
from remanent.search.ranking.features import OWN, features, situations
from remanent.search.ranking.query import Query
from remanent.search.ranking.ranker import SHIPPED
from remanent.search.ranking.relevance import signs
from remanent.store.conditions import in_spaces, recallable

MODES = ("hybrid", "keyword")
CUT = "."
"""Parts the name of a conversation from the size of a small store that is cut from it."""
_DECAY = 1e-3
_FOREIGN = 18
"""How many questions of the other sets each store is asked."""
_SMALL = (1, 4, 16)
"""How many questions' evidence the small stores hold."""


@dataclass(frozen=True)
class Example:
    """One question's candidates, as the ranker sees them."""

    conversation: data.Conversation
    question: data.Question
    situations: dict[str, float]
    names: list[str]
    values: np.ndarray
    """The features that order hits: a row for each candidate that is a turn."""
    answers: np.ndarray
    """For each of those, its share of the question's evidence."""
    signs: dict[str, np.ndarray]
    """The features from which relevance is estimated, for all candidates."""
    is_own: bool
    """False for a question of another set, which should get nothing."""

    def spread(self, values: np.ndarray) -> np.ndarray:
        """These columns once for each situation, scaled by how far it holds."""
        return np.hstack([values * np.float32(far) for far in self.situations.values()])

    def spread_names(self, names: Sequence[str]) -> list[str]:
        return [prefix + name for prefix in self.situations for name in names]


def stores(conversations: list[data.Conversation]) -> list[data.Conversation]:
    """What the weights are fitted on: each conversation in both forms, and a new user's few notes, cut from each."""
    return data.both_ways(conversations) + [few for c in conversations for few in _small_stores(c)]


def _small_stores(conversation: data.Conversation) -> Iterator[data.Conversation]:
    chance = random.Random(conversation.space)
    for size in _SMALL:
        asked = chance.sample(conversation.questions, min(size, len(conversation.questions)))
        wanted = {ref for question in asked for ref in sorted(question.evidence)[:2]}
        notes = [turn for turn in conversation.turns if turn["ref"] in wanted]
        yield replace(
            conversation, name=f"{conversation.name}{CUT}{size}", sessions=[notes], questions=asked, form="notes"
        )


def examples(memory: Memory, conversations: list[data.Conversation], mode: str) -> list[Example]:
    """Fitting needs the features of every candidate, so this reaches beneath `recall`. Measuring does not."""
    engine = memory._engine
    model = engine.loader.get(download_wait=None) if mode == "hybrid" else None
    found, whole = [], [c for c in conversations if c.form == "turns"]
    with engine.database.read() as tx:
        for conversation in conversations:
            where = recallable(in_spaces(tx, [conversation.space]))
            refs = dict(tx.rows(f"SELECT r.n, r.ref FROM records r WHERE {where.sql}", where.params))
            foreign = data.foreign_questions(
                conversation, whole, _FOREIGN // (3 if conversation.form == "notes" else 1)
            )
            for question in (*conversation.questions, *foreign):
                query = Query.read(question.text, times.now(), model)
                pool = gather(tx, query, where, *query_indexes(tx, query, where, query.depth), query.depth)
                if not len(pool.records):
                    continue
                is_own = question not in foreign
                columns, turns = features(query, pool), (pool.places >= 0) & is_own
                answers = np.array([refs[n] in question.evidence for n in pool.records[turns]]) / len(question.evidence)
                values = np.column_stack(list(columns.values()))[turns].astype(np.float32)
                seen = situations(pool), list(columns), values, answers, signs(query, pool)
                found.append(Example(conversation, question, *seen, is_own))
    return found


def fit_order(training: Sequence[Example]) -> dict[str, dict[str, float]]:
    """Minimise a listwise softmax loss in which a set counts by the square root of its number of questions."""
    training = [example for example in training if example.answers.any()]
    names = training[0].spread_names(training[0].names)
    sizes = Counter(example.conversation.corpus for example in training)
    values = np.vstack([example.spread(example.values) for example in training])
    target = np.concatenate([e.answers / sizes[e.conversation.corpus] ** 0.5 for e in training])
    target /= target.sum()
    decay = np.array([_DECAY * (3 if ":" in name else 1) for name in names])  # a situation must earn its difference
    lengths = [len(example.answers) for example in training]
    starts = np.cumsum([0, *lengths[:-1]])
    mass = np.repeat(np.add.reduceat(target, starts), lengths)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = (values @ weights.astype(np.float32)).astype(float)
        scores -= np.repeat(np.maximum.reduceat(scores, starts), lengths)
        log_chance = scores - np.repeat(np.log(np.add.reduceat(np.exp(scores), starts)), lengths)
        slope = (mass * np.exp(log_chance) - target).astype(np.float32) @ values
        return -target @ log_chance + decay @ weights**2, slope + 2 * decay * weights

    weights = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B").x
    return {"turn": _named(names, weights), "alone": _alone(training, target, weights)}


def fit_relevance(training: Sequence[Example]) -> dict[str, float]:
    """Logistic regression on each question's best candidate, of whether the question is the store's own.

    Own and foreign questions count equally, in each set and in stores of each form.
    """
    names = list(training[0].signs)
    values = np.vstack([np.column_stack(list(example.signs.values())) for example in training])
    lengths = [len(example.signs["base"]) for example in training]
    starts, question = np.cumsum([0, *lengths[:-1]]), np.repeat(np.arange(len(training)), lengths)
    groups = [(e.conversation.corpus, e.conversation.form, e.is_own) for e in training]
    sizes = Counter(groups)
    share = np.array([1 / sizes[group] / len(sizes) for group in groups])
    sign = np.array([1 if example.is_own else -1 for example in training])

    def loss(weights: np.ndarray, best: np.ndarray) -> tuple[float, np.ndarray]:
        margin = sign * (best @ weights)
        slope = -(share * sign / (1 + np.exp(margin))) @ best
        return share @ np.logaddexp(0, -margin) + 1e-5 * weights @ weights, slope + 2e-5 * weights

    weights = np.array([name in ("meaning", "words") for name in names], float)
    for _ in range(4):  # which candidate is best depends on the weights
        best = values[np.lexsort((-(values @ weights), question))[starts]]
        weights = minimize(loss, weights, (best,), jac=True, method="L-BFGS-B").x
    return _named(names, weights)


def _alone(training: Sequence[Example], target: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    """Predict what context adds to an answering turn from its own match, so that a note can be given the same.

    A note gets one standard deviation more: someone chose to write it down, so it counts as a well-placed turn.
    """
    names, first = training[0].names, training[0]
    of_context = weights * np.tile([name not in OWN for name in names], len(first.situations))
    context = np.concatenate([example.spread(example.values) @ of_context for example in training])
    used = [names.index("keywords"), names.index("meaning")]
    own = np.vstack([e.spread(np.column_stack([e.values[:, used], np.ones(len(e.values))])) for e in training])
    root = np.sqrt(target)
    line = np.linalg.lstsq(own * root[:, None], context * root, rcond=None)[0]
    line[2] += np.sqrt(np.average((context - own @ line) ** 2, weights=target))
    return _named(first.spread_names(["keywords", "meaning", "base"]), line)


def _named(names: Sequence[str], weights: np.ndarray) -> dict[str, float]:
    return {name: round(float(weight), 3) for name, weight in zip(names, weights, strict=True) if abs(weight) >= 5e-4}


def write(path: Path, training: dict[str, list[Example]]) -> None:
    fitted = {mode: fit_order(found) | {"relevance": fit_relevance(found)} for mode, found in training.items()}
    path.write_text(json.dumps(fitted, indent=2) + "\n")


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--out", type=Path, default=SHIPPED)
    parser.add_argument("--without", nargs="+", default=[], metavar="NAME", help="conversations to leave out")
    arguments = parser.parse_args()
    conversations = data.load(arguments.data, all_sets=True)
    if unknown := set(arguments.without) - {conversation.space for conversation in conversations}:
        parser.error(f"there is no conversation {min(unknown)}")
    conversations = stores([c for c in conversations if c.space not in arguments.without])
    with harness.filled(conversations, arguments.db) as (memory, _):
        write(arguments.out, {mode: examples(memory, conversations, mode) for mode in MODES})
    print(arguments.out.read_text())


if __name__ == "__main__":
    main()
