"""What the benchmarks share: their arguments, a filled store, and tables."""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchmarks.data import Conversation
from remanent import Memory


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("data", type=Path, help="the folder that holds locomo.json and beam/")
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
            yield memory, address


def milliseconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - start) * 1000


def table(heading: Sequence[str], rows: Sequence[Sequence[str | float]]) -> None:
    """Print as Markdown, ready for docs/benchmarks.md."""
    for row in (heading, ["---"] * len(heading), *rows):
        print("| " + " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row) + " |")
    print()
