"""Runs each target under atheris, in a process of its own. See docs/reliability.md."""

import argparse
import multiprocessing
import os
import random
import re
import sys
import tempfile
import traceback
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["remanent"]):
    import remanent.capabilities.folders.intake
    import remanent.capabilities.folders.output  # these two are otherwise imported late, and would not be instrumented
    from tests.reliability.fuzz.mutations import mutate
    from tests.reliability.fuzz.targets import TARGETS

FINDINGS = Path(".cache/fuzz").absolute()
LIMITS = ["-timeout=10", "-rss_limit_mb=1024", "-max_len=65536", "-len_control=0"]


def fuzz(name, seconds, folder):
    """libFuzzer would stop at the first exception, so each kind is saved here and the search goes on."""

    def attempt(data):
        try:
            with suppress(remanent.RemanentError):
                run(data)
        except Exception as error:  # noqa: BLE001 - any other exception is the finding
            frames = traceback.extract_tb(error.__traceback__)
            place = [frame for frame in frames if frame.filename.startswith(str(Path("src").absolute()))] or frames
            saved = FINDINGS / name / f"{type(error).__name__}-{Path(place[-1].filename).stem}-{place[-1].lineno}"
            if not saved.exists():
                saved.write_bytes(data)
                saved.with_suffix(".txt").write_text(traceback.format_exc(), errors="replace")

    def mutator(data, most, seed):
        pick = random.Random(seed)
        if pick.random() < (0.9 if name == "container" else 0.2):
            return atheris.Mutate(data, most)
        data = pick.choice([data, pick.choice(seeds)])  # much of the corpus is no longer well formed
        for _ in range(pick.choice([1, 1, 2, 4])):
            data = mutate(data, pick)[:most]
        return data

    with (folder / "log").open("w") as log, TARGETS[name](folder) as (run, seeds):
        os.dup2(log.fileno(), 2)
        (corpus := folder / "corpus").mkdir()
        for number, seed in enumerate(seeds):
            (corpus / str(number)).write_bytes(seed)
        flags = [f"-max_total_time={seconds}", f"-artifact_prefix={FINDINGS / name}/", "-print_final_stats=1"]
        atheris.Setup([name, str(corpus), *flags, *LIMITS], attempt, custom_mutator=mutator)
        atheris.Fuzz()


def supervise(name, seconds):
    """Returns whether the target came through."""
    (findings := FINDINGS / name).mkdir(parents=True, exist_ok=True)
    for old in findings.iterdir():
        old.unlink()
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as folder:
        child = multiprocessing.get_context("fork").Process(target=fuzz, args=(name, seconds, Path(folder)))
        child.start()
        child.join(seconds + 120)
        child.kill()
        child.join()
        log = Path(folder, "log").read_text(errors="replace")
    runs = re.search(r"number_of_executed_units: (\d+)", log)
    faults = [path for path in sorted(findings.iterdir()) if path.suffix != ".txt"]
    print(f"{name}: {int(runs[1]) if runs else 0:,} executions, {len(faults)} faults", *faults, sep="\n  ", flush=True)
    if child.exitcode:
        print(log[-3000:], file=sys.stderr)
    return not (faults or child.exitcode)


def main():
    parser = argparse.ArgumentParser("scripts/fuzz", description="Fuzz Remanent's parsers.")
    parser.add_argument("seconds", nargs="?", type=int, default=30, help="for each target")
    parser.add_argument("targets", nargs="*", help=f"by default, all: {', '.join(TARGETS)}")
    arguments = parser.parse_args()
    if arguments.seconds < 1:  # to libFuzzer, 0 means for ever
        parser.error("a target needs at least a second")
    if unknown := set(arguments.targets) - TARGETS.keys():
        parser.error(f"there is no target {unknown.pop()}")
    outcomes = [supervise(name, arguments.seconds) for name in arguments.targets or TARGETS]
    return 0 if all(outcomes) else 1


sys.exit(main())
