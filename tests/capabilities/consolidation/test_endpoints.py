"""Chat endpoints as their providers behave, and whose fault a failure is."""

import json
import os

import pytest

from tests.capabilities.consolidation.support import copies, derived, tell
from tests.helpers import only_sqlite, said

pytestmark = only_sqlite
SAID = "Priya joined in 2021."


def completion(content, finish="stop"):
    usage = {"prompt_tokens": 700, "completion_tokens": 30}
    return 200, {"choices": [{"message": {"content": content}, "finish_reason": finish}], "usage": usage}


def claims_for(body):
    return json.dumps({"claims": copies(json.loads(body["messages"][1]["content"]))})


@pytest.mark.parametrize(
    "wrap", [lambda text: [{"type": "text", "text": text}], lambda text: f"Hm {{.</think>Here:\n```json\n{text}```"]
)
def test_content_is_read_in_any_wrapping_and_the_usage_is_reported(endpoint, opened, db, wrap):
    endpoint.raw = lambda body: completion(wrap(claims_for(body)))
    tell(memory := opened(db), SAID)
    run = memory.consolidate()
    assert (run.status, run.usage) == ("ok", {"calls": 1, "input_tokens": 700, "output_tokens": 30})
    assert [fact.data["method"] for fact in derived(memory)] == ["model scripted"]


def test_a_reasoning_model_on_azure_gets_what_it_takes_and_no_other_key(endpoint, opened, db, monkeypatch):
    def strict(body):
        for name in {"temperature", "max_tokens"} & body.keys():
            return 400, {"error": {"message": f"Unsupported parameter: '{name}'", "param": name}}
        return completion(claims_for(body))

    endpoint.raw = strict
    monkeypatch.setenv("OPENAI_API_KEY", "another-key")
    url = os.environ["REMANENT_LLM_URL"].replace("/v1", "/openai/deployments/d?api-version=2025-01-01")
    tell(memory := opened(db, llm_url=url, llm_key="our-key"), SAID)
    assert memory.consolidate().status == "ok" and "max_completion_tokens" in endpoint.requests[-1]
    path, headers = endpoint.last
    assert path == "/openai/deployments/d/chat/completions?api-version=2025-01-01"
    assert (
        headers["api-key"] == "our-key"
        and "another-key" not in str(headers)
        and "stainless" not in str(headers).lower()
    )


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ((400, {"error": {"message": "No such deployment for our-key"}}), "No such deployment for [the key]"),
        ((402, {"error": {"message": "Insufficient credits"}}), "Insufficient credits"),
        ((308, {}, ("location", "/v2")), "moved to /v2"),
        ((200, {"error": {"message": "The provider is down"}}), "The provider is down"),
        (completion(None), "empty answer"),
        (completion('{"claims": [', "length"), "limit of tokens"),
    ],
)
def test_an_endpoints_fault_is_named_and_sets_no_turn_aside(endpoint, opened, db, reply, reason):
    endpoint.raw = lambda body: reply
    turn = tell(memory := opened(db, llm_key="our-key"), SAID)
    for _ in range(5):
        run = memory.consolidate()
        assert run.status == "failed" and "endpoint" in run.errors[0] and reason in run.errors[0]
    assert memory.get(turn).stages["facts"].status == "received"


def test_a_task_that_is_too_long_for_the_model_is_halved(endpoint, opened, db):
    too_long = 400, {"error": {"message": "This model's maximum context length is 1024 tokens"}}
    endpoint.raw = lambda body: too_long if len(body["messages"][1]["content"]) > 3000 else None
    (memory := opened(db)).capture([said(f"Tell me about garden number {n}. " * 20) for n in range(12)])
    run = memory.consolidate()
    assert (run.status, run.stages["facts"]["processed"]) == ("ok", 12)


@pytest.mark.parametrize("reply", [completion("{", "length"), (403, {"error": {"message": "Flagged by moderation"}})])
def test_one_turn_that_the_endpoint_cannot_take_does_not_block_the_others(endpoint, opened, db, reply):
    endpoint.raw = lambda body: reply if "Priya" in str(json.loads(body["messages"][1]["content"])["inputs"]) else None
    tell(memory := opened(db), SAID)
    other = tell(memory, "Tell me about gardens", 2)
    memory.consolidate()
    memory.consolidate()
    assert memory.get(other).stages["facts"].reason == "no fact found by model scripted"


def test_the_days_tokens_are_capped_across_runs(endpoint, opened, db, monkeypatch):
    monkeypatch.setenv("REMANENT_LLM_DAILY_TOKENS", "1000")
    endpoint.raw = lambda body: completion('{"claims": []}')
    for day in range(1, 5):
        tell(memory := opened(db), f"Tell me about garden number {day}", day)
        run = memory.consolidate()
    assert len(endpoint.requests) == 2 and "llm_daily_tokens" in run.degraded[0]


def test_busy_spaces_take_turns(endpoint, opened, db, monkeypatch):
    monkeypatch.setenv("REMANENT_LLM_CALLS", "3")
    memory, users = opened(db), [f"user{n}" for n in range(8)]
    for day in range(1, 4):
        for user in users:
            tell(memory, f"Tell me about the garden of {user} on day {day}", day, space=user)
        memory.consolidate(space="/")
    assert all(user in str(endpoint.requests) for user in users)


def test_an_embedding_endpoints_limits_are_met_by_splitting_and_waiting(endpoint, opened, db, embedder):
    busy = [(429, {"error": {"message": "Slow down"}})]

    def limited(body):
        if len(body["input"]) > 10 or any(len(text) > 400 for text in body["input"]):
            return 400, {"error": {"message": "Too many inputs, or too long"}}
        if len(endpoint.requests) > 3 and busy:
            return busy.pop()
        return 200, {"data": [{"embedding": vector.tolist()} for vector in embedder.embed(body["input"])]}

    endpoint.raw = limited
    memory = opened(db, model=os.environ["REMANENT_LLM_URL"] + "#limited")
    memory.capture([said(f"Turn number {n}") for n in range(150)] + [said("walrus " * 90)])
    indexed = memory.index()
    assert (indexed.indexed, indexed.backlog, indexed.degraded, busy) == (151, 0, [], [])
