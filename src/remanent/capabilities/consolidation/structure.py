"""The stages that need no reasoning: episodes, session summaries, link mining, junk removal and the sweep."""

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
"""A silence longer than this ends an episode, and makes a session ready to summarise."""
_EPISODE_TURNS = range(4, 13)
"""An episode can end at a change of topic once its length is in this range, and always ends at the maximum."""
_EXCERPT_CHARACTERS = 160
_MOST_NEW_LINKS, _MOST_LINKS, _LINK_CANDIDATES = 3, 8, 200
_EPISODES_PER_SUMMARY = 20
OVERDUE = 7 * times.DAY
"""How long a turn may wait for the facts stage before the sweep closes it."""
STRANDED = times.HOUR
"""How long after a claim expires the sweep releases it."""


@dataclass(frozen=True)
class Chore:
    name: str
    takes: Callable[[RecordRow], bool]
    do: Callable[[Writer, list[RecordRow]], Counter[str]]
    """Processes a batch and returns counts. It may queue a record again for a later time."""
    batch: int = 100


def _episodes(w: Writer, turns: list[RecordRow]) -> Counter[str]:
    counts: Counter[str] = Counter()
    outdated = _outdated_episodes(w, turns)
    sibling_turns = w.sources([row.id for row in outdated])
    turns = sorted(
        {turn.id: turn for turn in (*turns, *sibling_turns) if turn.standing == "live"}.values(), key=lambda t: t.order
    )
    for episode in outdated:
        w.changes.update(episode, expires_at=w.now)
    for _, session_turns in groupby(sorted(turns, key=lambda turn: turn.session or ""), key=lambda turn: turn.session):
        for run in _segments(list(session_turns)):
            if important := [turn for turn in run if not why_unimportant(turn.text)]:
                gist = "\n".join(
                    f"{turn.speaker}: {' '.join(turn.text.split())[:_EXCERPT_CHARACTERS]}" for turn in important[:2]
                )
                counts["added"] += bool(derive(w, "episode", gist, run, {"method": "rules", "turns": len(run)}))
    return counts


def _outdated_episodes(w: Writer, turns: list[RecordRow]) -> list[RecordRow]:
    """Return the live episodes that rest on an earlier version of any of these turns."""
    old = [row.id for row in w.versions([turn.line for turn in turns if turn.line != turn.id]) if row.ended_at]
    dependants = w.dependants(old)
    return [row for row in dependants if row.kind == "episode" and row.standing_at(w.now) == "live"]


def _segments(turns: list[RecordRow]) -> list[list[RecordRow]]:
    """Split turns into episodes: after a pause, at the maximum length, or when the user changes topic."""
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
    """Summarise each session that has gone quiet. For any other, queue its last episode again for a later check."""
    counts: Counter[str] = Counter()
    for episode in {episode.session: episode for episode in episodes}.values():
        (last,) = _in_session(w, episode, "episode", 1, order="DESC")
        quiet_at = min(last.at, last.created_at) + _PAUSE
        earlier = _in_session(w, last, "conversation", 1) if quiet_at <= w.now else []
        if earlier and not _was_resumed(w, earlier[0]):  # an old session is arriving in parts; more may follow
            quiet_at = last.created_at + _PAUSE
        if quiet_at > w.now:
            Queue(w.tx, last.space).put(SUMMARIES, [last], quiet_at)
        else:
            counts["added"] += _summarise(w, last, earlier)
    return counts


def _summarise(w: Writer, last: RecordRow, earlier: list[RecordRow]) -> bool:
    """Store a summary made of the first line of each of the session's first episodes. It rests on only those."""
    episodes = _in_session(w, last, "episode", _EPISODES_PER_SUMMARY)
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
    """Return live records of a kind from the session of `member`: turns, or records derived from them."""
    where = conditions.live(conditions.in_spaces(w.tx, [spaces.top(member.space)]), w.now)
    # The `|| ''` stops the query planner from choosing another index over the one on session.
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


def _mine_links(w: Writer, rows: list[RecordRow]) -> Counter[str]:
    """Link each record to a few earlier ones, preferring those with the same entity, then topic, then session."""
    counts: Counter[str] = Counter()
    known = conditions.live(w.where({"space": [rows[0].space]}), w.now).also(
        f"r.space = ? AND r.kind <> '{TURN}'", rows[0].space
    )
    recent = RecordRow.select(
        w.tx,
        f"{known.sql} AND r.at <= ? ORDER BY r.at DESC, r.n DESC LIMIT ?",
        [*known.params, rows[-1].at, _LINK_CANDIDATES + 3 * len(rows)],
    )
    others = [
        (row, set(content_terms(row.text[:2000])), row.fields.get("entity")) for row in recent if _is_knowledge(row)
    ]

    def neighbours(id: str) -> set[str]:
        return {end for link in w.links_of([id], ["related_to"]) for end in (link.source, link.target)} - {id}

    for row in rows:
        terms, entity = set(content_terms(row.text[:2000])), row.fields.get("entity")
        earlier = [other for other in others if (other[0].at, other[0].n) < (row.at, row.n)]
        found = [("entity", other) for other, _, other_entity in earlier if entity and other_entity == entity]
        found += [
            ("topic", other)
            for other, other_terms, _ in earlier
            if len(terms & other_terms) >= max(2, 0.3 * len(terms | other_terms))
        ]
        found += [("session", other) for other, _, _ in earlier if row.session and other.session == row.session][:1]
        linked, made = neighbours(row.id), 0
        for shared, other in found[: _MOST_NEW_LINKS * 3]:
            if (
                made < _MOST_NEW_LINKS
                and other.id not in linked
                and max(len(linked), len(neighbours(other.id))) < _MOST_LINKS
            ):
                miner = Writer(w.tx, w.call, w.changes, replace(w.caller, name=f"{w.caller.name}:{shared}"))
                linking.connect(miner, row, "related_to", other)
                linked.add(other.id)
                made += 1
        counts["links"] += made
    return counts


def _junk(w: Writer, rows: list[RecordRow]) -> Counter[str]:
    """Retract derived records that are chatter or not grounded in speech. Only an import can bring these in."""

    def is_junk(row: RecordRow) -> bool:
        links = w.links_from([row.id], ["derives_from"])
        sources = w.rows([link.target for link in links])
        return (
            not links
            or not all(s.origin in RECALLED for s in sources)
            or (row.fields.keys().isdisjoint(("value", "score")) and bool(why_unimportant(row.text)))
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
    """Release claims abandoned by a dead process or an agent, and close turns that have waited for a week."""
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
    Chore("miners", _is_knowledge, _mine_links),
)
