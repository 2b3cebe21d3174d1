"""Memory for the OpenAI Agents SDK."""

import asyncio
from typing import Any, TypeVar

from pydantic_core import to_json

from remanent.adapters.chat import Chat, MemoryFor, SessionFor, needing

with needing("openai-agents"):
    from agents import Agent, AgentHooks, FunctionTool, RunContextWrapper, Tool, function_tool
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

    return agent.clone(
        instructions=instructions,
        hooks=_Capturing(chat, agent.hooks or AgentHooks()),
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


class _Capturing(AgentHooks[Any]):
    """Captures the reply, and passes every event on to the agent's own hooks."""

    def __init__(self, chat: Chat, own: AgentHooks[Any]) -> None:
        self._chat, self._own = chat, own
        for name in dir(AgentHooks):
            if name.startswith("on_") and name != "on_end":
                setattr(self, name, getattr(own, name))

    async def on_end(self, context: RunContextWrapper[Any], agent: Any, output: Any) -> None:
        text = output if isinstance(output, str) else to_json(output, fallback=str).decode()
        messages = [*context.turn_input, {"role": "assistant", "content": text}]
        await asyncio.to_thread(self._chat.capture, context.context, messages)
        await self._own.on_end(context, agent, output)  # type: ignore[arg-type]
