"""Storing a statement in its subject's history: as a repeat, as a replacement, or beside what is known."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from remanent.capabilities.consolidation import contradictions, rewording
from remanent.capabilities.consolidation.comparing import Comparer, Judged, Verdict
from remanent.capabilities.consolidation.derived_records import derive
from remanent.capabilities.consolidation.lasting import vetoes
from remanent.capabilities.consolidation.lasting.classifiers import rarity
from remanent.capabilities.consolidation.lasting.features import Wording
from remanent.capabilities.consolidation.lasting.picking import PickedClaim
from remanent.capabilities.consolidation.reasoning.answers import Claim, FactClaim
from remanent.capabilities.consolidation.reasoning.grounding import Grounds
from remanent.capabilities.consolidation.rewording import Earlier
from remanent.core.briefing.lines import is_users_rule
from remanent.core.provenance import aftermath, linking, transitions
from remanent.core.reader import Reader
from remanent.core.writing.writer import Writer
from remanent.model import times
from remanent.model.ids import derived_id
from remanent.model.relations import RELATIONS
from remanent.model.subjects import plain, subject_of
from remanent.store import graph
from remanent.store.rows import LinkRow, RecordRow, pack

_STATED, _INFERRED = 0.8, 0.6
"""The confidence with which a quoted statement starts, and a reworded one."""
_DOUBT_LEFT = 0.6
"""Each repetition leaves this share of the remaining doubt."""
_UNSTORED = 2**62
"""The number of a row that is not stored, which puts it after all others of its time."""
_MOST_UPDATED = 2
"""The most statements that one new statement is linked to as a possible replacement."""


def store(
    w: Writer,
    comparer: Comparer,
    claim: FactClaim,
    grounds: Grounds,
    method: str,
    counts: Counter[str],
    replaced: Sequence[RecordRow] = (),
) -> None:
    """`replaced` has the statements and turns that the claim names in `replaces`."""
    draft = _draft(w, claim, grounds, method)
    if claim.kind == "done":
        for todo in _named(w, draft, replaced):
            counts["closed"] += _close(w, todo, max(grounds.sources, key=lambda source: source.order))
        return
    before = Earlier([], None) if isinstance(claim, PickedClaim) else rewording.earlier(w, claim.text, grounds)
    # A claim that has nothing to do with the words that it quotes is no rewording of them.
    before.picks = [pick for pick in before.picks if comparer.are_related(pick, draft)]
    picks = [] if before.ended else [replace(pick) for pick in before.picks]
    for pick in picks:
        rewording.retire(w, pick)
    row = before.ended or _store(w, comparer, claim, draft, grounds, counts, before.columns(claim.kind))
    for pick in picks:
        if row is None:  # nothing took its place
            w.changes.update(w.reread(pick), expires_at=pick.expires_at)
        else:
            rewording.hand_over(w, pick, row)
            counts["reworded"] += 1
    if row and not row.retracted:
        for old in (old for old in _named(w, draft, replaced) if old.line != row.line):
            counts[_replace(w, comparer, old, row, method)] += 1


def is_wanted(w: Writer, comparer: Comparer, claim: Claim, grounds: Grounds) -> bool:
    """Return False for a pick that was only to be kept as a new figure, and is none."""
    if isinstance(claim, PickedClaim) and claim.only_as_a_new_figure:
        return comparer.gives_a_new_figure(_draft(w, claim, grounds, "rules"))
    return True


def _store(
    w: Writer,
    comparer: Comparer,
    claim: FactClaim,
    draft: RecordRow,
    grounds: Grounds,
    counts: Counter[str],
    inherited: dict[str, Any],
) -> RecordRow | None:
    """Return the statement that now holds the claim: a new one, or the one that it repeats."""
    method = draft.fields["method"]
    edited = _drawn_from_earlier_versions(w, grounds.sources)
    judged = [
        Judged(other, "replacement" if other.id in edited and verdict in ("contradiction", "update") else verdict)
        for other, verdict in comparer.judge(w, draft)
    ]
    if isinstance(claim, PickedClaim) and claim.only_as_a_new_figure:  # too doubtful to hide anything
        judged = [one._replace(verdict="update") if one.verdict == "replacement" else one for one in judged]
    if forgotten := _forgotten_since(w, draft, judged):
        linking.connect(w, grounds.sources[-1], "repeats", forgotten)
        return None
    judged = [one for one in judged if one.other.standing == "live"]
    repeated = _repeated(w, draft, judged)
    # A pick from a later turn is yet to be reworded, so a model's statement does not fold into it.
    stands_alone = inherited.get("pinned") or (repeated and method != "rules" and rewording.is_pick(repeated))
    if repeated and _adds_nothing(draft, repeated) and not stands_alone:
        counts["reinforced"] += _reinforce(w, repeated, draft, grounds, edited.get(repeated.id))
        _link(
            w,
            repeated,
            draft,
            [one for one in judged if one.verdict in ("replacement", "contradiction")],
            method,
            counts,
        )
        return repeated
    columns: dict[str, Any] = {"speaker": draft.speaker, "confidence": _STATED if grounds.stated else _INFERRED}
    # What the user puts in the place of a rule is a rule, however it is worded.
    ended = [one.other for one in judged if one.verdict == "replacement" and one.other.order < draft.order]
    rule = next(filter(is_users_rule, ended), None) if method == "rules" and grounds.from_user else None
    kind = rule.kind if rule and claim.kind in ("fact", "decision") else claim.kind
    columns |= {"state": "accepted"} if kind == "decision" and grounds.from_user else {}
    # A model may keep a pick's very words, and its statement is a new record all the same.
    id = derived_id(claim.kind, claim.text, method, *sorted(s.id for s in grounds.sources)) if inherited else None
    if row := derive(w, kind, claim.text, grounds.sources, draft.fields, id=id, **columns | inherited):
        counts["added"] += 1
        comparer.add(w, row)
        _link(w, row, draft, judged, method, counts)
        if repeated:
            linking.connect(w, row, "repeats", repeated)
    return row


def _named(r: Writer, new: RecordRow, replaced: Sequence[RecordRow]) -> list[RecordRow]:
    """Return the live statements that a claim replaces. A turn, or a reworded pick, stands for its statement."""
    found = []
    for row in map(r.reread, replaced):
        drawn = [one for _, one in aftermath.statements_in(r, [row])] if row.role else [row]
        drawn += r.sources([row.id]) if row.standing_at(r.now) == "expired" else []
        live = [one for one in drawn if not one.role and one.standing_at(r.now) == "live" and one.at <= new.at]
        others = [one for one in live if one.text != new.text]
        found += sorted(others, key=lambda one: -Wording(one.text).overlap(Wording(new.text), rarity))[:1]
    return found


def _replace(w: Writer, comparer: Comparer, old: RecordRow, new: RecordRow, method: str) -> str:
    """Act on a model's word that one statement replaces another. Where they seem unrelated, both stay, linked."""
    if (old.kind, old.state) == ("todo", "open") and new.kind != "todo":
        return "closed" if _close(w, old, new) else "updates"
    if graph.reaches(w.tx, old.id, "supersedes", new.id):
        return "updates"
    is_likely = comparer.are_related(old, new) and not vetoes.are_about_others(Wording(old.text), Wording(new.text))
    return settle(w, old, new, "replacement" if is_likely else "update", method)


