"""Choosing the known records that a task shows beside its new ones: those that the new ones most likely touch."""

from collections import defaultdict
from collections.abc import Sequence

from remanent.capabilities.consolidation import rewording
from remanent.capabilities.consolidation.comparing import COMPARED
from remanent.capabilities.consolidation.reasoning.stages import KNOWLEDGE, Stage
from remanent.core.reader import Reader
from remanent.model.callers import RECALLED
from remanent.search.index import vectors
from remanent.search.index.lookup import Lookup
from remanent.search.text.cues import CHANGE
from remanent.search.text.terms import content_terms
from remanent.store import conditions
from remanent.store.database import Where
from remanent.store.rows import RecordRow

CHARACTERS = 400
"""The most that is shown of one."""
_NEAREST, _NEWEST = 4, 20
_OVERHEAD = 50
"""The characters that a record's id, kind and date take in a task."""


def for_facts(r: Reader, turns: Sequence[RecordRow]) -> list[RecordRow]:
    """Return the turn that a first reply answers, and the statements closest to the turns."""
    first, known = turns[0], _known(r, turns[0].space)
    is_reply = first.role == "user" and len(first.text) < 200
    before = r.select(known.also("r.slot = ?", first.slot - 1)) if first.slot and is_reply else []
    picks = rewording.picks_of(r, turns)
    spoken = [turn for turn in turns if turn.origin == "user" or len(turn.text) < CHARACTERS]
    closest = _closest(r, known.without_turns().also("r.kind IN ?", list(COMPARED)), [*picks, *spoken])
    # A pick from a turn that the model has yet to read is no earlier statement.
    others = [row for row in closest if row.state != "done" and not (rewording.is_pick(row) and row.at >= first.at)]
    changes = sum(bool(turn.cues & CHANGE) for turn in turns if turn.origin == "user")
    room = max(sum(len(turn.text) for turn in turns) * 0.4, 1000 + 250 * min(changes, 10))
    todos = _newest(r, known.without_turns().also("r.kind = 'todo' AND r.state = 'open' AND r.at < ?", first.at))
    return list({row.id: row for row in (*before, *_within(others, room), *_within(todos, room / 4))}.values())


def for_stages(r: Reader, space: str, stages: Sequence[Stage], inputs: Sequence[RecordRow]) -> list[RecordRow]:
    """Return the open goals, failures and hypotheses with their assessments, and the records closest to the inputs."""
    known, found = _known(r, space).without_turns(), []
    for stage in (stage for stage in stages if stage.subject):
        where = known.also("r.kind = ?", stage.subject)
        found += _newest(r, where.also("r.state IN ?", list(stage.open_states)) if any(stage.open_states) else where)
    lines = {subject.line for subject in found}
    found += [row for row in _newest(r, known.also("r.kind = 'assessment'")) if row.fields.get("about") in lines]
    ids = {row.id for row in inputs}
    closest = _closest(r, known.also("r.kind IN ?", [*KNOWLEDGE, "relation"]), inputs)
    others = _within([row for row in closest if row.id not in ids], 2500 if lines else 800)
    return [*(row for row in found if row.id not in ids), *others]


def _known(r: Reader, space: str) -> Where:
    live = conditions.live(r.where({"space": [space], "origins": RECALLED}), r.now)
    return live.also("r.space = ? AND r.private = 0", space)


def _newest(r: Reader, where: Where) -> list[RecordRow]:
    return r.select(where, "r.at DESC, r.n DESC", _NEWEST)


def _closest(r: Reader, where: Where, rows: Sequence[RecordRow]) -> list[RecordRow]:
    """By meaning and by words, the closest first. The newest follow, since a change may be told in other words."""
    model = r.call.engine.loader.loaded
    stored = vectors.first_of(r.tx, model, [row.n for row in rows]) if model else {}
    scores: dict[int, float] = defaultdict(float)
    for row in rows:
        found: dict[int, float] = defaultdict(float)
        if model and row.n in stored:
            found.update(r.tx.vector_search(model.id, stored[row.n], model.centre, where).nearest(2 * _NEAREST))
        if terms := list(dict.fromkeys(content_terms(row.text[:1000])))[:24]:
            for place, n in enumerate(Lookup(r.tx, terms, where).records(_NEAREST)):
                found[n] = max(found[n], 0.2) + 0.15 / (1 + place)
        for place, n in enumerate(sorted(found, key=lambda n: -found[n]) if row.cues & CHANGE else ()):
            found[n] += 0.4 / (1 + place)  # each change gets its own likeliest, however far those are
        scores.update({n: max(score, scores[n]) for n, score in found.items() if n != row.n})
    near = RecordRow.select(r.tx, f"r.n IN ? AND {where.probe}", [list(scores), *where.params]) if scores else []
    ordered = [*sorted(near, key=lambda row: -scores[row.n]), *_newest(r, where)]
    return list({row.id: row for row in ordered}.values())


def _within(rows: Sequence[RecordRow], room: float) -> list[RecordRow]:
    fitting = [row for row in rows if (room := room - min(len(row.text), CHARACTERS) - _OVERHEAD) >= 0]
    return sorted(fitting, key=lambda row: row.order)
