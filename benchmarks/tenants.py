"""PostgreSQL with 100,000 records in 1,000 top-level spaces: writers side by side, and recall in one space."""

import argparse
import random
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from benchmarks import data, harness, large
from remanent import Memory

EACH, WRITERS, QUESTIONS = 100, 4, 300


class Written(NamedTuple):
    records: int
    start: float
    end: float
    captures: list[float]


@contextmanager
def opened(source: Path, home: Path, db: str) -> Iterator[tuple[Memory, large.Perturbed]]:
    embedder = large.Perturbed(data.load(source), home / "sentences.npy")
    with Memory(db, home=home, model=embedder, background=False) as memory:
        yield memory, embedder


def fill(memory: Memory, embedder: large.Perturbed, tenant: int) -> list[float]:
    """Write one space, vectors included. Returns the milliseconds of each capture."""
    own = memory.within(f"tenant-{tenant}")
    taken = [
        harness.milliseconds(partial(own.capture, messages, session=str(session)))
        for session, messages in large.sessions(embedder, tenant * EACH, (tenant + 1) * EACH)
    ]
    own.index()
    return taken


def write(source: Path, home: Path, db: str, tenants: range) -> Written:
    with opened(source, home, db) as (memory, embedder):
        start = time.monotonic()
        taken = [ms for tenant in tenants for ms in fill(memory, embedder, tenant)]
        return Written(len(tenants) * EACH, start, time.monotonic(), taken)


def summary(writers: list[Written]) -> tuple[float, float, float]:
    """Records a second, from the first one's start to the last one's end, and the percentiles of a capture."""
    seconds = max(writer.end for writer in writers) - min(writer.start for writer in writers)
    return sum(w.records for w in writers) / seconds, *harness.percentiles([ms for w in writers for ms in w.captures])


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
        alone, meanwhile = summary([writer(range(spaces // 5))]), []
        with ProcessPoolExecutor(WRITERS, get_context("spawn")) as pool:
            running = [pool.submit(writer, range(spaces // 5 + n, spaces, WRITERS)) for n in range(WRITERS)]
            while wait(running, timeout=0.25).not_done:
                space = f"tenant-{pick.randrange(spaces // 5)}"
                meanwhile.append(harness.milliseconds(partial(memory.recall, pick.choice(questions), space=space)))
            several = summary([future.result() for future in running])
        harness.table(
            ["Writers", "Records a second, with vectors", "Ratio", "`capture` of a session, p50 ms", "p95"],
            [[count, round(row[0]), row[0] / alone[0], *row[1:]] for count, row in ((1, alone), (WRITERS, several))],
        )
        if (stats := memory.stats()).backlog or stats.records != spaces * EACH or not memory.verify().ok:
            raise SystemExit("The store is not what was written.")

        with Memory(f"{folder}/one.db", home=folder, model=embedder, background=False) as local:
            fill(local, embedder, 0)
            asked = pick.choices(questions, k=QUESTIONS)
            ways = {
                "One space alone, in SQLite": lambda n: local.recall(asked[n], space="tenant-0"),
                "One of the spaces": lambda n: memory.recall(asked[n], space=f"tenant-{pick.randrange(spaces)}"),
                "All of the spaces": lambda n: memory.recall(asked[n], space="/"),
            }
            taken = list(map(harness.percentiles, harness.by_turns(list(ways.values()), QUESTIONS)))
        taken.append(harness.percentiles(meanwhile))
        names = [*ways, "One of the spaces, beside the writers"]
        harness.table(
            ["Recall", "p50, ms", "p95", "p50 ratio"],
            [[name, *times, times[0] / taken[0][0]] for name, times in zip(names, taken, strict=True)],
        )


if __name__ == "__main__":
    main()
