"""The `Embedder` protocol, and its two implementations that a setting can name: a local model and an endpoint."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from numpy.typing import ArrayLike

from remanent.errors import ModelUnavailable
from remanent.search.embedding import hub, recipe
from remanent.search.embedding.transformer import Array, Transformer

_SHORTEST_CUT, _FEWEST_AT_ONCE = 100, 8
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
    """A local sentence transformer, run with its own pooling and prefixes."""

    def __init__(self, files: hub.Files) -> None:
        self._recipe = recipe.of(files)
        self.name, self.revision = files.name, _revised(files.revision, self._recipe)
        self._transformer = Transformer(files)
        self.latin_only = self._transformer.vocabulary < _MULTILINGUAL_VOCABULARY

    def embed(self, texts: Sequence[str]) -> list[Array]:
        return self._embed(self._recipe.passage, texts)

    def embed_queries(self, texts: Sequence[str]) -> list[Array]:
        return self._embed(self._recipe.query, texts)

    def _embed(self, prefix: str, texts: Sequence[str]) -> list[Array]:
        return list(map(self._recipe.pool, self._transformer.run([prefix + text for text in texts])))


class EndpointEmbedder:
    """An OpenAI-compatible endpoint, given as URL#MODEL. We assume that a model name always gives the same vectors."""

    revision = "endpoint"

    def __init__(self, address: str, key: str | None) -> None:
        self._url, _, self.name = address.partition("#")
        if not self.name:
            raise ModelUnavailable("The embedding endpoint names no model.", "Write it as http://HOST/v1#MODEL.")
        self._key = key
        self._most = 2048
        """The most texts to send at once. It falls to a number that the endpoint has taken."""

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        import httpx2
        import openai

        from remanent import endpoints

        def ask(batch: Sequence[str]) -> list[list[float]]:
            """Halve a batch that is refused, and then a single text."""
            if len(batch) > self._most:
                return ask(batch[: (most := self._most)]) + ask(batch[most:])
            try:
                body = {"model": self.name, "input": list(batch), "encoding_format": "float"}
                answer = client.post("/embeddings", body=body, cast_to=httpx2.Response).json()
            except openai.APIError as error:
                # llama.cpp refuses a long input with status 500.
                is_refused = getattr(error, "status_code", None) in (400, 413, 422) or "too large" in str(error.body)
                if not is_refused or (len(batch) == 1 and len(batch[0]) < _SHORTEST_CUT):
                    raise ConnectionError(f"its endpoint {endpoints.reason(error, self._key)}.") from None
                if len(batch) == 1:
                    return ask([batch[0][: len(batch[0]) // 2]])
                halves = ask(batch[: len(batch) // 2]), ask(batch[len(batch) // 2 :])
                self._most = min(self._most, max(len(halves[1]), _FEWEST_AT_ONCE))
                return halves[0] + halves[1]
            if not isinstance(answer, dict) or not isinstance(answer.get("data"), list):
                raise ConnectionError(f"its endpoint gave no vectors: {endpoints.message_of(answer, self._key)}.")
            return [item["embedding"] for item in sorted(answer["data"], key=lambda item: item.get("index", 0))]

        # A search waits for its one query, so that is tried only once more.
        with endpoints.client(self._url, "/embeddings", self._key, 30) as opened:
            client = opened if len(texts) > 1 else opened.with_options(max_retries=1)
            return ask(texts)


def _revised(revision: str, used: recipe.Recipe) -> str:
    """The same files give other vectors with another recipe."""
    return revision if used == recipe.Recipe() else f"{revision} {used.pooling} {used.passage}".strip()


def is_endpoint(name: str) -> bool:
    return name.startswith(("http://", "https://"))


def find_model(name: str, key: str | None = None) -> Embedder | None:
    """Return the embedder for an endpoint, a folder or a cached Hugging Face model; None if it needs downloading."""
    if is_endpoint(name):
        return EndpointEmbedder(name, key)
    return LocalEmbedder(files) if (files := hub.locate(name)) else None
