"""Editing facts and turns, and what becomes of contradictions."""

import pytest

from remanent.model.cards import card
from tests.capabilities.consolidation.support import derived, model_reads, tell
from tests.helpers import note, only_sqlite, refused, said, texts


def open_contradictions(memory):
    return memory.records(kinds=["contradiction"], state=["open"], history=True).records


@pytest.fixture
def conflict(memory):
    model_reads(memory, "The build cache is 40 GB.", "40 GB", 1)
    model_reads(memory, "The build cache is 90 GB.", "90 GB", 2)
    memory.consolidate()
    return [fact.id for fact in derived(memory)]


@only_sqlite
@pytest.mark.parametrize("edit", ["The office is in Bergen.", "The warehouse is in Bergen."])
def test_saying_what_an_edited_fact_says_is_a_repeat(memory, edit):
    tell(memory, "The office is in Oslo.")
    memory.consolidate()
    edited = memory.revise(derived(memory)[0].id, edit).record.id
    (turn,) = memory.capture([said(edit)]).ids
    memory.consolidate()
    (fact,) = memory.records(kinds=["fact"]).records
    assert fact.id == edited and turn in fact.sources and open_contradictions(memory) == []


@pytest.mark.parametrize("times", [[None] * 3, ["2025-03-01T09:00", "2025-03-01T09:01", "2025-03-01T09:02"]])
def test_an_edited_turn_keeps_its_place_and_time(memory, times):
    lines = ["Where do we keep the walrus?", "The pool is in Olso.", "Then I will visit it soon."]
    ids = memory.capture([said(text, at=at) for text, at in zip(lines, times, strict=True)], session="s").ids
    memory.consolidate()
    was = memory.get(ids[1]).record
    for lines[1] in ("The pool is in Osloo.", "The pool is in Oslo."):
        edited = memory.revise(memory.get(ids[1], head=True).record.id, lines[1]).record
    assert (edited.at, edited.edited, was.edited) == (was.at, True, False) and "edited" in card(edited)
    for rebuilt in (False, True):
        memory.index(rebuild=rebuilt)
        assert texts(memory.records(kinds=["turn"], order="oldest")) == lines
        page = memory.records(kinds=["turn"], order="oldest", limit=2)
        assert texts(memory.records(kinds=["turn"], order="oldest", cursor=page.next_cursor)) == lines[2:]
        around = memory.get(edited.id, around=1)
        assert ([turn.id for turn in around.around], around.before) == ([ids[0], ids[2]], 1)
        assert lines[1] in texts(memory.recall("where do we keep the walrus?", kinds=["turn"]))
    memory.consolidate()
    assert [fact.text for fact in derived(memory)] == [lines[1]] and open_contradictions(memory) == []
    (episode,) = derived(memory, "episode")
    assert episode.stale == [] and set(episode.sources) == {ids[0], edited.id, ids[2]}


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("relation", ["supersedes", "invalidates"])
def test_a_contradiction_closes_when_a_side_ends_and_opens_if_that_is_undone(memory, conflict, side, relation):
    (contradiction,) = open_contradictions(memory)
    ender = note(memory, "That was the other machine", **{relation: [conflict[side]]})
    assert open_contradictions(memory) == [] and memory.get(contradiction.id).record.state == "overtaken"
    assert memory.records(stale=True, kinds=["contradiction"]).records == []
    memory.unlink(ender, relation, conflict[side])
    assert [record.id for record in open_contradictions(memory)] == [contradiction.id] and memory.verify().ok


def test_a_third_value_takes_over_the_conflict(memory, conflict):
    subject = {"entity": "build", "property": "value", "exclusive": True}
    third = memory.revise(conflict[1], "The build cache is 95 GB.", data=subject | {"value": "95 GB"}).record.id
    (contradiction,) = open_contradictions(memory)
    assert (contradiction.data["old"], contradiction.data["new"]) == (conflict[0], third)
    memory.revise(third, "The build cache is 40 GB.", data=subject | {"value": "40 GB"})
    assert open_contradictions(memory) == []


def test_the_only_owner_can_approve_their_own_request_and_the_journal_says_so(memory, conflict):
    memory.policy_set(write="approval")
    (contradiction,) = open_contradictions(memory)
    colleague = memory.token_create("ines", grants=["personal=write"], person=True).token.id
    held = memory.transition(contradiction.id, "new")
    with refused("forbidden"):
        memory.approve(held.pending)
    memory.token_revoke(colleague)
    assert f"approve {held.pending}" in memory.transition(contradiction.id, "new").why
    assert memory.approve(held.pending).request.status == "done" and open_contradictions(memory) == []
    assert "nobody else could" in memory.audit(decision="approved").events[0].notes[0]


@only_sqlite
def test_a_fact_from_an_agents_report_does_not_read_as_the_users(agent):
    tell(agent, "The office is in Oslo.")
    agent.consolidate()
    assert "as an agent reports" in card(derived(agent)[0])


@pytest.mark.parametrize("operation", ["forget", "erase"])
def test_when_a_value_goes_those_on_either_side_of_it_conflict(memory, operation):
    turns = [model_reads(memory, f"My weight is {70 + day} kg.", f"{70 + day} kg", day) for day in (1, 2, 3)]
    memory.consolidate()
    getattr(memory, operation)(turns[1])
    (contradiction,) = memory.records(kinds=["contradiction"], state=["open"]).records
    assert "71" in contradiction.text and "73" in contradiction.text


@only_sqlite
def test_an_edit_in_other_words_still_agrees_with_its_value(memory):
    model_reads(memory, "The office is in Oslo.", "Oslo")
    memory.revise(derived(memory)[0].id, "Office: Bergen (since May)")
    model_reads(memory, "The office is in Bergen.", "Bergen", 2)
    assert open_contradictions(memory) == []
