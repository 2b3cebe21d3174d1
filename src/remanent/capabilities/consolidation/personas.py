"""Personas: profiles of an entity, in which every sentence has a footnote to the record that it rests on."""

from collections.abc import Sequence

from remanent.capabilities.consolidation.reasoning.answers import Claim
from remanent.capabilities.consolidation.reasoning.grounding import Grounds
from remanent.core import entities
from remanent.core.briefing import standing
from remanent.core.briefing.lines import clipped, is_users_rule
from remanent.core.provenance import derivation, linking
from remanent.core.reader import Reader
from remanent.core.writing.writer import Writer
from remanent.model import times
from remanent.model.records import Record
from remanent.model.text import one_line
from remanent.search.index.aliases import names_of
from remanent.store import conditions
from remanent.store.rows import RecordRow, pack

USER = "user"
_OWN = ("fact", "decision", "preference", "constraint")
_KINDS = ("reflection", "fact", "preference")
_MAX_SOURCES = 20
_EXCERPT_CHARACTERS = 400


def sources_for(r: Reader, entity: RecordRow) -> list[RecordRow]:
    """Choose the records to build a profile from: reflections first, then by priority and recency.

    Private and stale records are left out.
    """
    rows = [row for row in entities.about(r, entity, _KINDS) if not row.private]
    if names_of(entity)[0].casefold() == USER:
        return _users_own(r, entity.space, rows)
    causes = r.support([row.id for row in rows]).causes
    rows = [row for row in rows if not causes[row.id]]
    return sorted(rows, key=lambda row: (row.kind != "reflection", -row.priority, -row.at, -row.n))[:_MAX_SOURCES]


def _users_own(r: Reader, space: str, naming: list[RecordRow]) -> list[RecordRow]:
    """Choose from what the user said in exactly this space: who they are, then what they prefer and require."""
    where = conditions.live(r.where({"space": [space]}), r.now).also("r.space = ? AND r.private = 0", space)
    named = {row.id for row in naming if row.space == space}
    rows = [
        row
        for row in standing.weighed(r, where)
        if (row.is_users and not row.peer and row.kind in _OWN) or row.id in named
    ]
    sound = [row for row, shown in zip(rows, r.records(rows, Record), strict=True) if not shown.stale]
    return sorted(sound[: 2 * _MAX_SOURCES], key=is_users_rule)


def latest(r: Reader, entity: RecordRow) -> RecordRow | None:
    found = RecordRow.select(
        r.tx, "r.key = ? AND r.kind = 'persona' AND r.space = ? ORDER BY r.n DESC LIMIT 1", [_key(entity), entity.space]
    )
    return next(filter(r.sees, found), None)


def extract(w: Writer, entity: RecordRow, sources: Sequence[RecordRow]) -> RecordRow:
    """Store a profile made of an excerpt of each source, without a model."""
    lines = [
        (
            clipped(one_line(row.text), _EXCERPT_CHARACTERS) + " (may be out of date)" * bool(shown.later),
            [row],
        )
        for row, shown in zip(sources, w.records(sources, Record), strict=True)
    ]
    return _write(w, entity, lines, "rules")


def store_claims(w: Writer, claims: Sequence[tuple[Claim, Grounds]], context: Sequence[RecordRow], method: str) -> None:
    _write(w, context[0], [(one_line(claim.text), grounds.sources) for claim, grounds in claims], method)


def _write(w: Writer, entity: RecordRow, lines: Sequence[tuple[str, list[RecordRow]]], method: str) -> RecordRow:
    sources = list({row.id: row for _, rows in lines for row in rows}.values())
    numbers = {row.id: number for number, row in enumerate(sources, 1)}
    body = [f"- {text}{''.join(f'[^{numbers[row.id]}]' for row in rows)}" for text, rows in lines]
    notes = [f"[^{numbers[row.id]}]: {row.kind} {row.id}, {times.moment(row.at).date()}" for row in sources]
    previous = latest(w, entity)
    version = previous.fields.get("version", 0) + 1 if previous else 1
    row = w.new(
        "persona",
        entity.space,
        "\n".join([*body, "", *notes]),
        origin="derived",
        title=f"Profile of {names_of(entity)[0]}",
        key=_key(entity),
        line=previous.line if previous else "",
        data=pack({"about": entity.line, "version": version, "method": method}),
        confidence=min(source.confidence_at(w.now) for source in sources),
    )
    derivation.apply_sources(w, w.draft(row), sources)
    w.add([row])
    linking.rest_on(w, row, list(numbers), waiving=False)
    linking.connect(w, row, "cites", entity, new=True)
    if previous and previous.ended_at is None:
        linking.connect(w, row, "supersedes", previous, new=True)
    return row


def _key(entity: RecordRow) -> str:
    return f"persona of {entity.line}"
