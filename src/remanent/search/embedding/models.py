"""The embedding model and the reranker, as searches use them."""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from remanent.background import forking
from remanent.errors import ModelUnavailable
from remanent.patterns import regex
from remanent.search.embedding import hub
from remanent.search.embedding.embedder import Embedder, find_model, is_endpoint
from remanent.search.embedding.loader import Loader
from remanent.search.embedding.transformer import Transformer

_LETTER = regex(r"[^\W\d_]")
_LATIN = regex("[A-Za-z\u00c0-\u024f\u1e00-\u1eff]")
_UNRELATED_TEXTS = (
    "The ferry leaves at dawn.",
    "Whisk two eggs into the flour.",
    "Compile errors are listed by file.",
    "Her landlord raised the rent again.",
    "Who won the chess tournament?",
)


class Model:
    """Wraps an embedder: validates its output, gives it an id, and measures the cosine of unrelated texts."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self.name, self.revision = embedder.name, embedder.revision
        self.label = f"{self.name}@{self.revision[:12]}"
        self.width = 0
        probes = self.embed(_UNRELATED_TEXTS)
        self.width = probes.shape[1]
        self.baseline = float(np.clip((probes @ probes.T)[np.triu_indices(len(probes), 1)].mean(), 0, 0.95))
        # The centre is the component that all of the model's vectors share. The mean of so few probes overstates it,
        # so the mean is scaled down to match the average cosine between the probes.
        mean = probes.mean(axis=0)
        self.centre: NDArray[np.float32] = mean * min(self.baseline / max(float(mean @ mean), 1e-9), 1)
        identity = f"{self.name}\0{self.revision}\0{self.width}"
        self.id = int.from_bytes(hashlib.sha256(identity.encode()).digest()[:6])

    def reads(self, text: str) -> bool:
        """Return whether the model can embed this text usefully.

        An English model gives all texts in another script much the same vector, so its cosines would mislead.
        """
        if text.isascii() or not getattr(self._embedder, "latin_only", False):
            return True
        return len(_LATIN.findall(text)) * 2 >= max(len(_LETTER.findall(text)), 1)

    def embed(self, texts: Sequence[str], *, as_queries: bool = False) -> NDArray[np.float32]:
        """Return a unit vector for each text. Some models embed a query otherwise than what it should find."""
        embed = getattr(self._embedder, "embed_queries", None) if as_queries else None
        try:
            with forking.delayed():
                vectors = np.asarray((embed or self._embedder.embed)(texts), np.float32)
        except Exception as error:  # an embedder is third-party code, and may raise anything
            raise ModelUnavailable(f"The embedding model {self.name} failed: {error}") from error
        shaped = vectors.ndim == 2 and len(vectors) == len(texts) and self.width in (0, vectors.shape[1])
        if not shaped or not vectors.size or not np.isfinite(vectors).all():
            raise ModelUnavailable(f"The embedding model {self.name} did not give one finite vector for each text.")
        unit: NDArray[np.float32] = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return unit


class Reranker:
    """A cross-encoder, which reads a query and a passage together."""

    def __init__(self, files: hub.Files) -> None:
        self.label = f"{files.name}@{files.revision[:12]}"
        self._transformer = Transformer(files)
        if self._transformer.run([("a", "b")])[0].shape != (1,):
            raise ModelUnavailable(
                f"{files.name} is no cross-encoder.", "Name a model that gives one score for a pair."
            )

    def scores(self, query: str, passages: Sequence[str]) -> list[float]:
        with forking.delayed():
            return [
                float(score[0]) for score in self._transformer.run([(query[:500], passage) for passage in passages])
            ]


def model_loader(source: str | Embedder, key: str | None, *, offline: bool) -> Loader[Model]:
    def load() -> Model | None:
        embedder = find_model(source, key) if isinstance(source, str) else source
        return Model(embedder) if embedder else None

    name = source.name if not isinstance(source, str) else source.partition("#")[2] if is_endpoint(source) else source
    return Loader("embedding model", name, load, "`remanent index` fetches it.", offline=offline)


def reranker_loader(name: str, *, offline: bool) -> Loader[Reranker]:
    def load() -> Reranker | None:
        return Reranker(files) if (files := hub.locate(name)) else None

    return Loader("reranker", name, load, "A recall with `rerank` fetches it.", offline=offline)
