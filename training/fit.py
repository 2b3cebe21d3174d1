"""Fit the classifiers of consolidation on the sentences and streams in this folder, and write their weights."""

import argparse
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import save_file
from scipy import sparse
from scipy.optimize import minimize

from remanent.capabilities.consolidation.lasting import classifiers
from remanent.capabilities.consolidation.lasting.classifiers import (
    LABELS,
    LASTING,
    NEIGHBOURS,
    RELATIONS,
    STANCES,
    digest,
)
from remanent.capabilities.consolidation.lasting.features import Wording, pair_features, word_features
from remanent.search.embedding.models import model_loader
from remanent.search.text.terms import content_terms, terms, words
from remanent.settings import DEFAULT_MODEL

HERE = Path(__file__).parent
FOLDS = 4
_COARSE = {
    "rule": ("rule", "pref"),
    "fact": ("fact", "decision", "pref"),
    "no": tuple(label for label in LABELS if label not in LASTING),
}
"""`coarse.tsv` has five labels. Each stands for any of these."""
_FROM_STREAMS = {"new": LASTING[:-1], "replaces": LASTING[:-1], "open": ("open",), "closes": ("done",)}
_STREAM_WEIGHT = 0.15
_DECAY = {"labels": 0.6, "stances": 0.5, "relations": 10.0}
_FEATURES = 9500
"""Only this many of the commonest word features get weights, which keeps the file under 1 MB."""
_HIDDEN = 24


class Example(NamedTuple):
    labels: Sequence[str]
    role: str
    text: str
    weight: float = 1.0


class Line(NamedTuple):
    role: str
    stance: str
    subject: str
    text: str


def sentences() -> Iterator[Example]:
    for path in sorted(HERE.glob("sentences/*.tsv")):
        for label, role, text in _rows(path.read_text(encoding="utf-8")):
            yield Example(_COARSE.get(label, (label,)) if path.stem == "coarse" else (label,), role, text)


def streams(folder: str) -> list[list[Line]]:
    texts = (path.read_text(encoding="utf-8") for path in sorted(HERE.glob(f"{folder}/*.tsv")))
    blocks = (block for text in texts for block in text.strip().split("\n\n"))
    return [[Line(role, *relation.split(":"), text) for role, relation, text in _rows(block)] for block in blocks]


def _rows(text: str) -> list[list[str]]:
    return [line.split("\t") for line in text.strip().split("\n")]


class Design:
    """Turns sentences into the blocks of a design matrix: their word features, and then any vectors."""

    def __init__(self, features: Sequence[str], vectors: dict[str, np.ndarray] | None) -> None:
        self._columns, self.vectors = {name: column for column, name in enumerate(features)}, vectors

    def blocks(self, texts: Sequence[str], roles: Sequence[str]) -> list:
        values, rows, columns = zip(
            *(
                (value, row, self._columns[name])
                for row, found in enumerate(map(word_features, texts, roles))
                for name, value in found.items()
                if name in self._columns
            ),
            strict=True,
        )
        blocks = [sparse.csr_matrix((values, (rows, columns)), (len(texts), len(self._columns)), np.float32)]
        if self.vectors:
            blocks.append(classifiers.vector_features(np.array([self.vectors[text] for text in texts]), roles))
        return blocks


def commonest_features(examples: Sequence[Example], lines: Sequence[Line]) -> list[str]:
    counts: Counter[str] = Counter()
    for _, role, text, weight in (*examples, *(Example((), "u", line.text, 0.5) for line in lines)):
        counts.update(dict.fromkeys(word_features(text, role), weight))
    return sorted(counts, key=lambda name: (-counts[name], name))[:_FEATURES]


def predict(table: np.ndarray, blocks: list) -> np.ndarray:
    ends = np.cumsum([block.shape[1] for block in blocks])
    return classifiers.softmax(sum(b @ part for b, part in zip(blocks, np.split(table, ends[:-1]), strict=True)))


