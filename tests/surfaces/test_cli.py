import io
import json
import logging
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest

from remanent.memory import OPERATIONS
from remanent.model.results import Result
from remanent.surfaces.cli.commands import Invocation
from remanent.surfaces.cli.console import Console, PrintableLog
from remanent.surfaces.cli.main import run
from tests.helpers import REMANENT, note, only_sqlite, said, texts


def test_one_process_remembers_and_the_next_recalls(cli, db):
    cli(
        "remember",
        "Staging",
        "runs",
        "Postgres 16",
        "--kind",
        "fact",
        "--tags",
        "infra,db",
        "--data",
        "n=2",
        "--pinned",
    )
    cli("remember", input="Piped in\nover two lines\n")
    shown = cli("recall", "which database is staging on?").stdout
    assert "fact, user, personal, pinned, live\n  Staging runs Postgres 16" in shown and "\x1b" not in shown
    assert json.loads(cli("--json", "records", "--tag", "db", "--where", "n=2").stdout)["records"][0]["tags"] == [
        "infra",
        "db",
    ]
    assert (
        json.loads(cli("call", "recall", "-", input='{"query": "piped"}').stdout)["hits"][0]["text"]
        == "Piped in\nover two lines"
    )


def test_json_is_the_same_object_as_pythons(cli, memory):
    id = note(memory, "x", derives_from=[note(memory, "y")])
    assert json.loads(cli("get", id, "--json").stdout) == memory.call("get", id=id)


@only_sqlite
def test_every_result_reads_as_text(cli, memory):
    (turn, _) = memory.capture([said("We are in Oslo"), said("Noted", "assistant")]).ids
    fact = note(memory, "Office: Oslo", derives_from=[turn], ref="office")
    plan = note(memory, "Fly to Oslo", derives_from=[fact], kind="decision")
    for arguments, expected in (
        (["revise", "office", "Office: Bergen"], "Office: Bergen"),
        (["why", plan], f"! STALE: rests on {fact}, since superseded"),
        (["get", turn, "--around", "1"], "CORRECTED"),
        (["transition", plan, "accepted"], "decision (accepted)"),
        (["link", plan, "cites", turn], f"{plan} cites {turn}"),
        (["recall", "office", "--explain"], "keywords +"),
        (["brief"], "Known from earlier"),
        (["spaces"], "personal  4 live of 5"),
        (["stats"], "records: 5"),
        (["discover"], "derives_from"),
        (["discover", "make a backup"], "path (required)"),
        (["verify"], "Verified"),
    ):
        assert expected in cli(*arguments).stdout


