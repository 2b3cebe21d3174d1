"""What consolidation costs beside embedding, and what it gives recall at an equal budget of tokens.

A statement counts for the turns that it quotes. The shipped weights are used on both sides.
"""

import tempfile
from collections import defaultdict
from itertools import accumulate, product
from statistics import mean

from benchmarks import data, harness
from remanent import Memory

BUDGETS = (500, 1500)
TURNS = 1000


def cost(conversations: list[data.Conversation]) -> list[str | float]:
    """Time `index` and then `consolidate` on the first conversations of a set."""
    sizes = list(accumulate(len(c.turns) for c in conversations))
    count = next((n for n, size in enumerate(sizes, 1) if size >= TURNS), len(sizes))
    with tempfile.TemporaryDirectory() as home, Memory(home=home, require_model=True, background=False) as memory:
        for conversation in conversations[:count]:
            conversation.capture(memory)
        embedding = harness.milliseconds(memory.index)
        consolidating = harness.milliseconds(lambda: memory.consolidate(space="/"))
    return [conversations[0].corpus, sizes[count - 1], embedding / 1000, consolidating / embedding]


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    conversations = data.load(arguments.data, all_sets=True)
    corpora = dict.fromkeys(c.corpus for c in conversations)
    harness.table(
        ["Set", "Turns", "Seconds to embed", "To consolidate, as a ratio"],
        [cost([c for c in conversations if c.corpus == corpus]) for corpus in corpora],
    )
    found: dict[tuple[str, int, str], list[float]] = defaultdict(list)
    with harness.filled(both := data.both_ways(conversations), arguments.db) as (memory, _):
        for c, budget in product(both, BUDGETS):
            for question in c.questions:
                hits = memory.recall(question.text, space=c.space, budget=budget, limit=40).hits
                refs = [ref for hit in hits for ref in data.turns_of(memory, hit)]
                found[c.corpus, budget, c.form].append(data.share_found(question, refs))
    harness.table(
        ["Evidence found", *corpora],
        [
            [f"{budget} tokens, {form}", *(mean(found[corpus, budget, form]) for corpus in corpora)]
            for budget in BUDGETS
            for form in ("turns", "consolidated")
        ],
    )


if __name__ == "__main__":
    main()
