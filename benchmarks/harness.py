"""What the benchmarks share: their arguments, a filled store, and tables."""

import argparse
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles

from benchmarks.data import Conversation
from remanent import Memory


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("data", type=Path, help="the folder that holds the public sets, or a LongMemEval file")
    made.add_argument(
        "--db", help="a file or PostgreSQL URL to fill and keep, so that a second run need not embed again"
    )
    return made


@contextmanager
def filled(conversations: Sequence[Conversation], db: str | None) -> Iterator[tuple[Memory, dict[str, str]]]:
    """A store that holds the conversations, and the arguments that open it again. It is never the user's own."""
    with tempfile.TemporaryDirectory() as home:
        address = {"db": db or f"{home}/memory.db", "home": home}
        with Memory(**address, require_model=True, background=False) as memory:
            for conversation in conversations:
                print(f"capturing {conversation.space}", file=sys.stderr)
                conversation.capture(memory)
            memory.index()
            if spaces := [c.space for c in conversations if c.form == "consolidated"]:
                print("consolidating", file=sys.stderr)
                if errors := memory.consolidate(space=spaces, answerer="rules").errors:
                    raise SystemExit(f"Consolidation failed: {errors}")
                memory.index()
            yield memory, address


def consolidate(memory: Memory) -> Counter[str]:
    """Consolidate until an endpoint, if one is set, has nothing left to do. Return its usage and its claims' fates."""
    total: Counter[str] = Counter()
    while True:
        run = memory.consolidate()
        total += Counter(run.usage) + Counter(
            {name: run.stages["facts"].get(name, 0) for name in ("admitted", "refused")}
        )
        if run.errors and run.answerer == "rules":
            raise SystemExit(f"Consolidation failed: {run.errors}")
        print(*run.errors, sep="\n", end="\n" * bool(run.errors), file=sys.stderr)
        if not run.usage.get("input_tokens"):
            return total


def milliseconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - start) * 1000


def by_turns(ways: Sequence[Callable[[int], object]], count: int, run: int = 10) -> list[list[float]]:
    """Milliseconds of each way for each number. Short runs keep the processor's cache warm, yet share its moods."""
    taken: list[list[float]] = [[] for _ in ways]
    for start in range(0, count, run):
        for way, times in zip(ways, taken, strict=True):
            times += [milliseconds(way, number) for number in range(start, min(start + run, count))]
    return taken


def percentiles(taken: Sequence[float]) -> tuple[float, float]:
    """p50 and p95."""
    return median(taken), quantiles(taken, n=20)[-1]


def table(heading: Sequence[str], rows: Sequence[Sequence[str | float]]) -> None:
    """Print as Markdown, ready for docs/benchmarks.md."""
    for row in (heading, ["---"] * len(heading), *rows):
        print("| " + " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row) + " |")
    print()
