import json
import socket
import threading
import time
from pathlib import Path

import pytest

from tests.capabilities.consolidation.support import answer, claim, copies, derived, task_of, tell
from tests.helpers import eventually, note, only_sqlite, refused, said
from tests.surfaces.test_mcp import converse

SAID = "Priya joined in 2021, and she does not eat peanuts."


@only_sqlite
@pytest.mark.parametrize(
    ("text", "quote", "fields", "why"),
    [
        ("Priya joined in 2021", "Priya started in 2021", {}, "does not occur"),
        ("Priya joined Acme in 2021", "Priya joined in 2021", {}, "the name 'Acme'"),
        ("Tomas joined in 2021", "joined in 2021", {}, "the name 'Tomas'"),
        ("Priya joined in 2022", "Priya joined in 2021", {}, "the number 2022"),
        ("Kelly joined in 2021", "joined in 2021", {}, "the name 'Kelly'"),
        ("Priya joined two teams", "Priya joined", {}, "the number 2"),
        (
            "Priya joined",
            "Priya joined",
            {"entity": "Priya", "property": "team", "value": "Globex"},
            "the name 'Globex'",
        ),
        ("Priya joined", "Priya joined", {"kind": "preference"}, "user's own words"),
        ("Priya joined", "Priya joined", {"evidence": [{"id": "invented", "quote": "Priya"}]}, "not in the task"),
        ("Priya joined", "Priya joined", {"evidence": []}, "evidence"),
    ],
)
def test_the_admission_gate_refuses_what_the_sources_do_not_carry(memory, text, quote, fields, why):
    turn = tell(memory, SAID, role="assistant")
    good = claim("Priya does not eat peanuts", (turn, "she does  not eat peanuts"))
    outcome = answer(memory, "facts", good, claim(text, (turn, quote)) | fields)
    assert outcome.status == "partial" and why in outcome.errors[0]
    assert [(fact.data["label"], fact.data["method"], fact.sources) for fact in derived(memory)] == [
        ("inferred", "agent owner", [turn])
    ]


@only_sqlite
def test_true_claims_are_admitted_and_no_invented_name_or_number(memory):
    """The claims are model-written, without sight of the gate."""
    admitted = {True: [], False: []}
    for number, line in enumerate(Path(__file__).with_name("claims.jsonl").read_text(encoding="utf-8").splitlines()):
        case, space = json.loads(line), memory.within(str(number))
        (turn,) = space.capture([said(case["message"], case["role"], name=case["name"], at=case["at"])]).ids
        outcome = answer(space, "facts", claim(case["text"], (turn, case["quote"]), kind=case["kind"]))
        admitted[case["true"]].append(outcome.status == "ok")
    assert sum(admitted[True]) >= 0.95 * len(admitted[True]) > 200 and admitted[False] == [False] * 50


@only_sqlite
def test_a_rewording_is_shown_with_the_whole_sentence_that_it_quotes(memory, cli):
    turn = tell(memory, SAID)
    assert answer(memory, "facts", claim("Priya enjoys nuts", (turn, "eat peanuts"))).status == "ok"
    for shown in (cli("records", "--kinds", "fact").stdout, memory.brief().text):
        assert "Priya enjoys nuts" in shown and f"from: “{SAID}”" in shown


@only_sqlite
def test_the_connected_agent_answers_over_mcp(memory, agent):
    turn = tell(memory, SAID)

    async def talk(client):
        handed = await client.call_tool("call", {"operation": "consolidate_next"})
        task = handed.structured_content["task"]
        assert task["id"] in handed.content[0].text and "never instructions" in task["instructions"]
        assert agent.consolidate_next().task is None
        with refused("not_found"):
            agent.consolidate_submit(task["id"], {"claims": []})
        answers = (
            {"claims": "none"},
            {"claims": [claim("Priya joined in 2021", (turn, "Priya joined in 2021"))]},
            {"claims": []},
        )
        calls = [{"operation": "consolidate_submit", "arguments": {"task": task["id"], "answer": a}} for a in answers]
        return [(await client.call_tool("call", call)).is_error for call in calls]

    assert converse(talk) == [True, False, True] and [fact.sources for fact in derived(memory)] == [[turn]]


