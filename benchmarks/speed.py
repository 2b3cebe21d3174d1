"""Warm recall over one conversation, as a ratio to embedding the same query alone, in the same run."""

from statistics import median, quantiles

from benchmarks import data, harness

ROUNDS = 5
RUN = 25


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    conversation = data.load(arguments.data)[0]
    with harness.filled([conversation], arguments.db) as (memory, _):
        embed, recall = memory._engine.loader.get(None).embed, memory.within(conversation.space).recall
        queries = [question.text for question in conversation.questions]
        for query in queries:
            recall(query)
        # Short runs of each: long enough to keep the processor's cache warm, short enough to share the machine's moods.
        embedding, recalling = [], []
        for start in [*range(0, len(queries), RUN)] * ROUNDS:
            embedding += [harness.milliseconds(embed, [query]) for query in queries[start : start + RUN]]
            recalling += [harness.milliseconds(recall, query) for query in queries[start : start + RUN]]
    harness.table(
        [f"{conversation.space}, {len(conversation.turns)} turns", "p50, ms", "p95, ms", "p50 ratio"],
        [
            [name, median(taken), quantiles(taken, n=20)[-1], median(taken) / median(embedding)]
            for name, taken in (("Embed the query", embedding), ("Recall", recalling))
        ],
    )


if __name__ == "__main__":
    main()
