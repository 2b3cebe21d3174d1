"""Dead letters: messages to or from other systems that could not be delivered or applied."""

from remanent.core.operation import Operations, operation
from remanent.core.reader import Reader
from remanent.core.results.upkeep import DeadLetter, DeadLetterList
from remanent.errors import NotFound
from remanent.model import times
from remanent.model.arguments import Names
from remanent.model.text import quoted
from remanent.store.outbox import LetterRow


class DeadLetters(Operations, family="deliveries"):
    @operation("admin", example={})
    def dead_letters(self) -> DeadLetterList:
        """List the webhook deliveries that have failed, and the events from peers that could not be applied."""
        with self._call.read() as r:
            return _as_result(_letters(r))

    @operation("admin", example={})
    def dead_letter_retry(self, ids: Names = (), *, discard: bool = False) -> DeadLetterList:
        """Try failed deliveries and peers' waiting events again, and list those that still fail.

        Policy treats a retried event as your own change, so use this to admit one that policy held back.

        Args:
            ids: Only these; by default all.
            discard: Drop them instead.
        """
        call = self._call
        with call.write() as w:
            chosen = [letter for letter in _letters(w) if not ids or letter.id in ids]
            for id in set(ids) - {letter.id for letter in chosen}:
                raise NotFound(f"There is no dead letter {quoted(id)}.", "`dead_letters` lists them.")
            for letter in chosen if discard else ():
                letter.drop(w.tx)
            w.add_chain_acts(
                "discard", ", ".join(letter.id for letter in chosen), list({k.chain for k in chosen if discard})
            )
        for capability in () if discard else call.engine.capabilities:
            capability.retry(call, chosen)
        with call.read() as r:
            return _as_result(_letters(r))


def _letters(r: Reader) -> list[LetterRow]:
    chains = r.own_chains()
    return [k for k in LetterRow.select(r.tx, "attempts > 0 ORDER BY at, id") if chains is None or k.chain in chains]


def _as_result(found: list[LetterRow]) -> DeadLetterList:
    return DeadLetterList(
        letters=[
            DeadLetter(
                id=k.id,
                kind=k.kind,
                name=k.name,
                reason=k.reason,
                attempts=k.attempts,
                at=times.moment(k.at),
                retry_at=times.moment(k.due),
            )
            for k in found
        ]
    )
