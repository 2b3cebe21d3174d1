import json
import os
from pathlib import Path

import pytest

from tests.helpers import only_sqlite, refused
from tests.projects import add

pytestmark = only_sqlite


@pytest.fixture
def journal(memory):
    memory.bind("folder")
    memory.remember("Move billing to a queue", kind="effort", data={"slug": "billing"})
    return Path("folder/.journal")


@pytest.mark.parametrize("beat", [10**400, float("nan")], ids=["huge", "nan"])
def test_a_lock_whose_heartbeat_is_no_time_lapses_by_its_files_age(memory, journal, beat):
    (lock := journal / "writer.lock").write_text(json.dumps({"hostname": "elsewhere", "heartbeatAt": beat}))
    os.utime(lock, (0, 0))
    assert add(memory, "finding", "It goes on")


@pytest.mark.parametrize(
    ("generation", "path"), [(float("inf"), "issues/a.md"), (2, "issues/\ud800.md")], ids=["generation", "path"]
)
def test_an_unfinished_write_that_makes_no_sense_is_named(memory, journal, generation, path):
    write = {"relativePath": path, "before": {"exists": False}, "after": {"base64": "eA=="}}
    (journal / "txns/1-a").mkdir()
    (journal / "txns/1-a/intent.json").write_text(json.dumps({"targetGeneration": generation, "writes": [write]}))
    with refused("unavailable", "intent.json"):
        add(memory, "finding", "It waits")


def test_a_link_that_loops_is_an_error_with_a_cause(memory, journal):
    (journal / "txns").rmdir()
    (journal / "txns").symlink_to("txns")
    with refused("unavailable", "Cannot write in"):
        add(memory, "finding", "It waits")
    with refused("unreadable_input", "SKILL.md"):
        memory.skill_register(journal / "txns")
