"""Recall with and without consolidation by rules, at an equal token budget. A derived hit counts for the turns that it
quotes. The shipped weights are used on both sides."""

import tempfile
from collections import defaultdict
from statistics import mean

from benchmarks import data, harness
from remanent import Memory

BUDGETS = (500, 1500)


def refs(memory: Memory, question: str, space: str, budget: int) -> list[list[str | None]]:
    hits = memory.recall(question, space=space, budget=budget, limit=40).hits
    return [[memory.get(id).record.ref for id in hit.sources] if hit.origin == "derived" else [hit.ref] for hit in hits]


def measure(memory: Memory, conversations: list[data.Conversation]) -> dict[str, list[float]]:
    found: dict[str, list[float]] = defaultdict(list)
    for c in conversations:
        for budget in BUDGETS:
            found[f"{c.corpus}, {budget} tokens"] += [
                data.share_found(q, [ref for hit in refs(memory, q.text, c.space, budget) for ref in hit])
                for q in c.questions
            ]
    return found


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    conversations = data.load(arguments.data)
    with harness.filled(conversations, arguments.db) as (plain, _), tempfile.TemporaryDirectory() as home:
        before = measure(plain, conversations)
        plain.backup(f"{home}/copy.db")
        with Memory(f"{home}/copy.db", home=home, background=False) as memory:
            run = memory.consolidate(space=[c.space for c in conversations], answerer="rules")
            memory.index()
            after = measure(memory, conversations)
    harness.table(
        ["Evidence found", "Questions", "Turns alone", "Consolidated"],
        [[k, len(v), mean(v), mean(after[k])] for k, v in before.items()],
    )
    print("The facts stage:", run.stages["facts"])


if __name__ == "__main__":
    main()
