import json
import os
import subprocess
from pathlib import Path

import pytest

from remanent.model.cards import card
from remanent.surfaces.agents.following import as_relay
from remanent.surfaces.served_memory import ServedMemory
from tests.helpers import eventually, only_sqlite, refused, said, stale, texts

GUIDE = "# Guide\n## Building\nBuild the firmware with make.\n## Releasing\nReleases go out on Tuesdays.\n"


def git(*arguments, folder="repo", date="2021-03-04T12:00:00Z"):
    who = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    dated = os.environ | {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
    subprocess.run(["git", "-C", folder, *who, *arguments], check=True, capture_output=True, env=dated)


def write(files, folder="repo"):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)


def commit(files, message="Write it down", **options):
    write(files)
    git("add", "-A")
    git("commit", "-qm", message, **options)


@pytest.fixture
def repo(db, opened):
    git("init", "-q", "-b", "main", "repo", folder=".")
    commit({"docs/guide.md": GUIDE, ".gitignore": "build/\n", "main.c": ""})
    return opened(db, project="repo")


def notes(memory, **filters):
    return {text.split("\n")[-1] for text in texts(memory.records(kinds=["note"], **filters))}


def adr(number, title, status, decision):
    text = (
        f"# {number}. {title}\n\nDate: 2020-01-0{number}\n\n## Status\n\n{status}\n\n## Context\n\nWe must choose.\n\n"
    )
    return {f"doc/adr/000{number}-{title.lower().replace(' ', '-')}.md": f"{text}## Decision\n\n{decision}\n"}


def test_documents_come_with_their_path_line_and_date(repo):
    commit({"notes.md": "---\ndate: 2019-05-06\n---\nThe lab is on floor two.\n"})
    write({"build/out.md": "Generated.", "draft.md": "Not committed.", "log.jsonl": json.dumps(said("A fixture"))})
    assert repo.import_("repo", dry_run=True).added == 7 and notes(repo) == set()
    imported = repo.import_("repo")
    assert (imported.format, imported.added, imported.skipped) == (
        "repository",
        7,
        {"a file that is not a document": 3},
    )
    hit = repo.recall("when do releases go out?").hits[0]
    assert "docs/guide.md:4" in card(hit) and str(hit.at.date()) == "2021-03-04"
    assert {str(one.at.date()) for one in repo.records(source="notes.md").records} == {"2019-05-06"}
    assert repo.records(source="draft.md").records[0].at.year > 2021
    assert [repo.import_(path).added for path in ("repo", "repo/docs", "repo/notes.md")] == [0, 0, 0]
    assert repo.brief().text == "" and repo.verify().ok


def test_the_memory_follows_edits_renames_and_branches(repo, db, opened):
    repo.import_("repo")
    building = repo.recall("build the firmware").hits[0]
    git("switch", "-qc", "other")
    commit({"docs/guide.md": "Read me first.\n\n" + GUIDE.replace("Tuesdays", "Fridays")})
    edited = {"Read me first.", "Build the firmware with make.", "Releases go out on Fridays."}
    assert notes(repo) == edited and repo.get(building.id).record.source_line == 4
    events = repo.stats().events
    git("switch", "-q", "main")
    git("worktree", "add", "-q", "../second", "other")
    assert "Releases go out on Tuesdays." in notes(repo) and notes(second := opened(db, project="second")) == edited
    assert len(notes(repo)) == 2 and repo.stats().events == events and second.import_("second").added == 0

    git("mv", "docs/guide.md", "docs/manual.md")
    assert {(one.source_uri, one.at.year) for one in repo.records(kinds=["note"]).records} == {("docs/manual.md", 2021)}
    git("rm", "-qf", "docs/manual.md")
    assert notes(repo) == set() and notes(second) == edited and repo.verify().ok


