"""The results of checking an action."""

from remanent.model.cards import Paint
from remanent.model.policy import Rule, Verdict
from remanent.model.results import Result
from remanent.model.text import one_line


class CheckActionResult(Result):
    verdict: Verdict
    rules: list[Rule]
    """The rules that matched, strictest first."""

    @property
    def failed(self) -> bool:
        return self.verdict == "deny"

    def render(self, paint: Paint) -> str:
        verdict = paint(self.verdict, "good" if self.verdict == "allow" else "warning")
        return "\n".join([verdict, *(one_line(f"[{rule.id}] {rule.verdict}: {rule.reason}") for rule in self.rules)])