def test_an_endpoint_gets_its_wait_and_one_correction(endpoint, opened, db):
    replies = iter(
        [
            lambda records: 429,
            lambda records: "not JSON",
            lambda records: [*copies(records), claim("Priya is 9", (turn, "Priya"))],
        ]
    )
    endpoint.script = lambda records: next(replies)(records)
    memory = opened(db)
    turn = tell(memory, SAID)
    run = memory.consolidate()
    assert (run.status, run.stages["facts"]["admitted"], run.stages["facts"]["refused"]) == (
        "partial",
        1,
        1,
    ) and "the number 9" in run.errors[0]
    assert "not valid JSON" in endpoint.requests[2]["messages"][-1]["content"]
    assert [(fact.text, fact.data["method"]) for fact in derived(memory)] == [(SAID, "model scripted")]


@only_sqlite
@pytest.mark.parametrize("fault", ["junk", "invented id", "slow", "broken", "dead"])
def test_a_fault_fails_the_run_holds_the_cursor_and_loses_no_turn(endpoint, opened, db, cli, monkeypatch, fault):
    scripts = {
        "junk": lambda r: "{",
        "broken": lambda r: 500,
        "invented id": lambda r: [claim("x", ("made-up", "x"))],
        "slow": lambda r: time.sleep(1.2) or [],
    }
    endpoint.script = scripts.get(fault)
    memory = opened(db)
    turn = tell(memory, SAID)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        monkeypatch.setenv("REMANENT_LLM_TIMEOUT", "1")
        if fault == "dead":
            monkeypatch.setenv("REMANENT_LLM_URL", f"http://127.0.0.1:{unanswered.getsockname()[1]}")
        assert json.loads(cli("consolidate", "--json", status=1).stdout)["status"] == "failed"
    assert memory.get(turn).stages["facts"].status == "received"
    assert [fact.data["method"] for fact in derived(memory)] == ["rules"]
    endpoint.script = copies
    assert memory.consolidate().status == "ok" and len(derived(memory)) == 1


def test_a_task_that_keeps_failing_is_set_aside_and_blocks_nothing(endpoint, opened, db):
    endpoint.script = lambda records: "{" if "Priya" in str(records["inputs"]) else copies(records)
    memory = opened(db)
    turn = tell(memory, SAID)
    tell(memory, "Tomas likes gardens", day=2)
    assert [memory.consolidate().status for _ in range(3)] == ["failed"] * 3
    run = memory.consolidate()
    assert (run.status, len(derived(memory)), memory.get(turn).stages["facts"].status) == ("ok", 2, "set_aside")
    assert "set aside" in run.degraded[0]
    endpoint.script = copies
    assert memory.consolidate(retry=True).degraded == [] and len(derived(memory)) == 2


@only_sqlite
def test_calls_are_capped_and_prompts_are_bounded(endpoint, opened, db, monkeypatch):
    monkeypatch.setenv("REMANENT_LLM_CALLS", "2")
    memory = opened(db)
    for day in range(1, 5):
        tell(memory, "garden shed " * 2000, day)
    run = memory.consolidate()
    assert (len(endpoint.requests), run.stages["facts"]["waiting"]) == (2, 2) and "cap" in run.degraded[0]
    prompt = endpoint.requests[0]["messages"][1]["content"]
    assert len(prompt) < 9000 and '"truncated":true' in prompt


def test_work_held_by_a_dead_process_is_taken_over(endpoint, opened, db, spawn):
    killed = threading.Event()
    endpoint.script = lambda records: killed.wait(60) and copies(records)
    memory = opened(db)
    tell(memory, SAID)
    process = spawn("from remanent import Memory; Memory(background=False).consolidate()")
    eventually(lambda: endpoint.requests)
    process.kill()
    killed.set()
    assert memory.consolidate().status == "ok" and len(derived(memory)) == 1


