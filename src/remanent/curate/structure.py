"""The stages that need no judgement: episodes, session summaries, mined links, decay, and the sweep."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import groupby

from remanent.curate.deriving import derive, note_service
from remanent.curate.gate import why_unimportant
from remanent.curate.stages import FACTS, KNOWLEDGE
from remanent.kernel import standing
from remanent.kernel.writer import Writer
from remanent.model import times
from remanent.model.callers import RECALLED
from remanent.model.kinds import TURN
from remanent.model.text import counted
from remanent.search.terms import content_terms
from remanent.store import selection, work
from remanent.store.rows import RecordRow
from remanent.store.work import Queue

_PAUSE = times.HOUR // 2
_EPISODE_TURNS = range(4, 13)
_GIST = 160
_FAN_OUT, _MOST_LINKS, _COMPARED = 3, 8, 200
_WEEK = 7 * times.DAY
_DECAY, _FADED = 0.95, 0.1


@dataclass(frozen=True)
class Chore:
    name: str
    takes: Callable[[RecordRow], bool]
    do: Callable[[Writer, list[RecordRow]], Counter[str]]
    batch: int = 100
    every: int | None = None
    """It comes back to each record at this interval."""


def _episodes(w: Writer, turns: list[RecordRow]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for session, together in groupby(sorted(turns, key=lambda turn: turn.session or ""), key=lambda turn: turn.session):
        made: list[RecordRow] = []
        for run in _segments(list(together)):
            if telling := [turn for turn in run if not why_unimportant(turn.text)]:
                gist = "\n".join(f"{turn.speaker}: {' '.join(turn.text.split())[:_GIST]}" for turn in telling[:2])
                made += filter(None, [derive(w, "episode", gist, run, {"method": "rules", "turns": len(run)})])
        counts["added"] += len(made)
        counts["summaries"] += bool(made and session and _summarise(w, made[0].space, session))
    return counts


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


def _summarise(w: Writer, space: str, session: str) -> bool:
    """A session's summary is the opening of each of its episodes. It is superseded as the session grows."""
    where = selection.live(w.where({"space": [space], "session": session, "origins": ["derived"]}), w.now)
    rows = RecordRow.select(
        w.tx,
        f"{where.sql} AND r.space = ? AND r.kind IN ? ORDER BY r.at, r.n",
        [*where.params, space, ["episode", "conversation"]],
    )
    episodes = [row for row in rows if row.kind == "episode"]
    earlier = [row for row in rows if row.kind == "conversation"]
    text = "\n".join(episode.text.partition("\n")[0] for episode in episodes[:20])
    summary = derive(w, "conversation", text, episodes, {"method": "rules"}, line=earlier[0].line if earlier else "")
    for old in earlier if summary else ():
        standing.connect(w, summary or old, "supersedes", old, new=True)
    return bool(summary)


def _is_knowledge(row: RecordRow) -> bool:
    return (
        row.kind in (*KNOWLEDGE, "concept", "goal", "hypothesis", "failure")
        and row.origin in RECALLED
        and not row.private
    )


def _mine(w: Writer, rows: list[RecordRow]) -> Counter[str]:
    """Link each record to the few earlier ones that share its entity, its topic or its session, in that order."""
    counts: Counter[str] = Counter()
    known = selection.live(w.where({"space": [rows[0].space]}), w.now).also(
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
        return {
            end
            for side in ("source", "target")
            for k in w.links(side, [id], ["related_to"])
            for end in (k.source, k.target)
        } - {id}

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
                miner = Writer(w.tx, replace(w.caller, name=f"{w.caller.name}:{shared}"), w.changes)
                standing.connect(miner, row, "related_to", other)
                linked.add(other.id)
                made += 1
        counts["links"] += made
    return counts


def _is_distilled(row: RecordRow) -> bool:
    """A confirmed hypothesis was tested, perhaps by a tool's output, and neither decays nor counts as junk."""
    return row.origin == "derived" and not row.private and row.fields.get("label") not in ("confirmed", "shared")


def _junk(w: Writer, rows: list[RecordRow]) -> Counter[str]:
    """Nothing here writes such records; an import can bring them."""

    def is_junk(row: RecordRow) -> bool:
        links = w.links("source", [row.id], ["derives_from"])
        sources = w.rows([link.target for link in links])
        return (
            not links
            or not all(s.origin in RECALLED for s in sources)
            or (not row.fields.get("value") and bool(why_unimportant(row.text)))
        )

    if junk := standing.retract(w, list(filter(is_junk, rows))):
        w.note("forget", "junk: chatter, or not grounded in speech", junk)
        note_service(
            w,
            rows[0].space,
            f"Retracted {counted(len(junk), 'derived record')} as junk: {', '.join(row.id for row in junk)}.",
        )
    return Counter(retracted=len(junk))


def _decay(w: Writer, rows: list[RecordRow]) -> Counter[str]:
    """Each week that nobody repeats it, a derived fact loses a twentieth. Faded, it expires, and can be restored."""
    for row in rows:
        confidence = round(row.confidence * _DECAY, 4)
        faded = {"expires_at": w.now} if confidence < _FADED <= row.confidence else {}
        w.changes.update(row, confidence=confidence, **faded)
    return Counter(decayed=len(rows))


def sweep(w: Writer, space: str) -> Counter[str]:
    """Free what a dead process or a departed agent left claimed, and close turns that have waited for a week."""
    queue = Queue(w.tx, space)
    stranded = sum(
        len(claim.inputs) for claim in queue.claims() if claim.until < w.now - times.HOUR and work.release(w.tx, claim)
    )
    overdue = queue.waiting(FACTS.name, 10_000, before=w.now - _WEEK)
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
    Chore("junk", lambda row: _is_distilled(row) and row.kind in KNOWLEDGE, _junk),
    Chore("miners", _is_knowledge, _mine),
    Chore(
        "decay",
        lambda row: _is_distilled(row) and row.kind == "fact",
        _decay,
        every=_WEEK,
    ),
)
