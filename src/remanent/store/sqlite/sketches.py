"""Sketches: vectors quantised to one bit per dimension, set where the vector exceeds the model's centre.

Sketches are 16 times smaller than stored vectors, and close sketches mostly belong to close vectors.
"""

import numpy as np
from numpy.typing import NDArray

from remanent.store.arrays import Vector

Words = NDArray[np.uint64]

_CHUNK = 8192
"""The number of sketches compared at a time, chosen so that they stay in the processor's cache."""
_SAMPLE_STEP = 16
_SHORTLIST_FACTOR = 12
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0).astype(np.float32)


def words_of(vector: Vector, centre: Vector) -> Words:
    """Return a vector's sketch, as 64-bit words."""
    return np.packbits(_pad_to_words(vector - centre) > 0).view("<u8")


def stored(record: int, vector: Vector, centre: Vector) -> bytes:
    """Return a sketch as it is stored: after its record's number, so that many can be read as one byte string."""
    return record.to_bytes(8, "little") + words_of(vector, centre).tobytes()


def closest(sketches: Words, query: Vector, centre: Vector, count: int) -> NDArray[np.intp]:
    """Return the column indexes of approximately the closest `count` sketches, best first.

    A shortlist is chosen by Hamming distance, and then scored against the unquantised query.
    """
    columns = _fewest_differences(sketches, words_of(query, centre), count * _SHORTLIST_FACTOR)
    byte_scores = _pad_to_words(query - centre).reshape(-1, 8) @ _BITS
    values = np.ascontiguousarray(sketches[:, columns].T).view(np.uint8)
    scores = byte_scores.ravel().take(values + np.arange(0, byte_scores.size, 256)).sum(axis=1)
    return columns[np.argsort(-scores)[:count]]


def _pad_to_words(vector: Vector) -> Vector:
    return np.concatenate([vector, np.zeros(-len(vector) % 64, np.float32)])


def _fewest_differences(sketches: Words, wanted: Words, count: int) -> NDArray[np.intp]:
    total = sketches.shape[1]
    if total <= count:
        return np.arange(total)
    distances = np.empty(total, np.uint16)
    for start in range(0, total, _CHUNK):
        differing = np.bitwise_count(sketches[:, start : start + _CHUNK] ^ wanted[:, None])
        differing.sum(axis=0, dtype=np.uint16, out=distances[start : start + _CHUNK])
    # Estimate the cut-off distance from a sample, to avoid partitioning all the distances.
    sample = distances[::_SAMPLE_STEP]
    rank = min(2 * count // _SAMPLE_STEP, len(sample) - 1)
    near = np.flatnonzero(distances <= np.partition(sample, rank)[rank])
    near = near if len(near) >= count else np.arange(total)
    return near[np.argpartition(distances[near], count - 1)[:count]]
