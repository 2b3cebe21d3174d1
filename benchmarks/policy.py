"""What an inherited policy with a quota adds to a write, against a like store that has none, by turns."""

import tempfile
from statistics import median

from benchmarks import data, harness
from remanent import Memory

RUNS = 1000
SPACE = "acme/api/v2"


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    texts = [turn["text"] for conversation in data.load(arguments.data) for turn in conversation.turns][:RUNS]
    with tempfile.TemporaryDirectory() as home:
        options = {"home": home, "space": SPACE, "background": False, "require_model": True}
        with Memory(f"{home}/governed.db", **options) as owner:
            owner.policy_set(space="/", forget="author", max_depth=4)
            owner.policy_set(space="acme", write="author", records_per_day=10**6, max_bytes=10**10)
        with (
            Memory(f"{home}/plain.db", actor="agent", **options) as plain,
            Memory(f"{home}/governed.db", actor="agent", **options) as governed,
        ):
            rows = []
            for name, write in (
                ("`remember`", lambda memory, text: memory.remember(text)),
                ("`capture` of one turn", lambda memory, text: memory.capture([{"role": "user", "text": text}])),
            ):
                taken = {plain: [], governed: []}
                for number, text in enumerate(texts):
                    for memory in (plain, governed)[:: 1 if number % 2 else -1]:
                        taken[memory].append(harness.milliseconds(write, memory, text))
                without, under = map(median, taken.values())
                rows.append([name, without, under, under / without])
    harness.table(["Write", "No policy, p50 ms", "Policy and quota", "Ratio"], rows)


if __name__ == "__main__":
    main()
