import subprocess
import sys

from tests.helpers import ROOT

SCENARIOS = ["kills", "full-disk", "read-only", "lost-rows", "bad-pages"]


def test_a_short_soak_loses_nothing_and_names_each_cause():
    command = [sys.executable, "-m", "tests.reliability.soak", *SCENARIOS, "--rounds", "3", "--no-mount"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [line.partition(",")[0] for line in done.stdout.splitlines()] == [f"{name}: ok" for name in SCENARIOS]