def place(w: Writer, comparer: Comparer, row: RecordRow, counts: Counter[str]) -> None:
    """Link a record that was not distilled here, such as a note, to the others on its subject."""
    linked = {
        end
        for link in w.links_of([row.id], list(RELATIONS))
        if link.relation != "related_to"
        for end in (link.source, link.target)
    }
    judged = [one for one in comparer.judge(w, row) if one.other.standing == "live" and one.other.id not in linked]
    _link(w, row, row, judged, "rules", counts)
    if repeated := _repeated(w, row, judged):
        earlier, later = sorted((row, repeated), key=lambda one: one.order)
        counts["repeats"] += linking.connect(w, later, "repeats", earlier)[1]


def note_mention(w: Writer, comparer: Comparer, turn: RecordRow, sentence: str, counts: Counter[str]) -> None:
    """Link a turn to the statement that one of its sentences echoes, or close the open work that it reports done."""
    for other, verdict in comparer.judge(w, replace(turn, text=sentence, data=None, n=_UNSTORED, first_n=None)):
        if other.standing != "live" or other.at > turn.at or turn.id in [s.id for s in w.sources([other.id])]:
            continue
        if verdict == "same":
            _echo(w, turn, other)
        elif verdict == "closes":
            counts["closed"] += _close(w, other, turn)


