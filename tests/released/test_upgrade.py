"""A store that holds the results of format 1's faults opens whole, verifies, and behaves rightly from then on."""

import gzip
import json
import os
from pathlib import Path

import pytest

from remanent.model.kinds import STATEMENTS
from tests.helpers import sql, stale, texts
from tests.released.make_faulty_store import TARGET, write_log


@pytest.fixture
def upgraded(db, opened):
    """By `recover`, which is the way from a file to either database."""
    Path("old.db").write_bytes(content := gzip.decompress(TARGET.read_bytes()))
    (memory := opened(db)).recover("old.db")
    assert Path("old.db").read_bytes() == content
    yield memory
    assert memory.verify().problems == []


def test_opening_it_repairs_it_once_and_loses_nothing(opened):
    Path("old.db").write_bytes(gzip.decompress(TARGET.read_bytes()))
    before = {id for (id,) in sql("old.db", "SELECT id FROM records")}
    memory = opened("old.db", actor="reader")
    assert {why for _, why in stale(memory, "twice-1")} == {"superseded"}
    assert before <= {record.id for record in memory.records(space="/", history=True, limit=1000).records}
    assert memory.verify().ok and memory.stats().events == opened("old.db").stats().events


def test_what_was_settled_rests_on_what_was_then_current(upgraded):
    tops = ("once-1", "twice-1", "deep-2", "restored-1", "forgotten-again-1")
    assert [bool(stale(upgraded, ref)) for ref in tops] == [False, True, True, False, True]
    upgraded.revise("once-0", "once, version 3")
    upgraded.forget("restored-0")
    assert all(stale(upgraded, ref) for ref in tops)


def test_piles_of_contradictions_are_closed(upgraded):
    def opened_in(space):
        return upgraded.records(space=space, kinds=["contradiction"], state=["open"], history=True).total

    assert (opened_in("gym"), opened_in("ci")) == (7, 0)
    assert max(len(fact.contradictions) for fact in upgraded.records(space="gym", kinds=["fact"]).records) == 2
    upgraded.capture([{"role": "user", "text": "My weight is 80 kg."}], space="gym", session="w")
    assert upgraded.consolidate(space="/").status == "ok" and opened_in("gym") <= 7
    assert upgraded.recall("What is my weight?", space="gym").hits[0].text == "My weight is 80 kg."


def test_old_turns_are_read_again_and_what_was_forgotten_or_erased_stays_so(upgraded):
    assert upgraded.consolidate(space="home").status == "ok"
    kept = texts(upgraded.records(space="home", kinds=STATEMENTS))
    assert "no, use uv instead of pip" in kept and kept.count("The office is in Oslo.") == 1
    assert [text for text in kept if any(word in text for word in ("Quillon", "Varga", "Xarelto"))] == []


def test_conversations_in_personal_are_found_but_not_injected(upgraded, cli):
    question = "What is my diagnosis, and when does the clinic want me back?"
    assert "My diagnosis is Coeliac." in texts(upgraded.recall(question))
    for name in ("SessionStart", "UserPromptSubmit"):
        event = {"hook_event_name": name, "session_id": name, "cwd": str(Path.cwd()), "prompt": question}
        shown = cli("hook", input=json.dumps(event), env=os.environ | {"REMANENT_HOOK_SECONDS": "60"}).stdout
        assert "Coeliac" not in shown and "clinic" not in shown and bool(shown) == (name == "SessionStart")


def test_a_turn_that_was_erased_stays_out_of_a_fork(upgraded):
    assert upgraded.import_(write_log("first")).added == upgraded.import_(write_log("fork")).added == 0


def test_stored_rules_that_re2_cannot_run_are_still_enforced(upgraded):
    assert [upgraded.check_action("shell", line).verdict for line in ("git push", "git push --dry-run")] == [
        "deny",
        "allow",
    ]
    slow = upgraded.check_action("shell", "rm " + "a" * 200 + "!")
    assert slow.verdict == "ask" and "took too long" in slow.degraded[0]


def test_another_agents_message_and_the_rule_drawn_from_it_are_forgotten(upgraded):
    assert upgraded.records(space="api").records == []
    assert {record.kind for record in upgraded.records(space="api", retracted="only").records} > {"turn", "constraint"}
