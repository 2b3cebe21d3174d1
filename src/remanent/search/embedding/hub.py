"""Finding a model's files, in a folder or in the Hugging Face cache, and fetching them."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from remanent.background import forking
from remanent.errors import ModelUnavailable
from remanent.settings import DEFAULT_MODEL

TOKENIZER = "tokenizer.json"
CONFIG = "config.json"
POOLING, MODULES, PROMPTS = "1_Pooling/config.json", "modules.json", "config_sentence_transformers.json"

_DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx", "model.safetensors")


@dataclass(frozen=True)
class Files:
    name: str
    revision: str
    folder: Path
    weights: Path


def locate(name: str) -> Files | None:
    """Return a model's files, from a folder or the Hugging Face cache, or None if it needs downloading."""
    folder = Path(name).expanduser()
    if folder.is_dir() or name.startswith(("/", ".", "~")) or folder.is_absolute():
        if (weights := _weights_in(folder)) is None:
            raise ModelUnavailable(
                f"{folder} holds no embedding model or reranker.",
                f"It needs {TOKENIZER}, and model.onnx or model.safetensors.",
            )
        digest = hashlib.sha256()
        for path in (weights, *weights.parent.glob(f"{weights.name}?data"), folder / TOKENIZER):
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        return Files(folder.resolve().name, digest.hexdigest()[:40], folder, weights)

    if files := at_hand(name):
        return files
    from huggingface_hub import try_to_load_from_cache

    tokenizer = try_to_load_from_cache(name, TOKENIZER, revision=_revision(name))
    if not isinstance(tokenizer, str) or (weights := _weights_in(folder := Path(tokenizer).parent)) is None:
        return None
    return Files(name, folder.name, folder, weights)


def at_hand(name: str) -> Files | None:
    """Find the default model by the cache's documented layout. The hub's library is slow to import."""
    environ = os.environ
    home = environ.get("HF_HOME") or f"{environ.get('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    cache = Path(environ.get("HF_HUB_CACHE") or f"{home}/hub").expanduser()
    folder = cache / f"models--{name.replace('/', '--')}" / "snapshots" / _DEFAULT_REVISION
    weights = _weights_in(folder) if name == DEFAULT_MODEL else None
    return Files(name, _DEFAULT_REVISION, folder, weights) if weights else None


def download(name: str) -> None:
    """Fetch a model into the hub's local cache, with progress on standard error."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    with forking.delayed():  # a child forked during the import would hang on the module's lock
        from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
        from huggingface_hub.errors import HfHubHTTPError

    def fetch(file: str) -> bool:
        try:  # without a network this check fails at once, whereas a download retries for half a minute
            get_hf_file_metadata(hf_hub_url(name, file, revision=_revision(name)))
        except HfHubHTTPError as error:
            if file != TOKENIZER and error.response.status_code in (403, 404):  # a mirror may answer either
                return False
            raise
        return bool(hf_hub_download(name, file, revision=_revision(name)))

    for file in (TOKENIZER, *([] if name == DEFAULT_MODEL else [CONFIG, POOLING, MODULES, PROMPTS])):
        fetch(file)
    for weights in _WEIGHTS:
        # A large graph keeps its numbers beside it. They come first, because the graph marks the model as fetched.
        if weights.endswith(".onnx") and name != DEFAULT_MODEL:
            fetch(f"{weights}_data")
        if fetch(weights):
            return
    raise ModelUnavailable(f"{name} has no weights that can be read.", "Name a model with ONNX or safetensors.")


def _weights_in(folder: Path) -> Path | None:
    found = (folder / file for file in _WEIGHTS if (folder / file).is_file() and (folder / TOKENIZER).is_file())
    return next(found, None)


def _revision(name: str) -> str | None:
    return _DEFAULT_REVISION if name == DEFAULT_MODEL else None
