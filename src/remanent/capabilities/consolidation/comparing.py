"""The one judgement of whether a statement repeats, replaces or finishes an earlier one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from remanent.capabilities.consolidation.lasting import classifiers, vetoes
from remanent.capabilities.consolidation.lasting.classifiers import NEIGHBOURS, RELATIONS, STANCES, Array, Classifiers
from remanent.capabilities.consolidation.lasting.features import WITHDRAWAL, Wording, pair_features
from remanent.core.call import Call
from remanent.core.reader import Reader
from remanent.core.writing.writer import Writer
from remanent.model.callers import RECALLED
from remanent.model.kinds import STATEMENTS
from remanent.model.subjects import plain, subject_of
from remanent.search.index import vectors
from remanent.search.index.lookup import Lookup
from remanent.search.text import duplicates
from remanent.search.text.cues import CHANGE, cues_of
from remanent.store import conditions
from remanent.store.database import Where
from remanent.store.rows import RecordRow

Verdict = Literal["same", "replacement", "contradiction", "update", "closes", "compatible"]
"""An `update` is the later word on a subject, which may or may not replace the earlier."""

HISTORY = "history"
"""The stage that compares the records which were not distilled here, such as notes."""
COMPARED = (*STATEMENTS, "note", "observation", "event", "finding")
LONGEST = 700
"""A longer record is more than one statement, and is not compared."""
REPLACES = 0.8
MAY_REPLACE, MAY_REPLACE_IF_LONG, MAY_REPLACE_IF_REWORDED = 0.2, 0.4, 0.6
SAME, CLOSES = 0.6, 0.6
"""The probability that each verdict needs. A wrong replacement hides a true memory, so it needs the most."""
_CHANGES_A_FIGURE = 0.5
_MOST_TERMS_ON_ONE_SUBJECT = 14
_RELATED = 0.2
_NEAREST_IN_TIME = 50
_MOST_REPLACED = 5000


class Judged(NamedTuple):
    other: RecordRow
    verdict: Verdict


@dataclass
class _Known:
    row: RecordRow
    vector: Array | None
    stance: Array | None = None

    @cached_property
    def wording(self) -> Wording:
        return Wording(self.row.text)


class _Pair(NamedTuple):
    earlier: _Known
    later: _Known
    closeness: float
    nearest: list[float]
    """The closeness of the statements that are closest to the new one of the two."""


def is_compared(row: RecordRow) -> bool:
    """An effort's records and a repository's documents say themselves what they replace."""
    is_short = len(row.text.encode()) <= LONGEST
    return (
        row.kind in COMPARED
        and row.origin in RECALLED
        and is_short
        and not (row.private or row.in_effort or row.is_document)
    )


class Comparer:
    """For one space. `prepare` runs the model and searches, so it comes before the write transaction."""

    def __init__(self, call: Call, models: Classifiers, space: str) -> None:
        self._call, self._models, self._space = call, models, space
        self._vectors: dict[str, Array] = {}
        self._known: dict[str, _Known] = {}

    def prepare(self, texts: Sequence[str], embedded: Mapping[str, Array], *, may_write: bool = True) -> None:
        """Find the stored statements that are closest to these texts. `embedded` has any vectors that are at hand."""
        texts, model = list(dict.fromkeys(texts)), self._models.model
        if model and texts:
            missing = [text for text in texts if text not in embedded and text not in self._vectors]
            self._vectors |= {text: embedded[text] for text in texts if text in embedded}
            self._vectors.update(zip(missing, model.embed(missing) if missing else (), strict=True))
            if may_write:
                with self._call.read() as r:
                    where = self._where(r)
                self._call.engine.indexer.drain(model, where)
        with self._call.read() as r:
            where = self._where(r)
            rows = r.select(where, limit=len(texts) * NEIGHBOURS + 1)
            if len(rows) > len(texts) * NEIGHBOURS:  # too many to take them all
                numbers = {n for text in texts for n in self._nearest(r, where, text)}
                rows = RecordRow.select(r.tx, "r.n IN ?", [list(numbers)])
            rows = [row for row in rows if row.id not in self._known and is_compared(row)]
            stored = vectors.first_of(r.tx, model, [row.n for row in rows]) if model else {}
        self._known |= {row.id: _Known(row, stored.get(row.n)) for row in rows if row.n in stored or not model}

    def add(self, w: Writer, row: RecordRow) -> None:
        """Compare later statements with this new one too, and give the index its vector."""
        vector = self._vectors.get(row.text)
        if is_compared(row) and (vector is not None or not self._models.model):
            self._known[row.id] = _Known(row, vector)
            if self._models.model and vector is not None:
                vectors.store_first(w.tx, self._models.model, row.n, vector)

    def judge(self, r: Reader, row: RecordRow) -> list[Judged]:
        """Return how a statement stands to others: those on its subject, nearest in time first, and then the closest.

        They include forgotten ones, so that a repeat of one is not stored.
        """
        found = [Judged(other, by_fields(*_in_order(other, row))) for other in _on_the_same_subject(r, row)]
        skipped = {row.id, *(judged.other.id for judged in found)}
        others = [known for known in self._comparable(row) if known.row.id not in skipped]
        verdicts = self._by_wording(_Known(row, self._vectors.get(row.text)), others)
        current = {other.id: other for other in r.rows(list(verdicts))}
        for id, verdict in verdicts.items():
            if (other := current.get(id)) and other.standing_at(r.now) in ("live", "retracted"):
                found.append(Judged(other, verdict))
            else:
                del self._known[id]
        return found

    def gives_a_new_figure(self, row: RecordRow) -> bool:
        """Return whether a sentence probably changes a number in an earlier statement."""
        new = _Known(row, self._vectors.get(row.text))
        return self._can_read(new) and any(
            pair.later is new
            and pair.earlier.wording.numbers
            and new.wording.numbers - pair.earlier.wording.numbers
            and self._chances(pair)["replaces"] >= _CHANGES_A_FIGURE
            and self._verdict(pair) in ("replacement", "update")
            for pair in self._closest(new, self._comparable(row))
        )

    def judge_two(self, earlier: RecordRow, later: RecordRow) -> Verdict | None:
        """For two records whose texts were given to `prepare`. Return None where only a language model could say."""
        if _share_subject(earlier, later):
            return by_fields(earlier, later)
        old, new = (_Known(row, self._vectors.get(row.text)) for row in (earlier, later))
        verdict = self._by_wording(new, [old]).get(earlier.id)
        if verdict == "replacement" or (verdict == "update" and old.wording.reverses(new.wording)):
            return "replacement" if _announces_change(later) else "contradiction"
        return verdict if verdict == "same" else None

    def are_related(self, old: RecordRow, new: RecordRow) -> bool:
        """Return whether two statements are close enough to take a model's word that one stands for the other."""
        ours, theirs = Wording(old.text), Wording(new.text)
        a, b = (
            known.vector if (known := self._known.get(row.id)) else self._vectors.get(row.text) for row in (old, new)
        )
        return a is None or b is None or max(float(a @ b), ours.overlap(theirs, classifiers.rarity)) >= _RELATED

    def _comparable(self, row: RecordRow) -> list[_Known]:
        return [known for known in self._known.values() if _may_compare(known.row, row)]

    def _can_read(self, new: _Known) -> bool:
        return not self._models.model or (new.vector is not None and self._models.model.reads(new.row.text))

    def _by_wording(self, new: _Known, others: list[_Known]) -> dict[str, Verdict]:
        """Return the verdicts other than `compatible`, by the other record's id, closest first."""
        if not self._can_read(new):
            return {other.row.id: "same" for other in others if _same_words(other.row, new.row)}
        return {
            (pair.earlier if pair.later is new else pair.later).row.id: verdict
            for pair in self._closest(new, others)
            if (verdict := self._verdict(pair)) != "compatible"
        }

    def _closest(self, new: _Known, others: list[_Known]) -> Iterator[_Pair]:
        if new.vector is not None and others:
            closeness = (np.array([other.vector for other in others]) @ new.vector).tolist()
        else:
            closeness = [new.wording.overlap(other.wording, classifiers.rarity) for other in others]
        nearest = classifiers.padded(closeness)
        closest = sorted(zip(closeness, others, strict=True), key=lambda pair: (-pair[0], -pair[1].row.at))
        for close, other in closest[: NEIGHBOURS - 1]:
            earlier, later = (other, new) if other.row.order < new.row.order else (new, other)
            if close > _RELATED:
                yield _Pair(earlier, later, close, nearest)

    def _stance(self, known: _Known) -> Array:
        if known.stance is None:
            (known.stance,) = self._models.stances(
                [known.row.text], None if known.vector is None else known.vector[None]
            )
        return known.stance

    def _chances(self, pair: _Pair) -> dict[str, float]:
        earlier, later, closeness, nearest = pair
        roles = _role(earlier.row), _role(later.row)
        features = pair_features(earlier.wording, later.wording, closeness, nearest, classifiers.rarity)
        features += classifiers.stance_features(
            self._stance(later), is_open_work=_is_open_work(earlier.row), roles=roles
        )
        return dict(zip(RELATIONS, self._models.relations([features])[0].tolist(), strict=True))

    def _verdict(self, pair: _Pair) -> Verdict:
        earlier, later = pair.earlier, pair.later
        if _same_words(earlier.row, later.row):
            return "same"
        old, new = earlier.wording, later.wording
        if vetoes.are_about_others(old, new):
            return "compatible"
        if any(_is_forgotten_within(*pair) for pair in ((earlier, later), (later, earlier))):
            return "same"
        is_rule = earlier.row.kind == "constraint"
        if is_rule and WITHDRAWAL.search(new.text) and vetoes.share_a_subject(old, new):
            return "update"
        if is_rule and vetoes.both_forbid(old, new) and not new.announces_change:
            return "same" if vetoes.forbid_the_same(old, new) else "compatible"
        if vetoes.goes_back(old, new):
            return "replacement"
        stance, chance, is_open = self._stance(later), self._chances(pair), _is_open_work(earlier.row)
        disagree = old.disagrees(new) or vetoes.gives_up(old, new) or vetoes.may_be_opposites(old, new)
        reports_it = is_open and vetoes.reports_done(old, new, stance[STANCES.index("closes")])
        if reports_it or (is_open and chance["closes"] >= CLOSES):
            return "compatible" if vetoes.leaves_open(old, new) else "closes"
        # A statement that only leaves out a plain word has no new value to put in the old one's place.
        lost = old.terms - new.terms
        only_shortens = new.terms < old.terms and len(lost) == 1 and lost.isdisjoint(old.names | old.numbers)
        if chance["same"] + chance["replaces"] * (only_shortens and not new.announces_change) >= SAME and not disagree:
            return "same"
        # A new value alone may be a second one, so a replacement must announce itself or reverse the earlier words.
        says_so = stance[STANCES.index("replaces")] >= 0.5
        if chance["replaces"] >= REPLACES and (says_so or new.announces_change or old.reverses(new)) and not new.adds:
            return "replacement" if vetoes.restates(old, new) and not vetoes.tells_of_no_change(new) else "update"
        if vetoes.gives_up(old, new) or vetoes.corrects_one_word(old, new):
            return "update"
        if later.row.fields.get("method", "rules") != "rules":  # a model has said itself what it replaces
            is_likely = chance["replaces"] >= MAY_REPLACE_IF_REWORDED and (vetoes.share_a_subject(old, new) or says_so)
            return "update" if is_likely else "compatible"
        is_long = max(len(old.terms), len(new.terms)) > _MOST_TERMS_ON_ONE_SUBJECT
        may_replace = chance["replaces"] + chance["same"] * disagree >= (
            MAY_REPLACE_IF_LONG if is_long else MAY_REPLACE
        )
        if earlier.row.kind in ("constraint", "lesson") and not new.announces_change:  # these mostly stand side by side
            may_replace = may_replace and (
                (is_rule and vetoes.share_a_subject(old, new)) or chance["replaces"] >= REPLACES
            )
        return "update" if may_replace or (old.differs_in_value(new) and not new.adds) else "compatible"

    def _where(self, r: Reader) -> Where:
        where = conditions.in_spaces(r.tx, [self._space]).without_turns().also("r.space = ?", self._space)
        return where.also("r.kind IN ? AND r.private = 0 AND r.standing IN ('live', 'retracted')", list(COMPARED)).also(
            f"NOT {conditions.IS_DOCUMENT}"
        )

    def _nearest(self, r: Reader, where: Where, text: str) -> list[int]:
        if model := self._models.model:
            search = r.tx.vector_search(model.id, self._vectors[text], model.centre, where)
            return [n for n, _ in search.nearest(NEIGHBOURS + 1)]
        return Lookup(r.tx, sorted(Wording(text).terms)[:48], where).records(2 * NEIGHBOURS)


