import json
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.helpers import eventually, note, only_sqlite, refused, said, stale, texts
from tests.projects import add, commit, contents, every_mutation, file_of, git, label, picture


@pytest.fixture
def bound(memory):
    memory.bind("folder")
    memory.remember("Move billing to a queue", kind="effort", data={"slug": "billing"})
    return memory


def finding(memory, id, more="", body="A body", created="'2026-01-02T03:04:05.000Z'"):
    effort = memory.records(kinds="effort").records[0].ref
    return (
        f"---\nid: {id}\neffort: {effort}\ntitle: A title\nkind: survey\ncreated_at: {created}\n{more}---\n\n{body}\n"
    )


def put(name, content):
    (path := Path("folder/findings", name)).parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("when", ["before", "after"])
def test_another_store_reads_from_the_files_all_that_was_done(memory, opened, when):
    if when == "before":
        memory.bind("folder")
    ids = every_mutation(memory)
    memory.reaffirm(ids["on junk"])
    add(memory, "finding", "Rests on what had died", derives_from=[ids["old rule"]], ref="my-own-ref")
    expected = picture(memory)
    assert when == "before" or memory.bind("folder").written == len(expected)
    files = contents("folder")
    other = opened("other.db")
    assert other.bind("folder").records == len(expected)
    assert picture(other) == picture(memory) == expected and contents("folder") == files
    assert other.brief("billing").compaction.changes == memory.brief("billing").compaction.changes > 0
    assert {(record.origin, record.author) for record in other.records().records} == {("agent", "folder")}
    with refused("conflict", "accepted"):
        other.transition(memory.get(ids["redis"]).record.ref, "accepted")
    assert memory.verify().ok and other.verify().ok
    assert memory.unbind().records == len(expected)
    shutil.rmtree("folder")
    assert picture(memory) == expected and memory.verify().ok


def test_only_an_efforts_own_records_go_into_the_folder(bound):
    before = contents("folder")
    (turn,) = bound.capture([said("The walrus said so")]).ids
    note(bound, "A walrus note", effort="billing")
    note(bound, "A walrus decision with no effort", kind="decision")
    add(bound, "finding", "A private walrus", private=True)
    assert contents("folder") == before
    decision = add(bound, "decision", "Use Kafka, token=sk-abcdefghijklmnopqrstuvwxyz123456", derives_from=[turn])
    written = file_of(bound, decision).read_text()
    assert turn not in written and "abcdefgh" not in written and bound.get(decision).record.sources == [turn]


def test_a_write_changes_only_its_own_lines(bound):
    decision = add(bound, "decision", "Use Kafka")
    path = file_of(bound, decision)
    text = path.read_text().replace("title: Use Kafka", "# agreed in May\ntitle: >-\n  Use\n  Kafka\nzone: {a: [1, 2]}")
    path.write_bytes(before := ("\ufeff" + text + "\n\n").replace("\n", "\r\n").encode())
    ref, others = path.stem, contents("folder")
    assert bound.transition(ref, "accepted").record.data == {"zone": {"a": [1, 2]}}
    assert contents("folder") == others | {path.relative_to("folder"): before.replace(b"proposed", b"accepted")}
    later = bound.get(add(bound, "decision", "Use SQS", supersedes=[ref])).record.ref
    assert f"Z'\r\nsuperseded_by:\r\n  - {later}\r\n".encode() in path.read_bytes()


def test_bad_files_are_named_left_alone_and_block_nothing(bound, tmp_path):
    (tmp_path / "outside.md").write_text(finding(bound, "fnd-outside"))
    good = {
        "windows.md": ("\ufeff" + finding(bound, "fnd-a", body="One\nTwo")).replace("\n", "\r\n"),
        "dated.md": finding(bound, "fnd-b", created="2026-01-02T03:04:05Z", more="seen: 2026-01-02\n"),
        "ruled.md": finding(bound, "fnd-c", body="---\nid: no\n---\nText"),
    }
    bad = {
        "conflict.md": finding(bound, "fnd-d", body="<<<<<<< HEAD\nA\n=======\nB\n>>>>>>> topic"),
        "yaml.md": finding(bound, "fnd-e", more="cites: [\n"),
        "alias.md": finding(bound, "fnd-f", more="a: &a [1]\nb: *a\n"),
        "deep.md": finding(bound, "fnd-g", more=f"a: {'[' * 5000}\n"),
        "z-twin.md": finding(bound, "fnd-a"),
        "dangling.md": finding(bound, "fnd-h", more="derives_from:\n  - ../../outside\n"),
        "escape.md": finding(bound, "../../escape"),
        "undated.md": finding(bound, "fnd-i", created="soon"),
        "cycle.md": finding(bound, "fnd-j", more="supersedes: [fnd-k]\nsuperseded_by: [fnd-k]\n", created="2020-01-01"),
        "binary.md": b"\xff\xfe\x00",
        "empty.md": "",
    }
    for name, content in (good | bad | {"other.md": finding(bound, "fnd-k")}).items():
        put(name, content)
    Path("folder/findings/link.md").symlink_to(tmp_path / "outside.md")
    before = contents("folder")
    listed = bound.records(effort="billing", history=True)
    assert {r.ref: r.text for r in listed.records} == {
        "fnd-a": "One\nTwo",
        "fnd-c": "---\nid: no\n---\nText",
    } | dict.fromkeys(("fnd-b", "fnd-h", "fnd-j", "fnd-k"), "A body")
    assert "alias.md" in listed.degraded[0] and "`verify` lists them" in listed.degraded[-1]
    verified = bound.verify()
    named = {Path(problem.message.split()[0]).name for problem in verified.problems if problem.code == "bad_file"}
    assert not verified.ok and named == {*bad, "link.md"}
    with refused("not_found", "conflict.md"):
        bound.get("fnd-d")
    with refused("invalid_argument", "conflict markers"):
        add(bound, "finding", "Git wrote:\n<<<<<<< HEAD")
    add(bound, "finding", "Still works")
    assert before.items() < contents("folder").items()
    bound.link(add(bound, "finding", "Wrong"), "invalidates", "fnd-h")
    assert "../../outside" in Path("folder/findings/dangling.md").read_text()


