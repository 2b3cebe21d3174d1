"""Settling a stale record covers what had happened to its sources by then, and nothing that happens later."""

import pytest

from tests.helpers import note, stale


def reaffirm(memory, id):
    return memory.reaffirm(id).record.id


def revise(memory, id):
    return memory.revise(id, memory.get(id).record.text + ", checked").record.id


settling = pytest.mark.parametrize("settle", [reaffirm, revise])


@settling
def test_a_settled_record_rests_on_the_current_version_and_turns_stale_each_time(memory, settle):
    source = note(memory, "Staging runs Postgres 14")
    dependant = note(memory, "Migrations avoid MERGE", derives_from=[source])
    for version in (15, 16, 17):
        before, source = source, memory.revise(source, f"Staging runs Postgres {version}").record.id
        assert stale(memory, dependant) == {(before, "superseded")}
        dependant = settle(memory, dependant)
        assert stale(memory, dependant) == set()
        assert [node.id for node in memory.why(dependant).sources] == [source]
    assert memory.verify().ok


DEATHS = {
    "retracted": (lambda m, id, other: m.forget(id), lambda m, id, other: m.restore(id)),
    "invalidated": (
        lambda m, id, other: m.link(other, "invalidates", id),
        lambda m, id, other: m.unlink(other, "invalidates", id),
    ),
    "rejected": (
        lambda m, id, other: m.transition(id, "rejected"),
        lambda m, id, other: m.transition(id, "proposed", reason="thought again"),
    ),
}


@settling
@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("fate", DEATHS)
def test_a_source_that_comes_back_and_dies_again_is_flagged_again(memory, settle, depth, fate):
    dependant = source = note(memory, "Use NATS", kind="decision")
    other = note(memory, "NATS lost messages")
    for level in range(depth):
        dependant = note(memory, f"Conclusion {level}", derives_from=[dependant])
    kill, revive = DEATHS[fate]
    for _ in range(2):
        kill(memory, source, other)
        assert stale(memory, dependant) == {(source, fate)}
        dependant = settle(memory, dependant)
        assert stale(memory, dependant) == set()
        revive(memory, source, other)
        assert stale(memory, dependant) == set()


@settling
def test_settling_above_a_stale_record_does_not_cover_its_sources_next_change(memory, settle):
    source = note(memory, "The limit is 10")
    top = note(memory, "Batches hold 5", derives_from=[note(memory, "Two batches fit", derives_from=[source])])
    second = memory.revise(source, "The limit is 12").record.id
    top = settle(memory, top)
    memory.revise(second, "The limit is 4")
    assert stale(memory, top) == {(second, "superseded")}
    assert top in [record.id for record in memory.records(stale=True).records]


def test_undoing_a_supersession_rests_a_settled_record_on_its_old_source_again(memory):
    source = note(memory, "The limit is 10")
    dependant = note(memory, "Batches hold 5", derives_from=[source])
    mistake = note(memory, "The other limit is 3", supersedes=[source])
    memory.reaffirm(dependant)
    memory.unlink(mistake, "supersedes", source)
    memory.revise(source, "The limit is 4")
    assert stale(memory, dependant) == {(source, "superseded")}
