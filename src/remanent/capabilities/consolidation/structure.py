"""The stages that need no judgement: episodes, session summaries, mined links, junk, and the sweep."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import groupby

from remanent.capabilities.consolidation import work_queue
from remanent.capabilities.consolidation.derived_records import derive, note_service
from remanent.capabilities.consolidation.gate import why_unimportant
from remanent.capabilities.consolidation.reasoning.stages import FACTS, KNOWLEDGE
from remanent.capabilities.consolidation.work_queue import Queue
from remanent.core.provenance import linking
from remanent.core.writing.writer import Writer
from remanent.model import spaces, times
from remanent.model.callers import RECALLED
from remanent.model.kinds import TURN
from remanent.model.text import counted
from remanent.search.text.terms import content_terms
from remanent.store import conditions
from remanent.store.rows import RecordRow

SUMMARIES = "summaries"
_PAUSE = times.HOUR // 2
_EPISODE_TURNS = range(4, 13)
_GIST = 160
_FAN_OUT, _MOST_LINKS, _COMPARED = 3, 8, 200
_SUMMED_UP = 20
OVERDUE = 7 * times.DAY
STRANDED = times.HOUR


@dataclass(frozen=True)
class Chore:
    name: str
    takes: Callable[[RecordRow], bool]
    do: Callable[[Writer, list[RecordRow]], Counter[str]]
    """It may put a record back in the queue, for a later time."""
    batch: int = 100


def _episodes(w: Writer, turns: list[RecordRow]) -> Counter[str]:
    counts: Counter[str] = Counter()
    outdated = _episodes_of_old_words(w, turns)
    beside = w.sources([row.id for row in outdated])
    turns = sorted(
        {turn.id: turn for turn in (*turns, *beside) if turn.standing == "live"}.values(), key=lambda t: t.order
    )
    for episode in outdated:
        w.changes.update(episode, expires_at=w.now)
    for _, together in groupby(sorted(turns, key=lambda turn: turn.session or ""), key=lambda turn: turn.session):
        for run in _segments(list(together)):
            if telling := [turn for turn in run if not why_unimportant(turn.text)]:
                gist = "\n".join(f"{turn.speaker}: {' '.join(turn.text.split())[:_GIST]}" for turn in telling[:2])
                counts["added"] += bool(derive(w, "episode", gist, run, {"method": "rules", "turns": len(run)}))
    return counts


def _episodes_of_old_words(w: Writer, turns: list[RecordRow]) -> list[RecordRow]:
    """Those that excerpt an earlier version of an edited turn."""
    old = [row.id for row in w.versions([turn.line for turn in turns if turn.line != turn.id]) if row.ended_at]
    resting = w.dependants(old)
    return [row for row in resting if row.kind == "episode" and row.standing_at(w.now) == "live"]


def _segments(turns: list[RecordRow]) -> list[list[RecordRow]]:
    """A new episode begins after a pause, at a length, or when the user turns to words that this one has not had."""
    runs: list[list[RecordRow]] = []
    vocabulary: set[str] = set()
    for turn in turns:
        terms = set(content_terms(turn.text[:2000]))
        run = runs[-1] if runs else []
        new_subject = (
            len(run) in _EPISODE_TURNS
            and turn.role == "user"
            and len(terms) > 2
            and len(terms & vocabulary) * 10 < len(terms)
        )
        if not run or new_subject or len(run) == _EPISODE_TURNS[-1] or turn.at - run[-1].at > _PAUSE:
            runs.append([])
            vocabulary = set()
        runs[-1].append(turn)
        vocabulary |= terms
    return runs


def _summaries(w: Writer, episodes: list[RecordRow]) -> Counter[str]:
    """Sum up each session that has gone quiet. Of one that has not, only the last episode waits, until it may have."""
    counts: Counter[str] = Counter()
    for episode in {episode.session: episode for episode in episodes}.values():
        (last,) = _in_session(w, episode, "episode", 1, order="DESC")
        quiet_at = min(last.at, last.created_at) + _PAUSE
        earlier = _in_session(w, last, "conversation", 1) if quiet_at <= w.now else []
        if earlier and not _was_resumed(w, earlier[0]):  # a past session is arriving in parts, and more may follow
            quiet_at = last.created_at + _PAUSE
        if quiet_at > w.now:
            Queue(w.tx, last.space).put(SUMMARIES, [last], quiet_at)
        else:
            counts["added"] += _summarise(w, last, earlier)
    return counts


def _summarise(w: Writer, last: RecordRow, earlier: list[RecordRow]) -> bool:
    """A summary is the opening of each of the session's first episodes, and rests on just those."""
    episodes = _in_session(w, last, "episode", _SUMMED_UP)
    text = "\n".join(episode.text.partition("\n")[0] for episode in episodes)
    summary = derive(w, "conversation", text, episodes, {"method": "rules"}, line=earlier[0].line if earlier else "")
    for old in earlier if summary else ():
        linking.connect(w, summary or old, "supersedes", old, new=True)
    return bool(summary)


