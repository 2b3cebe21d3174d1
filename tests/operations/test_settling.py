"""Settling a stale record covers what had happened to its sources by then, and nothing that happens later."""

import pytest

from tests.efforts.support import file_of
from tests.helpers import note, only_sqlite, stale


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


@only_sqlite
def test_it_holds_in_a_bound_folder(memory):
    memory.bind("folder")
    note(memory, "Billing", kind="effort", data={"slug": "billing"})
    source = note(memory, "The queue is slow", kind="finding", effort="billing")
    decision = note(memory, "Batch the writes", kind="decision", effort="billing", derives_from=[source])
    for _ in range(2):
        memory.forget(source, reason="measured wrongly")
        assert stale(memory, decision) == {(source, "retracted")}
        memory.reaffirm(decision)
        memory.restore(source)
    for round in range(2):
        before, source = source, memory.revise(source, f"The queue is slow, run {round}").record.id
        assert stale(memory, decision) == {(before, "superseded")}
        assert memory.reaffirm(decision).record.sources == [source]
    assert memory.verify().ok


def test_undoing_a_supersession_rests_a_settled_record_on_its_old_source_again(memory):
    source = note(memory, "The limit is 10")
    dependant = note(memory, "Batches hold 5", derives_from=[source])
    mistake = note(memory, "The other limit is 3", supersedes=[source])
    memory.reaffirm(dependant)
    memory.unlink(mistake, "supersedes", source)
    memory.revise(source, "The limit is 4")
    assert stale(memory, dependant) == {(source, "superseded")}


@only_sqlite
def test_a_note_follows_a_file_that_is_edited_by_hand(memory):
    memory.bind("folder")
    note(memory, "Billing", kind="effort", data={"slug": "billing"})
    source = note(memory, "The limit is 10", kind="constraint", effort="billing")
    dependant, file = note(memory, "Batches hold 5", derives_from=[source]), file_of(memory, source)
    for _ in range(2):
        file.write_text(file.read_text() + "Or more.\n")
        assert {why for _, why in stale(memory, dependant)} == {"absent"}
        assert memory.reaffirm(dependant).record.stale == []
