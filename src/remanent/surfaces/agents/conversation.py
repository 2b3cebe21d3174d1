"""What one conversation is given without asking. `brief` chooses it, and this remembers what has been given."""

from collections.abc import Callable

from remanent.core.briefing.composing import BUDGET, STANDING_BUDGET, Moment
from remanent.model import speech, times
from remanent.model.text import MAX_QUERY, clean_all
from remanent.surfaces.agents.bookmarks import Bookmarks
from remanent.surfaces.served_memory import ServedMemory

_FIRST_PROMPTS = 2
"""This many prompts get the whole budget. A long conversation would fill up if each did."""
_MOST_GIVEN = 1000
_BUDGETS: dict[Moment, int] = {"start": STANDING_BUDGET, "prompt": 500, "tool": 250, "failure": 300}


class Conversation:
    def __init__(
        self, memory: ServedMemory, given: Bookmarks, session: str, agent: str | None, is_awaited: Callable[[], bool]
    ) -> None:
        """A subagent has a context of its own. `is_awaited` returns whether the hook still waits for the answer."""
        self._memory, self._given, self._is_awaited = memory, given, is_awaited
        self._name = f"{session}/{agent}" if agent else session
        self._session = None if agent else session
        self._state = given.load(self._name)

    @property
    def has_had_a_prompt(self) -> bool:
        return "prompts" in self._state

    def reset(self, *, compacted: bool) -> None:
        """The conversation no longer holds what it was given, nor after a compaction its own turns."""
        self._state = {"compacted_at": times.now() if compacted else self._state.get("compacted_at")}

    def start(self) -> str:
        """Return the standing part, unless the conversation is resumed and still holds it."""
        if self._state.get("started"):
            return ""
        self._state["started"] = True
        return self._saved(self._give("start", None, _BUDGETS["start"]))

    def prompt(self, prompt: str) -> str:
        answered = self._state.get("prompts", 0)
        text = self._give(
            "prompt", prompt, BUDGET - STANDING_BUDGET if answered < _FIRST_PROMPTS else _BUDGETS["prompt"]
        )
        self._state["prompts"] = answered + bool(text)
        return self._saved(text)

    def tool(self, moment: Moment, query: str) -> str:
        return (text := self._give(moment, query, _BUDGETS[moment])) and self._saved(text)

    def _give(self, moment: Moment, query: str | None, budget: int) -> str:
        ids, compacted_at = self._state.get("ids", []), self._state.get("compacted_at")
        brief = self._memory.brief(
            budget=budget,
            query=query and clean_all(speech.without_private(speech.spoken(query, "user"))[: MAX_QUERY // 4]),
            moment=moment,
            given=ids[-_MOST_GIVEN:],
            session=self._session,
            compacted_at=compacted_at and times.moment(compacted_at),
        )
        self._state["ids"] = [*dict.fromkeys([*ids, *brief.ids])]
        return brief.text

    def _saved(self, text: str) -> str:
        if self._is_awaited():  # otherwise the hook has gone on to work out the same answer itself
            self._given.save(self._name, self._state)
        return text


def delimited(text: str) -> str:
    today = times.day(times.moment(times.now()))
    return f'<{speech.INJECTED} date="{today}">\n{speech.escape_tags(text)}\n</{speech.INJECTED}>'
