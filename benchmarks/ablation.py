"""What each group of the ranker's features adds to recall@10. Each conversation is ranked by weights fitted without it.

A feature that is a product is left out with either of its groups, and the candidates stay the same.
This ranks the candidates that fitting sees, before the relevance floor, so its figures are a little above recall's.
"""

from collections import defaultdict
from dataclasses import replace
from statistics import mean

import numpy as np

from benchmarks import data, fit, harness

FOLDS = 4
GROUPS = {
    "Nothing": (),
    "Meaning": ("meaning",),
    "The turns around it": ("_before", "_after", "question", "nearby"),
    "The session": ("_session", "raises_subject"),
    "Who spoke": ("speaker", "user", "first_person"),
    "Dates that the query names": ("period",),
    "The sort of answer asked for": ("when_asked",),
    "Lengths, of the turn and the query": ("length", "long", "short"),
}


def without(example: fit.Example, parts: tuple[str, ...]) -> fit.Example:
    return replace(example, values=example.values * [not any(p in name for p in parts) for name in example.names])


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    conversations = data.load(arguments.data)
    with harness.filled(conversations, arguments.db) as (memory, _):
        examples = fit.examples(memory, conversations, "hybrid")
    fold = {conversation.space: number % FOLDS for number, conversation in enumerate(conversations)}
    rows = []
    for group, parts in GROUPS.items():
        lacking, shares = [without(example, parts) for example in examples], defaultdict(list)
        for left_out in range(FOLDS):
            weights = fit.fit([e for e in lacking if fold[e.conversation.space] != left_out])["turn"]
            for example in (e for e in lacking if fold[e.conversation.space] == left_out):
                scores = example.values @ [weights.get(name, 0.0) for name in example.names]
                shares[example.conversation.corpus].append(example.answers[np.argsort(-scores)[:10]].sum())
        for conversation in conversations:  # questions whose evidence is no candidate
            unfound = len(conversation.questions) - sum(e.conversation is conversation for e in examples)
            shares[conversation.corpus] += [0.0] * unfound
        rows.append([group, *(float(mean(found)) for found in shares.values())])
    harness.table(["Left out", *shares], rows)


if __name__ == "__main__":
    main()