def _was_resumed(w: Writer, summary: RecordRow) -> bool:
    return any(turn.at - summary.at > _PAUSE for turn in _in_session(w, summary, TURN, 1, after=summary.at))


def _in_session(
    w: Writer, member: RecordRow, kind: str, most: int, *, after: int = -(2**62), order: str = "ASC"
) -> list[RecordRow]:
    """Live records of a kind in a record's session: its turns, or what consolidation made of them."""
    where = conditions.live(conditions.in_spaces(w.tx, [spaces.top(member.space)]), w.now)
    # Comparing with `||` keeps a planner on the index of sessions.
    where = where.also(
        "r.session = ? AND r.at > ? AND r.space || '' = ? AND r.kind || '' = ?",
        member.session,
        after,
        member.space,
        kind,
    )
    where = where if kind == TURN else where.also("r.origin = 'derived'")
    return w.select(where, f"r.at {order}, r.n {order}", most)


def _is_knowledge(row: RecordRow) -> bool:
    return (
        row.kind in (*KNOWLEDGE, "concept", "goal", "hypothesis", "failure")
        and row.origin in RECALLED
        and not row.private
    )


def _mine(w: Writer, rows: list[RecordRow]) -> Counter[str]:
    """Link each record to the few earlier ones that share its entity, its topic or its session, in that order."""
    counts: Counter[str] = Counter()
    known = conditions.live(w.where({"space": [rows[0].space]}), w.now).also(
        f"r.space = ? AND r.kind <> '{TURN}'", rows[0].space
    )
    recent = RecordRow.select(
        w.tx,
        f"{known.sql} AND r.at <= ? ORDER BY r.at DESC, r.n DESC LIMIT ?",
        [*known.params, rows[-1].at, _COMPARED + 3 * len(rows)],
    )
    others = [
        (row, set(content_terms(row.text[:2000])), row.fields.get("entity")) for row in recent if _is_knowledge(row)
    ]

    def neighbours(id: str) -> set[str]:
        return {end for link in w.links_of([id], ["related_to"]) for end in (link.source, link.target)} - {id}

    for row in rows:
        terms, entity = set(content_terms(row.text[:2000])), row.fields.get("entity")
        earlier = [other for other in others if (other[0].at, other[0].n) < (row.at, row.n)]
        found = [("entity", other) for other, _, theirs in earlier if entity and theirs == entity]
        found += [
            ("topic", other) for other, held, _ in earlier if len(terms & held) >= max(2, 0.3 * len(terms | held))
        ]
        found += [("session", other) for other, _, _ in earlier if row.session and other.session == row.session][:1]
        linked, made = neighbours(row.id), 0
        for shared, other in found[: _FAN_OUT * 3]:
            if made < _FAN_OUT and other.id not in linked and max(len(linked), len(neighbours(other.id))) < _MOST_LINKS:
                miner = Writer(w.tx, w.call, w.changes, replace(w.caller, name=f"{w.caller.name}:{shared}"))
                linking.connect(miner, row, "related_to", other)
                linked.add(other.id)
                made += 1
        counts["links"] += made
    return counts


def _junk(w: Writer, rows: list[RecordRow]) -> Counter[str]:
    """Nothing here writes such records; an import can bring them."""

    def is_junk(row: RecordRow) -> bool:
        links = w.links_from([row.id], ["derives_from"])
        sources = w.rows([link.target for link in links])
        return (
            not links
            or not all(s.origin in RECALLED for s in sources)
            or (not row.fields.get("value") and bool(why_unimportant(row.text)))
        )

    if junk := linking.retract(w, list(filter(is_junk, rows))):
        w.add_act("forget", "junk: chatter, or not grounded in speech", junk)
        note_service(
            w,
            rows[0].space,
            f"Retracted {counted(len(junk), 'derived record')} as junk: {', '.join(row.id for row in junk)}.",
        )
    return Counter(retracted=len(junk))


def sweep(w: Writer, space: str) -> Counter[str]:
    """Free what a dead process or a departed agent left claimed, and close turns that have waited for a week."""
    queue = Queue(w.tx, space)
    stranded = sum(
        len(claim.inputs)
        for claim in queue.claims()
        if claim.until < w.now - STRANDED and work_queue.release(w.tx, claim)
    )
    overdue = queue.waiting(FACTS.name, 10_000, before=w.now - OVERDUE)
    queue.put(FACTS.name, overdue, w.now, "gated_out", "overdue: nothing answered for a week")
    if stranded or overdue:
        note_service(
            w,
            space,
            f"Swept: freed {counted(stranded, 'stranded record')}, closed {counted(len(overdue), 'overdue turn')}.",
        )
    return Counter(stranded=stranded, overdue=len(overdue))


EPISODES = Chore("episodes", FACTS.takes, _episodes, batch=500)
CHORES = (
    Chore(
        SUMMARIES, lambda row: row.kind == "episode" and row.is_distilled and bool(row.session), _summaries, batch=500
    ),
    Chore("junk", lambda row: row.kind in KNOWLEDGE and row.is_distilled, _junk),
    Chore("miners", _is_knowledge, _mine),
)
