"""The hooks that update sync contradictions, apply peers' staleness notices, and retry or erase waiting events."""

from collections.abc import Sequence

from remanent.capabilities.peers import conflicts, incoming, merge, notices
from remanent.core.call import Call
from remanent.core.capability import Capability
from remanent.core.provenance.staleness import Support
from remanent.core.reader import Reader
from remanent.core.writing.writer import Writer
from remanent.model.callers import SYNC
from remanent.store.history import SOURCE_CHANGED
from remanent.store.outbox import LetterRow
from remanent.store.rows import RecordRow

PEERED = "peers"
"""The key that is set in `meta` once a peer has been enrolled."""


class PeersCapability(Capability):
    tables = ("peers", "letters", "places")

    def on_transition(self, w: Writer, row: RecordRow) -> None:
        if PEERED in w.tx.meta:
            conflicts.reconcile(w, [row])

    def before_commit(self, w: Writer) -> None:
        if PEERED in w.tx.meta:
            conflicts.reconcile(
                w, w.lock_rows([c for c in w.contradictions_of(w.changed_standing()) if c.author == SYNC])
            )

    def on_erase(self, w: Writer, rows: Sequence[RecordRow]) -> None:
        merge.erase_from_letters(w.tx, {row.id for row in rows})

    def add_stale_causes(self, r: Reader, ids: Sequence[str], support: Support) -> None:
        if PEERED in r.tx.meta:
            notices.add_causes(r.tx, ids, support)

    def stale_suspects(self, r: Reader) -> list[str]:
        return r.tx.column(f"SELECT record FROM acts WHERE action = '{SOURCE_CHANGED}'")

    def retry(self, call: Call, letters: Sequence[LetterRow]) -> None:
        incoming.retry(call, [letter for letter in letters if letter.kind == "peer"], as_caller=True)
