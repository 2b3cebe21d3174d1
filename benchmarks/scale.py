"""One space of 10,000, 100,000 and 1,000,000 records: recall against a plain scan, other operations, and memory.

The baseline embeds the query and scans the same vectors as float32 in NumPy. Both have one thread.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import mean, median
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import data, harness, large
from remanent import Memory
from remanent.search.index import lookup
from remanent.store.sqlite.vector_search import Scan

SPACE = "large"
QUESTIONS, COMPARED, CALLS = 400, 150, 100
PARTS = ("recall", "memory", "operations", "consolidate")

_MEASURED = """
import json, re, sys
from remanent import Memory
with Memory(sys.argv[1] + "/memory.db", home=sys.argv[1], space="large", require_model=True, background=False) as m:
    for name, arguments in json.load(sys.stdin):
        result = m.call(name, **arguments)
        assert result.get("ok", True) and not result["degraded"], result
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], open("/proc/self/io").read().split()[1])
"""


def opened(folder: Path, embedder: large.Perturbed, *, background: bool = False) -> Memory:
    return Memory(folder / "memory.db", home=folder, model=embedder, space=SPACE, background=background)


def build(folder: Path, embedder: large.Perturbed, sizes: list[int]) -> dict[int, Path]:
    """Each store begins as a copy of the one before. Those that an earlier run left are kept."""
    stores = {size: folder / str(size) for size in sizes}
    for smaller, size in zip([None, *sizes], sizes, strict=False):
        if smaller and not stores[size].exists():
            shutil.copytree(stores[smaller], stores[size])
        with opened(stores[size], embedder) as memory:
            large.grow(memory, embedder, size)
    return stores


def consolidated(stores: dict[int, Path], embedder: large.Perturbed) -> dict[int, Path]:
    """Copies of the smallest store and the largest, consolidated as a user's would be. They are kept too."""
    done = {size: stores[size].with_name(f"{size}-consolidated") for size in (min(stores), max(stores))}
    for size, store in done.items():
        if not store.exists():
            with opened(draft := shutil.copytree(stores[size], store.with_suffix(".draft")), embedder) as memory:
                first = harness.milliseconds(lambda memory=memory: memory.consolidate(answerer="rules"))
                memory.index()
            print(f"The first consolidation of {size:,} records took {first / 1000:.0f} s.")
            draft.rename(store)
    return done


def cache(store: Path) -> None:
    """Read the file through, so that it is in memory as the baseline's matrix is, and the disk is not what is timed."""
    with (store / "memory.db").open("rb") as file:
        while file.read(1 << 24):
            pass


def recalling(store: Path, size: int, embedder: large.Perturbed, questions: list[str]) -> list[str | float]:
    matrix = np.empty((size, len(embedder.embed(["width"])[0])), np.float32)
    for number in range(size):
        matrix[number] = embedder.embed([embedder.text(number)])[0]

    def scan(number: int) -> None:
        scores = matrix @ np.asarray(embedder.real.embed([questions[number]])[0], np.float32)
        np.argpartition(-scores, 10)

    nearest_kept = []

    def exactly(search: Scan, blocks: object, count: int) -> list[int]:
        best = np.argsort(-(matrix @ search.query))[:count] + 1  # records are numbered from 1, as they were written
        nearest_kept.append(np.isin(best[:10], closest(search, blocks, count)).mean())
        return list(best.tolist())

    closest, found = Scan._closest, {}
    with opened(store, embedder) as memory:
        memory.recall("Open the store and read its sketches")
        cache(store)

        def recall(number: int) -> None:
            found[number] = {hit.id for hit in memory.recall(questions[number]).hits}

        bare, whole = map(harness.percentiles, harness.by_turns([scan, recall], len(questions)))
        # The reference is the same ranker with no short cut: every keyword match, and the truly nearest vectors.
        with mock.patch.object(lookup, "_ALL", size), mock.patch.object(Scan, "_closest", exactly):
            exact = [{hit.id for hit in memory.recall(question).hits} for question in questions[:COMPARED]]
    kept = mean(len(found[number] & hits) / len(hits) for number, hits in enumerate(exact) if hits)
    return [f"{size:,}", bare[0], *whole, whole[0] / bare[0], whole[1] / whole[0], kept, float(mean(nearest_kept))]


