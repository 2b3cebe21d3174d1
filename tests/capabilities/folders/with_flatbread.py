"""Run by scripts/check-proof, since it needs Node.js."""

import subprocess
import sys

from benchmarks.flatbread import Flatbread
from tests.capabilities.folders.test_folders import DYING
from tests.helpers import only_sqlite, stale
from tests.projects import add, every_mutation, label


@only_sqlite
def test_each_program_reads_what_the_other_wrote(db, opened, repository):
    memory, flatbread = opened(db, project=repository), Flatbread(repository)
    memory.bind(".flatbread-proof")
    refs = {name: memory.get(id).record.ref for name, id in every_mutation(memory).items()}
    memory.reaffirm(refs["on junk"])
    waiting = memory.get(add(memory, "decision", "Wait", derives_from=[refs["blocker"]])).record.ref
    effort = refs.pop("effort")

    assert effort in flatbread.read("list", "--status", "paused")
    digest = flatbread.read("records", effort)
    assert [name for name, ref in refs.items() if f"### {ref}" not in digest] == ["blob", "junk"]
    assert "another project" in flatbread.read("get", refs["junk"])
    assert "Charge within an hour" in flatbread.read("get", refs["old rule"], "--resolve", "head")
    assert refs["slow"] in flatbread.read("relations", effort, refs["kafka"], "--relations", "derives_from")
    assert waiting in flatbread.read("blocking-decisions", effort)

    title = "A title that is long enough for the other program to fold it over two lines, as it does: like this"
    finding = flatbread.write("WriteFinding", effort=effort, title=title, body="Theirs", kind="survey", created_by="x")
    record = memory.get(finding).record
    assert (record.title, record.text, record.data, record.speaker) == (title, "Theirs", {"kind": "survey"}, "x")
    resting = add(memory, "constraint", "Ours", derives_from=[finding, refs["kafka"]], tags=["kept"])
    rule = flatbread.write(
        "WriteConstraint", effort=effort, title="T", body="B", kind="hard", supersedes=[memory.get(resting).record.ref]
    )
    assert memory.get(resting, head=True).record.ref == rule and memory.get(resting).record.tags == ["kept"]
    flatbread.write("ResolveIssue", issueId=refs["blocker"], resolution="wontfix", resolvedBy=[finding])
    flatbread.write("Invalidate", findingId=finding, targetId=refs["kafka"])
    flatbread.write("Retract", recordId=refs["on junk"], reason="theirs too")
    assert [label(memory, refs[name]) for name in ("blocker", "kafka")] == ["wontfix", "invalidated"]
    assert "invalidated" in dict(stale(memory, refs["compaction"])).values()
    assert memory.get(refs["on junk"]).record.retraction.reason == "theirs too"

    assert subprocess.run([sys.executable, "-c", DYING, waiting, "2"]).returncode == 9
    (repository / ".flatbread-proof/.journal/writer.lock").unlink()
    flatbread.write("SetEffortStatus", effortId=effort, status="active")
    assert not list(repository.glob(".flatbread-proof/.journal/txns/*"))
    assert label(memory, waiting) == "proposed" and memory.verify().problems == []
