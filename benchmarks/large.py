"""A store of any size, made of real sentences, with vectors perturbed from real ones so that it is built in minutes."""

import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from benchmarks.data import Conversation
from remanent import Memory, Message
from remanent.search.embedding.embedder import find_model
from remanent.settings import DEFAULT_MODEL

SESSION = 40
NOTE_EVERY = 200
_SENTENCES = 20_000
_NOISE = 0.3
_START = datetime(2022, 1, 1, tzinfo=UTC)


class Perturbed:
    """An embedder. A record is two real sentences, and gets the mean of their real vectors plus noise of length 0.3.

    Any other text, such as a query, gets the real model's vector. It takes that model's name, so the CLI can search.
    """

    def __init__(self, conversations: Sequence[Conversation], cache: Path) -> None:
        real = find_model(DEFAULT_MODEL)
        if real is None:
            raise SystemExit("The default model is missing. `remanent index` fetches it.")
        self.real, self.name, self.revision = real, real.name, real.revision
        said = (
            sentence.strip()
            for conversation in conversations
            for turn in conversation.turns
            for sentence in re.split(r"(?<=[.!?])\s+|\n", turn["text"])[:6]
        )
        self.sentences = list(dict.fromkeys(s for s in said if 30 <= len(s) <= 250 and s.isascii()))[:_SENTENCES]
        if not cache.exists():
            vectors = np.array(real.embed(self.sentences), np.float32)
            np.save(cache, vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
        self._vectors = dict(zip(self.sentences, np.load(cache), strict=True))

    def embed(self, texts: Sequence[str]) -> list[np.ndarray]:
        return [self._one(text) for text in texts]

    def embed_queries(self, texts: Sequence[str]) -> list[np.ndarray]:
        return list(np.asarray(self.real.embed(texts)))

    def text(self, number: int) -> str:
        """The first sentence follows the original order, so that sessions keep a subject. No two texts are alike."""
        lap, first = divmod(number, len(self.sentences))
        second = (zlib.crc32(str(first).encode()) + lap * 7919) % len(self.sentences)
        return f"{self.sentences[first]}\n{self.sentences[second]}"

    def _one(self, text: str) -> np.ndarray:
        parts = [self._vectors.get(part) for part in text.split("\n")]
        if len(parts) == 1 and parts[0] is not None:  # a sentence that the classifier reads: this is its real vector
            return parts[0]
        if len(parts) != 2 or parts[0] is None or parts[1] is None:
            return np.asarray(self.real.embed([text]))[0]
        mean = parts[0] + parts[1]
        noise = np.random.default_rng(zlib.crc32(text.encode())).standard_normal(len(mean), np.float32)
        vector = mean / np.linalg.norm(mean) + noise * (_NOISE / len(mean) ** 0.5)
        return vector / np.linalg.norm(vector)


def sessions(embedder: Perturbed, start: int, stop: int) -> Iterator[tuple[int, list[Message]]]:
    for first in range(start, stop, SESSION):
        at = _START + timedelta(minutes=first)
        numbers = range(first, min(first + SESSION, stop))
        yield first, [{"role": ("user", "assistant")[n % 2], "text": embedder.text(n), "at": at} for n in numbers]


def grow(memory: Memory, embedder: Perturbed, size: int) -> None:
    """Fill the handle's space up to `size` records: sessions of turns, and one note in 200."""
    for first, messages in sessions(embedder, memory.stats().records, size):
        if first % NOTE_EVERY == 0:
            memory.index()
            note = messages.pop(0)
            memory.remember(note["text"], at=note["at"])
        memory.capture(messages, session=str(first))
        if first % 50_000 == 0:
            print(f"{first:,} records", file=sys.stderr)
    memory.index()
