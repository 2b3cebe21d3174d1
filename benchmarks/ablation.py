"""What each group of the ranker's features adds to recall@10. Each conversation is ranked by weights fitted without it.

A feature that is a product is left out with either of its groups, and the candidates stay the same.
This ranks the candidates that fitting sees, after consolidation and before the test of relevance.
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
    "Whether a statement was kept of it": ("lasting",),
    "The meaning of its best statement": ("of_sentence",),
    "The turns around it": ("_before", "_after", "question", "nearby"),
    "The session": ("_session", "raises_subject"),
    "Who spoke": ("speaker", "user", "first_person"),
    "Dates that the query names": ("period",),
    "The sort of answer asked for": ("when_asked",),
    "Lengths, of the turn and the query": ("length", "long", "short"),
}
SITUATIONS = {"Other weights when the query names a speaker": "named:", "Other weights among long turns": "long:"}


def without(example: fit.Example, parts: tuple[str, ...]) -> fit.Example:
    kept = np.array([not any(part in name for part in parts) for name in example.names])
    situations = {prefix: far * (prefix not in parts) for prefix, far in example.situations.items()}
    return replace(example, values=example.values * kept, situations=situations)


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    conversations = [replace(c, form="consolidated") for c in data.load(arguments.data, all_sets=True)]
    with harness.filled(conversations, arguments.db) as (memory, _):
        examples = [example for example in fit.examples(memory, conversations, "hybrid") if example.is_own]
    fold = {conversation.space: number % FOLDS for number, conversation in enumerate(conversations)}
    rows, corpora = [], list(dict.fromkeys(c.corpus for c in conversations))
    for group, parts in (GROUPS | {name: (prefix,) for name, prefix in SITUATIONS.items()}).items():
        lacking, shares = [without(example, parts) for example in examples], defaultdict(list)
        for left_out in range(FOLDS):
            weights = fit.fit_order([e for e in lacking if fold[e.conversation.space] != left_out])["turn"]
            for example in (e for e in lacking if fold[e.conversation.space] == left_out):
                scores = example.spread(example.values) @ [
                    weights.get(n, 0.0) for n in example.spread_names(example.names)
                ]
                shares[example.conversation.corpus].append(example.answers[np.argsort(-scores)[:10]].sum())
        for conversation in conversations:  # questions whose evidence is no candidate
            unfound = len(conversation.questions) - sum(e.conversation is conversation for e in examples)
            shares[conversation.corpus] += [0.0] * unfound
        rows.append([group, *(float(mean(shares[corpus])) for corpus in corpora)])
    harness.table(["Left out", *corpora], rows)


if __name__ == "__main__":
    main()
