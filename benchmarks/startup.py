"""Whole-process time of `remanent recall`, as a ratio to a bare Python's, with the wheel in a clean environment."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmarks import data, harness

RUNS = 40
_QUIET = {"ORT_DISABLE_TELEMETRY": "1"}
LIBRARIES = "import numpy, onnxruntime, tokenizers, apsw"


@contextmanager
def installed() -> Iterator[Path]:
    """The `bin` folder of a new environment that holds this checkout's wheel and its dependencies, and no more."""
    with tempfile.TemporaryDirectory() as folder:
        programs = Path(folder, "bin")
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        # setuptools, which older Pythons put in every environment, slows each start and would flatter the ratio.
        for action in (["install", str(Path(__file__).parent.parent)], ["uninstall", "-y", "setuptools"]):
            subprocess.run([programs / "pip", "-q", *action], check=True, capture_output=True)
        yield programs


@contextmanager
def serving(programs: Path, environment: dict[str, str]) -> Iterator[None]:
    with subprocess.Popen([programs / "remanent", "mcp"], stdin=subprocess.PIPE, env=environment) as server:
        while not list(Path(environment["REMANENT_HOME"]).glob("run/*.sock")):
            if server.poll() is not None:
                raise SystemExit("The server did not start.")
            time.sleep(0.05)
        yield


def environment_for(address: dict[str, str], **more: str) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name in ("HOME", "PATH") or name.startswith("HF_")}
    return kept | {"REMANENT_HOME": address["home"], "REMANENT_DB": address["db"], **more}


def against_python(programs: Path, run: Callable[[int], object], program: str = "pass") -> list[float]:
    """Median milliseconds of a command and of `python -c PROGRAM`, run by turns, and their ratio."""
    run(0)
    taken, bare = [], []
    for number in range(1, RUNS + 1):
        taken.append(harness.milliseconds(run, number))
        bare.append(
            harness.milliseconds(lambda: subprocess.run([programs / "python", "-c", program], check=True, env=_QUIET))
        )
    return [median(taken), median(bare), median(taken) / median(bare)]


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    conversation = data.load(arguments.data)[0]
    with installed() as programs, harness.filled([conversation], arguments.db) as (_, address):
        environment = environment_for(address, REMANENT_SPACE=conversation.space)

        def recall(number: int) -> None:
            command = [programs / "remanent", "recall", conversation.questions[number].text]
            subprocess.run(command, check=True, capture_output=True, env=environment)

        rows = [["Alone", LIBRARIES, *against_python(programs, recall, LIBRARIES)]]
        with serving(programs, environment):
            rows.append(["Forwarded", "pass", *against_python(programs, recall)])
    harness.table(["`remanent recall`", "Against `python -c`", "p50, ms", "Python's", "Ratio"], rows)


if __name__ == "__main__":
    main()
