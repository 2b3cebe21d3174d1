"""What becomes of a statement when a later message changes it, and when one only resembles it."""

import json
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks import harness, lasting
from remanent import Memory

PAIRS = Path(__file__).with_name("histories") / "changes.json"
SUPERSEDED, LINKED, ALONE, NOT_KEPT = OUTCOMES = ("Superseded", "Shown with the later", "Shown alone", "Never kept")


def outcome(memory: Memory, first: str, second: str) -> str:
    for day, text in enumerate((first, second), 1):
        memory.capture([{"role": "user", "text": text, "at": f"2026-01-0{day}"}], session=str(day))
    memory.consolidate()
    earlier = [statement for statement in lasting.kept(memory) if statement.at.day == 1]
    if any(statement.standing == "superseded" for statement in earlier):
        return SUPERSEDED
    return LINKED if any(statement.later for statement in earlier) else ALONE if earlier else NOT_KEPT


def main() -> None:
    counts: Counter[tuple[bool, str]] = Counter()
    with tempfile.TemporaryDirectory() as home, Memory(home=home, require_model=True, background=False) as memory:
        for number, pair in enumerate(json.loads(PAIRS.read_text(encoding="utf-8"))):
            counts[pair["changed"], outcome(memory.within(f"pair-{number}"), pair["first"], pair["second"])] += 1
    harness.table(
        ["The first statement", *OUTCOMES],
        [
            [name, *(counts[changed, one] for one in OUTCOMES)]
            for name, changed in (("Is out of date", True), ("Is still true", False))
        ],
    )


if __name__ == "__main__":
    main()