@pytest.mark.parametrize(
    "form", [json.dumps, lambda m: "\n".join(map(json.dumps, m)), lambda m: json.dumps({"messages": m})]
)
def test_capture_reads_standard_input(cli, form):
    assert "Added 2 turns" in cli("capture", input=form([said("one"), said("two")])).stdout


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["get", "nothing"], "not_found"),
        (["recall", "x", "--limt", "3"], "invalid_argument"),
        (["recall", "x", "--limit", "many"], "invalid_argument"),
        (["recal", "x"], "invalid_argument"),
        (["remember"], "invalid_argument"),
        (["call", "recall", "{bad"], "invalid_argument"),
        (["call", "recall", "[" * 100_000], "too_large"),
        (["--as", "bot", "erase", "x"], "forbidden"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_a_failure_exits_with_1_and_its_code(cli, arguments, code):
    assert json.loads(cli("--json", *arguments, status=1).stdout)["error"]["code"] == code


def test_acting_by_filter_previews_and_asks(cli, memory):
    note(memory, "The walrus", space="a")
    for answer in ("", "n\n"):
        assert "The walrus" in cli("forget", "--space", "a", input=answer, status=1).stderr
    assert texts(memory.records(space="a"))
    cli("forget", "--space", "a", input="y\n")
    assert not texts(memory.records(space="a"))
    assert "1 record erased" in cli("erase", "--space", "a", "--yes").stdout


def test_a_terminal_gets_colour_and_no_stored_escapes(memory):
    note(memory, "walrus \x1b]0;owned\x07\n[forged] card", title="\x1b[2J")
    reader, writer = pty.openpty()
    subprocess.run([REMANENT, "records"], stdout=writer, check=True, env=os.environ | {"TERM": "xterm"})
    shown = os.read(reader, 10_000).decode()
    for end in (reader, writer):
        os.close(end)
    assert "\x1b[36m" in shown and "\\x1b]0;owned" in shown
    assert "\x1b]" not in shown and "\x1b[2J" not in shown and "\n[forged]" not in shown


ESCAPES = "\x1b]52;c;aGk=\x07\x9b2J\x08\r\x7f\u202e\u2066"
UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@only_sqlite
def test_no_escape_gets_through_results_previews_or_errors(memory, agent):
    marked = f"walrus{ESCAPES}"
    turn = memory.capture([said(marked, name=marked)], session=marked).ids[0]
    fields = {"title": marked, "ref": marked, "tags": [marked], "data": {marked: marked}, "source_uri": marked}
    id = note(memory, marked, derives_from=[turn], citations=[{"uri": marked}], **fields)
    memory.forget(turn, reason=marked)
    memory.policy_set(space="held", write="approval")
    agent.remember(marked, space="held")
    for arguments in (
        *(["get", id], ["get", turn], ["why", id], ["graph", id], ["recall", "walrus", "--mode", "keyword"]),
        *(["records", "--history"], ["records", "--json"], ["brief"], ["audit"], ["approvals"]),
        *(["forget", "--space", "personal"], ["get", "no" + marked], [marked], ["records", f"--{marked}"]),
        *(["import", marked], ["remember", "x", "--kind", marked]),
    ):
        shown = io.StringIO()
        run(arguments, Invocation(Console(io.StringIO("n\n"), shown, shown, os.environ, Path.cwd())))
        assert "walrus" in shown.getvalue() and not UNSAFE.search(shown.getvalue()), arguments


def test_escapes_are_stopped_even_if_a_renderer_or_the_log_lets_them_pass():
    class Careless(Result):
        def render(self, paint):
            return paint("{0}\x1b[8m", "id") + ESCAPES

    terminal = io.StringIO()
    terminal.isatty = lambda: True
    Console(terminal, terminal, terminal, {}, Path.cwd()).show(Careless())
    assert terminal.getvalue().startswith("\x1b[36m{0}\\x1b[8m\x1b[0m")
    assert UNSAFE.findall(terminal.getvalue()) == ["\x1b"] * 2
    assert not UNSAFE.search(PrintableLog().format(logging.makeLogRecord({"msg": "%s", "args": (ESCAPES,)})))


def test_help_and_completion_cover_every_operation(cli):
    listed = cli("--help").stdout
    assert [name for name in OPERATIONS if f"  {name.replace('_', '-')} " not in listed] == []
    assert "--as-of" in cli("recall", "--help").stdout
    assert "_REMANENT_COMPLETE" in cli("completion", "zsh").stdout
    asked = os.environ | {
        "_REMANENT_COMPLETE": "bash_complete",
        "COMP_WORDS": "remanent recall --bu",
        "COMP_CWORD": "2",
    }
    assert "--budget" in cli(env=asked).stdout


def test_a_project_is_its_repository(cli):
    def git(*arguments):
        subprocess.run(
            ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *arguments], check=True, capture_output=True
        )

    def space(folder):
        return json.loads(cli("spaces", "--json", cwd=folder).stdout)["default"]

    for folder in ("x/api", "y/api", "ssh", "https"):
        git("init", folder)
    git("-C", "x/api", "commit", "--allow-empty", "-m", "start")
    git("-C", "x/api", "worktree", "add", "../../tree")
    git("-C", "ssh", "remote", "add", "origin", "git@example.org:Acme/api.git")
    git("-C", "https", "remote", "add", "origin", "https://me:pw@example.org/acme/api")
    Path("x/api/src").mkdir()
    assert space("x/api") == space("x/api/src") == space("tree") != space("y/api")
    assert space("ssh") == space("https") != space("x/api") and space("ssh").startswith("api-")

    cli("remember", "The personal walrus")
    cli("remember", "The walrus of project X", cwd="tree")
    assert cli("recall", "walrus", cwd="x/api").stdout.count("walrus") == 2
    git("-C", "x/api", "remote", "add", "origin", "https://example.org/x/api")
    assert "project X" in cli("recall", "walrus", cwd="x/api").stdout
    assert cli("recall", "walrus", cwd="y/api").stdout.count("walrus") == 1


def test_a_likely_slip_is_pointed_out(cli):
    assert "Did you mean 'forget'?" in cli("delete", status=1).stderr
    assert "Nothing is stored in shop" in cli("recall", "staging", "--space", "shop", "--mode", "keyword").stderr
    assert "REMANENT_DB" in cli("migrate", "moved.db").stdout
