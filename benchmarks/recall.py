"""Share of a question's evidence turns in the top 10, through `capture` and `recall`, beside the usual rankers.

Each conversation is asked with weights that were fitted without it, and again with weights fitted without its set.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from statistics import mean

from benchmarks import baselines, data, fit, harness
from remanent import Memory

LIMIT = 10
FOLDS = 4


def top(memory: Memory, question: data.Question, space: str, **options: object) -> list[str | None]:
    """One hit stands for one turn. A statement that quotes several stands for the first of them that is evidence."""
    result = memory.recall(question.text, space=space, limit=LIMIT, **options)
    if result.degraded:
        raise SystemExit(f"Recall was degraded: {result.degraded}")
    stood_for = (data.turns_of(memory, hit) for hit in result.hits)
    return [next((ref for ref in refs if ref in question.evidence), None) for refs in stood_for]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--no-baselines", action="store_true")
    parser.add_argument("--rerank", action="store_true", help="also with the cross-encoder, which takes long")
    arguments = parser.parse_args()
    conversations = data.load(arguments.data, all_sets=True)
    stores = fit.stores(conversations)
    fold = {(c.corpus, c.name): number % FOLDS for number, c in enumerate(conversations)}
    shares: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    updates: list[bool] = []
    with harness.filled(stores, arguments.db) as (memory, address):
        examples = {mode: fit.examples(memory, stores, mode) for mode in fit.MODES}

        def left_out(group: Callable[[data.Conversation], Hashable]) -> Iterator[tuple[Memory, data.Conversation]]:
            """Each conversation, in both forms, with a memory whose weights were fitted without its group."""
            weights = Path(address["home"], "weights.json")
            for chosen in dict.fromkeys(map(group, conversations)):
                others = {mode: [e for e in examples[mode] if group(e.conversation) != chosen] for mode in fit.MODES}
                if all(others.values()):
                    fit.write(weights, others)
                    with Memory(**address, weights=weights, background=False) as asked:
                        yield from ((asked, c) for c in data.both_ways(conversations) if group(c) == chosen)

        def count(name: str, c: data.Conversation, question: data.Question, refs: list[str | None]) -> None:
            shares[f"{name}, consolidated" if c.form == "consolidated" else name][c.corpus].append(
                data.share_found(question, refs)
            )

        for asked, c in left_out(lambda c: fold[c.corpus, c.name.partition(fit.CUT)[0]]):
            is_plain = c.form == "turns"
            has_baselines = is_plain and not arguments.no_baselines
            usual = baselines.Baselines(c, memory._engine.loader.get(None)) if has_baselines else None
            ways = {"Remanent, keyword mode": {"mode": "keyword"}} if is_plain else {}
            ways |= {"Remanent": {}} | (
                {"Remanent, reranked": {"rerank": True}} if arguments.rerank and is_plain else {}
            )
            for question in c.questions:
                found = usual.top(question.text, LIMIT) if usual else {}
                found |= {name: top(asked, question, c.space, **options) for name, options in ways.items()}
                for name, refs in found.items():
                    count(name, c, question, refs)
                if question.update and not is_plain:
                    updates.append(next(filter(None, found["Remanent"]), None) in question.update)
        for asked, c in left_out(lambda c: c.corpus):
            for question in c.questions:
                count("Fitted without this set", c, question, top(asked, question, c.space))
    corpora = shares["Remanent"]
    harness.table(
        ["recall@10", *(f"{corpus} ({len(asked)} questions)" for corpus, asked in corpora.items())],
        [[name, *(mean(by_corpus[corpus]) for corpus in corpora)] for name, by_corpus in shares.items()],
    )
    if updates:
        print(f"The update is in the top {LIMIT} and outranks the original in {sum(updates)} of {len(updates)}.")


if __name__ == "__main__":
    main()
