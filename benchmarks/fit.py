"""Fit the ranker's weights on every conversation in a folder, and write them where the package ships them."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from benchmarks import data, harness
from remanent import Memory
from remanent.model import times
from remanent.search.ranking.candidates import gather, query_indexes
from remanent.search.ranking.features import OWN, features
from remanent.search.ranking.query import Query
from remanent.search.ranking.ranker import SHIPPED
from remanent.store.conditions import in_spaces

MODES = ("hybrid", "keyword")
_DECAY = 1e-3


@dataclass(frozen=True)
class Example:
    """One question's candidates, as the ranker sees them."""

    conversation: data.Conversation
    names: list[str]
    values: np.ndarray
    """A row for each candidate."""
    answers: np.ndarray
    """For each candidate, its share of the question's evidence."""


def examples(memory: Memory, conversations: Sequence[data.Conversation], mode: str) -> list[Example]:
    """Fitting needs the features of every candidate, so this reaches beneath `recall`. Measuring does not."""
    engine = memory._engine
    model = engine.loader.get(download_wait=None) if mode == "hybrid" else None
    found = []
    with engine.database.read() as tx:
        for conversation in conversations:
            where = in_spaces(tx, [conversation.space])
            refs = dict(tx.rows(f"SELECT r.n, r.ref FROM records r WHERE {where.sql}", where.params))
            for question in conversation.questions:
                query = Query.read(question.text, times.now(), model)
                pool = gather(tx, query, where, *query_indexes(tx, query, where, query.depth), query.depth)
                answers = np.array([refs[n] in question.evidence for n in pool.records]) / len(question.evidence)
                if answers.any():
                    columns = features(query, pool)
                    found.append(Example(conversation, list(columns), np.column_stack(list(columns.values())), answers))
    return found


def fit(training: Sequence[Example]) -> dict[str, dict[str, float]]:
    """Minimise a listwise softmax loss in which each corpus counts equally, however many questions it has."""
    names = training[0].names
    sizes = Counter(example.conversation.corpus for example in training)
    values = np.vstack([example.values for example in training])
    target = np.concatenate([e.answers / sizes[e.conversation.corpus] / len(sizes) for e in training])
    lengths = [len(example.answers) for example in training]
    starts = np.cumsum([0, *lengths[:-1]])
    mass = np.repeat(np.add.reduceat(target, starts), lengths)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = values @ weights
        scores -= np.repeat(np.maximum.reduceat(scores, starts), lengths)
        log_chance = scores - np.repeat(np.log(np.add.reduceat(np.exp(scores), starts)), lengths)
        slope = values.T @ (mass * np.exp(log_chance) - target)
        return -target @ log_chance + _DECAY * weights @ weights, slope + 2 * _DECAY * weights

    weights = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B").x
    return {"turn": _named(names, weights), "alone": _alone(names, values, target, weights)}


def _alone(names: list[str], values: np.ndarray, target: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    """Predict what context adds to an answering turn from its own match, so that a note can be given the same.

    A note gets one standard deviation more: someone chose to write it down, so it counts as a well-placed turn.
    """
    context = values @ (weights * [name not in OWN for name in names])
    used = [name for name in ("keywords", "meaning") if values[:, names.index(name)].any()]
    own = np.column_stack([values[:, names.index(name)] for name in used] + [np.ones(len(values))])
    root = np.sqrt(target)
    line = np.linalg.lstsq(own * root[:, None], context * root, rcond=None)[0]
    line[-1] += np.sqrt(np.average((context - own @ line) ** 2, weights=target))
    return _named([*used, "base"], line)


def _named(names: Sequence[str], weights: np.ndarray) -> dict[str, float]:
    return {name: round(float(weight), 3) for name, weight in zip(names, weights, strict=True) if abs(weight) >= 5e-4}


def write(path: Path, training: dict[str, list[Example]]) -> None:
    path.write_text(json.dumps({mode: fit(training[mode]) for mode in MODES}, indent=2) + "\n")


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--out", type=Path, default=SHIPPED)
    parser.add_argument("--without", nargs="+", default=[], metavar="NAME", help="conversations to leave out")
    arguments = parser.parse_args()
    conversations = data.load(arguments.data)
    if unknown := set(arguments.without) - {conversation.space for conversation in conversations}:
        parser.error(f"there is no conversation {min(unknown)}")
    conversations = [conversation for conversation in conversations if conversation.space not in arguments.without]
    with harness.filled(conversations, arguments.db) as (memory, _):
        write(arguments.out, {mode: examples(memory, conversations, mode) for mode in MODES})
    print(arguments.out.read_text())


if __name__ == "__main__":
    main()
