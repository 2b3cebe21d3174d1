"""The `Embedder` protocol, and its two implementations that a setting can name: a local model and an endpoint."""

import json
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from numpy.typing import ArrayLike

from remanent.errors import ModelUnavailable
from remanent.search.embedding import hub
from remanent.search.embedding.transformer import Array, Transformer

_MULTILINGUAL_VOCABULARY = 60_000
"""The vocabulary size from which a model counts as multilingual.

English models have some 30,000 to 50,000 word pieces, and multilingual ones over 100,000.
"""


@runtime_checkable
class Embedder(Protocol):
    """Anything that turns texts into vectors. It may be called from several threads at once."""

    @property
    def name(self) -> str: ...

    @property
    def revision(self) -> str:
        """Must change whenever the vectors would. Vectors of different names or revisions are never compared."""

    def embed(self, texts: Sequence[str]) -> ArrayLike:
        """Return one vector for each text, as the rows of a matrix."""


class LocalEmbedder:
    """A local sentence transformer. It uses mean pooling, unless its files specify the first (CLS) token."""

    def __init__(self, files: hub.Files) -> None:
        self.name, self.revision = files.name, files.revision
        self._transformer = Transformer(files)
        self.latin_only = self._transformer.vocabulary < _MULTILINGUAL_VOCABULARY
        pooling = files.folder / hub.POOLING
        self._pools_by_first_token = pooling.is_file() and json.loads(pooling.read_bytes()).get(
            "pooling_mode_cls_token"
        )

    def embed(self, texts: Sequence[str]) -> list[Array]:
        return [
            states if states.ndim == 1 else states[0] if self._pools_by_first_token else states.mean(axis=0)
            for states in self._transformer.run(texts)
        ]


class EndpointEmbedder:
    """An OpenAI-compatible endpoint, given as URL#MODEL. We assume that a model name always gives the same vectors."""

    revision = "endpoint"

    def __init__(self, address: str, key: str | None) -> None:
        url, _, self.name = address.partition("#")
        if not self.name:
            raise ModelUnavailable("The embedding endpoint names no model.", "Write it as http://HOST/v1#MODEL.")
        self._url = url.rstrip("/").removesuffix("/embeddings") + "/embeddings"
        self._headers = {"authorization": f"Bearer {key}"} if key else {}

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        import httpx2

        body = {"model": self.name, "input": list(texts), "encoding_format": "float"}
        try:
            response = httpx2.post(self._url, json=body, headers=self._headers, timeout=httpx2.Timeout(30, connect=3))
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:  # its message might contain the key
            raise ConnectionError(f"its endpoint cannot be reached ({type(error).__name__}).") from None
        if not response.is_success:
            raise ConnectionError(f"its endpoint answered with status {response.status_code}.")
        return [item["embedding"] for item in sorted(response.json()["data"], key=lambda item: item.get("index", 0))]


def is_endpoint(name: str) -> bool:
    return name.startswith(("http://", "https://"))


def find_model(name: str, key: str | None = None) -> Embedder | None:
    """Return the embedder for an endpoint, a folder or a cached Hugging Face model; None if it needs downloading."""
    if is_endpoint(name):
        return EndpointEmbedder(name, key)
    return LocalEmbedder(files) if (files := hub.locate(name)) else None
