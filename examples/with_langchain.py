"""An assistant with memory, on LangChain and LangGraph. Run it as: python with_langchain.py USER MODEL"""

import asyncio
import sys
from uuid import uuid4

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver

from remanent import Memory
from remanent.adapters.langchain import MemoryMiddleware


async def talk(model, user, questions):
    """Hold one conversation, and print each reply."""
    async with Memory("assistant.db") as memory:
        remembering = MemoryMiddleware(lambda context: memory.within("users", context["user"]))
        agent = create_agent(
            model, system_prompt="You are a helpful assistant.", middleware=[remembering], checkpointer=InMemorySaver()
        )
        thread = {"configurable": {"thread_id": str(uuid4())}}
        for question in questions:
            state = await agent.ainvoke({"messages": [("user", question)]}, thread, context={"user": user})
            print(state["messages"][-1].text)


if __name__ == "__main__":
    asyncio.run(talk(sys.argv[2], sys.argv[1], sys.stdin))
