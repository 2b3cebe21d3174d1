"""The brief of one effort, and the sections that efforts add to the brief of a space."""

from collections import Counter

from remanent.capabilities.efforts import compactions, rules
from remanent.capabilities.efforts.lookup import Effort
from remanent.core.briefing.page import (
    NEWEST,
    SMALLEST_CARD_TOKENS,
    Page,
    line_for,
    lines_for,
)
from remanent.core.reader import Reader
from remanent.core.results.reading import BriefResult, CompactionStatus
from remanent.model.callers import RECALLED
from remanent.model.efforts import PARTS, REASONING, label
from remanent.model.kinds import EFFORT, TURN
from remanent.model.text import counted, one_line
from remanent.store import conditions
from remanent.store.database import Where
from remanent.store.rows import RecordRow

_RECOMPACT_AT = 5
"""The brief advises a new compaction once this many records have changed since the last one."""
_LINEAGE = 5
"""The most superseded compactions that the brief lists."""


def blockers(r: Reader, where: Where) -> list[RecordRow]:
    """Return the open blocker issues that match `where`, oldest first."""
    where = conditions.matching(conditions.live(where, r.now), {"state": ["open"], "where": {"kind": "blocker"}})
    return r.select(where.also(f"r.kind <> '{TURN}' AND r.kind = 'issue'"), "r.at, r.n")


def add_sections(r: Reader, page: Page, where: Where) -> None:
    active = r.select(where.also(f"r.kind = '{EFFORT}' AND r.state = 'active'"), NEWEST, 1000)
    page.lines("Active efforts", lines_for(r, active), page.budget // 5)
    page.lines("Blockers", lines_for(r, blockers(r, where)), page.budget // 5)


def of_effort(r: Reader, effort: Effort, budget: int) -> BriefResult:
    """Build the brief of one effort, within `budget` tokens."""
    page = Page(r, budget)
    where = r.where({"space": [effort.space]}).also("r.effort = ?", effort.ref)
    live = rules.live_set(r, effort.ref, effort.space)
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
    page.lines("Resting on dead records", lines_for(r, [row for row in live if causes[row.id]]), page.room // 3)
    if heads:
        earlier = [row for row in compactions.all_of(r, effort) if row.standing == "superseded"][:_LINEAGE]
        page.lines("Other heads", lines_for(r, heads[1:]), page.room // 4)
        page.lines("Changes since", [_change(change) for change in changes], page.room * 3 // 4)
        page.lines("Blockers", lines_for(r, blockers(r, where)), page.room // 2)
        page.lines("Lineage", lines_for(r, earlier), page.room)
    else:
        urgent = {row.id for row in blockers(r, where)}
        order = ("constraint", "decision", "issue", "risk", "finding")
        live.sort(key=lambda row: (row.id not in urgent, order.index(row.kind), -row.at))
        page.lines("Live records", lines_for(r, live), page.room)
    notes = conditions.matching(conditions.live(where, r.now), {"origins": RECALLED}).also("NOT r.kind IN ?", PARTS)
    limit = page.room // SMALLEST_CARD_TOKENS + 1
    page.cards("Notes", r.select(notes, NEWEST, limit))

    briefing = page.done()
    briefing.counts = counts
    briefing.compaction = CompactionStatus(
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
        f"SELECT r.kind, r.standing, r.state, count(*) FROM {r.tx.records} r WHERE {where.probe} GROUP BY 1, 2, 3",
        where.params,
    ):
        counts[f"{kind} {label(standing, state)}"] += count
    return dict(sorted(counts.items(), key=lambda item: (item[0].split()[0] not in REASONING, item[0])))


def _change(change: compactions.Change) -> tuple[str | None, str]:
    was = f" (was {change.before})" if change.before else ""
    return None, f"- {change.what}{was}: {line_for(change.row) if change.row else one_line(change.name) + ', now gone'}"
