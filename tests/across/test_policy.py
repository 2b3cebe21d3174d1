from tests.helpers import note, refused, said, sql, stale, texts


def test_author_leaves_a_record_to_its_author_and_admins(memory, agent, opened, db):
    memory.policy_set(write="author", forget="author", promote="author")
    other, theirs = opened(db, actor="other"), note(agent, "Mine", kind="decision", key="k", tier="short")
    for attempt in (
        lambda: other.revise(theirs, "Ours"),
        lambda: other.remember("Ours", key="k"),
        lambda: other.remember("Wrong", invalidates=[theirs]),
        lambda: other.transition(theirs, "accepted"),
        lambda: other.forget(space="personal"),
        lambda: other.share(theirs, "team"),
    ):
        with refused("forbidden", "the author"):
            attempt()
    expiry = agent.get(theirs).record.expires_at
    note(other, "Built on it", derives_from=[theirs])
    assert other.feedback(theirs, "helpful").record.expires_at == expiry
    agent.capture([said("I prefer tabs to spaces in every file")])
    assert other.consolidate().status == "ok" and agent.transition(theirs, "accepted").changed
    assert memory.forget(theirs).affected and memory.stats().decisions == {"forbidden": 6}


def test_advice_is_journalled_and_a_policy_that_cannot_be_read_stops_writes(memory, agent, db):
    memory.policy_set(write="admin", mode="advisory")
    assert "advisory" in agent.remember("Allowed").degraded[0] and memory.audit(decision="advisory").events
    sql(db, """UPDATE policies SET fields = '{"write":"any"}'""")
    for attempt in (lambda: agent.remember("Not now"), lambda: agent.check_action("shell", "ls")):
        with refused("forbidden", "cannot be read"):
            attempt()
    assert texts(agent.records()) == ["Allowed"] and not memory.verify().ok
    memory.policy_set(reset=True)
    assert note(agent, "Again")


def test_retention_erases_and_leaves_the_facts_unflagged(memory, db):
    old, new = memory.capture([said("I prefer tabs. Walruses wander.", at="2020-01-01"), said("Hello there")]).ids
    memory.consolidate()
    (fact,) = memory.records(kinds="preference").records
    memory.policy_set(retention={"turn": 30}, mode="advisory")
    assert "would erase" in memory.maintain().degraded[0]
    memory.policy_set(mode="enforce")
    assert memory.maintain().erased >= 1 and [r.id for r in memory.records(kinds="turn", history=True).records] == [new]
    assert stale(memory, fact.id) == set() and [(n.id, n.record) for n in memory.why(fact.id).sources] == [(old, None)]
    assert not sql(db, "SELECT 1 FROM records WHERE text LIKE '%wander%'") and memory.verify().ok
    assert memory.capture([said("I prefer tabs. Walruses wander.", at="2020-01-01")]).added == 0