def settle(w: Writer, earlier: RecordRow, later: RecordRow, verdict: Verdict, method: str) -> str:
    """Act on a conflict or an update, and return the name of what was done."""
    earlier, later = w.reread(earlier), w.reread(later)
    if earlier.standing != "live":
        return "superseded"
    if verdict == "replacement" and (later.is_users or not earlier.is_users):
        linking.connect(w, later, "supersedes", earlier)
        return "superseded"
    linking.connect(w, later, "updates", earlier)
    if verdict != "update" and later.standing == "live":  # so an agent's words never overrule the user's
        contradictions.open_between(w, earlier, later, method)
        return "contradictions"
    return "updates"


def _link(w: Writer, row: RecordRow, said: RecordRow, judged: list[Judged], method: str, counts: Counter[str]) -> None:
    """`said` is the statement as it was just made. If that repeats `row`, its time is not the row's."""
    sides = [[one for one in judged if (one.other.order < said.order) == is_earlier] for is_earlier in (True, False)]
    # Beyond a conflict lies history, and beyond a repeat, what that has been compared with already.
    nearest = [next((one for one in side if one.verdict in ("same", "contradiction")), None) for side in sides]
    chosen = [one for one in judged if one.verdict in ("replacement", "closes")]
    chosen += [one for one in nearest if one and one.verdict == "contradiction"]
    chosen += [one for one in judged if one.verdict == "update"][:_MOST_UPDATED]
    for other, verdict in chosen:
        earlier, later = (other, row) if other.order < said.order else (row, other)
        if verdict == "closes":
            counts["closed"] += _close(w, earlier, later)
        elif other.id != row.id:
            # What someone wrote on purpose is ended only by its own fields, never by a guess at its wording.
            is_guess = earlier.origin != "derived" and not subject_of(earlier.fields)
            counts[settle(w, earlier, later, "update" if is_guess else verdict, method)] += 1


def _repeated(r: Reader, row: RecordRow, judged: list[Judged]) -> RecordRow | None:
    """Return the statement that this one repeats, unless something else was said on the subject in between."""
    conflicts = [one.other for one in judged if one.verdict == "contradiction"]
    for other in (one.other for one in judged if one.verdict == "same"):
        start, end = sorted((other.order, row.order))
        between = [*conflicts, *r.linking_to([other.id], ["updates"])]
        if not any(start < one.order < end and one.standing == "live" for one in between):
            return other
    return None


def _adds_nothing(new: RecordRow, old: RecordRow) -> bool:
    """The user's own word adds to an agent's, even if it is the same."""
    ours, theirs = Wording(new.text), Wording(old.text)
    extra = ours.terms - theirs.terms
    is_echo = old.is_users and not new.is_users
    has_no_news = len(extra) <= (4 if is_echo else 2) and extra.isdisjoint(ours.numbers | (ours.names - theirs.names))
    return has_no_news and (old.is_users or not new.is_users)


