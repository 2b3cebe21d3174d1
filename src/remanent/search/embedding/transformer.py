"""Running a transformer on one text at a time: with ONNX Runtime, or in NumPy for a BERT model with no ONNX file."""

import json
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from remanent.errors import ModelUnavailable
from remanent.search.embedding import hub

Array = NDArray[np.float32]
Ids = NDArray[np.int64]

_MAX_TOKENS = 256


_Parts = tuple[Any, Callable[[Ids, Ids], Array]]
_begun: dict[hub.Files, "Future[_Parts]"] = {}


def begin_loading(files: hub.Files) -> None:
    """Load a model on another thread, which leaves this one free: the loaders are native code, and release the GIL."""
    _import_onnxruntime()
    import_module("tokenizers")
    pool = ThreadPoolExecutor(1)
    _begun[files] = pool.submit(_load, files)
    pool.shutdown(wait=False)


def _load(files: hub.Files) -> _Parts:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(files.folder / hub.TOKENIZER).compile()
    return tokenizer, _onnx(files.weights) if files.weights.suffix == ".onnx" else _Bert(files)


class Transformer:
    def __init__(self, files: hub.Files) -> None:
        from tokenizers import Truncation

        early = _begun.pop(files, None)
        self._tokenizer, self._network = early.result() if early else _load(files)
        self._truncation = Truncation(_MAX_TOKENS)
        self._is_onnx = files.weights.suffix == ".onnx"
        self.vocabulary: int = self._tokenizer.get_vocab_size()

    def run(self, texts: Sequence[str | tuple[str, str]]) -> list[Array]:
        """Return, for each text or pair of texts, its tokens' hidden states or a classifier's scores."""
        # No batching: a quantised model scales by the whole batch, so each vector would depend on the other texts.
        # NumPy has threads of its own, and a process that is exiting can start none.
        if len(texts) < 4 or not self._is_onnx or not threading.main_thread().is_alive():
            return [self._run(text) for text in texts]
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
            # The longest go first, so that the threads finish together.
            runs = {text: pool.submit(self._run, text) for text in sorted(set(texts), key=len, reverse=True)}
            return [runs[text].result() for text in texts]

    def _run(self, text: str | tuple[str, str]) -> Array:
        encoded = self._tokenizer.encode(text, padding=None, truncation=self._truncation)
        return self._network(np.array(encoded.ids, np.int64), np.array(encoded.type_ids, np.int64))


def _import_onnxruntime() -> Any:
    # Official builds of ONNX Runtime report usage to their maker unless this is set before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def _onnx(graph: Path) -> Callable[[Ids, Ids], Array]:
    onnxruntime = _import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(str(graph), options, providers=["CPUExecutionProvider"])
    inputs = [entry.name for entry in session.get_inputs()]
    for name in set(inputs) - {"input_ids", "attention_mask", "token_type_ids", "position_ids"}:
        raise ModelUnavailable(
            f"{graph} needs the input {name}, which Remanent cannot give.", "Serve it at an endpoint."
        )
    # An export from sentence-transformers has the finished vector too, with all of the model's own steps.
    (wanted,) = [entry.name for entry in session.get_outputs() if entry.name == "sentence_embedding"] or [
        session.get_outputs()[0].name
    ]

    def network(ids: Ids, types: Ids) -> Array:
        feed = {"input_ids": ids[None], "attention_mask": np.ones_like(ids)[None], "token_type_ids": types[None]}
        feed["position_ids"] = np.arange(len(ids))[None]
        output: Array = session.run([wanted], {name: feed[name] for name in inputs})[0][0]
        return output

    return network


class _Bert:
    """The encoder of arxiv.org/abs/1810.04805, with its classifier if the weights have one."""

    def __init__(self, files: hub.Files) -> None:
        from safetensors.numpy import load_file

        config = json.loads((files.folder / hub.CONFIG).read_bytes())
        if (config.get("model_type"), config.get("hidden_act")) != ("bert", "gelu"):
            raise ModelUnavailable(f"{files.name} is no BERT model, and has no ONNX file.", "Export it to ONNX.")
        self._heads, self._layers = config["num_attention_heads"], config["num_hidden_layers"]
        self._epsilon = config["layer_norm_eps"]
        self._weights: dict[str, Array] = {
            name.removeprefix("bert."): value.astype(np.float32, copy=False)
            for name, value in load_file(files.weights).items()
        }

    def __call__(self, ids: Ids, types: Ids) -> Array:
        rows = {"word": ids, "token_type": types, "position": np.arange(len(ids))}
        x = np.sum([self._weights[f"embeddings.{name}_embeddings.weight"][at] for name, at in rows.items()], axis=0)
        x = self._layer_norm(x, "embeddings")
        for layer in (f"encoder.layer.{number}" for number in range(self._layers)):
            query, key, value = (
                self._dense(x, f"{layer}.attention.self.{part}").reshape(len(x), self._heads, -1).swapaxes(0, 1)
                for part in ("query", "key", "value")
            )
            scores = query @ key.swapaxes(1, 2) / query.shape[2] ** 0.5
            scores = np.exp(scores - scores.max(axis=2, keepdims=True))
            attended = (scores / scores.sum(axis=2, keepdims=True) @ value).swapaxes(0, 1).reshape(len(x), -1)
            x = self._layer_norm(
                x + self._dense(attended, f"{layer}.attention.output.dense"), f"{layer}.attention.output"
            )
            wide = self._dense(x, f"{layer}.intermediate.dense")
            wide = 0.5 * wide * (1 + np.tanh(0.7978846 * wide * (1 + 0.044715 * wide * wide)))  # GELU, within 0.001
            x = self._layer_norm(x + self._dense(wide, f"{layer}.output.dense"), f"{layer}.output")
        if "classifier.weight" in self._weights:
            return self._dense(np.tanh(self._dense(x[0], "pooler.dense")), "classifier")
        return x

    def _dense(self, x: Array, name: str) -> Array:
        return x @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _layer_norm(self, x: Array, name: str) -> Array:
        centred = x - x.mean(axis=1, keepdims=True)
        scaled: Array = centred / np.sqrt((centred * centred).mean(axis=1, keepdims=True) + self._epsilon)
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]
