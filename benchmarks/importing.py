"""Peak memory and time of `remanent import` on a 200 MB ChatGPT export, beside one a tenth of its size."""

import json
import os
import subprocess
import sys
import tempfile
from itertools import count, cycle, islice
from pathlib import Path

from benchmarks import data, harness

SIZES = (20_000_000, 200_000_000)
MESSAGES = 20


def write_export(path: Path, conversations: list[data.Conversation], size: int) -> None:
    """Real turns of both sets, gone through again and again, in the export's shape."""
    turns = cycle([turn for conversation in conversations for turn in conversation.turns])
    with path.open("w") as file:
        for number in count():
            nodes = {
                str(i): {
                    "id": str(i),
                    "parent": str(i - 1) if i else None,
                    "message": {
                        "author": {"role": turn["role"]},
                        "create_time": 1.7e9 + number * 600 + i,
                        "content": {"content_type": "text", "parts": [turn["text"]]},
                    },
                }
                for i, turn in enumerate(islice(turns, MESSAGES))
            }
            file.write(
                ("," if number else "[")
                + json.dumps({"id": number, "current_node": str(MESSAGES - 1), "mapping": nodes})
            )
            if file.tell() >= size:
                file.write("]")
                return


def measure(conversations: list[data.Conversation], size: int) -> tuple[int, float, float]:
    with tempfile.TemporaryDirectory() as home:
        write_export(export := Path(home, "conversations.json"), conversations, size)
        command = [sys.executable, "-m", "remanent", "import", export, "--db", f"{home}/memory.db", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"REMANENT_HOME": home}) as process:
            added = json.load(process.stdout)["added"]
            usage = os.wait4(process.pid, 0)[2]
        return added, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6  # Linux counts it in KiB


def main() -> None:
    conversations = data.load(harness.parser(__doc__).parse_args().data)
    results = [measure(conversations, size) for size in SIZES]
    harness.table(
        ["Export", "Turns", "Processor seconds", "Time ratio", "Peak memory, MB"],
        [
            [f"{size // 10**6} MB", f"{added:,}", round(seconds), seconds / results[0][1], round(memory)]
            for size, (added, seconds, memory) in zip(SIZES, results, strict=True)
        ],
    )


if __name__ == "__main__":
    main()
