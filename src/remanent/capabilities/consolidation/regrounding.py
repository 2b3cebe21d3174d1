"""Regrounding: when some of the turns behind a fact are erased, rewriting the fact from the turns that remain."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

from remanent.capabilities.consolidation import contradictions
from remanent.core.erasure.copies import Erasure
from remanent.core.provenance import linking
from remanent.core.writing.writer import Writer
from remanent.model.callers import CONSOLIDATION
from remanent.model.ids import contradiction_id, derived_id, new_id
from remanent.model.kinds import TURN
from remanent.model.relations import ENDING, RELATIONS
from remanent.model.subjects import plain
from remanent.patterns import regex
from remanent.search.text.cues import CHANGE, cues_of
from remanent.search.text.terms import content_terms, terms
from remanent.store.rows import ActRow, LinkRow, RecordRow, new_salt, pack

_SENTENCE = regex(r"[^\s.!?](?:[^\n.!?]|[.!?](?![\s.!?]|\Z))*+[.!?]*")
_MAX_FACT_CHARACTERS = 1000


@dataclass
class Regrounded:
    """The plan for one rewritten fact, made before the old fact is erased."""

    row: RecordRow
    old_ids: set[str]
    """The ids of the old fact, and of its later versions that have the same text."""
    turns: list[RecordRow]
    links: list[LinkRow]
    acts: list[ActRow]
    open_against: list[str]
    """The ids of the records with which the fact has an open contradiction."""
    copies: list[RecordRow]
    """The copies of the fact that `share` made."""


def plan(w: Writer, erasure: Erasure) -> list[Regrounded]:
    """A pick that a model has reworded rests on the new statement, and is erased with that."""
    facts = [
        row
        for row in erasure.rows.values()
        if row.id not in erasure.asked and row.origin == "derived" and row.fields.get("label") != "shared"
        if "grounds" in row.fields and not any("grounds" in source.fields for source in w.sources([row.id]))
    ]
    return list(filter(None, (_plan_one(w, erasure, fact) for fact in facts)))


def _plan_one(w: Writer, erasure: Erasure, fact: RecordRow) -> Regrounded | None:
    same_text = [row for row in w.versions([fact.line]) if row.id in erasure.rows and row.text == fact.text]
    ids = [row.id for row in same_text]
    sources = w.sources(ids)
    quoted = {quote.get("id") for quote in fact.fields.get("evidence", ())}
    matches = [
        (turn, _best_sentence(fact, turn)) for turn in sources if turn.kind == TURN and turn.id not in erasure.rows
    ]
    # A turn that the fact quotes may support only part of it, so check. A turn that repeated it supports all of it.
    matches = [
        (turn, match) for turn, match in matches if match and (turn.id not in quoted or _covers_fact(fact, match[0]))
    ]
    matches = [pair for pair in matches if pair[0].origin == "user"] + [
        pair for pair in matches if pair[0].origin != "user"
    ]
    if not matches or not (match := matches[0][1]):
        return None
    first, turns, text = matches[0][0], [turn for turn, _ in matches], match[0].strip()[:_MAX_FACT_CHARACTERS]
    known = set(terms(f"{first.speaker} {first.text}"))
    subject = {name: fact.fields.get(name) for name in ("entity", "property", "value")}
    turn_has_subject = all(
        known.issuperset(content_terms(plain(subject[name]).replace("'s", ""))) for name in ("entity", "value")
    )
    data = (subject if all(subject.values()) and turn_has_subject else {}) | {
        "exclusive": fact.fields.get("exclusive", False),
        "change": bool(cues_of(text) & CHANGE),
        "label": "stated",
        "grounds": "user" if first.origin == "user" else "agent",
        "method": "rules",
        "evidence": [{"id": first.id, "quote": text, "start": match.start(), "end": match.start() + len(text)}],
    }
    id = derived_id("regrounded", fact.id, *(turn.id for turn in turns))
    row = replace(
        same_text[-1],
        id=id,
        line=id,
        salt=new_salt(),
        text=text,
        title=None,
        data=pack(data),
        origin="derived",
        author=CONSOLIDATION,
        speaker=first.speaker,
        session=first.session,
        at=first.at,
        valid_from=first.at,
        created_at=w.now,
        peer=None,
        feedback=None,
    )
    links = w.links_of(ids, list(RELATIONS))
    others = [k.target if k.source in ids else k.source for k in links if k.relation == "contradicts"]
    disputes = w.rows([contradiction_id(id, other) for id in ids for other in others])
    against = [other for other in others for d in disputes if d.state == "open" and other in d.fields.values()]
    acts = ActRow.select(w.tx, "r.record = ? ORDER BY r.at", [same_text[-1].id])
    dependants = filter(None, (erasure.rows.get(link.source) for link in links if link.relation == "derives_from"))
    copies = [copy for copy in dependants if copy.fields.get("shared_from", {}).get("id") in ids]
    return Regrounded(row, set(ids), turns, links, acts, against, copies)


def write(writer: Writer, plans: Sequence[Regrounded], erased: Container[str]) -> list[RecordRow]:
    """Store the new facts after the old ones have been erased. Each inherits the old fact's links and acts."""
    w = writer.acting_as(CONSOLIDATION)
    new_ids = {old: plan.row.id for plan in plans for old in plan.old_ids}
    w.add([w.draft(plan.row) for plan in plans])
    for link in {link.id: link for plan in plans for link in plan.links}.values():
        source, target = new_ids.get(link.source, link.source), new_ids.get(link.target, link.target)
        # A fact that was superseded or invalidated stays so, even if the record that ended it has been erased.
        is_kept = target not in erased and (source not in erased or link.relation in ENDING)
        if is_kept and source != target and not (link.relation == "derives_from" and link.source in new_ids):
            w.changes.delete(LinkRow.select(w.tx, "r.chain = ? AND r.id = ?", [link.chain, link.id]))
            w.changes.insert([replace(link, id=new_id(), salt=new_salt(), source=source, target=target, peer=None)])
    for plan in plans:
        linking.rest_on(w, plan.row, [turn.id for turn in plan.turns], waiving=False)
        w.changes.insert(
            [replace(act, id=new_id(), salt=new_salt(), record=plan.row.id, after=None) for act in plan.acts]
        )
        linking.update_standing(w, plan.row, retracted=plan.row.retracted)
        linking.cascade_retraction(w, plan.turns)
        for other in w.rows([new_ids.get(id, id) for id in plan.open_against]):
            earlier, later = sorted((other, plan.row), key=lambda row: row.order)
            contradictions.open_between(w, earlier, later, "rules")
        _unlink_revisions(w, plan, erased)
        for copy in plan.copies:
            _share_again(w, plan.row, copy)
    return [plan.row for plan in plans]


