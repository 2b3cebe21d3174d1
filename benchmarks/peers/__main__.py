"""Remanent beside mem0, MemPalace and Hindsight: the same turns, questions, embedding model and cores. Linux only."""

import argparse
import os
from pathlib import Path

from benchmarks import data
from benchmarks.peers import contest, plot, report, results, selection
from benchmarks.peers.commands import ROOT
from benchmarks.peers.systems import SYSTEMS, THREADS


def main() -> None:
    arguments = _arguments()
    chosen = selection.choose(data.load(arguments.data), arguments.conversations)
    conversations = [selection.cut(conversation, arguments.turns, arguments.questions) for conversation in chosen]
    questions = sum(len(conversation.questions) for conversation in conversations)
    if not questions:
        raise SystemExit("No question has its evidence within those turns.")
    # Every process inherits this, which also binds the libraries that take no thread count.
    cores = sorted(os.sched_getaffinity(0))[:THREADS]
    os.sched_setaffinity(0, cores)
    systems = [system for name, system in SYSTEMS.items() if name in arguments.systems]
    measured = contest.measure(systems, conversations, arguments.environments, arguments.weights)
    turns = sum(len(conversation.turns) for conversation in conversations)
    names = ", ".join(c.space for c in conversations) if len(chosen) <= 16 else f"{len(chosen)} conversations"
    print(f"{names}: {turns:,} turns and {questions:,} questions, on {len(cores)} cores.\n")
    report.show(measured)
    if arguments.plot and (finished := results.modes(measured)):
        arguments.plot.write_text(plot.draw(finished), encoding="utf-8")
    if any(result.failure or result.listing_failure for result in measured):
        raise SystemExit(1)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="the folder that holds locomo.json and beam/, or a LongMemEval file")
    add("--conversations", type=_names, metavar="NAME,…", help=f"default: {','.join(selection.DEFAULT)}, or else all")
    add("--systems", type=_names, default=list(SYSTEMS), metavar="NAME,…", help=f"default: {','.join(SYSTEMS)}")
    add("--turns", type=_count, metavar="N", help="only the first turns of each conversation")
    add("--questions", type=_count, metavar="N", help="only the first questions of each conversation")
    add("--environments", type=Path, default=ROOT / ".cache/peers", metavar="FOLDER", help="default: .cache/peers")
    add("--weights", type=Path, metavar="FILE", help="Remanent's ranking weights, in place of the shipped ones")
    add("--plot", type=Path, metavar="FILE", help="write recall@10 against p50 as SVG")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.systems if name not in SYSTEMS]:
        parser.error(f"{unknown[0]!r} is none of {', '.join(SYSTEMS)}")
    if arguments.weights and not arguments.weights.is_file():
        parser.error(f"there is no file {arguments.weights}")
    if arguments.plot and not arguments.plot.parent.is_dir():
        parser.error(f"there is no folder {arguments.plot.parent}")
    return arguments


def _names(text: str) -> list[str]:
    return text.split(",")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number, 1 or more")
    return int(text)


if __name__ == "__main__":
    main()