def by_fields(earlier: RecordRow, later: RecordRow) -> Verdict:
    """Judge two statements that a model or a caller gave the same entity and property."""
    old, new = (plain(row.fields.get("value")) for row in (earlier, later))
    if old == new:
        conflict = _denies(earlier) != _denies(later)
    else:
        conflict = later.fields.get("exclusive", True) and not (_denies(earlier) or _denies(later))
    if conflict:
        return "replacement" if _announces_change(later) else "contradiction"
    return "same" if old == new else "compatible"


def _on_the_same_subject(r: Reader, row: RecordRow) -> list[RecordRow]:
    """Return the live statements with the same entity and property: earlier and then later, each nearest first."""
    if not (subject := subject_of(row.fields)) or not row.fields.get("value"):
        return []
    known = conditions.live(r.where({"space": [row.space], "origins": RECALLED}), r.now)
    known = replace(known, sql=known.probe).also(
        "r.subject = ? AND r.space = ? AND r.id <> ?", subject, row.space, row.id
    )
    known = known.also("r.kind IN ? AND r.private = 0", list(STATEMENTS))
    replaces_all = row.fields.get("exclusive") and _announces_change(row)
    found = r.select(
        known.also("r.at <= ?", row.at), "r.at DESC, r.n DESC", _MOST_REPLACED if replaces_all else _NEAREST_IN_TIME
    )
    found += r.select(known.also("r.at > ?", row.at), "r.at, r.n", _NEAREST_IN_TIME)
    return [other for other in found if _share_subject(other, row)]


