"""Share of a question's evidence turns in the top 10, through `capture` and `recall`, beside the usual rankers.

Each conversation is asked with weights that were fitted without it.
"""

from collections import defaultdict
from pathlib import Path
from statistics import mean

from benchmarks import baselines, data, fit, harness
from remanent import Memory

LIMIT = 10


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--no-baselines", action="store_true")
    parser.add_argument("--rerank", action="store_true", help="also with the cross-encoder, which takes long")
    arguments = parser.parse_args()
    ways = {"Remanent, keyword mode": {"mode": "keyword"}, "Remanent": {}}
    ways |= {"Remanent, reranked": {"rerank": True}} if arguments.rerank else {}
    conversations = data.load(arguments.data)
    shares: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    updates: list[bool] = []
    with harness.filled(conversations, arguments.db) as (memory, address):
        examples = {mode: fit.examples(memory, conversations, mode) for mode in fit.MODES}
        weights = Path(address["home"], "weights.json")
        for left_out in conversations:
            fit.write(
                weights, {mode: [e for e in examples[mode] if e.conversation is not left_out] for mode in fit.MODES}
            )
            usual = None if arguments.no_baselines else baselines.Baselines(left_out, memory._engine.loader.get(None))
            with Memory(**address, weights=weights, space=left_out.space, background=False) as asked:
                for question in left_out.questions:
                    found = usual.top(question.text, LIMIT) if usual else {}
                    for name, options in ways.items():
                        result = asked.recall(question.text, limit=LIMIT, **options)
                        if result.degraded:
                            raise SystemExit(f"Recall was degraded: {result.degraded}")
                        found[name] = [hit.ref for hit in result.hits]
                    if question.update:
                        versions = [ref for ref in found["Remanent"] if ref in question.evidence]
                        updates.append(bool(versions) and versions[0] in question.update)
                    for name, refs in found.items():
                        shares[name][left_out.corpus].append(data.share_found(question, refs))
    corpora = shares["Remanent"]
    harness.table(
        ["recall@10", *(f"{corpus} ({len(asked)} questions)" for corpus, asked in corpora.items())],
        [[name, *(mean(by_corpus[corpus]) for corpus in corpora)] for name, by_corpus in shares.items()],
    )
    if updates:
        print(f"The update is in the top {LIMIT} and outranks the original in {sum(updates)} of {len(updates)}.")


if __name__ == "__main__":
    main()
