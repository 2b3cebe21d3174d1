"""The text of a brief."""

from collections.abc import Sequence

from remanent.core.reader import Reader
from remanent.core.results.reading import BriefResult
from remanent.model import cards, times
from remanent.model.callers import RECALLED
from remanent.model.kinds import CONTAINERS, KINDS, TURN
from remanent.model.records import Record
from remanent.model.text import count_tokens, one_line, title_of
from remanent.search.text.cues import ATOM
from remanent.search.text.duplicates import normalised
from remanent.store import conditions
from remanent.store.database import Where
from remanent.store.rows import RecordRow

_CARD_TOKENS = 250
SMALLEST_CARD_TOKENS = 16
_TURNS = 10
_TURN_WORDS = 4
NEWEST = conditions.ordered("DESC")


class Page:
    """Sections of text that never pass a budget."""

    def __init__(self, r: Reader, budget: int) -> None:
        self._r = r
        self.budget = self.room = budget
        self._parts: list[str] = []
        self._shown: list[str] = []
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
        """Once one does not fit, no later card is shown. A record that repeats one already shown is left out."""
        rows = [] if self._is_full else rows
        lead = f"## {heading}\n\n" if heading else ""
        for row, record in zip(rows, self._r.records(rows, Record), strict=True):
            wording = normalised(row.text)
            if row.id in self._ids or wording in self._shown:
                continue
            text = cards.fit(record, record.text, min(self.room - count_tokens(lead), cards.cost(record, "") + most))
            self.truncated |= text != record.text
            if text is None or not self.say(lead + cards.card(record, text=text + "…" * (text != record.text))):
                self._is_full = True
                return
            self._shown.append(wording)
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

    def done(self) -> BriefResult:
        text = "\n\n".join(self._parts)
        return BriefResult(text=text, tokens=count_tokens(text), ids=self._ids, truncated=self.truncated)


def of_space(r: Reader, where: Where, budget: int) -> BriefResult:
    page = Page(r, budget)
    where = conditions.recallable(conditions.matching(conditions.live(where, r.now), {"origins": RECALLED}))

    def select(condition: str, order: str = NEWEST, limit: int = budget // SMALLEST_CARD_TOKENS + 1) -> list[RecordRow]:
        return r.select(where.also(f"{condition}"), order, limit)

    important = "(r.pinned = 1 OR r.priority > 6)"
    ordinary = f"NOT {important} AND NOT {conditions.IS_FOCUS}"
    told = f"r.kind <> '{TURN}' AND r.kind NOT IN {(*CONTAINERS, 'citation', 'blob')} AND r.cues & {ATOM} = 0"
    page.cards("Current focus", select(conditions.IS_FOCUS))
    for capability in r.capabilities:
        capability.brief_sections(r, page, where)
    page.cards(
        "Pinned and important",
        select(f"{important} AND NOT {conditions.IS_FOCUS}", f"r.pinned DESC, r.priority DESC, {NEWEST}"),
    )
    page.cards(
        "Recent",
        select(f"{told} AND {ordinary}"),
    )
    page.cards("Recently said", select(f"r.kind = '{TURN}' AND r.words >= {_TURN_WORDS} AND {ordinary}", limit=_TURNS))
    return page.done()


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
    return f"[{row.id}] {times.moment(row.at).date()} {one_line(f'{kind}: {title_of(row.title, row.text)[:200]}')}"