def test_branches_and_worktrees_each_see_their_own_files(db, opened, repository, tmp_path):
    here = opened(db, project=repository)
    here.bind("docs/memory")
    here.remember("Move billing to a queue", kind="effort", data={"slug": "billing"})
    decision = add(here, "decision", "Use Kafka")
    commit(repository)
    git(repository, "worktree", "add", "-b", "topic", tmp_path / "topic")
    there = opened(db, project=tmp_path / "topic")
    there.transition(decision, "accepted")
    extra = add(there, "finding", "The walrus is fast")
    private = note(there, "So we can stop tuning", derives_from=[extra])
    commit(tmp_path / "topic")
    assert (label(here, decision), label(there, decision)) == ("proposed", "accepted")
    assert not here.recall("walrus").hits and texts(there.recall("walrus")) == ["The walrus is fast"]
    assert stale(here, private) == {(extra, "absent")}

    events = here.stats().events
    for branch, state, count in (("topic", "accepted", 4), ("main~1", None, 1), ("main", "proposed", 3)) * 2:
        git(repository, "checkout", "-q", "--detach", branch)
        assert here.stats().standings == {"live": count} and (not state or label(here, decision) == state)
    assert here.stats().events == events

    path = file_of(here, decision, "docs/memory")
    path.write_text(path.read_text().replace("\nUse Kafka", "\nUse Redis"))
    assert texts(here.records(kinds="decision", history=True)) == ["Use Redis"]
    assert texts(there.records(kinds="decision", history=True)) == ["Use Kafka"]
    git(repository, "checkout", "-q", ".")
    assert here.get(path.stem).record.id == decision and here.verify().ok


@only_sqlite
def test_merging_two_compactions_is_a_fork_that_the_next_one_heals(db, opened, repository):
    memory = opened(db, project=repository)
    memory.bind(".remanent")
    memory.remember("Move billing to a queue", kind="effort", data={"slug": "billing"})
    commit(repository)
    for branch in ("one", "two"):
        git(repository, "checkout", "-q", "-b", branch, "main")
        memory.compact("billing", f"Summary {branch}")
        commit(repository)
    git(repository, "merge", "-q", "one")
    forked = memory.brief("billing")
    assert len(forked.compaction.heads) == 2 and forked.compaction.recompact and "Summary two" in forked.text
    assert memory.brief("billing", budget=9999).compaction.heads != [memory.compact("billing", "Both").record.id]
    assert not memory.brief("billing").compaction.recompact


@only_sqlite
@pytest.mark.parametrize("name", [".remanent", ".flatbread-proof"])
def test_a_fresh_clone_needs_only_a_read_and_a_running_server_sees_a_pull(db, opened, repository, cli, home, name):
    author = opened("../author.db", project=repository)
    author.bind(name)
    author.remember("Move billing to a queue", kind="effort", data={"slug": "billing"})
    ref = author.get(add(author, "decision", "Use Kafka")).record.ref
    commit(repository)
    git(repository, "clone", "-q", ".", "../clone")
    assert "decision (proposed)" in cli("get", ref, cwd="../clone").stdout
    with subprocess.Popen([sys.executable, "-m", "remanent", "mcp"], stdin=subprocess.PIPE, cwd="../clone"):
        eventually(lambda: list(home.glob("run/*.sock")))
        assert "Use Kafka" in cli("brief", "billing", cwd="../clone").stdout
        author.transition(ref, "accepted")
        commit(repository)
        git("../clone", "pull", "-q")
        assert "decision (accepted)" in cli("get", ref, cwd="../clone").stdout
    assert git("../clone", "status", "--porcelain", "--ignored") == ""


