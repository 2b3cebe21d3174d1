"""The seam for embedding models, and the ONNX model that runs by default."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from remanent.model.errors import ModelUnavailable
from remanent.settings import DEFAULT_MODEL

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

_DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_TOKENIZER = "tokenizer.json"
_GRAPHS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_MAX_TOKENS = 256
_MULTILINGUAL_VOCABULARY = 60_000
"""English models know some 30,000 to 50,000 word pieces, and multilingual ones over 100,000."""


@runtime_checkable
class Embedder(Protocol):
    """Anything that turns texts into vectors. It may be called from several threads at once."""

    @property
    def name(self) -> str: ...

    @property
    def revision(self) -> str:
        """Must change whenever the vectors would. Vectors of different names or revisions are never compared."""

    def embed(self, texts: Sequence[str]) -> "ArrayLike":
        """One row for each text."""


class OnnxEmbedder:
    """A sentence transformer exported to ONNX, with mean pooling."""

    def __init__(self, name: str, revision: str, graph: Path, tokenizer: Path) -> None:
        # Official builds of ONNX Runtime report usage to their maker unless this is set before they load.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        onnxruntime.disable_telemetry_events()
        self.name = name
        self.revision = revision
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(str(graph), options, providers=["CPUExecutionProvider"])
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        self._tokenizer = Tokenizer.from_file(tokenizer).compile()
        self.latin_only = self._tokenizer.get_vocab_size() < _MULTILINGUAL_VOCABULARY
        self._truncation = Truncation(_MAX_TOKENS)

    def embed(self, texts: Sequence[str]) -> "list[NDArray[np.float32]]":
        # One text to a run: a quantised model scales by the whole batch, so a vector would depend on its company.
        if len(texts) < 4:
            return [self._embed(text) for text in texts]
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
            return list(pool.map(self._embed, texts))

    def _embed(self, text: str) -> "NDArray[np.float32]":
        import numpy as np

        ids = np.array([self._tokenizer.encode(text, padding=None, truncation=self._truncation).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states: NDArray[np.float32] = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        return states.mean(axis=0) if states.ndim == 2 else states


def find_model(name: str) -> OnnxEmbedder | None:
    """Load a model from a folder or from the hub's local cache. None when it would have to be downloaded."""
    folder = Path(name).expanduser()
    if folder.is_dir() or name.startswith(("/", ".", "~")) or folder.is_absolute():
        graph = next((folder / file for file in _GRAPHS if (folder / file).is_file()), None)
        if graph is None or not (folder / _TOKENIZER).is_file():
            raise ModelUnavailable(f"{folder} holds no embedding model.", f"It needs {_TOKENIZER} and model.onnx.")
        revision = hashlib.sha256(graph.read_bytes() + (folder / _TOKENIZER).read_bytes()).hexdigest()[:40]
        return OnnxEmbedder(folder.resolve().name, revision, graph, folder / _TOKENIZER)

    from huggingface_hub import try_to_load_from_cache

    tokenizer, *graphs = (
        try_to_load_from_cache(name, file, revision=_revision(name)) for file in (_TOKENIZER, *_GRAPHS)
    )
    cached = next((path for path in graphs if isinstance(path, str)), None)
    if cached is None or not isinstance(tokenizer, str):
        return None
    return OnnxEmbedder(name, Path(tokenizer).parent.name, Path(cached), Path(tokenizer))


def download_model(name: str) -> None:
    """Fetch a model into the hub's local cache, with progress on standard error."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.errors import RemoteEntryNotFoundError

    # A download retries for half a minute. This fails at once when there is no network.
    get_hf_file_metadata(hf_hub_url(name, _TOKENIZER, revision=_revision(name)))
    hf_hub_download(name, _TOKENIZER, revision=_revision(name))
    for file in _GRAPHS:
        try:
            hf_hub_download(name, file, revision=_revision(name))
        except RemoteEntryNotFoundError:
            continue
        return
    raise ModelUnavailable(f"{name} has no ONNX file.", f"Name a model that has {_GRAPHS[1]}.")


def _revision(name: str) -> str | None:
    return _DEFAULT_REVISION if name == DEFAULT_MODEL else None
