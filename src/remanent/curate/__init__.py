"""From turns to knowledge: the gate, episodes, miners, stages, answerers and grounding."""
