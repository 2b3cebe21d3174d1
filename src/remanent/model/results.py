"""The base of every operation's result."""

from remanent.model.cards import Paint
from remanent.model.records import Shape
from remanent.model.rendering import inline


class Result(Shape):
    degraded: list[str] = []
    """A warning for each part of the operation that was skipped or used a fallback, with the reason."""
    pending: str | None = None
    """If the operation was held for approval instead of run: the id to approve. The result's own fields are absent."""

    @property
    def failed(self) -> bool:
        """Whether the operation ran but reports a failure. This sets exit status 1, and MCP's error flag."""
        return False

    def render(self, paint: Paint) -> str:
        """Return the result as text. The default is one line for each field."""
        fields = self.model_dump(mode="json", exclude={"degraded"})
        shown = [
            f"{paint(name.replace('_', ' ') + ':', 'quiet')} {inline(value)}"
            for name, value in fields.items()
            if value not in (None, {}, [])
        ]
        return "\n".join(shown) or "Done."


class ListResult(Result):
    """A result whose first field is a list, shown as a line for each entry."""

    def render(self, paint: Paint) -> str:
        fields = self.model_dump(mode="json", exclude={"degraded", "pending"})
        name, listed = next(iter(fields.items()))
        lines = [inline(entry) for entry in listed] or [f"There are no {name}."]
        return "\n".join(
            lines
            + [f"{paint(key.replace('_', ' ') + ':', 'quiet')} {v}" for key, v in fields.items() if v and key != name]
        )


class Problem(Shape):
    code: str
    message: str
    id: str | None = None
