"""An assistant with memory, on the OpenAI Agents SDK. Run it as: python with_openai_agents.py USER MODEL"""

import asyncio
import sys

from agents import Agent, Runner

from remanent import Memory
from remanent.adapters.openai_agents import with_memory


async def talk(model, user, questions):
    """Hold one conversation, and print each reply."""
    async with Memory("assistant.db") as memory:
        agent = Agent(name="Assistant", instructions="You are a helpful assistant.", model=model)
        agent = with_memory(agent, lambda user: memory.within("users", user))
        history = []
        for question in questions:
            result = await Runner.run(agent, [*history, {"role": "user", "content": question}], context=user)
            history = result.to_input_list()
            print(result.final_output)


if __name__ == "__main__":
    asyncio.run(talk(sys.argv[2], sys.argv[1], sys.stdin))
