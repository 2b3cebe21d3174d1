"""What the page's controls rest on: pinning in place, forgetting with the same words, and undoing."""

from tests.helpers import note, only_sqlite, refused, said, stale, texts


def test_pinning_changes_nothing_else(memory, agent):
    source = note(agent, "The ferry leaves at noon")
    id = note(agent, "Be at the pier by eleven", derives_from=source)
    resting = note(agent, "Take the early bus", derives_from=id)
    memory.forget(source)
    before = memory.get(id).record
    assert memory.revise(id, pinned=True).record == before.model_copy(update={"pinned": True})
    assert stale(memory, resting) == {(source, "retracted")} and memory.brief().ids[0] == id
    assert memory.revise(id, "Be there by ten").record.pinned and memory.verify().ok


def test_several_are_forgotten_and_restored_in_one_transaction(memory):
    ids = [note(memory, f"Note {number}") for number in range(3)]
    with refused("not_found"):
        memory.forget(ids=[ids[0], "missing"])
    assert len(texts(memory.records())) == 3
    assert memory.forget(ids=ids).affected == ids == memory.restore(ids=ids).affected
    assert memory.verify().events == 5


@only_sqlite
def test_forget_names_the_twins_of_a_record(memory):
    id, twin, _ = (
        note(memory, text) for text in ("The door code is 4411", "the door code is 4411.", "The door is red")
    )
    echo = memory.capture([said("Noted: the door code is 4411, thanks.", "assistant")]).ids[0]
    assert [record.id for record in memory.forget(id, dry_run=True).same_words] == [twin, echo]


def test_a_reaffirmation_and_an_acceptance_can_be_undone(memory):
    question = note(memory, "Which queue?", kind="issue", data={"kind": "question"})
    chosen, rival = (note(memory, text, kind="decision", derives_from=question) for text in ("Redis", "Postgres"))
    memory.transition(chosen, "accepted")
    memory.restore(chosen, undo=True)
    assert [memory.get(id).record.state for id in (chosen, rival)] == ["proposed", "proposed"]
    assert memory.transition(rival, "accepted").rejected == [chosen]

    source = note(memory, "Staging runs Postgres 16")
    resting = note(memory, "MERGE is available", derives_from=source)
    memory.revise(source, "Staging runs Postgres 17")
    memory.reaffirm(resting)
    memory.restore(resting, undo=True)
    assert stale(memory, resting) == {(source, "superseded")} and memory.verify().ok
    with refused("conflict"):
        memory.restore(resting, undo=True)