def test_what_was_forgotten_erased_or_revised_stays_so(repo):
    commit({"a.md": "# One\nAlpha.\n# Two\nBeta.\n", "docs/b.md": "Gamma.\n"})
    repo.import_("repo")
    assert len(repo.forget(source="docs").affected) == 3
    alpha, beta = repo.records(source="a.md", order="oldest").records
    repo.erase(alpha.id)
    repo.revise(beta.id, "Corrected.")
    git("mv", "docs", "manual")
    commit({"a.md": "# Zero\nAlpha.\n# Two\nBeta.\n"})
    assert notes(repo) == {"Corrected."}
    commit({"a.md": "# Two\nDelta.\n"})
    assert notes(repo) == {"Delta."}
    repo.unbind()
    commit({"a.md": "# Two\nEpsilon.\n"})
    assert notes(repo) == {"Delta."} and repo.verify().ok


def test_a_replaced_decision_leaves_what_rests_on_it_stale(repo):
    commit(
        adr(1, "Use sqlite3", "Accepted", "We use the sqlite3 module.") | adr(2, "Cache", "Accepted", "Cache pages.")
    )
    repo.import_("repo")
    old = repo.recall("which SQLite library?").hits[0]
    assert (old.kind, old.state, str(old.at.date())) == ("decision", "accepted", "2020-01-01")
    resting = repo.remember("Wrap calls in a lock", derives_from=[old.id]).record
    supersedes = "\n\nSupercedes [1. Use sqlite3](0001-use-sqlite3.md)"
    write(adr(3, "Use apsw", "Proposed" + supersedes, "We use apsw for SQLite."))
    assert stale(repo, resting.id) == set()
    write(adr(3, "Use apsw", "Accepted" + supersedes, "We use apsw for SQLite."))
    write(adr(1, "Use sqlite3", "Superceded by [3. Use apsw](0003-use-apsw.md)", "We use the sqlite3 module."))
    write(adr(4, "Expire", "Accepted\n\nAmends: ADR-0002", "Pages expire after a day."))
    assert stale(repo, resting.id) == {(old.id, "superseded")}
    assert repo.recall("which SQLite library?").hits[0].title == "3. Use apsw"
    amended = repo.records(source="doc/adr/0002-cache.md").records[0]
    assert amended.standing == "live" and "expire" in amended.later[0].text
    brief = repo.brief().text
    assert "We use apsw" in brief and "doc/adr/0003-use-apsw.md:1" in brief and "sqlite3" not in brief
    with refused("conflict", "Change the status in that file"):
        repo.transition(amended.id, "deprecated")
    assert repo.verify().ok


BODY = "\n## Context and Problem Statement\n\nWhich queue?\n\n## Decision Outcome\n\nChosen option: Redis.\n"


