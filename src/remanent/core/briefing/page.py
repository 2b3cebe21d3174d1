"""The text of a brief, in sections that never pass its budget."""

from collections.abc import Sequence

from remanent.core.reader import Reader
from remanent.core.results.reading import BriefResult
from remanent.model import cards, times
from remanent.model.kinds import KINDS
from remanent.model.records import Record
from remanent.model.text import count_tokens, one_line, title_of
from remanent.store import conditions
from remanent.store.rows import RecordRow

_CARD_TOKENS = 250
SMALLEST_CARD_TOKENS = 16
NEWEST = conditions.ordered("DESC")


class Page:
    """Sections of text that never pass a budget."""

    def __init__(self, r: Reader, budget: int) -> None:
        self._r = r
        self.budget = self.room = budget
        self._parts: list[str] = []
        self._ids: list[str] = []
        self._is_full = False
        self.truncated = False

    def say(self, text: str) -> bool:
        fits = (cost := count_tokens(text + "\n\n")) <= self.room
        if fits:
            self._parts.append(text)
            self.room -= cost
        self.truncated |= not fits
        return fits

    def cards(self, heading: str, rows: Sequence[RecordRow], most: int = _CARD_TOKENS) -> None:
        """Once one does not fit, no later card is shown."""
        rows = [] if self._is_full else rows
        lead = f"## {heading}\n\n" if heading else ""
        for row, record in zip(rows, self._r.records(rows, Record), strict=True):
            if row.id in self._ids:
                continue
            text = cards.fit(record, record.text, min(self.room - count_tokens(lead), cards.cost(record, "") + most))
            self.truncated |= text != record.text
            if text is None or not self.say(lead + cards.card(record, text=text + "…" * (text != record.text))):
                self._is_full = True
                return
            self._ids.append(row.id)
            lead = ""

    def lines(self, heading: str, lines: Sequence[tuple[str | None, str]], room: int) -> None:
        """As many as fit in `room`, and how many did not. Each comes with the id of the record that it shows."""
        if not lines:
            return
        text = f"## {heading} ({len(lines):,})\n"
        room = min(room, self.room) - count_tokens(f"{text}\n({len(lines):,} more are not shown.)\n\n")
        kept = [(id, line) for id, line in lines if (room := room - count_tokens("\n" + line)) >= 0]
        more = [f"({len(lines) - len(kept):,} more are not shown.)"] * (len(kept) < len(lines))
        self.truncated |= bool(more)
        if self.say("\n".join([text, *(line for _, line in kept), *more])):
            self._ids += [id for id, _ in kept if id and id not in self._ids]

    def shows(self, id: str) -> bool:
        return id in self._ids

    def section(self, heading: str, lines: Sequence[tuple[str, str]]) -> None:
        """Add lines that are known to fit, each with the id of its record."""
        goes_on = bool(self._parts) and self._parts[-1].startswith(heading)
        if lines and self.say("\n".join([heading, *(line for _, line in lines)])):
            if goes_on:
                self._parts[-2:] = [self._parts[-2] + self._parts[-1].removeprefix(heading)]
            self._ids += [id for id, _ in lines if id not in self._ids]

    def done(self) -> BriefResult:
        text = "\n\n".join(self._parts)
        return BriefResult(text=text, tokens=count_tokens(text), ids=self._ids, truncated=self.truncated)


def lines_for(r: Reader, rows: Sequence[RecordRow]) -> list[tuple[str | None, str]]:
    """A line for each, with its warning."""
    rests = r.support([row.id for row in rows]) if rows else None
    lines: list[tuple[str | None, str]] = []
    for row in rows:
        causes = sorted(rests.causes[row.id]) if rests else []
        dead = [f"{'a record you cannot read' if rests and id in rests.hidden else id} ({why})" for id, why in causes]
        warning = f" ! STALE: rests on {', '.join(dead[:3])}{' and more' * (len(dead) > 3)}" if dead else ""
        lines.append((row.id, f"- {line_for(row)}{warning}"))
    return lines


def line_for(row: RecordRow) -> str:
    marks = [*(str(row.fields[name])[:60] for name in KINDS[row.kind].shown if name in row.fields), row.label]
    marks = [mark for mark in marks if mark != "live"]
    kind = f"{row.kind} ({', '.join(marks)})" if marks else row.kind
    return f"[{row.id}] {times.day(times.moment(row.at))} {one_line(f'{kind}: {title_of(row.title, row.text)[:200]}')}"
