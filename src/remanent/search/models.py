"""Loading the embedding model once, so that neither a slow download nor a failure holds up anything else."""

import hashlib
import logging
import re
import threading
import time
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from remanent.model.errors import ModelUnavailable
from remanent.search.embedder import Embedder, download_model, find_model

log = logging.getLogger("remanent")

_RETRY_SECONDS = 60.0
_LETTER = re.compile(r"[^\W\d_]")
_LATIN = re.compile("[A-Za-z\u00c0-\u024f\u1e00-\u1eff]")
_UNRELATED = (
    "The ferry leaves at dawn.",
    "Whisk two eggs into the flour.",
    "Compile errors are listed by file.",
    "Her landlord raised the rent again.",
    "Who won the chess tournament?",
)


class Model:
    """An embedder whose output has been checked, with an identity and a sense of what unrelated texts score."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self.name, self.revision = embedder.name, embedder.revision
        self.label = f"{self.name}@{self.revision[:12]}"
        self.width = 0
        probes = self.embed(_UNRELATED)
        self.width = probes.shape[1]
        self.baseline = float(np.clip((probes @ probes.T)[np.triu_indices(len(probes), 1)].mean(), 0, 0.95))
        identity = f"{self.name}\0{self.revision}\0{self.width}"
        self.id = int.from_bytes(hashlib.sha256(identity.encode()).digest()[:6])

    def reads(self, text: str) -> bool:
        """An English model gives all texts in another script much the same vector, so its cosines would mislead."""
        if text.isascii() or not getattr(self._embedder, "latin_only", False):
            return True
        return len(_LATIN.findall(text)) * 2 >= max(len(_LETTER.findall(text)), 1)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Unit vectors."""
        try:
            vectors = np.asarray(self._embedder.embed(texts), np.float32)
        except Exception as error:  # an embedder is other people's code, and may raise anything
            raise ModelUnavailable(f"The embedding model {self.name} failed: {error}") from error
        shaped = vectors.ndim == 2 and len(vectors) == len(texts) and self.width in (0, vectors.shape[1])
        if not shaped or not vectors.size or not np.isfinite(vectors).all():
            raise ModelUnavailable(f"The embedding model {self.name} did not give one finite vector for each text.")
        unit: NDArray[np.float32] = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return unit


class ModelLoader:
    def __init__(self, source: str | Embedder, *, offline: bool) -> None:
        self._source = source
        self._offline = offline
        self._lock = threading.Lock()
        self._download: threading.Thread | None = None
        self._failure: tuple[float, ModelUnavailable] | None = None
        self.loaded: Model | None = None
        self.name = source if isinstance(source, str) else source.name

    def get(self, patience: float | None) -> Model:
        """The model. One that is not on disk is downloaded, and `patience` seconds are spent waiting for that:
        None waits to the end, and 0 does not even start it."""
        if self.loaded:
            return self.loaded
        with self._lock:
            if not (self._download and self._download.is_alive()):
                if model := self._load():
                    return model
                if self._offline or patience == 0:
                    raise ModelUnavailable(
                        f"The embedding model {self.name} has not been downloaded.",
                        "Allow downloads, or name a model folder." if self._offline else "`remanent index` fetches it.",
                    )
                self._download = threading.Thread(target=self._fetch, name="remanent-download", daemon=True)
                self._download.start()
            download = self._download
        download.join(patience)
        with self._lock:
            if not download.is_alive() and (model := self._load()):
                return model
        raise ModelUnavailable(f"The embedding model {self.name} is still downloading.")

    def _load(self) -> Model | None:
        if self.loaded:
            return self.loaded
        if self._failure and time.monotonic() < self._failure[0]:
            raise ModelUnavailable(self._failure[1].message, self._failure[1].hint)
        try:
            embedder = find_model(self._source) if isinstance(self._source, str) else self._source
            self.loaded = Model(embedder) if embedder else None
        except Exception as error:  # ONNX Runtime and tokenizers raise plain Exception for a bad file
            raise self._fail(
                "load", error, "Check the model's name, or remove its files to fetch them again."
            ) from error
        return self.loaded

    def _fetch(self) -> None:
        log.info("Downloading the embedding model %s, once.", self.name)
        try:
            download_model(self.name)
        except Exception as error:  # noqa: BLE001 - kept for `get`, which raises it in the caller's thread
            self._fail("download", error, "Check the network, or name a model folder in REMANENT_MODEL.")

    def _fail(self, step: str, error: Exception, hint: str) -> ModelUnavailable:
        if not isinstance(error, ModelUnavailable):
            cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
            error = ModelUnavailable(f"Cannot {step} the embedding model {self.name}: {cause}.", hint)
        self._failure = time.monotonic() + _RETRY_SECONDS, error
        return error
