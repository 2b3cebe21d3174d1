"""The three small classifiers, each in two forms: over a sentence's vector and words, and over its words alone."""

import math
import zlib
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from remanent.capabilities.consolidation.lasting.features import word_features
from remanent.search.embedding.models import Model

Array = NDArray[np.float32]

WEIGHTS = Path(__file__).with_name("weights.safetensors")
LASTING = ("rule", "pref", "fact", "decision", "lesson", "open")
LABELS = (*LASTING, "no", "done", "yes", "nah", "offer", "hand")
"""What a sentence is. `training/README.md` defines each."""
STANCES = ("new", "same", "replaces", "also", "open", "closes")
"""How a statement, read by itself, seems to stand to whatever came before it."""
RELATIONS = ("other", "same", "replaces", "also", "closes")
"""How a statement stands to one particular earlier statement."""
PROBE = "We moved the staging database to another region last week."
"""Its vector shows whether a model is the one that the weights were fitted on, whatever that model is called."""
NEIGHBOURS = 5
_VECTOR_SCALE = 1.5
_UNRELATED = 0.1


@cache
def weights() -> dict[str, NDArray[np.generic]]:
    from safetensors.numpy import load_file

    return load_file(WEIGHTS)


class Classifiers:
    """With a model that the weights were not fitted on, or with none, `model` is None and only words count."""

    def __init__(self, model: Model | None) -> None:
        self.model = model if model and _was_fitted_on(model) else None
        self._form = "vector" if self.model else "words"

    @cached_property
    def by_words(self) -> "Classifiers":
        return Classifiers(None)

    def labels(self, texts: Sequence[str], roles: Sequence[str], vectors: Array | None) -> Array:
        """Return each sentence's probability of each of `LABELS`."""
        return self._predict("labels", texts, roles, vectors)

    def stances(self, texts: Sequence[str], vectors: Array | None) -> Array:
        return self._predict("stances", texts, "u" * len(texts), vectors)

    def relations(self, features: Sequence[Sequence[float]]) -> Array:
        """Return each pair's probability of each of `RELATIONS`."""
        layers = (_table(f"{name}.{self._form}") for name in ("hidden", "relations"))
        return relation_chances(np.array(features, np.float32), *layers)

    def _predict(self, name: str, texts: Sequence[str], roles: Sequence[str], vectors: Array | None) -> Array:
        table = _table(f"{name}.{self._form}")
        scores = np.zeros((len(texts), table.shape[1]), np.float32)
        known = _features()
        for row, found in zip(scores, map(word_features, texts, roles), strict=True):
            names = sorted(name for name in found if name in known)
            row += np.array([found[name] for name in names], np.float32) @ table[[known[name] for name in names]]
        if self.model and vectors is not None and len(texts):
            dense = vector_features(vectors, roles)
            scores += dense @ table[-dense.shape[1] :]
        return softmax(scores)


def relation_chances(features: Array, hidden: Array, output: Array) -> Array:
    """A hidden layer lets features combine: "moved" means a replacement only if the subject is the same."""
    return softmax(np.hstack([features, np.tanh(features @ hidden)]) @ output)


def vector_features(vectors: Array, roles: Sequence[str]) -> Array:
    """Each vector twice: once for what holds of any speaker, and once signed by the role."""
    signs = np.array([[0.5 if role == "u" else -0.5] for role in roles], np.float32)
    return np.hstack([vectors, vectors * signs]) * np.float32(_VECTOR_SCALE)


def stance_features(stance: Array, *, is_open_work: bool, roles: tuple[str, str]) -> list[float]:
    """The features of a pair beyond its words: the later one's stance, and what and whose each is."""
    return [*stance.tolist(), *(np.log(stance + 1e-3) / 3).tolist(), is_open_work, *(role == "a" for role in roles)]


def padded(closeness: Sequence[float]) -> list[float]:
    """The `NEIGHBOURS` highest of these, filled up for a store that has fewer statements."""
    highest = sorted(closeness, reverse=True)[:NEIGHBOURS]
    return highest + [min([_UNRELATED, *highest])] * (NEIGHBOURS - len(highest))


def rarity(term: str) -> float:
    """From near 0 for the commonest terms of the training sentences, to 1 for a term that they lack."""
    return rarity_of(_term_counts().get(digest(term), 0))


def digest(term: str) -> int:
    return zlib.crc32(term.encode())


def rarity_of(count: float) -> float:
    return 1 / math.log(math.e + count)


def is_common_word(stem: str) -> bool:
    """Return whether the training sentences use this word in lower case more often than as a name."""
    return digest(stem) in _common_words()


def softmax(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True), np.float32)


@cache
def _table(name: str) -> Array:
    return weights()[name].astype(np.float32)


@cache
def _features() -> dict[str, int]:
    """The row of each word feature that has weights."""
    return {name: row for row, name in enumerate(weights()["features"].tobytes().decode().split("\n"))}


@cache
def _term_counts() -> dict[int, int]:
    return dict(zip(weights()["terms"].tolist(), weights()["term_counts"].tolist(), strict=True))


@cache
def _common_words() -> frozenset[int]:
    return frozenset(weights()["common_words"].tolist())


def _was_fitted_on(model: Model) -> bool:
    probe = _table("probe")
    return model.width == len(probe) and float(model.embed([PROBE])[0] @ probe) > 0.95
