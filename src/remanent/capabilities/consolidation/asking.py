"""One run's dealings with a chat endpoint: its caps, and its one chance to correct each answer."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from remanent.capabilities.consolidation.reasoning.endpoint import Endpoint, Stopped
from remanent.capabilities.consolidation.reasoning.tasks import BadAnswer
from remanent.capabilities.consolidation.results import TaskView
from remanent.core.engine import Engine
from remanent.model import times

_SPENT = "tokens spent on "
"""With a date, the key in `meta` of that day's total, which all of the store's processes share."""


class Asker:
    def __init__(self, engine: Engine) -> None:
        self._database, self._settings = engine.database, engine.settings
        self.endpoint = Endpoint(engine.settings)
        self._spent: int | None = None

    @property
    def calls_left(self) -> int:
        return self._settings.llm_calls - self.endpoint.usage["calls"]

    @property
    def cap(self) -> str | None:
        """Describe the cap that has been reached, if any has."""
        if self._spent is None:
            with self._database.read() as tx:
                self._spent = int(tx.value("SELECT value FROM meta WHERE name = ?", [_today()]) or 0)
        if self._spent >= self._settings.llm_daily_tokens:
            return "Today's cap on tokens, `llm_daily_tokens`, was reached. The work goes on after midnight UTC."
        if self.calls_left <= 0:
            return "The cap on calls, `llm_calls`, was reached. The next run goes on from here."
        return None

    def ask(self, view: TaskView, schema: dict[str, Any], submit: Callable[[Any], list[str]]) -> list[str]:
        """Put a task, and then once more with what was wrong. `submit` stores an answer and returns its refusals.

        Return the refusals that remain. Raise `BadAnswer` or `Stopped` if no answer could be stored.
        """
        messages = self.endpoint.converse(view)
        try:
            refusals, is_stored = submit(self._call(messages, schema)), True
            again = "The other claims were stored. Correct these alone, or give none."
        except BadAnswer as bad:
            if self.cap:
                raise
            refusals, is_stored, again = bad.problems, False, "Answer again, in full."
        if not refusals or self.cap:
            return refusals
        messages.append({"role": "user", "content": f"Not accepted: {'; '.join(refusals)}. {again}"})
        try:
            return submit(self._call(messages, schema))
        except (BadAnswer, Stopped) as error:
            if not is_stored:
                raise
            return [*refusals, *[str(error)] * isinstance(error, Stopped)]

    def _call(self, messages: list[dict[str, str]], schema: dict[str, Any]) -> Any:
        if cap := self.cap:
            raise Stopped(cap)
        before = Counter(self.endpoint.usage)
        try:
            return self.endpoint.ask(messages, schema)
        finally:
            used = self.endpoint.usage - before
            self._add_to_spent(used["input_tokens"] + used["output_tokens"])

    def _add_to_spent(self, tokens: int) -> None:
        with self._database.write() as tx:
            tx.rows("DELETE FROM meta WHERE name LIKE ? AND name <> ?", [f"{_SPENT}%", _today()])
            total = tx.value(
                "INSERT INTO meta (name, value) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value ="
                " CAST(CAST(meta.value AS BIGINT) + CAST(excluded.value AS BIGINT) AS TEXT) RETURNING value",
                [_today(), str(tokens)],
            )
        self._spent = int(total)


def _today() -> str:
    return f"{_SPENT}{times.moment(times.now()).date()}"
