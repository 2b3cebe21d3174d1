"""The models' files, fetched by the driver so that every system can run offline."""

import shutil
from functools import cache
from pathlib import Path

from huggingface_hub import snapshot_download

from benchmarks.peers.commands import Failed

EMBEDDER = "Xenova/all-MiniLM-L6-v2"
_TOKENIZER = ("config.json", "special_tokens_map.json", "tokenizer.json", "tokenizer_config.json", "vocab.txt")


@cache
def fetch(repository: str, *patterns: str) -> Path:
    try:
        return Path(snapshot_download(repository, allow_patterns=list(patterns)))
    except OSError as error:
        raise Failed(f"{repository} could not be fetched: {str(error).splitlines()[0]}") from error


def embedder() -> Path:
    return fetch(EMBEDDER, *_TOKENIZER, "onnx/model.onnx", "onnx/model_quantized.onnx")


def reranker() -> Path:
    return fetch("cross-encoder/ms-marco-MiniLM-L6-v2", *_TOKENIZER, "model.safetensors")


def copy_embedder(folder: Path) -> None:
    """The float32 graph beside its tokenizer, as fastembed and Chroma lay them out."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in (*_TOKENIZER, "onnx/model.onnx"):
        shutil.copyfile(embedder() / name, folder / Path(name).name)


def snapshot(hub_cache: Path, repository: str) -> Path:
    """An empty folder that a hub client, offline, takes for the repository's files."""
    root = hub_cache / f"models--{repository.replace('/', '--')}"
    revision = "0" * 40
    folder = root / "snapshots" / revision
    folder.mkdir(parents=True)
    (root / "refs").mkdir()
    (root / "refs" / "main").write_text(revision, encoding="utf-8")
    return folder
