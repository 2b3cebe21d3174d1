"""Memory for the OpenAI Agents SDK."""

import asyncio
import weakref
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from remanent.adapters.chat import Chat, MemoryFor, SessionFor, needing
from remanent.model import times

with needing("openai-agents"):
    from agents import (
        Agent,
        AgentHooks,
        FunctionTool,
        GuardrailFunctionOutput,
        ModelResponse,
        OutputGuardrail,
        RunContextWrapper,
        Tool,
        function_tool,
    )
    from agents.tool_context import ToolContext

__all__ = ["memory_tools", "with_memory"]

C = TypeVar("C")


def with_memory(
    agent: Agent[C], memory: MemoryFor, *, session: SessionFor = None, budget: int | None = None, tools: bool = True
) -> Agent[C]:
    """Return a copy of an agent that is told what it knows of its user, and that remembers each conversation.

    Args:
        agent: The agent that talks to the user. Its own instructions, tools and hooks are kept.
        memory: The user's handle, or a function from the run's `context` to it.
        session: The conversation's id, or a function from the run's `context` to it.
        budget: The most tokens to add to the instructions.
        tools: Also give it the tools to recall, save and forget.
    """
    chat = Chat(memory, session, budget)

    async def instructions(run: RunContextWrapper[C], _: Agent[C]) -> str:
        own = await agent.get_system_prompt(run)
        return "\n\n".join(filter(None, [own, await asyncio.to_thread(chat.brief, run.context, run.turn_input)]))

    capturing = _Capturing(chat, agent.hooks or AgentHooks())
    return agent.clone(
        instructions=instructions,
        hooks=capturing,
        output_guardrails=capturing.after(agent.output_guardrails),
        tools=[*agent.tools, *(memory_tools(memory) if tools else ())],
    )


def memory_tools(memory: MemoryFor) -> list[Tool]:
    """Return only the tools. `memory` is the user's handle, or a function from the run's `context` to it."""
    chat = Chat(memory)

    def tool(number: int, context: Any) -> FunctionTool:
        return function_tool(chat.tools(lambda: context)[number])

    def for_any_run(number: int) -> FunctionTool:
        async def invoke(run: ToolContext[Any], arguments: str) -> Any:
            return await tool(number, run.context).on_invoke_tool(run, arguments)

        described = tool(number, None)
        return FunctionTool(described.name, described.description, described.params_json_schema, invoke)

    return [for_any_run(number) for number, _ in enumerate(chat.tools(lambda: None))]


@dataclass
class _Run:
    """What has been said in one run so far."""

    messages: list[Any] = field(default_factory=list)
    captured_at: datetime | None = None
    guardrails_passed: int = 0


_runs: dict[int, _Run] = {}


def _run_of(context: RunContextWrapper[Any]) -> _Run:
    """The SDK wraps a run's context anew for each hook, but all of those share one `usage`."""
    if (key := id(context.usage)) not in _runs:
        _runs[key] = _Run(list(context.turn_input))
        weakref.finalize(context.usage, _runs.pop, key)
    return _runs[key]


class _Capturing(AgentHooks[Any]):
    """Follows a run, and passes every event on to the agent's own hooks."""

    def __init__(self, chat: Chat, own: AgentHooks[Any]) -> None:
        self._chat, self._own = chat, own
        for name in dir(AgentHooks):
            if name.startswith("on_") and name not in vars(_Capturing):
                setattr(self, name, getattr(own, name))

    def after(self, guardrails: list[OutputGuardrail[Any]]) -> list[OutputGuardrail[Any]]:
        """Return guardrails that capture the run once all have passed.

        Every hook runs before they have had their say.
        """
        wrapped = guardrails or [OutputGuardrail(lambda *_: GuardrailFunctionOutput(None, False), "remanent")]

        async def check(own: OutputGuardrail[Any], context: RunContextWrapper[Any], agent: Any, output: Any) -> Any:
            verdict, run = (await own.run(context, agent, output)).output, _run_of(context)
            run.guardrails_passed += not verdict.tripwire_triggered
            if run.guardrails_passed == len(wrapped):
                await self._capture(context)
            return verdict

        return [OutputGuardrail(partial(check, own), own.get_name()) for own in wrapped]

    async def on_llm_start(
        self, context: RunContextWrapper[Any], agent: Any, system_prompt: str | None, input_items: Any
    ) -> None:
        run = _run_of(context)
        # Where the provider keeps the history, a later call gets only what is new.
        is_whole = any(item.get("role") == "user" for item in input_items)
        run.messages = list(input_items) if is_whole else [*run.messages, *input_items]
        await self._own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: RunContextWrapper[Any], agent: Any, response: ModelResponse) -> None:
        _run_of(context).messages += response.output
        await self._own.on_llm_end(context, agent, response)

    async def on_handoff(self, context: RunContextWrapper[Any], agent: Any, source: Any) -> None:
        await self._capture(context)  # the next agent may have no memory
        await self._own.on_handoff(context, agent, source)

    async def _capture(self, context: RunContextWrapper[Any]) -> None:
        run = _run_of(context)
        run.captured_at = run.captured_at or times.moment(times.now())
        await asyncio.to_thread(self._chat.capture, context.context, run.messages, at=run.captured_at)
