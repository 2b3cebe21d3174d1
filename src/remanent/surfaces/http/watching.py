"""A server's watch on its database: it keeps the removal list in step, and notes what other processes have done."""

import logging

from remanent.capabilities.team import tokens
from remanent.core.call import Call
from remanent.core.engine import Engine
from remanent.core.erasure import reapplying
from remanent.errors import RemanentError
from remanent.model import times
from remanent.model.callers import MAINTAINER, Caller
from remanent.model.spaces import ROOT
from remanent.store import removals
from remanent.store.database import Transaction
from remanent.store.rows import TokenRow
from remanent.surfaces.http import logs
from remanent.surfaces.http.metrics import Metrics

SECONDS = 1.0


class Watch:
    def __init__(self, engine: Engine, metrics: Metrics) -> None:
        self._engine, self._metrics = engine, metrics
        self._began = times.now()
        self._stamp: tuple[str | None, ...] = ()
        self._counts: dict[int, int] = {}
        self._reported: set[tuple[str, str, int]] = set()
        self._scrapers: dict[str, TokenRow] = {}
        self._lineage = ""
        self.is_up = True
        self.is_replaced = False

    def scraper(self, secret: str) -> Caller | None:
        """Return the holder of a token that could read the metrics when the database last answered."""
        token = self._scrapers.get(tokens.hash_of(secret))
        return tokens.caller_of(token) if token and token.status_at(times.now()) == "active" else None

    def step(self) -> list[str]:
        try:
            with self._engine.database.read() as tx:
                self.is_up = True
                self._lineage = self._lineage or removals.lineage_of(tx)
                self.is_replaced = removals.lineage_of(tx) != self._lineage and removals.RECOVERED not in tx.meta
                if self.is_replaced:
                    return ["The database no longer holds the store that this server started on. Run `recover`."]
                stamp = tx.meta.get(removals.STAMP), tx.meta["store"], tx.meta.get(removals.RECOVERED)
                if stamp == self._stamp:
                    return []
                counts = dict(tx.rows("SELECT chain, count(*) FROM tombstones GROUP BY chain"))
                lost = self._exchange(tx, counts, is_anew=stamp[1:] != self._stamp[1:])
                self._note(tx)
        except RemanentError:
            self.is_up = False
            raise
        warnings = self._remove_again(lost) if lost else []
        self._stamp, self._counts = stamp, counts
        return warnings

    def _exchange(self, tx: Transaction, counts: dict[int, int], *, is_anew: bool) -> removals.Marks:
        """Copy other processes' removals to our list. Return those on our list that the store has lost."""
        chains = [chain for chain in {*counts, *self._counts} if counts.get(chain) != self._counts.get(chain)]
        changed = "SELECT id, chain FROM tombstones WHERE chain IN ?"
        stored = removals.known_to(tx).marks if is_anew else dict(tx.rows(changed, [chains]))
        listed = self._engine.removals.of_chains(tx, None if is_anew else chains)
        self._engine.removals.keep(tx, {mark: chain for mark, chain in stored.items() if mark not in listed})
        return {mark: chain for mark, chain in listed.items() if mark not in stored}

    def _remove_again(self, lost: removals.Marks) -> list[str]:
        call = Call(self._engine, MAINTAINER, "maintain", all_checkouts=True)
        with call.write(alone=True) as w:
            done = reapplying.reapply(w, lost)
        if done.total():
            logs.event("removals_applied_again", logging.WARNING, **done)
        return call.degraded + (self._engine.database.scrub() if call.erased else [])

    def _note(self, tx: Transaction) -> None:
        wide = TokenRow.select(tx, "r.grants LIKE ?", [f'%"{ROOT}":%'])
        self._scrapers = {token.hash: token for token in wide}
        acts = "SELECT action, author, at FROM acts WHERE record IS NULL AND action IN ? AND at >= ?"
        for act in sorted(set(tx.rows(acts, [["erase", "recover"], self._began])) - self._reported, key=lambda a: a[2]):
            self._reported.add(act)
            self._metrics.removed(*act[:2])
