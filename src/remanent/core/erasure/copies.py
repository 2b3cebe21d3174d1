"""What else must go when records are erased: their other versions, and the records that hold their words."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from remanent.core.erasure import quotations
from remanent.core.writing.writer import Writer
from remanent.model.kinds import KINDS, TURN
from remanent.store.rows import LinkRow, RecordRow


@dataclass
class Erasure:
    """The records that one erasure takes."""

    rows: dict[str, RecordRow] = field(default_factory=dict)
    asked: set[str] = field(default_factory=set)
    """Those that were named, with their versions. The others are copies."""
    beyond: set[str] = field(default_factory=set)
    """Those that would go too, but lie where the caller is no admin."""
    from_peer: bool = False
    """A peer erased them, and sends whatever it has written in their place."""
    rewritten: list[RecordRow] = field(default_factory=list)
    """The records that capabilities have written in place of some that went."""
    replaced: set[str] = field(default_factory=set)
    """The ids of the records that those replace. Their words are not sought elsewhere, since they are still true."""


def find(w: Writer, asked: Sequence[RecordRow], known_copies: Sequence[RecordRow] = ()) -> Erasure:
    erasure = Erasure()
    fresh = _add(w, erasure, w.versions([row.line for row in asked]))
    erasure.asked = set(erasure.rows)
    fresh += _add(w, erasure, known_copies)
    while fresh:
        copies = _copies_of(w, erasure, fresh)
        newest = {row.line: row for row in w.versions([row.line for row in copies])}
        gone = {row.id for row in copies} | erasure.rows.keys()
        # A later version that has none of the words stays. If the newest goes, there is nothing to keep a history of.
        ended = [line for line, row in newest.items() if row.id in gone or _goes_whole(row)]
        fresh = _add(w, erasure, [*copies, *w.versions(ended)])
    return erasure


def _goes_whole(row: RecordRow) -> bool:
    return row.in_effort or KINDS[row.kind].found_by_first_version


def _add(w: Writer, erasure: Erasure, rows: Sequence[RecordRow]) -> list[RecordRow]:
    erasure.beyond |= {row.id for row in rows if not w.caller.may("admin", row.space)}
    new = {
        row.id: row for row in w.lock_rows(list(rows)) if row.id not in erasure.rows and row.id not in erasure.beyond
    }
    erasure.rows |= new
    return list(new.values())


def _copies_of(w: Writer, erasure: Erasure, erased: list[RecordRow]) -> list[RecordRow]:
    """A derived record that rests on or cites one of these; any other that rests on one and quotes it."""
    links = LinkRow.select(
        w.tx, "r.target IN ? AND r.relation IN ?", [[row.id for row in erased], ["derives_from", "cites"]]
    )
    dependants = {row.id: row for row in w.rows([link.source for link in links if link.source not in erasure.rows])}
    versions = defaultdict(list)
    for row in w.versions([row.line for row in dependants.values()]):
        versions[row.line].append(row)
    copies: dict[str, RecordRow] = {}
    for link in links:
        dependant, source = dependants.get(link.source), erasure.rows[link.target]
        if dependant and dependant.origin == "derived":
            copies[dependant.id] = dependant
        elif not dependant or link.relation == "cites":
            continue
        for row in (row for row in versions[dependant.line] if row.origin != "derived" and row.id not in copies):
            is_twin = dependant.origin == "derived" and row.text == dependant.text
            if is_twin or quotations.quotes(row, source, _also_said(w, erasure, row, source)):
                copies[row.id] = row
    return list(copies.values())


def _also_said(w: Writer, erasure: Erasure, row: RecordRow, source: RecordRow) -> list[RecordRow]:
    """The turns that stay, of those that ground a distilled fact. Words that they have too are not being erased."""
    facts = [one.id for one in (row, source) if "grounds" in one.fields and one.id not in erasure.asked]
    turns = w.sources(facts) if facts else []
    return [turn for turn in turns if turn.kind == TURN and turn.id not in erasure.rows]
