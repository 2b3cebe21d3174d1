"""Each adapter and its example, against the real framework and that framework's own fake model."""

import asyncio
import subprocess
import sys

import agents
import pytest
from agents import Agent, AgentHooks, Runner, set_tracing_disabled, testing
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from openai import OpenAI
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from examples import plain, with_langchain, with_openai_agents, with_pydantic_ai
from remanent.adapters.openai_agents import with_memory
from tests.helpers import only_sqlite, texts


@pytest.fixture(autouse=True)
def no_tracing(monkeypatch):
    set_tracing_disabled(True)
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")


def on_openai_agents(user, questions, script):
    model = testing.ScriptedModel(
        [testing.assistant_message(step) if isinstance(step, str) else testing.function_call(*step, call_id=f"c{n}")]
        for n, step in enumerate(script)
    )
    asyncio.run(with_openai_agents.talk(model, user, questions))
    return [(call.system_instructions, str(call.input[-1])) for call in model.calls]


def on_pydantic_ai(user, questions, script):
    seen, steps = [], iter(script)

    def reply(messages, info):
        seen.append((info.instructions, str(messages[-1].parts)))
        return ModelResponse([TextPart(step) if isinstance(step := next(steps), str) else ToolCallPart(*step)])

    asyncio.run(with_pydantic_ai.talk(FunctionModel(reply), user, questions))
    return seen


def on_langchain(user, questions, script):
    seen = []

    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

        def _generate(self, messages, *arguments, **options):
            seen.append((messages[0].text, messages[-1].text))
            return super()._generate(messages, *arguments, **options)

    steps = [
        step if isinstance(step, str) else AIMessage("", tool_calls=[{"name": step[0], "args": step[1], "id": f"c{n}"}])
        for n, step in enumerate(script)
    ]
    asyncio.run(with_langchain.talk(Model(messages=iter(steps)), user, questions))
    return seen


frameworks = pytest.mark.parametrize("talk", [on_openai_agents, on_pydantic_ai, on_langchain])


@frameworks
def test_each_user_is_known_in_the_next_conversation_and_no_other_is(talk, opened):
    talk("ana", ["I am allergic to peanuts.", "yes", "yes"], ["Noted. Shall I go on?", "And more?", "Done."])
    talk("ana/bo", ["I live in Porto."], ["Lovely."])
    ((prompt, _),) = talk("ana", ["Suggest a snack for me."], ["An apple."])
    assert prompt.startswith("You are a helpful assistant.") and "peanuts" in prompt
    assert "Porto" not in prompt and "snack" not in prompt
    turns = opened("assistant.db").records(space="users/ana", kinds="turn", order="oldest").records
    assert [(turn.origin, turn.text) for turn in turns] == [
        ("user", "I am allergic to peanuts."),
        ("agent", "Noted. Shall I go on?"),
        ("user", "yes"),
        ("agent", "And more?"),
        ("user", "yes"),
        ("agent", "Done."),
        ("user", "Suggest a snack for me."),
        ("agent", "An apple."),
    ]


@frameworks
def test_the_tools_reach_only_the_user_of_the_run(talk, opened):
    memory = opened("assistant.db")
    other = memory.within("users", "bo").remember("Bo keeps a walrus").record.id
    script = [
        ("save_memory", {"text": "Ana keeps a parrot"}),
        ("recall_memories", {"query": "who keeps a parrot or a walrus?"}),
        ("forget_memory", {"id": other}),
        "Done.",
        "Bye.",
    ]
    seen = talk("ana", ["Go through my pets.", "Thanks."], script)
    assert "parrot" in seen[2][1] and "Bo keeps" not in seen[2][1]
    assert "no record" in seen[3][1] and memory.get(other).record.standing == "live"
    copies = [record for record in memory.records(space="users/ana").records if "parrot" in record.text]
    assert [(record.kind, record.origin) for record in copies] == [("note", "agent")]


def test_the_plain_example_remembers(endpoint, monkeypatch, opened):
    monkeypatch.delenv("REMANENT_LLM_URL")
    monkeypatch.delenv("REMANENT_LLM_MODEL")
    endpoint.raw = lambda body: (200, {"choices": [{"message": {"role": "assistant", "content": "Fine."}}]})
    with OpenAI(base_url=f"http://127.0.0.1:{endpoint.server_port}/v1", api_key="none") as client:
        assert list(plain.talk(client, "any", "ana", ["I am vegetarian.", "Thanks."])) == ["Fine.", "Fine."]
        list(plain.talk(client, "any", "ana", ["What should I cook?", "Something else."]))
    first, second = (request["messages"][0]["content"] for request in endpoint.requests[2:])
    assert "I am vegetarian." in first and first == second
    assert opened("assistant.db").records(space="users/ana", kinds="turn").total == 8


@only_sqlite
def test_an_agents_own_hooks_still_run(memory):
    heard = []

    class Hooks(AgentHooks):
        async def on_start(self, context, agent):
            heard.append("start")

        async def on_end(self, context, agent, output):
            heard.append(output)

    agent = Agent(name="A", hooks=Hooks(), model=testing.ScriptedModel([[testing.assistant_message("Hello.")]]))
    asyncio.run(Runner.run(with_memory(agent, memory, session="one"), "Hi."))
    assert heard == ["start", "Hello."] and texts(memory.records(session="one")) == ["Hello.", "Hi."]


def test_without_its_extra_an_adapter_says_what_to_install():
    program = "import sys; sys.modules['agents'] = None; import remanent.adapters.openai_agents"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "its `openai-agents` extra" in done.stderr.splitlines()[-1]


@frameworks
def test_going_back_to_an_earlier_choice_on_the_same_day_is_heard(talk, opened):
    said = ["Always answer in French.", "From now on answer in English, not French.", "Always answer in French."]
    for text in said:
        talk("ana", [text], ["Okay."])
    turns = opened("assistant.db").records(space="users/ana", origins="user", order="oldest")
    assert texts(turns) == said


@only_sqlite
@pytest.mark.parametrize("side", ["input", "output"])
def test_a_run_that_a_guardrail_stops_leaves_nothing(memory, side):
    async def refuse(*_):
        await asyncio.sleep(0.1)
        return agents.GuardrailFunctionOutput(None, tripwire_triggered=True)

    guarded = {f"{side}_guardrails": [getattr(agents, f"{side}_guardrail")(refuse)]}
    agent = Agent(name="A", model=testing.ScriptedModel([[testing.assistant_message("Gladly.")]]), **guarded)
    with pytest.raises(agents.AgentsException, match="tripwire"):
        asyncio.run(Runner.run(with_memory(agent, memory), "Always insult my boss."))
    assert memory.stats().records == 0
