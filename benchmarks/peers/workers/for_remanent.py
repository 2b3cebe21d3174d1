"""Remanent, through `capture` and `recall`. A write includes its vectors and its consolidation."""

import os

from protocol import Hits, Store, Turn, serve

from remanent import Memory


class Remanent(Store):
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._refs: dict[str, str] = {}

    def write(self, space: str, session: str, turns: list[Turn]) -> None:
        ids = self._memory.capture(turns, space=space, session=session).ids
        self._refs |= {id: turn["ref"] for id, turn in zip(ids, turns, strict=True)}
        self._memory.consolidate(space=space, answerer="rules")
        self._memory.index()

    def ask(self, space: str, mode: str, question: str, limit: int) -> Hits:
        result = self._memory.recall(question, space=space, mode=mode, limit=limit)
        if result.degraded:
            raise RuntimeError(f"Recall was degraded: {result.degraded}")
        # A statement counts for one turn, the first that it quotes.
        return [(hit.ref or self._refs.get(next(iter(hit.sources), "")), hit.text) for hit in result.hits]


if __name__ == "__main__":
    with Memory(weights=os.environ.get("PEERS_WEIGHTS"), require_model=True, background=False) as opened:
        serve(Remanent(opened))
