"""Memory for agent frameworks: `openai_agents`, `pydantic_ai` and `langchain`. Each needs the extra of its name."""