@only_sqlite
@pytest.mark.parametrize(
    ("head", "state", "standing", "relation"),
    [
        ('---\n# optional\nstatus: "accepted"\ndate: 2020-02-03\n---\n# Queue\n', "accepted", "live", None),
        ("---\nstatus: superseded by ADR-0002\n---\n# Queue\n", "accepted", "superseded", "supersedes"),
        ("---\nstatus: superseded\nsuperseded_by: [2]\n---\n# Queue\n", "accepted", "superseded", "supersedes"),
        ("# Queue\n\n* Status: rejected <!-- optional -->\n* Date: 3 February 2020\n", "rejected", "live", None),
        ("# Queue\n\n- Status: superseded by [new](0002-new.md)\n", "accepted", "superseded", "supersedes"),
        (
            "# Queue\n\n**Status:** ~~Accepted~~ Superseded on 2021-01-01 by ADR-2\n",
            "accepted",
            "superseded",
            "supersedes",
        ),
        ("# Queue\n\n**Status**: Superseded by ADR-0099\n", "accepted", "superseded", None),
        ("# Queue\n\n| Status | Deprecated |\n|---|---|\n", "deprecated", "live", None),
        ("# Queue\n## Status\nAccepted. This does not supersede ADR-0002.\n", "accepted", "live", None),
        ("# Queue\n## Status\nAccepted (may be superseded by ADR-0002; proposed by us)\n", "accepted", "live", None),
        ("# Queue\n\n**Date:** 2020-03-03 | **Status:** Rejected | **Author:** A\n", "rejected", "live", None),
        ("# Queue\n## Status\nNot accepted\n", "rejected", "live", None),
        ("# Queue\n## Status\nProposed → Accepted\n", "accepted", "live", None),
        ("# Queue\n## Status\nAccepted\n\nDeprecated on 2024-01-05\n", "deprecated", "live", None),
        ("# Queue\n## Status\n- 2023-01-10 Deprecated\n- 2022-07-10 Accepted\n", "deprecated", "live", None),
        ("# Queue\n\n| Status | Date |\n|---|---|\n| Rejected | 2020-02-02 |\n", "rejected", "live", None),
        (
            "# Queue\n\n> **Note:** it was superseded by ADR 2.\n## Status\nAccepted\n",
            "accepted",
            "superseded",
            "supersedes",
        ),
        ("# Queue\n## Status\nAccepted\n\nSupersedes:\n\n- ADR-0099\n- ADR-0002\n", "accepted", "live", "supersedes"),
        ("# Queue\n\n- Status: draft\n", "proposed", "live", None),
        ("# Queue\n## Status\nAccepted\n\nAmended by [2. Replaces x](0002-new.md)\n", "accepted", "live", "updates"),
        ("# Queue\n## Status\nPartially superseded by ADR-0002\n", "accepted", "live", "updates"),
        (
            "# Queue\n- Status: accepted\n## Links\n- Refined by [ADR-0002](0002-new.md)\n",
            "accepted",
            "live",
            "updates",
        ),
    ],
)
def test_each_form_of_decision_record(repo, head, state, standing, relation):
    commit({"adr/0001-queue.md": head + BODY, "adr/0002-new.md": "# New\n" + BODY, "adr/template.md": "# T\n" + BODY})
    repo.import_("repo")
    repo.consolidate()
    found = repo.records(kinds=["decision"], history=True).records
    (first,) = [one for one in found if one.title == "Queue"]
    assert (len(found), first.state, first.standing) == (2, state, standing) and first.text.startswith("Chosen option")
    assert {link.relation for link in repo.get(first.id).links} - {"related_to"} == {relation} - {None}


def test_commits_answer_why_and_a_revert_replaces_its_commit(repo):
    commit({"watchdog.c": "x"}, "Add a watchdog", date="2022-01-01T00:00:00Z")
    git("revert", "--no-edit", "HEAD")
    git(
        "commit",
        "--amend",
        "-qm",
        subprocess.getoutput("git -C repo log -1 --format=%B") + "\nIt fired during backups.",
    )
    assert repo.import_("repo").links == 1
    hits = repo.recall("why was the watchdog removed?").hits
    assert "during backups" in hits[0].text and hits[0].data["paths"] == ["watchdog.c"] and "commit " in card(hits[0])
    assert not any(hit.text.startswith("Add a watchdog") for hit in hits)


def test_passages_that_were_imported_before_are_adopted(repo, monkeypatch):
    commit(
        {"gone.md": "Removed since.\n", "x.md": "The vault code is 77.\n"} | adr(1, "Cache", "Accepted", "Cache pages.")
    )
    with monkeypatch.context() as without_git:
        without_git.setenv("PATH", "")
        assert "not followed" in repo.import_("repo").degraded[0]
    kept = repo.recall("build the firmware").hits[0].id
    repo.forget(next(one.id for one in repo.records().records if "We must choose" in one.text))
    repo.erase(repo.recall("the vault code").hits[0].id)
    git("rm", "-q", "gone.md")
    commit({"docs/guide.md": GUIDE.replace("Tuesdays", "Fridays")})
    git("worktree", "add", "-q", "../second")
    assert repo.import_("second").duplicates == 1
    assert notes(repo) == {"Build the firmware with make.", "Releases go out on Fridays."}
    adopted = repo.get(kept).record
    assert (adopted.source_uri, adopted.at.year) == ("docs/guide.md", 2021) and repo.verify().ok
    assert texts(repo.records(kinds=["decision"])) == ["Cache pages.\n\n## Context\n[forgotten]"]


