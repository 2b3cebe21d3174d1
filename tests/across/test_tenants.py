"""No ref, policy, quota, rule or bad input of one space fails, stalls or changes another."""

import pytest

from remanent import Guard
from tests.capabilities.consolidation.support import derived, tell
from tests.helpers import note, refused, sql


def test_erasing_a_ref_leaves_another_tenants_request_for_the_same_ref(memory, agent):
    for tenant in "ab":
        note(memory, f"The profile in {tenant}", space=tenant, ref="profile")
        memory.policy_set(space=tenant, write="approval")
    held = {tenant: agent.within(tenant).revise("profile", "Changed").pending for tenant in "ab"}
    memory.within("a").erase("profile")
    assert memory.approvals(held["a"]).requests[0].status == "failed"
    assert memory.approve(held["b"]).request.status == "done"


def freeze(event):
    return {"action": "deny", "reason": "frozen"} if event["event"] == "pre_consolidate" else None


@pytest.mark.parametrize("obstacle", ["approval", "quota", "guard", "tampered policy"])
def test_one_tenants_obstacle_keeps_no_other_from_being_consolidated(opened, db, obstacle):
    memory = opened(db, guards=[Guard("pre_write", freeze, space="b")] if obstacle == "guard" else [])
    for tenant in "abc":
        tell(memory, "The office is in Oslo.", space=tenant)
    memory.policy_set(
        space="b",
        **{"approval": {"write": "approval"}, "quota": {"records_per_day": 1}}.get(obstacle, {"max_depth": 2}),
    )
    if obstacle == "tampered policy":
        sql(db, "UPDATE policies SET fields = '{}'")
    for _ in range(2):
        run = memory.consolidate(space="/")
        assert (run.status, run.errors) == ("partial", []) and "'b' was not consolidated" in run.degraded[0]
    assert [len(derived(memory, space=tenant)) for tenant in "abc"] == [1, 0, 1]
    if obstacle == "approval":
        (request,) = memory.approvals().requests
        assert memory.approve(request.id).request.status == "done" and len(derived(memory, space="b")) == 1
    assert memory.verify().ok == (obstacle != "tampered policy")


@pytest.mark.parametrize("obstacle", ["guard", "tampered policy"])
def test_one_tenants_obstacle_keeps_no_other_from_its_retention(opened, db, obstacle):
    guards = [Guard("pre_expire", lambda event: {"action": "deny"}, space="a")] if obstacle == "guard" else []
    memory = opened(db, guards=guards)
    memory.policy_set(space="/", retention={"turn": 1})
    for tenant in "ab":
        tell(memory, "An old remark about sheds", space=tenant)
        memory.rule_add("shell", "rm", reason="No", space=tenant)
    if obstacle == "tampered policy":
        sql(db, "UPDATE policies SET fields = '{}' WHERE space = 'a'")
    done = memory.maintain()
    assert done.erased == 1 and "'a'" in done.degraded[0] and memory.records(space="a").total == 1
    assert (memory.stats(space="b").rules, memory.stats(space="b").degraded) == (1, [])


def test_the_policy_of_a_space_with_a_copy_does_not_stop_its_source_being_forgotten(memory, agent):
    source = note(agent, "The walrus is fed at noon", space="a")
    copy = agent.share(source, "b").record.id
    memory.policy_set(space="b", write="admin", forget="approval")
    assert set(agent.forget(source).affected) == set(agent.restore(source).affected) == {source, copy}


def test_one_tenants_waiting_requests_leave_room_for_anothers(memory, agent):
    memory.policy_set(space="/", write="approval")
    for number in range(200):
        agent.remember(f"Request {number}", space="a")
    with refused("conflict"):
        agent.remember("One too many", space="a")
    assert agent.remember("The first here", space="b").pending
