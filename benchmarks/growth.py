"""Whether cost follows the work: each job at its usual size, and at ten times that."""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from statistics import median

from benchmarks import harness
from remanent import Memory

START = datetime(2020, 1, 1, tzinfo=UTC)
PROSE = "The committee met again on Tuesday, and agreed that the new timetable should start in the spring. "
HOSTILE = ("password=", "password=${", "token: ", "api_key='", "curl ", "://a:", "Bearer ", "set secret_key ", "eyJa.")
Figures = dict[str, float]


@contextmanager
def store() -> Iterator[Memory]:
    with tempfile.TemporaryDirectory() as home, Memory(f"{home}/memory.db", home=home, background=False) as memory:
        yield memory


def daily_values(days: int) -> Figures:
    with store() as memory:
        start = time.process_time()
        for day in range(days):
            said = f"My weight is {70 + day / 100:.2f} kg."
            memory.capture([{"role": "user", "text": said, "at": START + timedelta(days=day)}], session=str(day))
            memory.consolidate()
        seconds = time.process_time() - start
        return {"links": memory.stats().links, "processor seconds": seconds}


def one_session(turns: int) -> Figures:
    with store() as memory:
        start = time.process_time()
        for n in range(turns // 2):
            exchange = {
                "user": f"Service{n} listens on port {2000 + n}.",
                "assistant": f"I noted the port of Service{n}.",
            }
            memory.capture([{"role": role, "text": text} for role, text in exchange.items()], session="long")
            memory.consolidate()
        seconds, stats = time.process_time() - start, memory.stats()
        return {"links": stats.links, "MB": (stats.size or 0) / 1e6, "processor seconds": seconds}


def idle_run(spaces: int) -> Figures:
    with store() as memory:
        for n in range(spaces):
            memory.capture([{"role": "user", "text": "The office is in Oslo."}], space=f"app/user{n}", session="s")
        memory.consolidate(space="/")
        return {
            f"ms for `{scope}`": typical(lambda scope=scope: memory.consolidate(space=scope), 201)
            for scope in ("/", "app")
        }


def rule_check(length: int) -> Figures:
    with store() as memory:
        memory.rule_add("shell", r"rm (\S+\s*)+ --force", reason="Too wide")
        return {"ms": typical(lambda: memory.check_action("shell", "rm " + "a" * length))}


def masking(size: int) -> Figures:
    with store() as memory:

        def cost(unit: str) -> float:
            messages = [{"role": "tool", "text": (unit * size)[:size]}]
            return typical(lambda: memory.capture(messages, session=str(time.monotonic())), 5)

        costs = {unit: cost(unit) for unit in HOSTILE}
        return {
            "ms for prose": cost(PROSE),
            "ms for `password=`": costs["password="],
            "ms for the slowest": max(costs.values()),
        }


def typical(work: Callable[[], object], times: int = 21) -> float:
    return median(harness.milliseconds(work) for _ in range(times))


JOBS: dict[str, tuple[Callable[[int], Figures], int, int]] = {
    "Daily values of one property": (daily_values, 60, 600),
    "Turns of one session": (one_session, 800, 8000),
    "Spaces, with nothing new": (idle_run, 5, 5000),
    "Characters in a checked command": (rule_check, 3000, 30_000),
    "Bytes in a message": (masking, 100_000, 1_000_000),
}


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    rows: list[list[str | float]] = []
    for name, (job, usual, large) in JOBS.items():
        first, second = job(usual), job(large)
        rows += [
            [
                f"{name}: {usual:,} and {large:,}",
                what,
                f"{first[what]:,.4g}",
                f"{second[what]:,.5g}",
                f"{second[what] / first[what]:.1f}",
            ]
            for what in first
        ]
    harness.table(["Sizes", "Measure", "Smaller", "Larger", "Ratio"], rows)


if __name__ == "__main__":
    main()
