import json

from tests.helpers import note, refused, texts


def test_a_decision_follows_its_declared_transitions(memory):
    id, proof = note(memory, "Adopt Rust", kind="decision"), note(memory, "The trial went well")
    with refused("invalid_transition", "accepted, rejected"):
        memory.transition(id, "deprecated")
    memory.transition(id, "rejected")
    with refused("invalid_argument", "reason"):
        memory.transition(id, "proposed")
    memory.transition(id, "proposed", reason="new data")
    assert memory.transition(id, "accepted", evidence=[proof]).record.state == "accepted"
    assert not memory.transition(id, "accepted").changed
    why = memory.why(id)
    assert ([act.state for act in why.history], [node.id for node in why.sources]) == (
        ["rejected", "proposed", "accepted"],
        [proof],
    )
    with refused("invalid_transition", "no states"):
        memory.transition(proof, "accepted")


def test_forgetting_is_seen_by_another_process_and_can_be_undone(memory, cli):
    id = note(memory, "The walrus sleeps at noon")
    assert texts(memory.recall("walrus"))
    cli("forget", id, "--reason", "untrue")
    assert texts(memory.recall("walrus")) == []
    assert json.loads(cli("recall", "walrus", "--json").stdout)["hits"] == []
    assert [(act.action, act.reason) for act in memory.get(id).history] == [("forget", "untrue")]
    assert memory.restore(id).affected == [id] and memory.restore(id).affected == []
    assert texts(memory.recall("walrus"))


def test_restoring_an_old_version_does_not_revive_it(memory):
    old = note(memory, "old")
    memory.revise(old, "new")
    memory.forget(old)
    memory.restore(old)
    assert memory.get(old).record.standing == "superseded"


def test_acting_by_filter_needs_a_space_and_stays_in_it(memory):
    a = note(memory, "in a", space="a", tags=["t"])
    note(memory, "untagged in a", space="a")
    note(memory, "in b", space="b", tags=["t"])
    for operation in (memory.forget, memory.erase):
        for arguments in (
            {},
            {"tags": ["t"]},
            {"space": "a", "tags": []},
            {"space": []},
            {"space": "/"},
            {"id": a, "tags": ["t"]},
        ):
            with refused("invalid_argument"):
                operation(**arguments)
        assert operation(space="a", tags=["t"], dry_run=True).preview == [memory.get(a).record]
    assert len(texts(memory.records(space="/"))) == memory.verify().events == 3
    assert memory.forget(space="a", tags=["t"]).affected == [a]
    assert memory.restore(space="a").affected == [a]
    assert len(memory.erase(space="a").affected) == 2
    assert texts(memory.records(space="/", history=True)) == ["in b"]


def test_erasing_takes_every_version_and_quotation(memory):
    first = note(memory, "Her diagnosis is rare and private")
    second = memory.revise(first, "Her diagnosis was confirmed").record.id
    quoting = note(memory, "He wrote: her diagnosis is rare and private.", derives_from=[first])
    resting = note(memory, "Plan for a long absence", derives_from=[second])
    memory.index()
    erased = memory.erase(second)
    assert set(erased.affected) == {first, second, quoting}
    assert any("Backups" in place for place in erased.unreachable)
    with refused("not_found"):
        memory.get(first)
    assert [(node.id, node.record) for node in memory.why(resting).sources] == [(second, None)]
    assert sum(memory.stats().models.values()) == 1 and memory.verify().ok
