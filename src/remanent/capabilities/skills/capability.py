"""Claiming the `skill` kind of record."""

from remanent.core.capability import Capability


class SkillsCapability(Capability):
    kinds = ("skill",)
