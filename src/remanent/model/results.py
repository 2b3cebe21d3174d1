"""The base of every operation's result."""

from remanent.model.cards import Paint
from remanent.model.records import Shape
from remanent.model.rendering import inline


class Result(Shape):
    degraded: list[str] = []
    """Whatever was done in a lesser way, and why."""
    pending: str | None = None
    """Set if the operation was held instead of run: the id to approve. The result then has none of its own fields."""

    @property
    def failed(self) -> bool:
        """The operation ran, and its answer is bad news: exit status 1, and MCP's error flag."""
        return False

    def render(self, paint: Paint) -> str:
        """The result as text. By default, a line for each field."""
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
