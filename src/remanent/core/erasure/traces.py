"""Finding and masking erased words outside the erased records: in reasons, requests and surviving records."""

from collections.abc import Container, Iterator, Sequence
from functools import cache

from remanent.core.erasure import quotations
from remanent.core.policy import approvals
from remanent.core.policy.approvals import StoredRequest
from remanent.core.reader import Reader
from remanent.core.writing.writer import Writer
from remanent.model import spaces
from remanent.model.kinds import ENTITY, KINDS, TURN
from remanent.search.index import keywords
from remanent.search.index.aliases import names_of
from remanent.search.index.lookup import Lookup
from remanent.search.text.terms import content_terms, is_stop_word, placed_words, terms, token
from remanent.store import conditions, graph
from remanent.store.rows import ActRow, RecordRow

MASK = "[erased]"
_PHRASE_WORDS = 4
"""The number of consecutive words from an erased record that is enough to be masked in a reason."""
_SETTING_ACTIONS = ("policy", "key")
_MAX_SEARCHED = 20
"""The most erased records for which `remaining` runs a keyword search."""


def clear_refusals(w: Writer, ids: set[str]) -> None:
    """Mask a guard's reason for refusing a call, if the call named any of these records."""
    for act in ActRow.select(w.tx, "r.about IS NOT NULL"):
        if not ids.isdisjoint(str(act.about).split()):
            w.changes.redact(act, reason=MASK, about=None)


def clear_reasons(w: Writer, erased: Sequence[RecordRow], neighbours: Sequence[RecordRow]) -> None:
    """Mask the erased words in the reasons and requests of the erased records' spaces, and in neighbours' reasons."""
    erased_spaces = {row.space for row in erased}

    @cache
    def is_near(space: str | None) -> bool:
        return space is None or (w.caller.may("admin", space) and bool(spaces.overlap([space], erased_spaces)))

    given = w.tx.rows(
        f"SELECT a.id, COALESCE(a.space, r.space) FROM acts a LEFT JOIN {w.tx.records} r ON r.id = a.record"
        " WHERE a.chain IN ? AND a.reason IS NOT NULL AND NOT a.action IN ?",
        [chains := list({row.chain for row in erased}), list(_SETTING_ACTIONS)],
    )
    found = ActRow.select(w.tx, "r.chain IN ? AND r.id IN ?", [chains, [id for id, space in given if is_near(space)]])
    found += ActRow.select(w.tx, "r.record IN ? AND r.reason IS NOT NULL", [[row.id for row in neighbours]])
    acts = list({act.id: act for act in found}.values())
    for act, reason in zip(acts, masked(w, [str(act.reason) for act in acts], erased), strict=True):
        if reason != act.reason:
            w.changes.redact(act, reason=reason)
            w.changes.touched += w.rows([act.record] if act.record else [])  # the record's file may quote it too
    _clear_requests(w, [r for r in StoredRequest.select(w.tx, "1 = 1") if any(map(is_near, r.spaces))], erased)


def masked(r: Reader, texts: Sequence[str], erased: Sequence[RecordRow], *, any_word: bool = False) -> list[str]:
    """Return the texts with each phrase of the erased records masked, and each name that only those records had.

    With `any_word`, every word that only those records had is masked, whether or not it looks like a name.
    """
    if not texts:
        return []
    spans = quotations.spans_quoting(texts, _identifying_texts(erased), _PHRASE_WORDS)
    used = {word for text in texts for word, _, _ in placed_words(text) if not is_stop_word(word)}
    name_like = used if any_word else {name for text in texts for name in quotations.names_in(text)}
    names = set()
    for text in (text for row in erased for text in (row.text, *quotations.fields_of(row))):
        names |= used & quotations.names_in(text)
        names |= name_like.intersection(word for word, _, _ in placed_words(text))
    within = keywords.within(conditions.in_spaces(r.tx, list({spaces.top(row.space) for row in erased})))
    names = {name for name in names if not all(len(r.tx.postings(token(term), within)) for term in terms(name))}
    for text, found in zip(texts, spans, strict=True):
        found += [(start, stop) for word, start, stop in placed_words(text) if word in names]
    return [quotations.masked(text, found, MASK) for text, found in zip(texts, spans, strict=True)]


def remaining(
    r: Reader, erased: Sequence[RecordRow], neighbours: Sequence[RecordRow], gone: Container[str]
) -> list[str]:
    """Return the ids of the surviving records that share words with the erased ones.

    The candidates are the linked records, and those that a keyword search finds.
    """
    candidates = {row.id: row for row in neighbours}
    dependants = r.rows(graph.dependants(r.tx, [row.id for row in erased]))
    candidates |= {row.id: row for row in dependants}
    for row in erased[:_MAX_SEARCHED]:
        where = r.where({"space": [spaces.top(row.space)]}, "admin")
        for text in names_of(row) if row.kind == ENTITY else [row.text]:
            numbers = Lookup(r.tx, sorted(set(content_terms(text[:2000])), key=len)[-12:], where).records(50)
            candidates |= {found.id: found for found in RecordRow.select(r.tx, "r.n IN ?", [numbers])}
        # The index does not hold `data`.
        longest = max((row.text[start:stop] for _, start, stop in placed_words(row.text[:2000])), key=len, default="")
        in_data = where.also("r.data IS NOT NULL AND replace(r.data, ?, '') <> r.data", longest)
        candidates |= {found.id: found for found in r.select(in_data, limit=200)}
    rows = [row for row in candidates.values() if row.id not in gone and r.caller.may("admin", row.space)]
    texts = ["\n".join([row.text, *quotations.fields_of(row)]) for row in rows]
    spans = quotations.spans_quoting(texts, _identifying_texts(erased), quotations.QUOTATION)
    # A linked record may have copied only a name or a number.
    linked = {row.id for row in (*neighbours, *dependants) if row.origin != "derived" and row.kind != TURN}
    names = {name for row in erased for name in quotations.names_in(row.text)} if linked else set()
    return [
        row.id
        for row, text, found in zip(rows, texts, spans, strict=True)
        if found or (row.id in linked and any(word in names for word, _, _ in placed_words(text)))
    ]


def _clear_requests(w: Writer, requests: list[StoredRequest], erased: Sequence[RecordRow]) -> None:
    def text_of(request: StoredRequest) -> str:
        return "\n".join(quotations.strings_in([request.arguments, [need.why for need in request.needs]]))

    waiting = [request for request in requests if request.arguments]
    spans = quotations.spans_quoting(list(map(text_of, waiting)), (row.text for row in erased), quotations.QUOTATION)
    for request in (request for request, found in zip(waiting, spans, strict=True) if found):
        approvals.fail_as_erased(w.tx, request)
    failed = [request for request in requests if request.error]
    for request, error in zip(failed, masked(w, [str(request.error) for request in failed], erased), strict=True):
        if error != request.error:
            request.error = error
            request.save(w.tx)


def _identifying_texts(erased: Sequence[RecordRow]) -> Iterator[str]:
    """Yield each text that could identify an erased record."""
    for row in erased:
        yield row.text
        if row.origin != "derived":  # the fields of a derived record repeat its sources, or are our own words
            yield from filter(None, [row.title, row.fields.get("slug") if KINDS[row.kind].container else None])
            yield from names_of(row) if row.kind == ENTITY else ()
            yield from (text for text in quotations.fields_of(row) if len(text.split()) >= _PHRASE_WORDS)
