"""A fact that was said in several turns outlives the erasure of some: it is written anew from the others."""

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
from remanent.search.text.cues import CHANGE, cues_of
from remanent.search.text.terms import content_terms, terms
from remanent.store.rows import ActRow, LinkRow, RecordRow, new_salt, pack

_SENTENCE = re.compile(r"[^\s.!?](?:[^\n.!?]|[.!?](?![\s.!?]|\Z))*+[.!?]*")
_LONGEST = 1000


@dataclass
class Regrounded:
    """A fact as it will be written, worked out while the old one is still there."""

    row: RecordRow
    old_ids: set[str]
    """The old fact, and its later versions with the same words."""
    turns: list[RecordRow]
    links: list[LinkRow]
    acts: list[ActRow]
    open_against: list[str]
    """The records with which it has an open contradiction."""
    copies: list[RecordRow]
    """Those that `share` made of it."""


def plan(w: Writer, erasure: Erasure) -> list[Regrounded]:
    facts = [
        row
        for row in erasure.rows.values()
        if row.id not in erasure.asked and row.origin == "derived" and row.fields.get("label") != "shared"
        if "grounds" in row.fields
    ]
    return list(filter(None, (_plan_one(w, erasure, fact) for fact in facts)))


def _plan_one(w: Writer, erasure: Erasure, fact: RecordRow) -> Regrounded | None:
    twins = [row for row in w.versions([fact.line]) if row.id in erasure.rows and row.text == fact.text]
    ids = [row.id for row in twins]
    sources = w.sources(ids)
    quoted = {quote.get("id") for quote in fact.fields.get("evidence", ())}
    said = [(turn, _sentence_like(fact, turn)) for turn in sources if turn.kind == TURN and turn.id not in erasure.rows]
    # A turn that the fact quotes may hold only a part of it. One that repeated it holds it all.
    said = [(turn, match) for turn, match in said if match and (turn.id not in quoted or _says_all(fact, match[0]))]
    said = [pair for pair in said if pair[0].origin == "user"] + [pair for pair in said if pair[0].origin != "user"]
    if not said or not (match := said[0][1]):
        return None
    first, turns, text = said[0][0], [turn for turn, _ in said], match[0].strip()[:_LONGEST]
    known = set(terms(f"{first.speaker} {first.text}"))
    subject = {name: fact.fields.get(name) for name in ("entity", "property", "value")}
    is_said = all(
        known.issuperset(content_terms(plain(subject[name]).replace("'s", ""))) for name in ("entity", "value")
    )
    data = (subject if all(subject.values()) and is_said else {}) | {
        "exclusive": fact.fields.get("exclusive", False),
        "change": bool(cues_of(text) & CHANGE),
        "label": "stated",
        "grounds": "user" if first.origin == "user" else "agent",
        "method": "rules",
        "evidence": [{"id": first.id, "quote": text, "start": match.start(), "end": match.start() + len(text)}],
    }
    id = derived_id("regrounded", fact.id, *(turn.id for turn in turns))
    row = replace(
        twins[-1],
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
    acts = ActRow.select(w.tx, "r.record = ? ORDER BY r.at", [twins[-1].id])
    resting = filter(None, (erasure.rows.get(link.source) for link in links if link.relation == "derives_from"))
    copies = [copy for copy in resting if copy.fields.get("shared_from", {}).get("id") in ids]
    return Regrounded(row, set(ids), turns, links, acts, against, copies)


def write(writer: Writer, plans: Sequence[Regrounded], erased: Container[str]) -> list[RecordRow]:
    """Store the new facts, once the old are gone. Each takes over its old one's links and history."""
    w = writer.acting_as(CONSOLIDATION)
    heirs = {old: plan.row.id for plan in plans for old in plan.old_ids}
    w.add([w.draft(plan.row) for plan in plans])
    for link in {link.id: link for plan in plans for link in plan.links}.values():
        source, target = heirs.get(link.source, link.source), heirs.get(link.target, link.target)
        # What had replaced a fact still has, even if that is now erased.
        is_kept = target not in erased and (source not in erased or link.relation in ENDING)
        if is_kept and source != target and not (link.relation == "derives_from" and link.source in heirs):
            w.changes.delete(LinkRow.select(w.tx, "r.chain = ? AND r.id = ?", [link.chain, link.id]))
            w.changes.insert([replace(link, id=new_id(), salt=new_salt(), source=source, target=target, peer=None)])
    for plan in plans:
        linking.rest_on(w, plan.row, [turn.id for turn in plan.turns], waiving=False)
        w.changes.insert(
            [replace(act, id=new_id(), salt=new_salt(), record=plan.row.id, after=None) for act in plan.acts]
        )
        linking.update_standing(w, plan.row, retracted=plan.row.retracted)
        linking.cascade_retraction(w, plan.turns)
        for other in w.rows([heirs.get(id, id) for id in plan.open_against]):
            earlier, later = sorted((other, plan.row), key=lambda row: row.order)
            contradictions.open_between(w, earlier, later, "rules")
        _release_edits(w, plan, erased)
        for copy in plan.copies:
            _share_again(w, plan.row, copy)
    return [plan.row for plan in plans]


def _share_again(w: Writer, fact: RecordRow, old: RecordRow) -> None:
    if w.rows([id := derived_id("shared", fact.id, old.space)]):  # two of its versions were shared there
        return
    data = fact.fields | {"label": "shared", "shared_from": old.fields["shared_from"] | {"id": fact.id}}
    copy = replace(old, id=id, line=id, salt=new_salt(), text=fact.text, data=pack(data), at=fact.at, created_at=w.now)
    w.add([w.draft(copy)])
    linking.rest_on(w, copy, [fact.id], waiving=False)


def _release_edits(w: Writer, plan: Regrounded, erased: Container[str]) -> None:
    """Someone's own wording of the fact is not stale either, since other turns still ground it."""
    edits = [k.source for k in plan.links if k.relation == "supersedes" and k.target in plan.old_ids]
    versions = w.versions([row.line for row in w.rows(edits) if row.line in plan.old_ids])
    for link in w.links_from([row.id for row in versions], ["derives_from"]):
        if link.target in erased:
            linking.disconnect(w, link)


def _sentence_like(fact: RecordRow, turn: RecordRow) -> re.Match[str] | None:
    """The turn's sentence that shares most words with the fact."""
    wanted = set(content_terms(f"{fact.text} {fact.fields.get('value', '')}"))
    whole = re.compile(re.escape(fact.text)).search(turn.text) if fact.fields.get("label") == "stated" else None
    scored = [(len(wanted.intersection(terms(m[0]))), m) for m in _SENTENCE.finditer(turn.text)]
    shared, best = max(scored, key=lambda pair: pair[0], default=(0, None))
    return whole or (best if shared else None)


def _says_all(fact: RecordRow, sentence: str) -> bool:
    return set(terms(f"{sentence} user assistant")).issuperset(content_terms(fact.text))
