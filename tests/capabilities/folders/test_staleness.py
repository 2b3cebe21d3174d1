from tests.helpers import note, only_sqlite, stale
from tests.projects import file_of


def reaffirm(memory, id):
    return memory.reaffirm(id).record.id


def revise(memory, id):
    return memory.revise(id, memory.get(id).record.text + ", checked").record.id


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
