"""Turning chosen records into lines: each fact once, and nothing outdated without what replaced it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice

from remanent.core.briefing.page import Page
from remanent.core.reader import Reader
from remanent.model import cards, times
from remanent.model.ids import SHORT
from remanent.model.kinds import FOCUS, KINDS
from remanent.model.records import Record
from remanent.model.speech import ABOUT, HEADINGS, KNOWN, LAST, OPEN, RULES
from remanent.model.text import count_tokens, one_line
from remanent.patterns import regex
from remanent.search.text import sentences
from remanent.search.text.english import NEGATIONS
from remanent.search.text.terms import content_terms, words
from remanent.store.rows import RecordRow

LONGEST = 360
"""The most characters of one record that a line shows. `get` has the rest."""
_LONGEST_PINNED, _LONGEST_QUOTE, _SHORTEST = 800, 240, 20
_SAYS_AS_MUCH = 0.75
"""The share of a rewording's terms that its quote must have to be shown in its place."""
_PAGE, _LEAST_TOKENS = 15, 25
_MARK_TOKENS = 6
"""The least that a line's date and id cost."""
_MOST_GIVEN_COMPARED = 200
_SHORT_TURN_WORDS = 30
_HEADING = regex(r"\A#+ *(.*)\n")
_OF_ONESELF = regex(r"\b(?:I|[Ii]['’]?m|[Mm]y|[Cc]all me|^i|^[Tt]he user)\b")


@dataclass(frozen=True)
class Line:
    row: RecordRow
    text: str
    heading: str = KNOWN

    @classmethod
    def of(cls, row: RecordRow) -> "Line":
        titled = f"{row.title}: {row.text}" if row.title and not row.text.startswith(row.title) else row.text
        if row.is_document:  # its line names its file, and a decision's text starts with what was decided
            decided = row.text.partition("\n## ")[0]
            titled = f"{row.title}: {decided}" if row.kind == "decision" else _HEADING.sub(r"\1: ", row.text)
        most = _LONGEST_PINNED if row.is_pinned or row.kind == FOCUS else LONGEST
        text = " ".join([titled[: most + 1], *KINDS[row.kind].searched_lines(row.fields)])
        is_open = (row.kind, row.state) == ("todo", "open")
        heading = RULES if is_users_rule(row) else ABOUT if is_about_the_user(row) else OPEN if is_open else KNOWN
        return cls(row, clipped(text, most), heading)


def is_users_rule(row: RecordRow) -> bool:
    """A peer's user is someone else, and an agent's report of the user is not the user's own words."""
    return row.kind in ("constraint", "preference") and row.is_users and not row.peer


def is_about_the_user(row: RecordRow) -> bool:
    """Return whether it is a fact that the user gave about themselves."""
    return row.kind == "fact" and bool(_OF_ONESELF.search(row.text[:LONGEST])) and row.is_users and not row.peer


def clipped(text: str, most: int = LONGEST) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else (text[:most].rpartition(" ")[0] or text[:most]) + "…"


