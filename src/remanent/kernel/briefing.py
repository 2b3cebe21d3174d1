"""The text of a brief: for a space, or for one effort."""

from collections import Counter
from collections.abc import Sequence

from remanent.kernel import compactions, efforts
from remanent.kernel.reader import Effort, Reader
from remanent.model import cards, times
from remanent.model.callers import RECALLED
from remanent.model.efforts import PARTS, REASONING, label, title_of
from remanent.model.kinds import EFFORT, KINDS, TURN
from remanent.model.records import Record
from remanent.model.results import Briefing, Compaction
from remanent.model.text import count_tokens, counted, one_line
from remanent.search.cues import ATOM
from remanent.search.likeness import Wording
from remanent.store import selection
from remanent.store.database import Where
from remanent.store.rows import RecordRow

_CARD_TOKENS = 250
_SMALLEST_CARD_TOKENS = 16
_TURNS = 10
_TURN_WORDS = 4
_RECOMPACT_AT = 5
_LINEAGE = 5
_NEWEST = selection.ordered("DESC")


class _Page:
    """Sections of text that never pass a budget."""

    def __init__(self, r: Reader, budget: int) -> None:
        self._r = r
        self.room = budget
        self._parts: list[str] = []
        self._shown: list[Wording] = []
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
            wording = Wording(row)
            if row.id in self._ids or any(wording.repeats(other) for other in self._shown[-200:]):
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

    def done(self) -> Briefing:
        text = "\n\n".join(self._parts)
        return Briefing(text=text, tokens=count_tokens(text), ids=self._ids, truncated=self.truncated)


def blockers(r: Reader, where: Where) -> list[RecordRow]:
    where = selection.matching(selection.live(where, r.now), {"state": ["open"], "where": {"kind": "blocker"}})
    return RecordRow.select(
        r.tx, f"{where.sql} AND r.kind <> '{TURN}' AND r.kind = 'issue' ORDER BY r.at, r.n", where.params
    )


