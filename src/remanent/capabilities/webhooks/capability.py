"""The hooks that deliver webhook letters on a timer, during `maintain`, and on a retry."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from remanent.background.supervisor import Job
from remanent.capabilities.webhooks import delivery
from remanent.core.call import Call
from remanent.core.capability import Capability
from remanent.core.results.upkeep import MaintainResult
from remanent.model.results import Result
from remanent.store.outbox import LetterRow

_DELIVERY_SECONDS = 2.0


class WebhooksCapability(Capability):
    tables = ("webhooks", "webhook_pauses", "letters", "places")

    def jobs(self, run: Callable[[str], Result], seconds: float) -> list[Job]:
        return [
            Job("webhooks", lambda: delivery.deliver(self.engine)[1], min(seconds, _DELIVERY_SECONDS), awaited=False)
        ]

    def maintain(self, call: Call, result: MaintainResult) -> None:
        result.delivered, failures = delivery.deliver(self.engine)
        result.undelivered = len(failures)
        call.degraded += failures

    def retry(self, call: Call, letters: Sequence[LetterRow]) -> None:
        with call.write() as w:
            for letter in LetterRow.select(w.tx, "kind = 'webhook' AND id IN ?", [[k.id for k in letters]]):
                replace(letter, due=0).save(w.tx)
                delivery.resume(w.tx, letter.name)
        delivery.deliver(self.engine)