class LineWriter:
    """Writes lines on a page, and remembers what the conversation has been told."""

    def __init__(
        self, r: Reader, page: Page, given: Collection[str], may_show: Callable[[list[str]], list[RecordRow]]
    ) -> None:
        self._r, self._page, self._may_show = r, page, may_show
        self.told = set(given)
        self._following: dict[str, tuple[RecordRow, Record] | None] = {}
        """The later statements that have been read, by id. None for one that may not be shown."""
        known = [row for row in r.rows(list(given)[-_MOST_GIVEN_COMPARED:]) if r.sees(row) and not row.role]
        self._said = [gist(row.text[:LONGEST]) for row in known if row.standing == "live"]

    def write(self, lines: Sequence[Line], shares: Mapping[str, float] | None = None) -> None:
        """Write as many as fit, in this order of choice. `shares` limits a section to a part of the room."""
        lines = [line for line in lines if line.row.id not in self.told and not self._page.shows(line.row.id)]
        left = room = self._page.room
        used: dict[str, int] = defaultdict(int)
        sections: dict[str, list[tuple[str, str]]] = {heading: [] for heading in HEADINGS}

        def may_fit(line: Line) -> bool:
            least = count_tokens(line.text) + _MARK_TOKENS if line.row.fields.get("label") != "inferred" else 0
            share = room * (shares or {}).get(line.heading, 1)
            fits = (least <= left or left == room) and used[line.heading] + least <= max(share, least * (left == room))
            self._page.truncated |= not fits
            return fits

        for line, record in self._with_records(filter(may_fit, lines)):
            if left < min(_LEAST_TOKENS, room):
                self._page.truncated = True
                break
            # Others of its page of lines have been written since it was last found to fit.
            if (line.row.id in self.told and not line.row.role) or not may_fit(line) or self._repeats(line):
                continue
            group = self._with_what_followed(line, record)
            if not group:
                continue
            cost = _cost(group, sections)
            if left == room < cost and (fitting := len(line.text) - int(3.5 * (cost - left)) - 4) >= _SHORTEST:
                # The first choice is cut to fit, so that a small budget still gets something.
                group = self._with_what_followed(replace(line, text=clipped(line.text, fitting)), record)
                cost, self._page.truncated = _cost(group, sections), True
            if cost > left or used[line.heading] + cost > room * (shares or {}).get(line.heading, 1):
                self._page.truncated = True
                continue
            left -= cost
            used[line.heading] += cost
            for one, text in group:
                sections[one.heading].append((one.row.id, text))
                self.told.add(one.row.id)
                self._said.append(gist(one.text))
        for heading, written in sections.items():
            self._page.section(heading, written)

    def _with_records(self, lines: Iterator[Line]) -> Iterator[tuple[Line, Record]]:
        """Read them a few at a time, since most never get a place."""
        while some := list(islice(lines, _PAGE)):
            records = self._r.records([line.row for line in some], Record)
            self._read_followers([later.id for record in records for later in record.later[:1]])
            yield from zip(some, records, strict=True)

    def _read_followers(self, ids: list[str]) -> None:
        if new := [id for id in ids if id not in self.told and id not in self._following]:
            rows = self._may_show(new)
            self._following |= dict.fromkeys(new)
            self._following |= {
                row.id: (row, record) for row, record in zip(rows, self._r.records(rows, Record), strict=True)
            }

    def _repeats(self, line: Line) -> bool:
        terms, is_negated = gist(line.text)
        if (
            line.heading == LAST
            and line.row.role == "user"
            and all(
                self._repeats(replace(line, text=line.text[one.start : one.end], heading=KNOWN))
                for one in sentences.split(line.text)
            )
        ):
            return True
        return any(terms <= other and is_negated == negated for other, negated in self._said)

    def _with_what_followed(self, line: Line, record: Record) -> list[tuple[Line, str]]:
        """Return the line, after the later statement on its subject if that has not been shown."""
        shown = line.text.removesuffix("…")
        quoted = [(fix, " ".join(line.row.text[slice(*fix.span or (0, None))].split())) for fix in record.corrections]
        fixes = [fix for fix, words in quoted if not fix.span or words[:40] in shown or shown in words]
        if not all(fix.successor for fix in fixes):  # it says what was forgotten
            return []
        marks = []
        followers = [("CORRECTED by", fix.successor, fix.text or "") for fix in fixes if fix.successor]
        followers += [("see the later", one.id, one.text) for one in record.later]
        if line.row.role and line.row.words > _SHORT_TURN_WORDS:  # it may concern another part of the turn
            followers = [one for one in followers if not gist(one[2])[0].isdisjoint(gist(line.text)[0])]
        group = []
        for mark, id, _ in followers[:1]:
            marks.append(f"{mark} {id[:SHORT]}")
            self._read_followers([id])
            if id not in self.told and (found := self._following[id]):
                group.append((later := Line.of(found[0]), _rendered(later, found[1], [], [record.id])))
        heading = KNOWN if marks and line.heading in (RULES, ABOUT) and record.corrections else line.heading
        return [
            *group,
            (Line(line.row, line.text, heading), _rendered(line, record, marks, [id for _, id, _ in followers[:1]])),
        ]


def _cost(group: list[tuple[Line, str]], sections: Mapping[str, Sequence[object]]) -> int:
    """Return the tokens of some lines, with any heading that they are the first to need."""
    headings = {line.heading for line, _ in group if not sections[line.heading]}
    return sum(count_tokens(text + "\n") for text in (*(text for _, text in group), *headings)) + len(headings)


def _rendered(line: Line, record: Record, marks: list[str], linked: Collection[str] = ()) -> str:
    """`linked` has the records that are shown beside it, which need not be quoted in it too."""
    text, shown = _with_quotes(line.text, cards.quotes_of(record))
    quotes = "".join(f" from: “{quote}”" for quote in shown)
    about = [] if line.heading in (RULES, ABOUT) and record.speaker in (None, "user") else [_whose(record, bool(shown))]
    about = [place] if line.row.is_document and (place := cards.place(record)) else about
    about += [record.state] if record.state and record.state not in ("accepted", "open", "active") else []
    about += [f"{times.day(record.at)} {record.id[:SHORT]}"]
    disputes = [one for one in record.contradictions if one.id not in linked]
    doubts = cards.warnings(record.model_copy(update={"later": [], "corrections": [], "contradictions": disputes}))
    return one_line(f"- {text} ({', '.join(about)}){quotes}" + "".join(f" ! {mark}" for mark in (*marks, *doubts)))


def _with_quotes(text: str, quotes: list[str]) -> tuple[str, list[str]]:
    """Return a rewording with the quotes that bear on it, or only the speaker's own words if those say as much."""
    if not quotes:
        return text, []
    said = gist(text)[0] - {"user"}
    shared = sorted(((len(gist(quote)[0] & said), quote) for quote in quotes), reverse=True)
    if shared[0][0] >= _SAYS_AS_MUCH * len(said) and len(shared[0][1]) <= _LONGEST_QUOTE:
        return clipped(shared[0][1]), []
    return text, [
        clipped(quote, _LONGEST_QUOTE) for place, (count, quote) in enumerate(shared) if count > 1 or not place
    ]


def _whose(record: Record, is_reworded: bool) -> str:
    is_reported = record.data.get("grounds") == "agent" and record.speaker != "assistant"
    is_statement = record.origin == "derived" and "grounds" in record.data and record.speaker and not is_reported
    whose = f"{record.speaker}{', reworded' * is_reworded}" if is_statement else cards.attribution(record)
    return f"{whose}, as peer {record.peer} says" if record.peer else whose


@lru_cache(maxsize=4096)
def gist(text: str) -> tuple[frozenset[str], bool]:
    return frozenset(content_terms(text)), not NEGATIONS.isdisjoint(words(text.lower()))