def fit(blocks: list, allowed: np.ndarray, decay: float, weights: np.ndarray | None = None) -> np.ndarray:
    """Softmax regression. A row of `allowed` marks the classes of which the example may be any."""
    weights = np.ones(len(allowed), np.float32) if weights is None else weights
    shape = sum(block.shape[1] for block in blocks), allowed.shape[1]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        chances = predict(flat.reshape(shape).astype(np.float32), blocks)
        right = (chances * allowed).sum(axis=1, keepdims=True) + 1e-12
        slope = (chances - chances * allowed / right) * weights[:, None]
        gradient = np.vstack([block.T @ slope for block in blocks]).ravel()
        return -weights @ np.log(right[:, 0]) + decay * flat @ flat / 2, gradient + decay * flat

    found = minimize(loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 150})
    return found.x.reshape(shape).astype(np.float32)


def fit_with_hidden_layer(features: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the two layers of `classifiers.relation_chances`."""
    width, decay = features.shape[1], _DECAY["relations"]

    def layers(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hidden, output = np.split(flat.astype(np.float32), [width * _HIDDEN])
        return hidden.reshape(width, _HIDDEN), output.reshape(width + _HIDDEN, -1)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        hidden, output = layers(flat)
        inputs = np.hstack([features, active := np.tanh(features @ hidden)])
        chances = classifiers.softmax(inputs @ output)
        slope = chances - right
        gradients = features.T @ (slope @ output[width:].T * (1 - active**2)), inputs.T @ slope
        lost = -np.log((chances * right).sum(axis=1) + 1e-12).sum(dtype=float) + decay * flat @ flat / 2
        return lost, np.concatenate([gradient.ravel() for gradient in gradients]) + decay * flat

    start = np.random.default_rng(0).normal(0, 0.1, width * _HIDDEN + (width + _HIDDEN) * right.shape[1])
    return layers(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 300}).x)


def one_hot(choices: Sequence[Sequence[str]], classes: Sequence[str]) -> np.ndarray:
    return np.array([[name in chosen for name in classes] for chosen in choices], np.float32)


def fit_labels(examples: Sequence[Example], design: Design) -> np.ndarray:
    labels, roles, texts, weights = zip(*examples, strict=True)
    return fit(design.blocks(texts, roles), one_hot(labels, LABELS), _DECAY["labels"], np.array(weights, np.float32))


def fit_relations(all_streams: list[list[Line]], design: Design, counts: Counter[str]) -> dict[str, np.ndarray]:
    """Return the weights of the stances and of the relations. The latter see stances from streams left out of a fit."""
    lines = [line for stream in all_streams for line in stream]
    fold = np.array([number % FOLDS for number, stream in enumerate(all_streams) for _ in stream])
    blocks = design.blocks([line.text for line in lines], "u" * len(lines))
    allowed = one_hot([[line.stance] for line in lines], STANCES)
    unseen = np.zeros(allowed.shape, np.float32)
    for number in range(FOLDS):
        table = fit([block[fold != number] for block in blocks], allowed[fold != number], _DECAY["stances"])
        unseen[fold == number] = predict(table, [block[fold == number] for block in blocks])
    stances = dict(zip((line.text for line in lines), unseen, strict=True))
    found = [
        (n % FOLDS, *pair) for n, s in enumerate(all_streams) for pair in _pairs(s, stances, design.vectors, counts)
    ]
    folds, features, relations = map(np.array, zip(*found, strict=True))
    features, right = features.astype(np.float32), one_hot([[name] for name in relations], RELATIONS)
    chances = np.zeros(right.shape)
    for number in range(FOLDS):
        layers = fit_with_hidden_layer(features[folds != number], right[folds != number])
        chances[folds == number] = classifiers.relation_chances(features[folds == number], *layers)
    for name, least in (("replaces", 0.3), ("replaces", 0.8), ("replaces", 0.9), ("same", 0.6), ("closes", 0.6)):
        chosen = chances[:, RELATIONS.index(name)] >= least
        print(
            f"  {name} at {least}: found {chosen[relations == name].mean():.3f},"
            f" right {(relations[chosen] == name).mean():.3f}, of `also` taken {chosen[relations == 'also'].mean():.3f}"
        )
    hidden, output = fit_with_hidden_layer(features, right)
    return {"stances": fit(blocks, allowed, _DECAY["stances"]), "hidden": hidden, "relations": output}


def _pairs(
    stream: list[Line], stances: dict[str, np.ndarray], vectors: dict[str, np.ndarray] | None, counts: Counter[str]
) -> Iterator[tuple[list[float], str]]:
    """Each line with the earlier ones closest to it: among all of them, and among a few, as in a new store."""

    def rarity(term: str) -> float:
        return classifiers.rarity_of(counts[term])

    wordings = [Wording(line.text) for line in stream]
    chance = random.Random(stream[0].text)
    for place, line in enumerate(stream):
        earlier = [
            i for i in range(place) if stream[i].stance not in ("same", "closes") and _relation(stream, i, place)
        ]
        few = [i for i in earlier if stream[i].subject == line.subject or chance.random() < 0.1]
        for known in (earlier, few):
            closeness = [
                float(vectors[stream[i].text] @ vectors[line.text])
                if vectors
                else wordings[place].overlap(wordings[i], rarity)
                for i in known
            ]
            for close, i in sorted(zip(closeness, known, strict=True), reverse=True)[: NEIGHBOURS - 1]:
                features = pair_features(wordings[i], wordings[place], close, classifiers.padded(closeness), rarity)
                features += classifiers.stance_features(
                    stances[line.text], is_open_work=stream[i].stance == "open", roles=(stream[i].role, line.role)
                )
                yield features, str(_relation(stream, i, place))


def _relation(stream: list[Line], earlier: int, later: int) -> str | None:
    """How one line stands to an earlier one, or None if the labels do not say."""
    old, new = stream[earlier], stream[later]
    if old.subject != new.subject:
        return "other"
    between = [line.stance for line in stream[earlier + 1 : later] if line.subject == new.subject]
    if new.stance != "also" and (old.stance == "also" or "replaces" in between):
        return None
    return new.stance if new.stance in RELATIONS else None


def common_words(texts: Sequence[str]) -> np.ndarray:
    """The hashes of the stems that occur in lower case more often than capitalised within a sentence."""
    balance: Counter[str] = Counter()
    for text in texts:
        is_cased = text[0].isupper()  # someone who types in lower case types names so too
        for word in words(text)[1:]:
            balance.update(dict.fromkeys(terms(word), (1 if is_cased else 0.4) if word.islower() else -2))
    return np.unique(np.array([digest(stem) for stem, n in balance.items() if n >= 0.8], np.uint32))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=classifiers.WEIGHTS)
    out = parser.parse_args().out
    all_streams, talk = streams("streams"), streams("talk")
    examples = list(sentences()) + [
        Example(_FROM_STREAMS[line.stance], line.role, line.text, _STREAM_WEIGHT)
        for stream in all_streams
        for line in stream
        if line.stance in _FROM_STREAMS
    ]
    texts = sorted(
        {e.text for e in examples} | {line.text for s in all_streams for line in s}, key=lambda t: (len(t), t)
    )
    model = model_loader(DEFAULT_MODEL, None, offline=False).get(None)
    embedded = texts + [line.text for stream in talk for line in stream]
    vectors = dict(zip(embedded, model.embed(embedded), strict=True))
    counts = Counter(term for text in texts for term in dict.fromkeys(content_terms(text)))
    tables = {"probe": model.embed([classifiers.PROBE])[0], "term_counts": np.array(list(counts.values()))}
    features = commonest_features(examples, [line for stream in all_streams for line in stream])
    for form, given in (("vector", vectors), ("words", None)):
        print(f"With {form}, on streams that were left out of the fit:")
        design = Design(features, given)
        fitted = {"labels": fit_labels(examples, design)} | fit_relations(all_streams + talk, design, counts)
        tables |= {f"{name}.{form}": table for name, table in fitted.items()}
    lists = {
        "terms": np.array(list(map(digest, counts)), np.uint32),
        "common_words": common_words(texts),
        "features": np.frombuffer("\n".join(features).encode(), np.uint8),
    }
    save_file({name: table.astype(np.float16) for name, table in tables.items()} | lists, out)
    out.chmod(0o644)
    print(f"Fitted on {len(vectors):,} sentences, and wrote {out.stat().st_size:,} bytes.")


if __name__ == "__main__":
    main()
