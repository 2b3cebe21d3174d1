"""Rating recalled records, showing what a recall considered, and calibrating authors' confidence."""

from collections import defaultdict
from statistics import fmean
from typing import Literal

from remanent.capabilities.feedback import adjustments
from remanent.capabilities.feedback.capability import FeedbackCapability
from remanent.capabilities.feedback.recall_log import LoggedRecall
from remanent.capabilities.feedback.results import CalibrationResult, Candidate, ConfidenceBand, RecallLog, Reliability
from remanent.core.operation import Operations, operation
from remanent.core.reader import Reader
from remanent.core.results.writing import WriteResult
from remanent.errors import InvalidArgument, NotFound
from remanent.model import spaces, times
from remanent.model.arguments import EndTime, Line, Name, Spaces, Time
from remanent.model.callers import SPEECH
from remanent.model.kinds import TURN
from remanent.search.ranking.candidates import BY_KEYWORD, BY_VECTOR
from remanent.store import migrations
from remanent.store.conditions import UNEXPIRED
from remanent.store.rows import ActRow, LinkRow, RecordRow

_VOTES = {"helpful": 1, "harmful": -1}
_CLAIMS = ("note", "fact", "observation", "claim", "event", "relation", "finding", "reflection", "hypothesis")
_PRIOR = 5
"""For ranking, each confidence band starts with this many correct claims, so that a few mistakes count for little."""


class Feedback(Operations, family="feedback", capability=FeedbackCapability):
    @operation("write", example={"id": "ID", "verdict": "helpful"})
    def feedback(
        self,
        id: Name,
        verdict: Literal["helpful", "harmful"],
        *,
        recall_id: Name | None = None,
        reason: Line | None = None,
    ) -> WriteResult:
        """Rate a recalled record as useful or misleading. That moves it a little up or down in later searches.

        You have one vote per record per recall, and can change it.

        Args:
            id: The record's id or ref.
            verdict: Whether it helped.
            recall_id: The recall that returned it.
            reason: Why.
        """
        unwritten = self._call.engine.capability(FeedbackCapability).recalls.find(recall_id) if recall_id else None
        with self._call.write() as w:
            row = w.find_to_change(id)
            if recall_id and all(
                row.n != candidate[0] for candidate in _logged_recall(w, recall_id, unwritten).candidates
            ):
                raise InvalidArgument(
                    f"That recall did not consider {row.id}.", "Check both ids, or give no `recall_id`."
                )
            acts = ActRow.select(w.tx, "r.record = ? AND r.action IN ? ORDER BY r.at", [row.id, list(_VOTES)])
            before = [0, *(_VOTES[a.action] for a in acts if (a.author, a.recall_id) == (w.caller.name, recall_id))][-1]
            if changed := before != _VOTES[verdict]:
                w.changes.update(row, feedback=(row.feedback or 0) - before + _VOTES[verdict])
                w.add_act(verdict, reason, [row], recall_id=recall_id)
            return WriteResult(record=w.record(row), changed=changed, redacted=w.redactor.count)

    @operation("read", example={"recall_id": "RECALL_ID"})
    def recall_log(self, recall_id: Name) -> RecallLog:
        """Show what an earlier search considered: each candidate's rank, and if it was shown, cited or rated.

        Args:
            recall_id: From a `recall` in the last week.
        """
        unwritten = self._call.engine.capability(FeedbackCapability).recalls.find(recall_id)
        with self._call.read() as r:
            logged = _logged_recall(r, recall_id, unwritten)
            rows = RecordRow.select(r.tx, "r.n IN ?", [[candidate[0] for candidate in logged.candidates]])
            ids = {row.n: row.id for row in rows if r.sees(row)}
            later = [row.id for row in RecordRow.select(r.tx, "r.recall_id = ?", [recall_id]) if r.sees(row)]
            citing = defaultdict(list)
            for link in LinkRow.select(r.tx, "r.source IN ? AND r.relation IN ?", [later, ["derives_from", "cites"]]):
                citing[link.target].append(link.source)
            acts = ActRow.select(
                r.tx, "r.record IN ? AND r.recall_id = ? ORDER BY r.at", [list(ids.values()), recall_id]
            )
        votes = {act.record: act.action for act in acts}
        names = {BY_KEYWORD: "keyword", BY_VECTOR: "vector"}
        candidates = [
            Candidate.model_validate(
                {
                    "id": ids[n],
                    "rank": rank,
                    "score": score,
                    "retrievers": [name for bit, name in names.items() if retrievers & bit] or ["neighbour"],
                    "shown": shown,
                    "cited_by": sorted(set(citing[ids[n]])),
                    "feedback": votes.get(ids[n]),
                }
            )
            for n, rank, score, retrievers, shown in logged.candidates
            if n in ids
        ]
        return RecallLog(recall_id=recall_id, at=times.moment(logged.at), scored=logged.scored, candidates=candidates)

    @operation("read", example={}, phrasings=("how reliable is each agent?", "are the confidence scores accurate?"))
    def calibrate(
        self, *, space: Spaces | None = None, since: Time | None = None, until: EndTime | None = None
    ) -> CalibrationResult:
        """Compare each author's stated confidence with how often their claims held, to see who is overconfident.

        A claim failed if it was invalidated, forgotten or rejected. It held if it is still live, or was confirmed.

        Args:
            space: Spaces, with their descendants.
            since: Only claims from this time.
            until: Only claims up to this time. Recent ones have had little chance to fail.
        """
        with self._call.read() as r:
            return _calibration(r, space, since, until)

    @operation("admin", example={})
    def calibrate_apply(
        self, *, space: Spaces | None = None, until: EndTime | None = None, off: bool = False
    ) -> CalibrationResult:
        """Switch on ranking by the current calibration: records of authors who were often wrong rank lower.

        Args:
            space: Top-level spaces.
            until: Only claims up to this time.
            off: Switch this ranking off.
        """
        with self._call.write() as w:
            scope = w.caller.scope(space, "admin")
            if any(name != spaces.top(name) or name == spaces.ROOT for name in scope):
                raise InvalidArgument("Calibration is applied to whole top-level spaces.", "Name them.")
            for name in scope:
                w.tx.rows("DELETE FROM calibrations WHERE chain = ?", [chain := w.lock_space(name)])
                w.tx.many(
                    "INSERT INTO calibrations VALUES (?, ?, ?, ?)",
                    [
                        (
                            chain,
                            w.tx.keyed_hash("actor", one.author).hex(),
                            adjustments.band_of(band.least),
                            (band.held * band.claims + _PRIOR) / (band.claims + _PRIOR),
                        )
                        for one in ([] if off else _calibration(w, [name], None, until).authors)
                        for band in one.bands
                    ],
                )
                w.add_chain_acts("calibrate", "off" if off else "on", [chain])
            migrations.switch_on(w.tx, adjustments.CALIBRATED)
            return _calibration(w, scope, None, until)


