"""The standing part: what a conversation should know before its first prompt, by how much each line matters."""

import math
import re
from collections import Counter
from dataclasses import replace
from functools import lru_cache

from remanent.core.briefing.lines import LONGEST, Line, LineWriter, clipped, is_about_the_user, is_users_rule
from remanent.core.briefing.page import NEWEST, Page
from remanent.core.reader import Reader
from remanent.model import times
from remanent.model.kinds import CONTAINERS, TURN
from remanent.model.speech import ABOUT, LAST, OPEN, RULES
from remanent.model.text import count_tokens
from remanent.patterns import regex
from remanent.search.text import sentences
from remanent.search.text.cues import ATOM, CHANGE
from remanent.search.text.english import NEGATIONS
from remanent.search.text.terms import content_terms, words
from remanent.store import conditions
from remanent.store.database import Where
from remanent.store.rows import RecordRow

_WEIGHTS = {"constraint": 3.0, "preference": 3.0, "decision": 2.4, "todo": 2.4, "lesson": 1.7, "fact": 1.7}
COMMAND_TAG = "command"
"""Marks a lesson from a tool call. It comes with its command or its error, and not at the start."""
_CONSIDERED = 300
"""How many of the newest rules are weighed, and how many of the newest other records."""
_SHARES = {RULES: 0.7, ABOUT: 0.5, OPEN: 0.25}
_TOKENS_IN_A_LINE = 12
_TURN_WORDS = 4
_LAST_CHARACTERS = 160
_PICKS_UP = regex(
    r"\b(?:le(?:ft|ave) off|last (?:time|session)|yesterday|where (?:were|are) we|what(?:['’]s| is) (?:next|left))\b",
    re.I,
)
_GENERAL = regex(
    r"\b(?:always|never|from now|future|every|whenever|any ?more|prefer|dislike|hate|stop|don['’]?t|do not|should)",
    re.I,
)
_IDENTITY = regex(
    r"\b(?:(?:I['’]?m|I am|user is) (?!\w+ing\b|not |so |just |still )|name is|call me|(?:I|user) (?:live"
    r"|work)s?\b|allerg)",
    re.I,
)
_POINTS = regex(r"\b(?:this|that|these|those|it|they|now)\b|\?|^(?:yes|ok|haha)\b", re.I)


def write(r: Reader, page: Page, writer: LineWriter, where: Where) -> None:
    writer.write([Line.of(row) for row in r.select(where.also(conditions.IS_FOCUS), NEWEST, 20)])
    for capability in r.capabilities:
        capability.brief_sections(r, page, where)
    most = page.room // _TOKENS_IN_A_LINE + 1
    important = "(COALESCE(r.pin, r.pinned) = 1 OR r.priority > 6)"
    first = r.select(where.also(important), f"COALESCE(r.pin, r.pinned) DESC, r.priority DESC, {NEWEST}", most)
    last = _last_said(r, where.also("NOT r.id IN ?", list(writer.told)) if writer.told else where)
    reserved = min(
        sum(count_tokens(line.text) + _TOKENS_IN_A_LINE for line in last) + _TOKENS_IN_A_LINE, page.room // 4
    )
    page.room -= (reserved := reserved if last else 0)
    chosen = [*map(Line.of, first), *map(_in_short, weighed(r, where)[:most])]
    writer.write(chosen, None if first else _SHARES)
    page.room += reserved
    writer.write(last)


def _in_short(row: RecordRow) -> Line:
    line = Line.of(row)
    return replace(line, text=clipped(line.text, _LAST_CHARACTERS)) if row.is_followed else line


def where_we_stopped(r: Reader, where: Where, prompt: str) -> list[Line]:
    """For a prompt that asks to pick up earlier work, return the end of the last conversations and all open work."""
    if not _PICKS_UP.search(prompt[:500]):
        return []
    todos = r.select(where.also("r.kind = 'todo' AND r.state = 'open'"), NEWEST, 10)
    turns = r.select(where.also(f"r.kind = '{TURN}' AND r.words >= {2 * _TURN_WORDS}"), NEWEST, 6)
    return [*map(Line.of, todos), *(Line(row, _ending(row, LONGEST), LAST) for row in reversed(turns))]