def _reinforce(w: Writer, row: RecordRow, said: RecordRow, grounds: Grounds, to_old_words: LinkRow | None) -> bool:
    """Raise a statement's confidence for a repeat. The turn becomes its source if it says all that the statement does.

    Otherwise forgetting the first turn would leave its words standing on a turn that never had them.
    """
    known = {link.target for link in w.links_from([row.id], ["derives_from"])}
    if not (new := [source.id for source in grounds.sources if source.id not in known]):
        return False
    lacking = Wording(row.text).terms - Wording(said.text).terms
    says_all = len(lacking) <= 1 and all(map(str.isalpha, lacking))
    if "grounds" in row.fields and says_all and said.is_users == row.is_users:
        linking.rest_on(w, row, new, waiving=False)
        if to_old_words:  # the edit left this statement as it was, so it is not stale
            linking.disconnect(w, to_old_words)
            return True
    elif not _echo(w, grounds.sources[-1], row):
        return False
    if row.origin == "derived" and (said.is_users or not row.is_users):
        confidence = round(1 - (1 - max(row.confidence_at(w.now), _INFERRED)) * _DOUBT_LEFT, 4)
        w.changes.update(row, confidence=confidence, fades_from=w.now if row.fades else None)
    return True


def _echo(w: Writer, turn: RecordRow, statement: RecordRow) -> bool:
    """Link a turn to a statement that it repeats, so that it is shown with any later correction of that.

    The statement's own turn may be corrected instead, so a direct reply to that is linked to it too.
    """
    for source in w.sources([statement.id]):
        if turn.slot is not None and source.slot == turn.slot - 1:
            linking.connect(w, turn, "repeats", source)
    return linking.connect(w, turn, "repeats", statement)[1]


def _close(w: Writer, todo: RecordRow, report: RecordRow) -> bool:
    todo = w.reread(todo)
    if (todo.kind, todo.state, todo.standing) != ("todo", "open", "live"):
        return False
    transitions.move(w, todo, "done", "A later turn reports it done.", [report])
    linking.connect(w, report, "updates", todo)
    return True


def _forgotten_since(r: Reader, draft: RecordRow, judged: list[Judged]) -> RecordRow | None:
    """Return a statement with the same meaning that someone forgot after these words were said."""
    forgotten = [one.other for one in judged if one.verdict == "same" and one.other.retracted == "directly"]
    times_of = r.retractions(forgotten)
    return next((row for row in forgotten if row.id in times_of and times.micros(times_of[row.id].at) > draft.at), None)


def _draft(w: Writer, claim: FactClaim, grounds: Grounds, method: str) -> RecordRow:
    """Return the claim as a row, to compare others with."""
    has_subject = plain(claim.entity) and plain(claim.property) and claim.value
    subject = {"entity": plain(claim.entity), "property": plain(claim.property), "value": claim.value}
    data: dict[str, Any] = subject | {"exclusive": claim.exclusive} if has_subject else {}
    data |= {"change": True} if claim.change else {}
    data |= {"score": claim.score} if isinstance(claim, PickedClaim) else {}
    data |= {
        "label": "stated" if grounds.stated else "inferred",
        "grounds": "user" if grounds.from_user else "agent",
        "method": method,
        "evidence": grounds.quotes,
    }
    last = max(grounds.sources, key=lambda source: source.order)
    return w.new(
        "fact" if claim.kind == "done" else claim.kind,
        last.space,
        claim.text,
        origin="derived",
        at=last.at,
        data=pack(data),
        speaker=next((s for s in reversed(grounds.sources) if s.origin == "user" and grounds.from_user), last).speaker,
        n=_UNSTORED,
    )


def _drawn_from_earlier_versions(w: Writer, turns: list[RecordRow]) -> dict[str, LinkRow]:
    """Find the records that rest on superseded versions of these turns, and map each one's id to that link."""
    lines = [turn.line for turn in turns if turn.line != turn.id]
    old = [row.id for row in w.versions(lines) if row.standing == "superseded"] if lines else []
    return {link.source: link for link in w.links_to(old, ["derives_from"])} if old else {}
