"""Warm recall and bulk indexing, each as a ratio to the bare model on the same texts, in the same run."""

import tempfile

from benchmarks import data, harness
from remanent import Memory
from remanent.search.text.passages import with_context

ROUNDS = 5
SLICE = 200


def recalling(conversation: data.Conversation, db: str | None) -> None:
    with harness.filled([conversation], db) as (memory, _):
        embed, recall = memory._engine.loader.get(None).embed, memory.within(conversation.space).recall
        queries = [question.text for question in conversation.questions] * ROUNDS
        taken = harness.by_turns([lambda n: embed([queries[n]]), lambda n: recall(queries[n])], len(queries), 25)
    bare, whole = map(harness.percentiles, taken)
    harness.table(
        [f"{conversation.space}, {len(conversation.turns)} turns", "p50, ms", "p95, ms", "p50 ratio"],
        [["Embed the query", *bare, 1.0], ["Recall", *whole, whole[0] / bare[0]]],
    )


def indexing(conversations: list[data.Conversation]) -> None:
    turns = [turn for c in conversations for turn in c.turns if len(turn["text"].encode()) <= 700]
    bare = whole = 0.0
    with tempfile.TemporaryDirectory() as home, Memory(home=home, db=f"{home}/memory.db", background=False) as memory:
        memory.index()
        embed = memory._engine.loader.get(None).embed
        for start in range(0, len(turns), SLICE):
            some = turns[start : start + SLICE]
            memory.capture([turn | {"ref": None} for turn in some], session=str(start))
            bare += harness.milliseconds(embed, [with_context(t["role"], t.get("name"), None, t["text"]) for t in some])
            whole += harness.milliseconds(memory.index)
    harness.table(
        [f"{len(turns):,} turns of one passage", "Passages a second", "Ratio"],
        [
            ["The bare model", round(len(turns) / bare * 1000), 1.0],
            ["`index`", round(len(turns) / whole * 1000), bare / whole],
        ],
    )


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    conversations = data.load(arguments.data)
    recalling(conversations[0], arguments.db)
    indexing(conversations)


if __name__ == "__main__":
    main()
