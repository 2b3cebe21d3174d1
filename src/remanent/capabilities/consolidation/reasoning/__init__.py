"""The stages that need a language model: their tasks, and the checks on what it answers."""
