"""Finding what must be erased along with some records: their other versions, and records that copy their text."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from remanent.core.erasure import quotations
from remanent.core.writing.writer import Writer
from remanent.model.kinds import KINDS, TURN
from remanent.store.rows import LinkRow, RecordRow


@dataclass
class Erasure:
    """The records that one erasure deletes."""

    rows: dict[str, RecordRow] = field(default_factory=dict)
    asked: set[str] = field(default_factory=set)
    """The ids of the records that the caller asked to erase, with their versions. The other rows are copies."""
    forbidden: set[str] = field(default_factory=set)
    """The ids of records that should be erased too, but are in spaces where the caller is not an admin."""
    from_peer: bool = False
    """Whether the erasure came from a peer, which also sends any replacements that it wrote."""
    rewritten: list[RecordRow] = field(default_factory=list)
    """The records that capabilities wrote to replace erased ones."""
    replaced: set[str] = field(default_factory=set)
    """The ids of the records that `rewritten` replaces. Their words are still true, so are not masked elsewhere."""


def find(w: Writer, asked: Sequence[RecordRow], known_copies: Sequence[RecordRow] = ()) -> Erasure:
    """Collect the `asked` records, their versions and, transitively, the records that copy their text."""
    erasure = Erasure()
    frontier = _add(w, erasure, w.versions([row.line for row in asked]))
    erasure.asked = set(erasure.rows)
    frontier += _add(w, erasure, known_copies)
    while frontier:
        copies = _copies_of(w, erasure, frontier)
        newest = {row.line: row for row in w.versions([row.line for row in copies])}
        gone = {row.id for row in copies} | erasure.rows.keys()
        # A later version that has none of the erased words is kept. If the newest version is erased, so is its line.
        whole_lines = [line for line, row in newest.items() if row.id in gone or _is_erased_as_whole_line(row)]
        frontier = _add(w, erasure, [*copies, *w.versions(whole_lines)])
    return erasure


def _is_erased_as_whole_line(row: RecordRow) -> bool:
    return row.in_effort or KINDS[row.kind].found_by_first_version


def _add(w: Writer, erasure: Erasure, rows: Sequence[RecordRow]) -> list[RecordRow]:
    erasure.forbidden |= {row.id for row in rows if not w.caller.may("admin", row.space)}
    new = {
        row.id: row for row in w.lock_rows(list(rows)) if row.id not in erasure.rows and row.id not in erasure.forbidden
    }
    erasure.rows |= new
    return list(new.values())


def _copies_of(w: Writer, erasure: Erasure, erased: list[RecordRow]) -> list[RecordRow]:
    """Return the derived records that rest on or cite an erased one, and any others that rest on one and quote it."""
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
            has_same_text = dependant.origin == "derived" and row.text == dependant.text
            if has_same_text or quotations.quotes(row, source, _surviving_turns(w, erasure, row, source)):
                copies[row.id] = row
    return list(copies.values())


def _surviving_turns(w: Writer, erasure: Erasure, row: RecordRow, source: RecordRow) -> list[RecordRow]:
    """Return the surviving source turns of `row` and `source`, if they are distilled facts not named for erasure.

    Words that these turns also contain are not being erased, so do not count as a quotation.
    """
    facts = [one.id for one in (row, source) if "grounds" in one.fields and one.id not in erasure.asked]
    turns = w.sources(facts) if facts else []
    return [turn for turn in turns if turn.kind == TURN and turn.id not in erasure.rows]
