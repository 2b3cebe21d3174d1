import json
from contextlib import closing

import apsw

from tests.helpers import eventually, note, only_sqlite, refused, said, sql, texts


def test_a_recall_is_on_record_with_what_became_of_its_candidates(memory, agent, db, opened):
    turns = agent.capture([said("Is the walrus well?"), said("Yes, thriving", "assistant")]).ids
    ids = [note(agent, text) for text in ("The walrus eats clams", "The walrus sleeps on ice")]
    found = agent.recall("what does the walrus eat?", limit=1)
    later = note(agent, "Buy clams", derives_from=[ids[0]], recall_id=found.recall_id)
    agent.feedback(ids[1], "harmful", recall_id=found.recall_id)
    log = agent.recall_log(found.recall_id)
    first, *rest = log.candidates
    assert (first.id, first.rank, first.shown, first.cited_by, first.retrievers) == (
        ids[0],
        1,
        True,
        [later],
        ["keyword", "vector"],
    )
    assert {(c.id, c.shown, c.feedback) for c in rest} == {
        (ids[1], False, "harmful"),
        *((t, False, None) for t in turns),
    }
    with refused("invalid_argument"):
        agent.feedback(later, "helpful", recall_id=found.recall_id)
    eventually(lambda: sql(db, "SELECT 1 FROM observations"))
    with refused("not_found"):
        opened(db, actor="other").recall_log(found.recall_id)
    memory.erase(ids[1])
    assert (
        len(memory.recall_log(found.recall_id).candidates)
        == len(json.loads(sql(db, "SELECT candidates FROM observations")[0][0]))
        == 3
    )
    sql(db, "UPDATE observations SET at = at - 604800000001")
    with refused("not_found"):
        memory.recall_log(found.recall_id)
    memory.recall("walrus")
    memory.close()
    assert len(sql(db, "SELECT 1 FROM observations")) == 1


@only_sqlite
def test_a_recall_does_not_wait_for_the_write_lock(memory, db, cli):
    note(memory, "The walrus eats clams")
    memory.index()
    with closing(apsw.Connection(db)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        found = memory.recall("walrus")
        assert memory.recall_log(found.recall_id).scored == 1 and "clams" in cli("recall", "walrus").stdout
    eventually(lambda: sql(db, "SELECT id FROM observations") == [(found.recall_id,)])


def test_feedback_nudges_within_a_cap(memory, opened, db):
    close = [note(memory, text) for text in ("Walrus food: clams and mussels", "Food for a walrus is kept frozen")]
    far = note(memory, "A seal swam past the walrus")
    first, second, _ = (hit.id for hit in memory.recall("walrus food").hits)
    assert memory.feedback(first, "helpful").changed and not memory.feedback(first, "helpful").changed
    assert memory.feedback(first, "harmful").record.feedback == -1
    for number in range(12):
        voter = opened(db, actor=f"voter{number}")
        for id, verdict in ((first, "harmful"), (second, "helpful"), (far, "helpful")):
            voter.feedback(id, verdict)
    hits = memory.recall("walrus food", explain=True).hits
    assert [hit.id for hit in hits] == [second, first, far] and {first, second} == set(close)
    assert 0.7 < hits[0].explain["feedback"] <= 0.75 and memory.verify().ok


def test_tiers_filter_and_calibration_ranks_only_when_switched_on(memory, agent):
    claims = [note(agent, f"Claim {number}", confidence=0.9) for number in range(10)]
    for id in claims[:4]:
        memory.forget(id)
    note(memory, "It was wrong", invalidates=claims[4:8], confidence=0.5)
    agent.revise(claims[8], "Changed since", confidence=0.95)
    assert texts(memory.records(confidence_tier="ambiguous")) == ["It was wrong"]
    assert texts(memory.recall("claim changed", confidence_tier=["confirmed"])) == ["Changed since"]
    helper = memory.calibrate().authors[0]
    assert (helper.author, helper.claims, helper.undecided, helper.bands[0].held) == ("helper", 10, 1, 0.2)
    assert helper.brier == round((8 * 0.81 + 0.01 + 0.0025) / 10, 4)

    doubted = note(agent, "The walrus is fed at noon", confidence=0.9)

    def share():
        return next(hit for hit in memory.recall("walrus", explain=True).hits if hit.id == doubted).explain.get(
            "calibration", 0
        )

    assert share() == 0
    with refused("forbidden"):
        agent.calibrate_apply()
    assert memory.calibrate_apply().applied and -1.5 < share() < -0.5
    assert not memory.calibrate_apply(off=True).applied and share() == 0
