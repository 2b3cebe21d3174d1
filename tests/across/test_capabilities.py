"""A capability can be taken out of `Memory`'s list, and another put in."""

import re

import pytest

from remanent import Memory
from remanent.core.base_memory import BaseMemory
from remanent.core.capability import Capability
from remanent.core.operation import Operation, Operations, operation
from remanent.errors import Forbidden, InvalidArgument, NewerStore
from remanent.model.results import Result
from tests.helpers import ROOT, note, said, stale, texts

LISTED = {cls.__name__: cls for cls in Memory.__bases__ if cls is not BaseMemory}
STORING = {
    "Messages": lambda memory: memory.notify("reviewer", "Ready for you"),
    "Goals": lambda memory: memory.remember("Ship it", kind="goal"),
    "Efforts": lambda memory: memory.remember("Move billing", kind="effort"),
    "Folders": lambda memory: memory.bind("folder"),
    "Consolidation": lambda memory: memory.capture([said("I live in Oslo.")]),
    "Skills": lambda memory: memory.skill_promote(
        memory.reflect("Deploy early", derives_from=[note(memory, "A late deploy failed")]).record.id,
        name="deploys",
        description="Use before deploying.",
    ),
    "Feedback": lambda memory: (note(memory, "Lunch is at one"), memory.calibrate_apply()),
    "Webhooks": lambda memory: memory.webhook_add("http://127.0.0.1:9/hook"),
    "Peers": lambda memory: memory.peer_add("team", keys=[memory.peers().public_key], space=["acme"]),
    "ActionRules": lambda memory: memory.rule_add("shell", "rm -rf", reason="Too wide"),
    "Team": lambda memory: memory.token_create("ci", grants=["acme=read"]),
}


@pytest.fixture
def without(embedder):
    def open_without(name, db=None, **options):
        smaller = type("Smaller", tuple(cls for cls in Memory.__bases__ if cls is not LISTED[name]), {})
        return smaller(db, model=embedder, background=False, **options)

    return open_without


@pytest.mark.parametrize("name", LISTED)
def test_the_core_works_without_any_one_capability(name, without):
    with without(name) as memory:
        (turn,) = memory.capture([said("Staging runs Postgres 16")]).ids
        conclusion = note(memory, "Upgrade the driver", derives_from=[turn])
        memory.revise(turn, "Staging runs Postgres 17")
        assert texts(memory.recall("which Postgres is staging on?"))[0] == "Staging runs Postgres 17"
        assert stale(memory, conclusion) == {(turn, "superseded")} and "Upgrade" in memory.brief().text
        assert len(memory.erase(turn).affected) == 2 and memory.verify().ok and not memory.maintain().degraded
        offered = {operation for family in memory.discover().families.values() for operation in family}
        own = {value.name for value in vars(LISTED[name]).values() if isinstance(value, Operation)}
        assert own and own.isdisjoint(offered)


@pytest.mark.parametrize("name", STORING)
def test_a_store_with_a_missing_capabilitys_data_is_not_opened(name, db, opened, without, monkeypatch):
    monkeypatch.setenv("REMANENT_PRIVATE_WEBHOOKS", "1")
    STORING[name](opened(db))
    with pytest.raises(NewerStore, match="no capability"):
        without(name, db)
    with without(name, db, lazy=True) as memory, pytest.raises(NewerStore, match="no capability"):
        memory.erase(space="personal")


def test_a_missing_capabilitys_kind_cannot_be_written(without):
    with without("Goals") as memory:
        with pytest.raises(InvalidArgument, match="no capability"):
            memory.remember("Ship it", kind="goal")
        assert "goal" not in memory.discover().kinds


def test_an_added_capability_hears_of_every_write_and_is_listed(embedder):
    class Counting(Capability):
        added = 0

        def on_add(self, w, rows):
            self.added += len(rows)

    class Counter(Operations, family="counting", capability=Counting):
        @operation("read", example={})
        def count_added(self) -> Result:
            """Say how many records this process has added."""
            return Result(degraded=[str(self._call.engine.capability(Counting).added)])

    class Larger(Counter, Memory):
        pass

    with Larger(model=embedder, background=False) as memory:
        memory.capture([said("One"), said("Two")])
        memory.remember("Three")
        assert memory.call("count_added")["degraded"] == ["3"]
        assert memory.discover().families["counting"] == ["count_added"]


def test_an_act_of_an_added_capability_is_judged_by_policy(embedder):
    class Stars(Operations, family="stars"):
        @operation("write", example={"id": "ID"})
        def star(self, id: str) -> Result:
            """Mark a record.

            Args:
                id: The record.
            """
            with self._call.write() as w:
                w.add_act("star", None, [w.find_to_change(id)])
            return Result()

    class Larger(Stars, Memory):
        pass

    with Larger(model=embedder, background=False) as owner, Larger(model=embedder, actor="helper") as agent:
        agent.star(id := note(owner, "Lunch is at one"))
        owner.policy_set(write="admin")
        with pytest.raises(Forbidden):
            agent.star(id)
        assert [act.action for act in owner.get(id).history] == ["star"]


def test_queries_read_records_and_links_through_the_checkout_view():
    """These modules work on every checkout's rows: the migrations, and the upkeep of the index."""
    source = ROOT / "src" / "remanent"
    naming = {
        path.relative_to(source).as_posix()
        for path in source.rglob("*.py")
        if re.search(r"\b(FROM|JOIN) (records|links)\b", path.read_text())
    }
    assert naming == {
        "store/migrations.py",
        "search/index/keywords.py",
        "search/index/vectors.py",
        "store/sqlite/vector_search.py",
        "capabilities/backup/copying.py",
    }, "use tx.records"
