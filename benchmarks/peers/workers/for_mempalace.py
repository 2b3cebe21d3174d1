"""MemPalace, through its collection's `upsert` and `search_memories`. A wing is a space, and a drawer is a turn."""

import os

from mempalace.palace import get_collection
from mempalace.searcher import search_memories
from protocol import Hits, Store, Turn, serve, spoken

# Naming the language turns on its stop words. The fallback is what it uses when its vector index is damaged.
_MODES = {
    "union": {"candidate_strategy": "union", "lang": "en"},
    "default": {},
    "BM25 fallback": {"vector_disabled": True, "lang": "en"},
}


class MemPalace(Store):
    def __init__(self) -> None:
        self._path = os.environ["MEMPALACE_PALACE_PATH"]
        self._drawers = get_collection(self._path)

    def write(self, space: str, session: str, turns: list[Turn]) -> None:
        # Each turn is its own source, because the union keeps one candidate from each source.
        sources = [f"{space}/{turn['ref']}" for turn in turns]
        self._drawers.upsert(
            ids=sources,
            documents=[spoken(turn) for turn in turns],
            metadatas=[
                {"wing": space, "room": f"session-{session}", "source_file": source, "filed_at": turn["at"]}
                for source, turn in zip(sources, turns, strict=True)
            ],
        )

    def ask(self, space: str, mode: str, question: str, limit: int) -> Hits:
        found = search_memories(question, self._path, wing=space, n_results=limit, **_MODES[mode])
        if "error" in found:
            raise RuntimeError(found["error"])
        return [(hit["source_file"], hit["text"]) for hit in found["results"]]


if __name__ == "__main__":
    serve(MemPalace())
