"""Finding the records through which an agent would still see the words of those that are forgotten."""

from collections.abc import Sequence
from dataclasses import replace

from remanent.core.erasure import quotations
from remanent.core.provenance import aftermath
from remanent.core.reader import Reader
from remanent.model import spaces
from remanent.model.callers import RECALLED
from remanent.model.kinds import TURN
from remanent.search.index.lookup import Lookup
from remanent.search.text.duplicates import normalised
from remanent.search.text.terms import content_terms
from remanent.store import conditions
from remanent.store.rows import RecordRow

_MOST_SEARCHED = 200
_LONGEST_SEARCHED = 2000


def holders(r: Reader, chosen: Sequence[RecordRow]) -> list[RecordRow]:
    """Return the live records that say what these do: the turns they were drawn from, their echoes and their twins.

    A turn that other live statements rest on is left out. Forgetting it would take those too, and `recall` shows it
    without the forgotten words.
    """
    ids = {row.id for row in chosen}
    found = [row for row in r.sources([row.id for row in chosen if "grounds" in row.fields]) if row.kind == TURN]
    found += r.linking_to(list(ids), ["repeats"]) + r.linked_from(
        [row.id for row in chosen if not row.role], ["repeats"]
    )
    found += [other for row in chosen[:_MOST_SEARCHED] for other in _with_its_words(r, row)]
    found += [turn for turn in r.sources([row.id for row in found if "grounds" in row.fields]) if turn.kind == TURN]
    where = conditions.live(r.where({"space": [spaces.ROOT]}, "write"), r.now).also(
        "r.id IN ?", list({row.id for row in found} - ids)
    )
    rows = r.select(replace(where, sql=where.probe), "r.n")
    going = ids | {row.id for row in rows}
    needed = {
        turn.id
        for turn, statement in aftermath.statements_in(r, [row for row in rows if row.kind == TURN])
        if statement.standing_at(r.now) == "live" and statement.id not in going and statement.origin == "derived"
        if turn.id in [source.id for source in r.sources([statement.id])]
    }
    return [row for row in rows if row.id not in needed]


def _with_its_words(r: Reader, row: RecordRow) -> list[RecordRow]:
    """Return the records that hold all of its text, in its space and in those that are read beside it."""
    if len(row.text) > _LONGEST_SEARCHED:
        return []
    defaults = [space for space in r.caller.defaults if r.caller.may("read", space)]
    beside = defaults if row.space in defaults else [row.space]
    where = conditions.recallable(conditions.live(r.where({"space": beside, "origins": RECALLED}), r.now))
    terms = sorted(set(content_terms(row.text)), key=len)[-12:]
    numbers = Lookup(r.tx, terms, where.also("r.space IN ?", beside)).records(30) if terms else []
    words, is_telling = normalised(row.text).rstrip(".!"), len(row.text.split()) >= quotations.QUOTATION // 2
    return [
        other
        for other in RecordRow.select(r.tx, "r.n IN ?", [numbers])
        if (theirs := normalised(other.text)).rstrip(".!") == words or (is_telling and words in theirs)
        if is_telling or not (row.role and other.role)  # one "yes" is not another
    ]
