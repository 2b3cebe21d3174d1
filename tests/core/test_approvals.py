from tests.helpers import eventually, note, refused


def test_a_named_agent_and_a_quorum_are_both_needed_down_the_path(memory, agent, opened, db):
    target = note(memory, "Keep", space="acme/api")
    memory.policy_set(space="acme", forget="approval", quorum=2)
    memory.policy_set(space="acme/api", approver="judge")
    pending, (one, two, judge) = agent.forget(target).pending, (opened(db, actor=n) for n in ("one", "two", "judge"))
    assert [voter.approve(pending).request.status for voter in (one, one, two, judge)] == ["pending"] * 3 + ["done"]
    assert memory.get(target).record.standing == "retracted"
    erasing = memory.erase(target).pending
    assert one.deny(erasing).request.status == "denied" and memory.get(target)
    with refused("conflict"):
        judge.approve(erasing)


def test_a_request_expires_and_one_that_no_longer_applies_fails(memory, agent):
    first = agent.reflect("One", derives_from=[note(agent, "Seen")]).record.id
    memory.policy_set(approval_depth=1)
    deep = agent.reflect("Two", derives_from=[first]).pending
    memory.policy_set(max_depth=1)
    assert memory.approve(deep).request.error.startswith("depth_exceeded")
    memory.policy_set(write="approval", approval_hours=1e-5)
    late = agent.remember("Late").pending
    eventually(lambda: not memory.approvals().requests)
    with refused("conflict"):
        memory.approve(late)
    assert memory.maintain().lapsed == 1 and memory.stats().decisions == {
        "held": 2,
        "approved": 1,
        "lapsed": 1,
        "depth_exceeded": 1,
    }
