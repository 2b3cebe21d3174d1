"""Turning conversations into knowledge: facts that quote their evidence, episodes, contradictions and personas.

The work runs in *stages*. An *answerer* does a stage's reasoning: built-in rules, a model's endpoint, or the connected
agent. A *task* is one question to an answerer, and its answer is a list of *claims*. A *chore* is a stage that needs no
reasoning. The *importance gate* keeps chatter out of the facts stage, and the *admission gate* refuses a claim that its
quotes do not support. In `work_queue.py`, a `Claim` is something else: a lease on a task.
"""
