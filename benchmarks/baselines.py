"""The usual rankers, over the same turns and embedding model: BM25, vectors, and reciprocal rank fusion of the two."""

import math
from collections import Counter

import numpy as np

from benchmarks.data import Conversation
from remanent.search.embedding.models import Model
from remanent.search.text.terms import content_terms

NAMES = ("BM25", "Vectors", "Rank fusion")


class Baselines:
    def __init__(self, conversation: Conversation, model: Model) -> None:
        turns = conversation.turns
        texts = [f"{turn['name']}: {turn['text']}" if turn.get("name") else turn["text"] for turn in turns]
        self._refs = [turn["ref"] for turn in turns]
        self._model = model
        self._vectors = model.embed(texts)
        self._counts = [Counter(content_terms(text)) for text in texts]
        lengths = np.array([counts.total() for counts in self._counts])
        self._damping = 1.2 * (0.25 + 0.75 * lengths / lengths.mean())

    def top(self, query: str, limit: int) -> dict[str, list[str | None]]:
        bm25 = np.zeros(len(self._refs))
        for term in set(content_terms(query)):
            counts = np.array([held[term] for held in self._counts])
            holders = np.count_nonzero(counts)
            bm25 += math.log(1 + (len(counts) - holders + 0.5) / (holders + 0.5)) * counts / (counts + self._damping)
        cosines = self._vectors @ self._model.embed([query])[0]
        fused = sum(1 / (61 + np.argsort(np.argsort(-scores))) for scores in (bm25, cosines))
        return {
            name: [self._refs[i] for i in np.argsort(-scores)[:limit]]
            for name, scores in zip(NAMES, (bm25, cosines, fused), strict=True)
        }