def footprint(store: Path, size: int, questions: list[str]) -> list[str | float]:
    def measure(*calls: tuple[str, dict[str, str]]) -> tuple[int, int]:
        """Peak memory and bytes read, in MB, of a process of its own that has the real model."""
        command = [sys.executable, "-c", _MEASURED, str(store)]
        peak, read = subprocess.run(
            command, input=json.dumps(calls), text=True, stdout=subprocess.PIPE, check=True
        ).stdout.split()
        return int(peak) // 1000, int(read) // 10**6

    with tempfile.TemporaryDirectory(dir=store.parent) as folder:
        return [
            f"{size:,}",
            (store / "memory.db").stat().st_size // 10**6,
            measure(("recall", {"query": questions[0]}))[1] - measure()[1],
            measure(*(("recall", {"query": question}) for question in questions))[0],
            measure(("verify", {}))[0],
            measure(("export", {"path": f"{folder}/all.jsonl"}))[0],
        ]


@contextmanager
def copies(stores: dict[int, Path]) -> Iterator[dict[int, Path]]:
    """Of these stores, to be written to."""
    with tempfile.TemporaryDirectory(dir=stores[min(stores)].parent) as folder:
        yield {size: shutil.copytree(stores[size], Path(folder, str(size))) for size in stores}


def operations(
    stores: dict[int, Path], memories: dict[int, Memory], embedder: large.Perturbed, *, is_consolidated: bool
) -> None:
    fresh = max(memories)  # the first number whose text no store holds
    ids = {}
    for size, memory in memories.items():
        sessions = random.Random(0).choices(range(0, size, large.SESSION), k=CALLS)
        ids[size] = [memory.records(session=str(session), limit=1).records[0].id for session in sessions]

    def consolidate(size: int, number: int) -> None:
        start = fresh + 2 * CALLS + number * large.SESSION
        for session, messages in large.sessions(embedder, start, start + large.SESSION):
            memories[size].capture(messages, session=str(session))
        memories[size].consolidate(answerer="rules")

    def compare(name: str, way: Callable[[int, int], object]) -> list[str | float]:
        for store in stores.values():
            cache(store)
        small, big = map(median, harness.by_turns([lambda n, s=size: way(s, n) for size in memories], CALLS, 5))
        return [name, small, big, big / small]

    ways: dict[str, Callable[[int, int], object]] = {
        "`get`": lambda size, n: memories[size].get(ids[size][n]),
        "`brief`": lambda size, n: memories[size].brief(),
        "`remember`": lambda size, n: memories[size].remember(embedder.text(fresh + n)),
        "`capture` of a turn": lambda size, n: memories[size].capture(
            [{"role": "user", "text": embedder.text(fresh + CALLS + n)}], session="new"
        ),
    }
    ways["`capture` of a turn, then `recall`"] = lambda size, n: (
        memories[size].capture([{"role": "user", "text": embedder.text(fresh + CALLS + n)}], session="newer"),
        memories[size].recall(embedder.sentences[n]),
    )
    rows = [compare(name, way) for name, way in ways.items()]
    if is_consolidated:
        rows.append(compare("`capture` of a session, and `consolidate`", consolidate))
    harness.table(["p50, ms", *(f"At {size:,}" for size in memories), "Ratio"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds locomo.json and beam/")
    parser.add_argument("folder", type=Path, help="where the stores are built and kept; it needs 15 GB")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    conversations = data.load(arguments.data)
    asked = [question.text for conversation in conversations for question in conversation.questions]
    questions = random.Random(0).sample(asked, min(QUESTIONS, len(asked)))
    arguments.folder.mkdir(parents=True, exist_ok=True)
    embedder = large.Perturbed(conversations, arguments.folder / "sentences.npy")
    with threadpool_limits(1):
        stores = build(arguments.folder, embedder, sorted(arguments.sizes))
        if "recall" in arguments.parts:
            harness.table(
                [
                    "Records",
                    "Baseline p50, ms",
                    "Recall p50",
                    "p95",
                    "p50 ratio",
                    "p95 / p50",
                    "Hits kept",
                    "Vectors kept",
                ],
                [recalling(store, size, embedder, questions) for size, store in stores.items()],
            )
        if "memory" in arguments.parts:
            harness.table(
                ["Records", "File, MB", "Read by one recall", "Peak: recalls", "`verify`", "`export`"],
                [footprint(store, size, questions) for size, store in stores.items()],
            )
        for part in (part for part in ("operations", "consolidate") if part in arguments.parts):
            is_on = part == "consolidate"
            ends = consolidated(stores, embedder) if is_on else {n: stores[n] for n in (min(stores), max(stores))}
            with copies(ends) as copied, ExitStack() as stack:
                memories = {
                    n: stack.enter_context(opened(one, embedder, background=is_on)) for n, one in copied.items()
                }
                print("With consolidation on" if is_on else "Not consolidated")
                operations(copied, memories, embedder, is_consolidated=is_on)


if __name__ == "__main__":
    main()