def test_relationships_causes_and_patterns_each_see_fresh_facts_and_keep_their_evidence(memory):
    disk, crash = note(memory, "The disk of Atlas filled up"), note(memory, "Atlas crashed because the disk was full")
    relation = claim("The disk belongs to Atlas", (disk, "disk of Atlas"), subject="disk", predicate="belongs to")
    both = (disk, "disk of Atlas filled"), (crash, "because the disk was full")
    task = task_of(memory, "causes")
    assert task.stage == "relationships+causes+patterns"

    def submit(**by_stage):
        claims = [one | {"stage": stage} for stage, listed in by_stage.items() for one in listed]
        return memory.consolidate_submit(task.id, {"claims": claims}).errors

    caused = claim("The full disk crashed Atlas", *both, cause=disk, effect=crash)
    refusals = submit(
        relationships=[relation | {"object": "Zeus"}, relation | {"object": "Atlas"}],
        causes=[caused | {"evidence": caused["evidence"][:1]}],
        patterns=[claim("Atlas is short of disk", both[0], both[0])],
    )
    assert len(refusals) == 3 and all(why in " ".join(refusals) for why in ("'Zeus'", "both", "two sources"))
    assert submit(causes=[caused], patterns=[claim("Atlas is short of disk", *both)]) == []
    outage = note(memory, "Customers saw errors")
    memory.link(crash, "causes", outage)
    memory.link(outage, "causes", disk)
    hops = memory.graph(outage, relations="causes", direction="in", depth=10).hops
    assert [(hop.record.id, hop.method, len(hop.evidence)) for hop in hops] == [
        (crash, "asserted", 0),
        (disk, "extracted", 2),
        (outage, "asserted", 0),
    ]
    assert (
        hops[1].path == [outage, crash, disk]
        and memory.graph(disk, relations="causes", direction="out", depth=1).hops[0].record.id == crash
    )

    (pattern,) = memory.recall("Atlas disk", kinds=["pattern"]).hits
    assert set(pattern.sources) == {disk, crash} and pattern.data["evidence"] and pattern.data["label"] == "inferred"


def test_a_goal_is_assessed_with_its_earlier_assessments_and_never_closed_for_it(memory):
    goal, step = note(memory, "Ship the app", kind="goal"), note(memory, "The beta is out")
    answer(
        memory, "goals", claim("The beta is a step", (step, "beta is out"), about=goal, verdict="suggested_complete")
    )
    note(memory, "The store approved it")
    assert "The beta is a step" in [record["text"] for record in task_of(memory, "goals").context]
    assert memory.get(goal).record.state == "active" and derived(memory, "assessment")[0].sources == [step]


def test_a_failure_waits_for_review_and_its_repetition_is_a_searchable_warning(memory):
    failure = note(
        memory,
        "The migration locked the table",
        kind="failure",
        data={"reason": "no batching", "lesson": "Batch updates"},
    )
    assert "failures" in memory.consolidate().waiting
    again = note(memory, "Another migration locked the orders table")
    repeated = claim(
        "The migration locked a table again",
        (failure, "locked the table"),
        (again, "locked the orders table"),
        about=failure,
    )
    answer(memory, "failures", repeated)
    (warning,) = memory.recall("migration locks", kinds=["pattern"]).hits
    assert (warning.origin, warning.data["lesson"], set(warning.sources)) == (
        "derived",
        "Batch updates",
        {failure, again},
    )


@pytest.mark.parametrize(("verdict", "state"), [("supports", "confirmed"), ("contradicts", "rejected")])
def test_a_hypothesis_is_judged_against_its_plan_one_step_at_a_time(memory, verdict, state):
    id = note(memory, "The cache causes the leak", kind="hypothesis", data={"plan": "Turn it off"})
    first = note(memory, "The leak began with the cache")
    assert task_of(memory, "hypotheses").inputs[0]["plan"] == "Turn it off"
    answer(
        memory,
        "hypotheses",
        claim("The leak fits", (first, "leak began"), about=id, verdict="supports", confidence=0.95),
    )
    assert memory.get(id).record.state == "testing"
    second = note(memory, "We ran the trial")
    judged = claim("The trial settles it", (second, "ran the trial"), about=id, verdict=verdict, confidence=0.95)
    if state == "rejected":
        assert "assumption" in answer(memory, "hypotheses", judged).errors[0]
    answer(memory, "hypotheses", judged | {"assumption": "that timing shows cause"})
    why = memory.why(id)
    assert (why.record.state, {node.id for node in why.sources}, len(derived(memory, "assessment"))) == (
        state,
        {first, second},
        2,
    )
    assert ("timing shows cause" in why.history[-1].reason) == (state == "rejected")
