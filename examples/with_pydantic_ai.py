"""An assistant with memory, on Pydantic AI. Run it as: python with_pydantic_ai.py USER MODEL"""

import asyncio
import sys

from pydantic_ai import Agent

from remanent import Memory
from remanent.adapters.pydantic_ai import MemoryCapability


async def talk(model, user, questions):
    """Hold one conversation, and print each reply."""
    async with Memory("assistant.db") as memory:
        remembering = MemoryCapability(lambda user: memory.within("users", user))
        agent = Agent(model, instructions="You are a helpful assistant.", deps_type=str, capabilities=[remembering])
        history = []
        for question in questions:
            result = await agent.run(question, message_history=history, deps=user)
            history = result.all_messages()
            print(result.output)


if __name__ == "__main__":
    asyncio.run(talk(sys.argv[2], sys.argv[1], sys.stdin))