def importance(row: RecordRow, repeats: int, now: int) -> float:
    """By its kind, how surely it lasts, how often it was said, whether it corrects the agent, and last by its age."""
    score = row.fields.get("score") if row.origin == "derived" else None
    wording = _wording(row.text[:2000], is_users_rule(row), is_about_the_user(row), score is not None, row.cues)
    is_agents = row.origin == "derived" and row.fields.get("grounds") == "agent"
    return (
        _WEIGHTS.get(row.kind, 2.0)
        + 3 * (score - 1 if isinstance(score, float) else 0)
        + 0.6 * math.log2(1 + repeats)
        + wording
        - 0.4 * is_agents
        - 0.8 * row.is_followed
        + 0.1 * (row.priority - 5)
        - 0.1 * math.log2(1 + max(now - row.at, 0) / times.DAY / 7)
    )


@lru_cache(maxsize=4096)  # every brief weighs much the same records
def _wording(text: str, is_rule: bool, is_about_user: bool, is_picked: bool, cues: int) -> float:
    corrects = is_rule and (cues & CHANGE or not NEGATIONS.isdisjoint(words(text.lower())))
    weight = 0.3 * bool(corrects) + is_about_user * (0.5 + 1.2 * bool(_IDENTITY.search(text)))
    if is_picked:  # out of its conversation, a picked sentence helps only if it is general and names what it is about
        weight -= 1.0 * (is_rule and not _GENERAL.search(text)) + 0.4 * min(len(_POINTS.findall(text)), 3)
        weight -= 0.8 * (len(content_terms(text)) < 3)
    return weight


def weighed(r: Reader, where: Where) -> list[RecordRow]:
    """Return the newest records other than turns, the most important first."""
    told = where.also(
        f"r.kind <> '{TURN}' AND r.cues & {ATOM} = 0 AND NOT r.kind IN ?", [*CONTAINERS, "citation", "blob"]
    )
    told = told.also("NOT (r.kind IN ('todo', 'decision') AND r.state IN ('done', 'dropped', 'rejected'))")
    # Of all that files hold, only the decisions in force are worth telling unasked.
    in_force = where.also("r.filed < 0 AND r.kind = 'decision' AND r.state = 'accepted'")
    told = told.also(f"NOT {conditions.IS_DOCUMENT}")
    rules = "r.kind IN ('constraint', 'preference')"
    rows = [row for kinds in (rules, f"NOT {rules}") for row in r.select(told.also(kinds), NEWEST, _CONSIDERED)]
    rows += r.select(in_force, NEWEST, _CONSIDERED) if r.tx.view else []
    rows = [row for row in rows if not (row.kind == "lesson" and f'"{COMMAND_TAG}"' in (row.tags or ""))]
    ids, repeats = [row.id for row in rows], Counter[str]()
    for end, relation in (("source", "derives_from"), ("target", "repeats")):
        sql = f"SELECT {end} FROM {r.tx.links} l WHERE {end} IN ? AND relation = '{relation}' AND valid_until IS NULL"
        repeats.update(r.tx.column(sql, [ids]) if ids else ())
    sql = f"SELECT target FROM {r.tx.links} l WHERE target IN ? AND relation = 'updates' AND valid_until IS NULL"
    doubted = set(r.tx.column(sql, [ids]) if ids else ())  # the later word on its subject goes first

    def weight(row: RecordRow) -> tuple[float, tuple[int, ...]]:
        quoted = len(row.fields.get("evidence", ())) if row.origin == "derived" and "grounds" in row.fields else None
        said_again = 0 if quoted is None else max(repeats[row.id] - quoted, 0)
        return importance(row, said_again, r.now) - 0.7 * (row.id in doubted), row.order

    return sorted(rows, key=weight, reverse=True)


def _last_said(r: Reader, where: Where) -> list[Line]:
    """The user's last words of any length, and how the agent's last reply ends."""
    turns = r.select(where.also(f"r.kind = '{TURN}' AND r.words >= {_TURN_WORDS}"), NEWEST, 12)
    by_role = {row.role: row for row in reversed(turns) if row.session == turns[0].session}
    return [
        Line(row, _ending(row, _LAST_CHARACTERS), LAST) for row in sorted(by_role.values(), key=lambda row: row.order)
    ]


def _ending(turn: RecordRow, most: int) -> str:
    if turn.role == "user" or len(turn.text) <= most:
        return clipped(turn.text, most)
    tail = turn.text[-2000:]
    found = list(sentences.split(tail))
    fitting = [one for one in found if found[-1].end - one.start <= most] or found[-1:]
    return clipped(tail[fitting[0].start : found[-1].end] if fitting else turn.text, most)