def _logged_recall(r: Reader, recall_id: str, unwritten: LoggedRecall | None) -> LoggedRecall:
    """Return a logged recall, if the caller made it or is an admin of the whole store. Otherwise raise `NotFound`.

    `unwritten` is the recall's entry if this process has not stored it yet.
    """
    logged = unwritten or LoggedRecall.find(r.tx, recall_id)
    if not logged or not (
        logged.asker == r.tx.keyed_hash("actor", r.caller.name).hex() or r.caller.may("admin", spaces.ROOT)
    ):
        raise NotFound(
            "No such recall of yours is on record.",
            "A recall is noted in a second or so, unless the store stays locked, and is kept for a week.",
        )
    return logged


def _calibration(r: Reader, space: Spaces | None, since: Time | None, until: EndTime | None) -> CalibrationResult:
    where = r.where({"space": space, "since": since, "until": until, "kinds": _CLAIMS, "origins": SPEECH})
    outcomes: dict[str, list[tuple[float, bool | None]]] = defaultdict(list)
    for author, confidence, standing, state, lapsed in r.tx.rows(
        f"SELECT r.author, r.confidence, r.standing, r.state, NOT ({UNEXPIRED}) FROM {r.tx.records} r"
        f" WHERE {where.sql} AND r.kind <> '{TURN}' ORDER BY r.author",
        [r.now, r.now, *where.params],
    ):
        failed = standing in ("invalidated", "retracted") or state == "rejected"
        held = state == "confirmed" or (standing == "live" and state is None and not lapsed)
        outcomes[author].append((confidence, not failed if failed or held else None))
    chains = [r.tx.chain(name) for name in where.scope]
    applied = r.tx.value(
        "SELECT 1 FROM calibrations WHERE chain IN ? OR ? LIMIT 1", [chains, spaces.ROOT in where.scope]
    )
    return CalibrationResult(
        authors=[_reliability(author, claims) for author, claims in outcomes.items()], applied=bool(applied)
    )


def _reliability(author: str, claims: list[tuple[float, bool | None]]) -> Reliability:
    decided = [(confidence, held) for confidence, held in claims if held is not None]
    bands = defaultdict(list)
    for claim in decided:
        bands[adjustments.band_of(claim[0])].append(claim)
    return Reliability(
        author=author,
        claims=len(decided),
        undecided=len(claims) - len(decided),
        brier=round(fmean((confidence - held) ** 2 for confidence, held in decided), 4) if decided else None,
        bands=[
            ConfidenceBand(
                least=band / adjustments.BANDS,
                most=(band + 1) / adjustments.BANDS,
                claims=len(found),
                stated=round(fmean(confidence for confidence, _ in found), 4),
                held=round(fmean(held for _, held in found), 4),
            )
            for band, found in sorted(bands.items())
        ],
    )