def of_space(r: Reader, where: Where, budget: int) -> Briefing:
    page = _Page(r, budget)
    where = selection.substantive(selection.matching(selection.live(where, r.now), {"origins": RECALLED}))

    def select(
        condition: str, order: str = _NEWEST, limit: int = budget // _SMALLEST_CARD_TOKENS + 1
    ) -> list[RecordRow]:
        return RecordRow.select(r.tx, f"{where.sql} AND {condition} ORDER BY {order} LIMIT ?", [*where.params, limit])

    important = "(r.pinned = 1 OR r.priority > 6)"
    ordinary = f"NOT {important} AND NOT {selection.IS_FOCUS}"
    told = f"r.kind <> '{TURN}' AND r.kind NOT IN ('{EFFORT}', 'citation', 'blob') AND r.cues & {ATOM} = 0"
    page.cards("Current focus", select(selection.IS_FOCUS))
    page.lines(
        "Active efforts", _index(r, select(f"r.kind = '{EFFORT}' AND r.state = 'active'", limit=1000)), budget // 5
    )
    page.lines("Blockers", _index(r, blockers(r, where)), budget // 5)
    page.cards(
        "Pinned and important",
        select(f"{important} AND NOT {selection.IS_FOCUS}", f"r.pinned DESC, r.priority DESC, {_NEWEST}"),
    )
    page.cards(
        "Recent",
        select(f"{told} AND {ordinary}"),
    )
    page.cards("Recently said", select(f"r.kind = '{TURN}' AND r.words >= {_TURN_WORDS} AND {ordinary}", limit=_TURNS))
    return page.done()


def of_effort(r: Reader, effort: Effort, budget: int) -> Briefing:
    page = _Page(r, budget)
    where = r.where({"space": [effort.space]}).also("r.effort = ?", effort.ref)
    live = efforts.live_set(r, effort.ref, effort.space)
    heads = compactions.heads(r, effort)
    changes = compactions.changes(r, heads[0], live) if heads else []
    causes = r.support([row.id for row in (*live, *heads[:1])]).causes
    stale = bool(heads) and (bool(causes[heads[0].id]) or heads[0].standing != "live")
    reasons = [
        reason
        for reason, holds in (
            ("there is none yet", not heads),
            (f"there are {len(heads)} heads, from branches that were merged", len(heads) > 1),
            ("what the last one rests on has changed", stale),
            (f"{counted(len(changes), 'record')} have changed since the last", len(changes) >= _RECOMPACT_AT),
        )
        if holds
    ]
    counts = _counts(r, where)

    page.cards("", [effort.row] if effort.row else [], most=60)
    page.say("Records: " + (", ".join(f"{count:,} {what}" for what, count in counts.items()) or "none") + ".")
    if reasons:
        page.say(f"Write a new summary with `compact`: {'; '.join(reasons)}.")
    page.cards("Compaction", heads[:1], most=page.room * 3 // 5)
    page.lines("Resting on dead records", _index(r, [row for row in live if causes[row.id]]), page.room // 3)
    if heads:
        earlier = [row for row in compactions.every(r, effort) if row.standing == "superseded"][:_LINEAGE]
        page.lines("Other heads", _index(r, heads[1:]), page.room // 4)
        page.lines("Changes since", [_change(change) for change in changes], page.room * 3 // 4)
        page.lines("Blockers", _index(r, blockers(r, where)), page.room // 2)
        page.lines("Lineage", _index(r, earlier), page.room)
    else:
        urgent = {row.id for row in blockers(r, where)}
        order = ("constraint", "decision", "issue", "risk", "finding")
        live.sort(key=lambda row: (row.id not in urgent, order.index(row.kind), -row.at))
        page.lines("Live records", _index(r, live), page.room)
    notes = selection.matching(selection.live(where, r.now), {"origins": RECALLED}).also("NOT r.kind IN ?", PARTS)
    limit = page.room // _SMALLEST_CARD_TOKENS + 1
    page.cards("Notes", RecordRow.select(r.tx, f"{notes.sql} ORDER BY {_NEWEST} LIMIT ?", [*notes.params, limit]))

    briefing = page.done()
    briefing.counts = counts
    briefing.compaction = Compaction(
        head=heads[0].id if heads else None,
        heads=[row.id for row in heads],
        stale=stale,
        changes=len(changes),
        recompact=bool(reasons),
    )
    return briefing


def _counts(r: Reader, where: Where) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for kind, standing, state, count in r.tx.rows(
        f"SELECT r.kind, r.standing, r.state, count(*) FROM records r WHERE {where.probe} GROUP BY 1, 2, 3",
        where.params,
    ):
        counts[f"{kind} {label(standing, state)}"] += count
    return dict(sorted(counts.items(), key=lambda item: (item[0].split()[0] not in REASONING, item[0])))


def _index(r: Reader, rows: Sequence[RecordRow]) -> list[tuple[str | None, str]]:
    """A line for each, with its warning."""
    rests = r.support([row.id for row in rows]) if rows else None
    lines: list[tuple[str | None, str]] = []
    for row in rows:
        causes = sorted(rests.causes[row.id]) if rests else []
        dead = [f"{'a record you cannot read' if rests and id in rests.hidden else id} ({why})" for id, why in causes]
        warning = f" ! STALE: rests on {', '.join(dead[:3])}{' and more' * (len(dead) > 3)}" if dead else ""
        lines.append((row.id, f"- {_line(row)}{warning}"))
    return lines


def _change(change: compactions.Change) -> tuple[str | None, str]:
    was = f" (was {change.before})" if change.before else ""
    return None, f"- {change.what}{was}: {_line(change.row) if change.row else one_line(change.name) + ', now gone'}"


def _line(row: RecordRow) -> str:
    marks = [*(str(row.fields[name])[:60] for name in KINDS[row.kind].shown if name in row.fields), row.label]
    marks = [mark for mark in marks if mark != "live"]
    kind = f"{row.kind} ({', '.join(marks)})" if marks else row.kind
    return f"[{row.id}] {times.moment(row.at).date()} {one_line(f'{kind}: {title_of(row.title, row.text)[:200]}')}"
