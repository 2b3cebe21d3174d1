"""Memory for LangChain's agents, and tools for any LangGraph graph."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from remanent.adapters.chat import Chat, MemoryFor, SessionFor, needing

with needing("langchain"):
    from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
    from langchain_core.messages import SystemMessage
    from langchain_core.tools import BaseTool, tool
    from langgraph.runtime import Runtime, get_runtime

__all__ = ["MemoryMiddleware", "memory_tools"]


class MemoryMiddleware(AgentMiddleware[AgentState[Any], Any]):
    """Tells an agent what it knows of its user, and remembers each conversation.

    Args:
        memory: The user's handle, or a function from the run's `context` to it.
        session: The conversation's id, or a function from `context` to it. By default, the run's `thread_id`.
        budget: The most tokens to add to the system prompt.
        tools: Also give the agent the tools to recall, save and forget.
    """

    def __init__(
        self, memory: MemoryFor, *, session: SessionFor = None, budget: int | None = None, tools: bool = True
    ) -> None:
        self._chat = Chat(memory, session, budget)
        self.tools = memory_tools(memory) if tools else []

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._briefed(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await handler(await asyncio.to_thread(self._briefed, request))

    def after_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        self._chat.capture(runtime.context, state["messages"], _thread(runtime))

    async def aafter_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        await asyncio.to_thread(self.after_agent, state, runtime)

    def _briefed(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        if not (text := self._chat.brief(request.runtime.context, request.messages, _thread(request.runtime))):
            return request
        own = request.system_message.content if request.system_message else ""
        if isinstance(own, str):
            return request.override(system_message=SystemMessage(f"{own}\n\n{text}".strip()))
        return request.override(system_message=SystemMessage([*own, {"type": "text", "text": text}]))


def memory_tools(memory: MemoryFor) -> list[BaseTool]:
    """Return only the tools. `memory` is the user's handle, or a function from the run's `context` to it."""
    functions = Chat(memory).tools(lambda: get_runtime().context if callable(memory) else None)
    return [tool(function, parse_docstring=True) for function in functions]


def _thread(runtime: Runtime[Any]) -> Any:
    return runtime.execution_info and runtime.execution_info.thread_id
