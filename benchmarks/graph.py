"""A walk of depth 3 among 100,000 links, against a recall on the same store."""

import json
import random
import tempfile
from itertools import cycle
from pathlib import Path
from statistics import median

from benchmarks import data, harness
from remanent import Memory
from remanent.capabilities.exchange import archive
from remanent.model.ids import derived_id

RECORDS, LINKS, RUNS = 33_000, 100_000, 200


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    conversations = [c for c in data.load(arguments.data) if c.corpus == "LoCoMo"]
    texts = cycle(turn["text"] for c in conversations for turn in c.turns)
    questions = [question.text for c in conversations for question in c.questions]
    pick, ids, at = random.Random(1), [derived_id(str(number)) for number in range(RECORDS)], "2025-01-01T00:00:00Z"
    record = {
        "type": "record",
        "space": "personal",
        "kind": "note",
        "origin": "user",
        "author": "owner",
        "standing": "live",
    }
    record |= dict.fromkeys(("at", "created_at", "valid_from"), at)
    link = {"type": "link", "relation": "related_to", "author": "owner", "valid_from": at}
    entries = [record | {"id": id, "line": id, "text": f"{text} ({id})"} for id, text in zip(ids, texts, strict=False)]
    for number in range(LINKS):
        source, target = pick.sample(ids, 2)
        entries.append(link | {"id": derived_id("link", str(number)), "source": source, "target": target})
    with (
        tempfile.TemporaryDirectory() as home,
        Memory(arguments.db or f"{home}/m.db", home=home, background=False) as memory,
    ):
        path = Path(home, "graph.jsonl")
        path.write_text(
            "".join(json.dumps(line) + "\n" for line in (archive.header(), *entries, archive.footer(len(entries))))
        )
        memory.import_(path)
        memory.index()
        works = {
            "Recall": lambda id, question: memory.recall(question),
            "Walk outwards": lambda id, question: memory.graph(id, direction="out"),
            "Walk both ways": lambda id, question: memory.graph(id),
        }
        runs = list(zip(pick.sample(ids, RUNS), questions, strict=False))
        taken = zip(*([harness.milliseconds(work, *run) for work in works.values()] for run in runs), strict=True)
        middles = dict(zip(works, map(median, taken), strict=True))
        reached = {name: median(work(*run).total for run in runs) for name, work in works.items() if name != "Recall"}
        heading = f"{memory.stats().links:,} links"
    rows = [[name, int(reached.get(name, 0)) or "", ms, ms / middles["Recall"]] for name, ms in middles.items()]
    harness.table([heading, "Links found", "p50, ms", "Ratio"], rows)


if __name__ == "__main__":
    main()