def _share_subject(a: RecordRow, b: RecordRow) -> bool:
    subject = subject_of(a.fields)
    return bool(subject and subject == subject_of(b.fields) and a.fields.get("value") and b.fields.get("value"))


def _may_compare(a: RecordRow, b: RecordRow) -> bool:
    """Two named speakers each speak of their own lives."""
    return a.speaker == b.speaker or not {a.speaker, b.speaker}.isdisjoint((None, "user", "assistant"))


def _is_forgotten_within(one: _Known, other: _Known) -> bool:
    """Return whether `one` was forgotten, and `other` would bring all of its words back."""
    ours, theirs = one.wording, other.wording
    return (
        one.row.retracted == "directly"
        and len(ours.terms) > 1
        and ours.terms <= theirs.terms
        and not ours.disagrees(theirs)
    )


def _same_words(a: RecordRow, b: RecordRow) -> bool:
    return duplicates.normalised(a.text) == duplicates.normalised(b.text)


def _in_order(a: RecordRow, b: RecordRow) -> tuple[RecordRow, RecordRow]:
    return (a, b) if a.order < b.order else (b, a)


def _is_open_work(row: RecordRow) -> bool:
    return (row.kind, row.state) == ("todo", "open")


def _role(row: RecordRow) -> str:
    return "a" if row.speaker == "assistant" else "u"


def _announces_change(row: RecordRow) -> bool:
    return bool(row.fields.get("change") or cues_of(row.text) & CHANGE)


def _denies(row: RecordRow) -> bool:
    """Only a negation before the value counts: "I live in Oslo, not Bergen" does not deny Oslo."""
    return Wording(row.text.casefold().partition(str(row.fields.get("value")).casefold())[0]).is_negated