@only_sqlite
def test_proofs_lock_is_respected_until_it_lapses(bound):
    lock, before = Path("folder/.journal/writer.lock"), contents("folder")
    holder = {"token": "t", "pid": 2**30, "hostname": socket.gethostname(), "heartbeatAt": time.time() * 1000}
    lock.write_text(json.dumps(holder))
    with refused("unavailable", "writer.lock"):
        add(bound, "finding", "Blocked")
    assert contents("folder") == before and bound.records(effort="billing").total == 0
    lock.write_text(json.dumps(holder | {"heartbeatAt": (time.time() - 121) * 1000}))
    add(bound, "finding", "Through")
    assert not lock.exists() and json.loads(Path("folder/.journal/generation.json").read_text()) == {"generation": 2}


DYING = """
import os, sys
from remanent import Memory
left = int(sys.argv[2])
def die(event, arguments):
    global left
    if event == "os.rename" and (left := left - 1) < 0:
        os._exit(9)
sys.addaudithook(die)
Memory(background=False).transition(sys.argv[1], "accepted")
"""


@only_sqlite
@pytest.mark.parametrize("renames", range(1, 6))
def test_a_crash_leaves_all_of_a_write_or_none(bound, renames):
    question = add(bound, "issue", "Which queue?")
    rivals = [add(bound, "decision", text, derives_from=[question]) for text in ("Kafka", "Redis", "SQS")]
    before = contents("folder")
    assert subprocess.run([sys.executable, "-c", DYING, rivals[0], str(renames)]).returncode == 9
    states = [label(bound, id) for id in rivals]
    assert states == (["accepted", "rejected", "rejected"] if renames == 5 else ["proposed"] * 3)
    assert renames == 5 or contents("folder") == before
    assert add(bound, "finding", "It goes on") and bound.verify().ok


@only_sqlite
def test_nothing_is_written_outside_the_folder(bound, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    Path("folder/findings").symlink_to(tmp_path / "elsewhere")
    with refused("unavailable", "symbolic link"):
        add(bound, "finding", "Through a link")
    add(bound, "decision", "A ref is no path", ref="../../escape")
    write = {"relativePath": "../escape.md", "before": {"exists": False}, "after": {"base64": "eA=="}}
    (left := Path("folder/.journal/txns/1-a")).mkdir()
    (left / "committed").touch()
    (left / "intent.json").write_text(json.dumps({"targetGeneration": 9, "writes": [write]}))
    assert "intent.json" in str(bound.records().degraded)
    assert not list(tmp_path.rglob("escape*")) and not list((tmp_path / "elsewhere").iterdir())


def test_erasing_removes_the_file_which_cannot_bring_the_record_back(bound):
    secret = add(bound, "finding", "Ines earns a lot")
    resting = add(bound, "decision", "Hire someone else", derives_from=[secret])
    path = file_of(bound, secret)
    saved = path.read_bytes()
    bound.erase(secret)
    assert b"ines" not in b"".join(contents("folder").values()).lower()
    assert stale(bound, resting) == {(secret, "erased")} and bound.verify().ok
    path.write_bytes(saved)
    listed = bound.records(kinds="finding", history=True)
    assert listed.records == [] and "erased here" in listed.degraded[0]


@only_sqlite
def test_a_folder_stays_in_use_through_a_new_remote_and_a_mistyped_bind(db, opened, repository):
    git(repository, "remote", "remove", "origin")
    opened(db, project=repository).bind(".remanent")
    git(repository, "remote", "add", "origin", "https://example.com/acme/new.git")
    memory = opened(db, project=repository)
    effort = memory.remember("Move billing to a queue", kind="effort", data={"slug": "billing"}).record
    assert (
        "status: paused" in file_of(memory, memory.transition("billing", "paused").record.id, ".remanent").read_text()
    )
    with refused("conflict", ".remanent"):
        memory.bind(".remanant", space=effort.space)
    assert "binds" in memory.unbind(space=effort.space).degraded[0]


def test_what_a_merge_or_a_deletion_breaks_is_reported(bound):
    question = add(bound, "issue", "Which queue?")
    answers = [file_of(bound, add(bound, "decision", text, derives_from=[question])) for text in ("Kafka", "Redis")]
    head = bound.compact("billing", "Undecided", derives_from=[source := add(bound, "finding", "Slow")]).record.id
    bound.export("all.jsonl")
    for path in answers:
        path.write_text(path.read_text().replace("proposed", "accepted"))
    file_of(bound, source).unlink()
    assert ["accepted as the answer" in p.message for p in bound.verify().problems] == [True, False]
    assert stale(bound, head) == {(source, "absent")} and bound.brief("billing").compaction.recompact
    assert bound.import_("all.jsonl").added == 0
    with refused("conflict", "still has records"):
        bound.erase("billing")


def test_revising_a_teammates_decision_does_not_keep_its_old_words_as_the_title(bound, opened):
    bound.remember("Use SQS", kind="decision", effort="billing")
    teammate = opened("teammate.db")
    teammate.bind("folder")
    teammate.revise(teammate.records(kinds=["decision"]).records[0].id, "Use NATS")
    for memory in (bound, teammate):
        assert "decision (proposed): Use NATS" in memory.brief("billing").text
