from datetime import timedelta

from tests.helpers import note, refused, stale


def test_confirming_a_hypothesis_needs_evidence_and_gives_a_fact_that_rests_on_it(memory):
    draft = note(memory, "Something leaks", kind="hypothesis", data={"plan": "Turn the cache off"})
    memory.transition(draft, "testing")
    refined = memory.revise(draft, "The cache leaks").record
    assert refined.state == "proposed" and "plan: Turn the cache off" in memory.brief().text
    memory.transition(refined.id, "testing")
    for evidence in ([], [refined.id]):
        with refused("evidence_required"):
            memory.transition(refined.id, "confirmed", evidence=evidence)
    outcome = note(memory, "With it off, memory stayed flat", confidence=0.8)
    memory.transition(refined.id, "confirmed", evidence=[outcome])
    (fact,) = memory.records(kinds=["fact"]).records
    assert (fact.data["label"], fact.confidence, set(fact.sources)) == ("confirmed", 0.8, {refined.id, outcome})
    memory.forget(outcome)
    assert stale(memory, fact.id) == {(outcome, "retracted")}


def test_a_failure_needs_its_lesson_and_comes_up_for_a_like_task(memory):
    with refused("invalid_argument", "data.reason"):
        memory.remember("It broke", kind="failure")
    id = note(
        memory,
        "Adding a column took the site down",
        kind="failure",
        data={"reason": "a table lock", "lesson": "Backfill in batches"},
    )
    for query in ("I am about to add a column to the orders table", "backfill"):
        assert [hit.id for hit in memory.recall(query).hits] == [id]
    assert "lesson: Backfill in batches" in memory.brief().text


def test_being_cited_promotes_and_being_read_does_not(memory):
    record = memory.remember("The walrus is passing", tier="short").record

    def life():
        end = memory.get(record.id).record.expires_at
        return end and end - record.created_at

    assert memory.recall("walrus").hits and life() == timedelta(hours=6)
    memory.remember("One", derives_from=[record.id])
    assert life() == timedelta(days=7)
    memory.link(note(memory, "Two"), "cites", record.id)
    assert life() is None and memory.verify().ok
