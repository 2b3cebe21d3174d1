"""Turning conversations into knowledge: facts that quote their evidence, episodes, contradictions and personas.

The work runs in *stages*. An *answerer* does a stage's reasoning: built-in rules, a model's endpoint, or the connected
agent. A *task* is one question to an answerer.
"""
