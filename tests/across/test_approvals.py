import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from remanent import RemanentError
from tests.helpers import note, only_sqlite, refused, texts


def test_a_held_write_runs_once_as_its_requester_when_a_person_approves(memory, agent, opened, db):
    memory.policy_set(write="approval")
    memory.token_create("ines", grants=["personal=write"], person=True)
    held = agent.remember("Deploy on Fridays, password=hunter2abc")
    assert held.pending == agent.call("remember", text="Deploy on Fridays, password=hunter2abc")["pending"]
    with pytest.raises(AttributeError, match="waits for approval"):
        _ = held.record
    (request,) = memory.approvals().requests
    assert "hunter2" not in str(request.arguments) and (memory.stats().records, memory.stats().approvals) == (0, 1)
    for approver, id in (
        (agent, held.pending),
        (opened(db, actor="other"), held.pending),
        (memory, memory.remember("Own").pending),
    ):
        with refused("forbidden"):
            approver.approve(id)

    def approve(_):
        try:
            return memory.approve(held.pending).request.status
        except RemanentError as error:
            return error.code

    with ThreadPoolExecutor(4) as pool:
        assert "done" in (outcomes := set(pool.map(approve, range(4)))) and outcomes <= {"done", "conflict"}
    (record,) = memory.records().records
    (request,) = agent.approvals(held.pending).requests
    assert (record.author, record.origin, request.records, request.arguments) == ("helper", "agent", [record.id], None)


@only_sqlite
def test_every_surface_answers_pending_and_a_revoked_requester_gets_nothing(memory, opened, serve, cli):
    memory.policy_set(write="approval")
    remote = opened(serve().url, token=memory.token_create("bot", grants=["personal=write"]).secret)
    kept, dropped = remote.remember("Kept").pending, remote.remember("Dropped").pending
    assert "Not done yet" in cli("--as", "coder", "remember", "Typed").stdout
    assert json.loads(cli("--as", "coder", "remember", "Typed", "--json").stdout)["pending"] in cli("approvals").stdout
    assert "done" in cli("approve", kept).stdout
    memory.token_revoke(principal="bot")
    assert memory.approve(dropped).failed and texts(memory.records()) == ["Kept"]


def test_a_request_is_shown_only_to_those_with_a_say_and_goes_with_its_record(memory, agent, opened, db):
    id = note(agent, "Salary")
    memory.policy_set(write="approval")
    pending = agent.revise(id, "Salary: a lot").pending
    assert opened(db, actor="other").approvals().requests == [] and agent.bind("folder").pending
    memory.erase(id)
    (request,) = memory.approvals(pending).requests
    assert (request.status, request.arguments) == ("failed", None)
