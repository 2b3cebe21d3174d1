"""The part that action rules play in the core's work."""

from remanent.core.capability import Capability


class ActionRulesCapability(Capability):
    policy_fields = ("rules",)
