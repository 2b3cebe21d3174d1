"""The hooks that log each recall and adjust search scores."""

from collections.abc import Sequence

from remanent.capabilities.feedback import adjustments, recall_log
from remanent.capabilities.feedback.recall_log import LoggedRecall, RecallLogWriter
from remanent.core.capability import Capability
from remanent.core.engine import Engine
from remanent.core.reader import Reader
from remanent.core.recall import Search
from remanent.core.writing.request import WriteRequest
from remanent.core.writing.writer import Writer
from remanent.model import times
from remanent.search.ranking.candidates import Pool
from remanent.store.arrays import Floats
from remanent.store.rows import RecordRow

_LOGGED_CANDIDATES = 100
"""How many of a search's best candidates are logged, in addition to its hits."""


class FeedbackCapability(Capability):
    tables = ("observations", "calibrations")

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.recalls = RecallLogWriter(engine.database, engine.supervisor)

    def complete(self, w: Writer, request: WriteRequest) -> None:
        if (id := request.row.recall_id) and not (self.recalls.find(id) or LoggedRecall.find(w.tx, id)):
            w.call.degraded.append("No recall with that `recall_id` is on record here; it was kept as given.")

    def on_erase(self, w: Writer, rows: Sequence[RecordRow]) -> None:
        recall_log.erase(w.tx, {row.n for row in rows})

    def score_adjustments(self, r: Reader, pool: Pool) -> dict[str, Floats]:
        return adjustments.for_records(r.tx, pool.records, pool.feedback)

    def after_recall(self, r: Reader, search: Search) -> None:
        """Log the hits in the order that the caller got them, followed by the best of the other candidates."""
        scored = search.ranking.scored
        retrievers = {one.record: one.retrievers for one in scored}
        scores = {found.row.n: found.score for found in search.ranking.chosen}
        shown = min(len(scores), len(search.hits))
        scores |= {one.record: one.score for one in scored[:_LOGGED_CANDIDATES] if one.record not in scores}
        candidates = [
            (n, rank, round(score, 3), retrievers.get(n, 0), rank <= shown)
            for rank, (n, score) in enumerate(scores.items(), 1)
        ]
        asker = r.tx.keyed_hash("actor", r.caller.name).hex()
        self.recalls.add(LoggedRecall(search.id, times.now(), asker, len(scored), candidates))