def _share_again(w: Writer, fact: RecordRow, old: RecordRow) -> None:
    if w.rows([id := derived_id("shared", fact.id, old.space)]):  # two versions of the fact were shared to that space
        return
    data = fact.fields | {"label": "shared", "shared_from": old.fields["shared_from"] | {"id": fact.id}}
    copy = replace(old, id=id, line=id, salt=new_salt(), text=fact.text, data=pack(data), at=fact.at, created_at=w.now)
    w.add([w.draft(copy)])
    linking.rest_on(w, copy, [fact.id], waiving=False)


def _unlink_revisions(w: Writer, plan: Regrounded, erased: Container[str]) -> None:
    """Unlink the fact's revisions from erased sources, so they do not turn stale while other turns support it."""
    edits = [k.source for k in plan.links if k.relation == "supersedes" and k.target in plan.old_ids]
    versions = w.versions([row.line for row in w.rows(edits) if row.line in plan.old_ids])
    for link in w.links_from([row.id for row in versions], ["derives_from"]):
        if link.target in erased:
            linking.disconnect(w, link)


def _best_sentence(fact: RecordRow, turn: RecordRow) -> re.Match[str] | None:
    """Find the fact in a turn: its exact text if it is a quote, or else the sentence that shares most terms with it."""
    wanted = set(content_terms(f"{fact.text} {fact.fields.get('value', '')}"))
    whole = re.compile(re.escape(fact.text)).search(turn.text) if fact.fields.get("label") == "stated" else None
    scored = [(len(wanted.intersection(terms(m[0]))), m) for m in _SENTENCE.finditer(turn.text)]
    shared, best = max(scored, key=lambda pair: pair[0], default=(0, None))
    return whole or (best if shared else None)


def _covers_fact(fact: RecordRow, sentence: str) -> bool:
    return set(terms(f"{sentence} user assistant")).issuperset(content_terms(fact.text))
