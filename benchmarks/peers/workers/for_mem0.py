"""mem0, through `add` without inference and `search`, on its default store: Qdrant within the process."""

from pathlib import Path

from mem0 import Memory
from protocol import Hits, Store, Turn, serve, spoken


class Mem0(Store):
    def __init__(self) -> None:
        vectors = {"path": str(Path.home() / "qdrant"), "embedding_model_dims": 384}
        self._memory = Memory.from_config(
            {
                "embedder": {"provider": "fastembed", "config": {"model": "sentence-transformers/all-MiniLM-L6-v2"}},
                "vector_store": {"provider": "qdrant", "config": vectors},
                # mem0 makes a client even if it is never to call one.
                "llm": {"provider": "openai", "config": {"api_key": "none", "openai_base_url": "http://127.0.0.1:0"}},
            }
        )
        self._refs: dict[str, str] = {}

    def write(self, space: str, session: str, turns: list[Turn]) -> None:
        messages = [{"role": turn["role"], "name": turn.get("name"), "content": spoken(turn)} for turn in turns]
        added = self._memory.add(messages, user_id=space, metadata={"said_at": turns[0]["at"]}, infer=False)
        self._refs |= {memory["id"]: turn["ref"] for memory, turn in zip(added["results"], turns, strict=True)}

    def select(self, space: str, mode: str) -> None:
        # mem0 carries on without BM25 if that fails to load, which would put the wrong label on its figures.
        has_keywords = self._memory.vector_store.keyword_search("probe", filters={"user_id": space}) is not None
        if has_keywords != (mode == "vectors and BM25"):
            raise RuntimeError(f"BM25 is {'on' if has_keywords else 'off'} in the mode {mode!r}.")

    def ask(self, space: str, mode: str, question: str, limit: int) -> Hits:
        found = self._memory.search(question, top_k=limit, filters={"user_id": space}, threshold=0.0)
        return [(self._refs[memory["id"]], memory["memory"]) for memory in found["results"]]


if __name__ == "__main__":
    serve(Mem0())
