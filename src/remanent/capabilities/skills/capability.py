"""The part that skills play in the core's work."""

from remanent.core.capability import Capability


class SkillsCapability(Capability):
    kinds = ("skill",)
