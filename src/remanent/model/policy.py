"""What an operator can set for a space."""

from pydantic import ConfigDict

from remanent.model.records import Shape


class Policy(Shape):
    """Null means that nothing is set here."""

    model_config = ConfigDict(extra="forbid")

    max_depth: int | None = None
