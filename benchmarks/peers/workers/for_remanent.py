"""Remanent, through `capture`, `index` and `recall`."""

import os

from protocol import Hits, Store, Turn, serve

from remanent import Memory


class Remanent(Store):
    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def write(self, space: str, session: str, turns: list[Turn]) -> None:
        self._memory.capture(turns, space=space, session=session)
        self._memory.index()

    def ask(self, space: str, mode: str, question: str, limit: int) -> Hits:
        result = self._memory.recall(question, space=space, mode=mode, limit=limit)
        if result.degraded:
            raise RuntimeError(f"Recall was degraded: {result.degraded}")
        return [(hit.ref, hit.text) for hit in result.hits]


if __name__ == "__main__":
    with Memory(weights=os.environ.get("PEERS_WEIGHTS"), require_model=True, background=False) as opened:
        serve(Remanent(opened))
