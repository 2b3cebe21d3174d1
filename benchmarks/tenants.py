"""PostgreSQL with 100,000 records in 1,000 top-level spaces: writers side by side, and recall in one space."""

import argparse
import random
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from benchmarks import data, harness, large
from remanent import Memory

EACH, WRITERS, QUESTIONS = 100, 4, 300


@contextmanager
def opened(source: Path, home: Path, db: str) -> Iterator[tuple[Memory, large.Perturbed]]:
    embedder = large.Perturbed(data.load(source), home / "sentences.npy")
    with Memory(db, home=home, model=embedder, background=False) as memory:
        yield memory, embedder


def fill(memory: Memory, embedder: large.Perturbed, tenant: int) -> list[float]:
    """The milliseconds of each capture."""
    return [
        harness.milliseconds(partial(memory.capture, messages, space=f"tenant-{tenant}", session=str(session)))
        for session, messages in large.sessions(embedder, tenant * EACH, (tenant + 1) * EACH)
    ]


def write(source: Path, home: Path, db: str, tenants: range) -> tuple[list[float], float]:
    """One writer's captures, and its records a second."""
    with opened(source, home, db) as (memory, embedder):
        start = time.perf_counter()
        taken = [ms for tenant in tenants for ms in fill(memory, embedder, tenant)]
        return taken, len(tenants) * EACH / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds locomo.json and beam/")
    parser.add_argument("db", help="the URL of an empty PostgreSQL database")
    parser.add_argument("--spaces", type=int, default=1000)
    arguments = parser.parse_args()
    spaces, pick = arguments.spaces, random.Random(0)
    questions = [question.text for conversation in data.load(arguments.data) for question in conversation.questions]
    with (
        tempfile.TemporaryDirectory() as folder,
        opened(arguments.data, Path(folder), arguments.db) as (memory, embedder),
    ):
        if memory.stats().records:
            raise SystemExit("The database is not empty.")
        writer = partial(write, arguments.data, Path(folder), arguments.db)
        alone = writer(range(spaces // 5))
        with ProcessPoolExecutor(WRITERS, get_context("spawn")) as pool:
            several = list(pool.map(writer, [range(spaces // 5 + n, spaces, WRITERS) for n in range(WRITERS)]))
        rate = sum(rate for _, rate in several)
        harness.table(
            ["Writers", "Records a second", "Ratio", "`capture` of a session, p50 ms", "p95"],
            [
                [1, round(alone[1]), 1.0, *harness.percentiles(alone[0])],
                [WRITERS, round(rate), rate / alone[1], *harness.percentiles([t for ts, _ in several for t in ts])],
            ],
        )
        seconds = harness.milliseconds(memory.index) / 1000
        print(f"`index` added {spaces * EACH / seconds:.0f} vectors a second. `verify`: {memory.verify().ok}.\n")

        with Memory(f"{folder}/one.db", home=folder, model=embedder, background=False) as local:
            fill(local, embedder, 0)
            local.index()
            asked = pick.choices(questions, k=QUESTIONS)
            ways = {
                "One space alone, in SQLite": lambda n: local.recall(asked[n], space="tenant-0"),
                "One of the spaces": lambda n: memory.recall(asked[n], space=f"tenant-{pick.randrange(spaces)}"),
                "All of the spaces": lambda n: memory.recall(asked[n], space="/"),
            }
            taken = list(map(harness.percentiles, harness.by_turns(list(ways.values()), QUESTIONS)))
        harness.table(
            ["Recall", "p50, ms", "p95", "p50 ratio"],
            [[name, *times, times[0] / taken[0][0]] for name, times in zip(ways, taken, strict=True)],
        )


if __name__ == "__main__":
    main()