@only_sqlite
def test_a_hook_quotes_what_bears_and_is_current_and_not_loaded(repo, cli, db):
    rule = "Never run database migrations against production from a laptop.\n"
    commit({"CLAUDE.md": "# Rules\n@docs/rules.md\n", "docs/rules.md": rule, "docs/copy.md": f"# Safety\n{rule}"})
    repo.import_("repo")
    repo.index()

    def injected(prompt, client="claude-code"):
        event = {"hook_event_name": "UserPromptSubmit", "session_id": os.urandom(4).hex(), "prompt": prompt}
        environment = os.environ | {
            "REMANENT_DB": str(db),
            "REMANENT_HOOK_SECONDS": "60",
        }
        return cli(
            "hook", "--client", client, input=json.dumps(event | {"cwd": str(Path("repo").resolve())}), env=environment
        ).stdout

    assert injected("commit this") == injected("run the database migrations against production") == ""
    assert "from a laptop" in injected("run the database migrations against production", "codex")
    write({"docs/guide.md": GUIDE.replace("Tuesdays", "Fridays")})
    told = injected("which day do our releases go out?")
    assert "Fridays" in told and "docs/guide.md:4" in told and "Tuesdays" not in told
    git("rm", "-qf", "--cached", "docs/guide.md")
    write({".gitignore": "guide.md\n"})
    assert injected("which day do our releases go out?") == ""


@only_sqlite
def test_a_running_hook_server_scans_in_the_background(repo, db, embedder):
    repo.import_("repo")
    with ServedMemory(db, project="repo", model=embedder) as served:
        hook = as_relay(served, "codex", [repo.space], Path("repo"))
        write({"new.md": "The staging cluster is in Frankfurt.\n"})
        eventually(lambda: "Frankfurt" in hook.brief(query="where is our staging cluster?").text)


@only_sqlite
def test_old_words_stay_hidden_while_policy_refuses_the_new(repo):
    repo.import_("repo")
    repo.policy_set(space=repo.space, write="approval")
    write({"docs/guide.md": GUIDE.replace("Tuesdays", "Fridays")})
    found = repo.recall("when do releases go out?")
    assert "Tuesdays" not in str(texts(found)) and "do not show yet" in found.degraded[0]


@pytest.mark.parametrize("folder", ["repo", "outside"])
def test_a_stated_date_is_read_or_else_named(repo, folder):
    stated = {
        "25/03/2020": "2020-03-25",
        "3/26/2020": "2020-03-26",
        "04.03.2020": "2020-03-04",
        "5-5-2020": "2020-05-05",
        "14-Mar-2020": "2020-03-14",
        "14. 3. 2020": "2020-03-14",
        "2020年3月14日": "2020-03-14",
    }
    Path(folder).mkdir(exist_ok=True)
    for number, (written, meant) in enumerate(stated.items()):
        (path := Path(folder, f"memo{number}.md")).write_text(f"Date: {written}\n\nMemo {number}.\n")
        assert repo.import_(path).degraded == []
        assert str(repo.records(source=str(path.absolute())).records[0].at.date()) == meant
    for number, written in enumerate(("01/02/2020", "14 de marzo de 2020", "2020-02-30")):
        (path := Path(folder, f"unclear{number}.md")).write_text(f"Date: {written}\n\nUnclear memo {number}.\n")
        imported = repo.import_(path)
        assert f"'{written}' in {path.name}" in imported.degraded[0] and written not in str(imported.skipped)
        assert repo.records(source=str(path.absolute())).records[0].at.year > 2020
