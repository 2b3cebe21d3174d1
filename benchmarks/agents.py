"""Put each of the fictional project's questions to an agent command in a fresh process, or compare two such runs."""

import argparse
import json
import math
import os
import re
import subprocess
import sys
from pathlib import Path

from benchmarks import harness
from benchmarks.bound import repository


def run(command: list[str], scale: int, seconds: float) -> dict[str, bool]:
    """The question is the command's last argument. It is right if the last line that it prints holds the answer."""
    outcomes = {}
    with repository(scale) as (project, folder, environment):
        options = {"cwd": folder, "env": os.environ | environment, "stdin": subprocess.DEVNULL, "timeout": seconds}
        for question in project.questions:
            try:
                said = subprocess.run(
                    [*command, question.text], check=True, capture_output=True, text=True, **options
                ).stdout
            except subprocess.SubprocessError as error:
                print(f"Counted as wrong: {error}", file=sys.stderr)
                said = ""
            last = said.strip().rpartition("\n")[2]
            outcomes[question.text] = bool(re.search(rf"\b{re.escape(question.answer)}\b", last, re.IGNORECASE))
    return outcomes


def sign_test(wins: int, losses: int) -> float:
    """The exact two-sided p-value."""
    return min(1.0, 2 * sum(math.comb(wins + losses, k) for k in range(min(wins, losses) + 1)) / 2 ** (wins + losses))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    running = actions.add_parser("run", help="run OUTPUT -- COMMAND…")
    running.add_argument("--scale", type=int, default=1)
    running.add_argument("--seconds", type=float, default=300, help="for each question")
    running.add_argument("output", type=Path)
    running.add_argument("command", nargs="+")
    actions.add_parser("compare").add_argument("runs", type=Path, nargs=2)
    arguments = parser.parse_args()
    if arguments.action == "run":
        outcomes = run(arguments.command, arguments.scale, arguments.seconds)
        arguments.output.write_text(json.dumps(outcomes, indent=1))
        print(f"{sum(outcomes.values())} of {len(outcomes)} right")
        return
    first, second = (json.loads(path.read_text()) for path in arguments.runs)
    if first.keys() != second.keys():
        raise SystemExit("The two runs were not asked the same questions.")
    wins, losses = (
        sum(a[question] and not b[question] for question in a) for a, b in ((first, second), (second, first))
    )
    row = [len(first), sum(first.values()), sum(second.values()), wins, losses, sign_test(wins, losses)]
    harness.table(["Questions", "First right", "Second right", "Only the first", "Only the second", "p"], [row])


if __name__ == "__main__":
    main()
