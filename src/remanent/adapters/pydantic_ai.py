"""Memory for Pydantic AI."""

import asyncio
from dataclasses import KW_ONLY, dataclass
from typing import Any

from remanent.adapters.chat import Chat, MemoryFor, SessionFor, needing

with needing("pydantic-ai"):
    from pydantic_ai import AgentRunResult, RunContext
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.toolsets import DynamicToolset, FunctionToolset

__all__ = ["MemoryCapability", "memory_toolset"]


@dataclass
class MemoryCapability(AbstractCapability[Any]):
    """Tells an agent what it knows of its user, and remembers each conversation.

    Args:
        memory: The user's handle, or a function from the run's `deps` to it.
        session: The conversation's id, or a function from `deps` to it. By default, the run's `conversation_id`.
        budget: The most tokens to add to the instructions.
        tools: Also give the agent the tools to recall, save and forget.
    """

    memory: MemoryFor
    _: KW_ONLY
    session: SessionFor = None
    budget: int | None = None
    tools: bool = True

    def get_instructions(self) -> Any:
        async def brief(run: RunContext[Any]) -> str:
            return await asyncio.to_thread(self._chat.brief, run.deps, run.messages, run.conversation_id)

        return brief

    def get_toolset(self) -> DynamicToolset[Any] | None:
        return memory_toolset(self.memory) if self.tools else None

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        await asyncio.to_thread(self._chat.capture, ctx.deps, result.all_messages(), ctx.conversation_id)
        return result

    @property
    def _chat(self) -> Chat:
        return Chat(self.memory, self.session, self.budget)


def memory_toolset(memory: MemoryFor) -> DynamicToolset[Any]:
    """Return only the tools. `memory` is the user's handle, or a function from the run's `deps` to it."""

    def for_run(run: RunContext[Any]) -> FunctionToolset[Any]:
        return FunctionToolset(Chat(memory).tools(lambda: run.deps))

    return DynamicToolset(for_run, per_run_step=False, id="remanent")
