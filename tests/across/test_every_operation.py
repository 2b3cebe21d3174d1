import pytest

from remanent.memory import OPERATIONS
from tests.examples import Examples
from tests.helpers import note, only_sqlite, refused, said, texts


def test_within_confines_every_operation_and_every_id(memory):
    ines, tomas = memory.within("support", "ines"), memory.within("support", "tomas")
    secret = note(ines, "My walrus is called Odd", ref="pet")
    own = note(tomas, "My walrus is called Even")
    assert memory.get(secret).record.space == "support/ines"
    assert texts(tomas.recall("walrus", space="/")) == ["My walrus is called Even"]
    assert (tomas.stats().records, tomas.stats().size, len(tomas.spaces().spaces)) == (1, None, 1)
    for name in (secret, "pet"):
        for operation in (tomas.get, tomas.why, tomas.forget, tomas.erase, tomas.restore, tomas.reaffirm, tomas.verify):
            with refused("not_found"):
                operation(name)
        with refused("not_found"):
            tomas.link(own, "supersedes", name)
    for attempt in (
        lambda: tomas.remember("x", space="support"),
        lambda: tomas.records(space="support/ines"),
        lambda: tomas.backup("b"),
    ):
        with refused("forbidden", "confined"):
            attempt()
    assert tomas.erase(space="/").affected == [own]


@only_sqlite
@pytest.mark.parametrize("name", OPERATIONS)
def test_every_example_that_discover_gives_runs(opened, db, name, monkeypatch):
    monkeypatch.setenv("REMANENT_PRIVATE_WEBHOOKS", "1")
    memory = opened(db)
    assert memory.discover(name).operations[0].example == OPERATIONS[name].example
    arguments = Examples(memory, opened, db)(name)
    if name == "webhook_add":  # its example names a host that no test may look up
        arguments["url"] = "http://127.0.0.1:1/"
    caller = opened(db, actor="ines") if name == "sync_exchange" else memory
    assert caller.call(name, **arguments)["degraded"] == []


@only_sqlite
def test_discover_finds_the_journal_for_a_question_about_a_change(memory):
    assert memory.discover("who changed this").operations[0].name == "audit"


# Assembled here, so that no scanner takes this file for a leak.
SECRET = "Zq8" + "vT3mK9xW" * 4


def test_every_field_and_every_way_in_is_masked(memory, home):
    leak = f"token={SECRET}"
    id = memory.remember(
        "x",
        title=leak,
        tags=[leak],
        data={"a": [leak], "password": SECRET},
        source_uri=f"https://u:{SECRET}@h",
        citations=[f"https://h?{leak}"],
    ).record.id
    memory.forget(memory.revise(id, leak, reason=leak).record.id, reason=leak)
    memory.capture([said(leak, data={"k": leak})])
    for ref in (f"ghp_{SECRET}", f"postgres://a:{SECRET}@h/x", leak):
        with refused("invalid_argument", "ref"):
            memory.remember("x", ref=ref)
    assert memory.remember("x", ref="token:1f3a9c77", data={"password": 123456789}).record.data == {
        "password": "[redacted]"
    }
    memory.export(home / "all.jsonl")
    assert not [file for file in home.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()]


def test_filters_apply_before_candidates_are_cut(memory):
    memory.capture([said(f"The deploy pipeline failed at step {i}") for i in range(900)], session="noise")
    memory.index()
    memory.remember("Shipping", kind="effort", ref="e")
    wanted = memory.remember(
        "A rollout went wrong in CI",
        kind="decision",
        tags=["a", "b"],
        data={"team": "web", "n": 2},
        session="s",
        effort="e",
        at="2020-05-05T12:00Z",
    ).record
    for filters in (
        {"kinds": ["decision"]}, {"tags": ["a", "b"]}, {"where": {"team": "web", "n": 2.0}}, {"state": "proposed"},
        {"session": "s"}, {"effort": "e"}, {"since": "2020-05-05", "until": "2020-05-05"},
    ):  # fmt: skip
        assert texts(memory.recall("the deploy pipeline failed", **filters)) == [wanted.text], filters
    for filters in ({"tags": ["a", "c"]}, {"where": {"n": "2"}}, {"until": "2020-05-04"}):
        assert texts(memory.recall("rollout went wrong", **filters)) == [], filters
