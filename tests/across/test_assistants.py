"""What a program that captures and briefs gets without asking for it."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

from tests.helpers import ROOT, eventually, only_sqlite, refused, said, skip, sql, texts

SAID = ["My name is Ana and I work as a nurse.", "I am vegetarian.", "Please always answer in short bullet points."]


@pytest.mark.parametrize("ending", ["memory.close()", "pass"])
def test_a_short_lived_process_leaves_what_lasts(db, opened, ending):
    program = f"""
from remanent import Memory
memory = Memory()
memory.within("users", "ana").capture([("user", text) for text in {SAID}], session="one")
{ending}"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr == ""
    ana = opened(db).within("users", "ana")
    assert sorted(texts(ana.records(origins="derived"))) == sorted(SAID)
    assert not ana.brief(query="What shall I cook?").degraded


@only_sqlite
def test_what_is_captured_is_consolidated_while_the_store_stays_open(db, opened):
    memory = opened(db, background=True)
    memory.capture([said(SAID[1])])
    eventually(lambda: "Follow them:\n- I am vegetarian." in memory.brief().text)


@only_sqlite
def test_the_stable_part_comes_first_and_a_brief_never_writes(memory, db):
    memory.capture([said(text) for text in SAID], session="one")
    memory.consolidate()
    memory.capture([said("We talked about the ferry to Tallinn.")], session="two")
    before = sql(db, "SELECT (SELECT count(*) FROM vectors), count(*) FROM events")
    one, other = (memory.brief(query=query).text for query in ("Which ferry was it?", "Write a poem."))
    stable = one.partition("The last conversation")[0]
    assert other.startswith(stable) and all(text in stable for text in SAID)
    assert sql(db, "SELECT (SELECT count(*) FROM vectors), count(*) FROM events") == before


def test_the_users_persona_is_made_of_their_own_statements(memory):
    ana = memory.within("users", "ana")
    ana.capture([said(text) for text in SAID])
    memory.within("users", "bo").capture([said("I live in Porto.")])
    profile = ana.persona("user").record.text
    assert all(text in profile for text in SAID) and "Porto" not in profile
    with refused("evidence_required"):
        memory.persona("user", space="users")


def test_a_server_that_does_not_answer_is_given_up_on(opened):
    with socket.create_server(("127.0.0.1", 0)) as silent, refused("unavailable", "timed out"):
        opened(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.2).stats()


@only_sqlite
def test_the_typescript_example_is_well_typed_and_serves_any_user(memory, serve):
    if not (ROOT / "node_modules").exists():
        skip("there is no Node.js; see scripts/test")
    server, secret = serve(), memory.token_create("app", grants=["users=write"], relay=True).secret
    shutil.copy(ROOT / "examples/typescript/assistant.ts", ".")
    Path("node_modules").symlink_to(ROOT / "node_modules")
    Path("package.json").write_text('{"type": "module"}')
    document = httpx2.get(f"{server.url}/openapi.json", headers={"authorization": f"Bearer {secret}"})
    Path("openapi.json").write_bytes(document.content)

    def run(*command):
        environment = os.environ | {"REMANENT_DB": server.url, "REMANENT_TOKEN": secret}
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run(
        "node_modules/.bin/openapi-typescript", "openapi.json", "--default-non-nullable", "false", "-o", "remanent.d.ts"
    )
    run("node_modules/.bin/tsc", "--strict", "--module", "nodenext", "--target", "es2022", "assistant.ts")
    for n, user in enumerate(["张伟", "a/b", "a", "50%, or ..", " "]):
        assert run("node", "assistant.js", user, f"I am allergic to pollen {n}.").count("\n") == 1
        assert texts(memory.within("users", user).records(kinds="turn")) == [f"I am allergic to pollen {n}."]


@only_sqlite
@pytest.mark.parametrize(
    ("first", "then", "kept"),
    [
        ("I'm vegetarian and allergic to peanuts.", "I'm not vegetarian any more.", "peanuts"),
        ("I live in Leeds and have two kids.", "I live in York now.", "two kids"),
        ("Always answer in French and keep it short.", "Stop answering in French.", "keep it short"),
    ],
)
def test_a_change_to_half_a_sentence_is_shown_with_the_other_half(memory, first, then, kept):
    for text in (first, then):
        memory.capture([said(text)], session=text)
        memory.consolidate()
    for shown in (memory.brief(query="Suggest a snack.").text, memory.persona("user").record.text):
        assert kept in shown and then in shown


@only_sqlite
def test_a_server_consolidates_what_its_clients_capture(db, serve, opened):
    server = serve()
    ana = opened(server.url, token=server.token).within("users", "ana")
    ana.capture([said(SAID[2])])
    eventually(lambda: "Follow them" in ana.brief().text)


@only_sqlite
def test_forgotten_words_leave_a_turn_that_says_more(memory):
    memory.capture([said(" ".join(SAID))])
    memory.consolidate()
    (diet,) = (
        record
        for record in memory.records(origins="derived").records
        if record.text == SAID[1] and record.kind != "episode"
    )
    assert memory.forget(diet.id).same_words == []
    recall, _, _ = memory.tools()
    assert "vegetarian" not in recall("is she vegetarian, and what is her work?") + memory.brief(query="my diet").text


@pytest.mark.parametrize(
    ("rule", "correction"),
    [
        ("Always use npm here.", "no, use pnpm here"),
        ("We always use npm to install packages.", "we use pnpm now, not npm"),
    ],
)
def test_a_corrected_rule_is_never_given_as_if_it_stood(memory, rule, correction):
    for session, text in enumerate((rule, correction)):
        memory.capture([{"role": "user", "text": text}], session=str(session))
        memory.consolidate()
    rules = memory.brief().text.split("\n\n")[0].split("\n")
    assert "own rules" in rules[0] and correction in rules[1]
    assert all("see the later" in line for line in rules[2:])
