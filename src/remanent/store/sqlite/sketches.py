"""A vector's sketch has one bit for each dimension: on which side of the model's centre it lies.

Sketches are 16 times smaller than stored vectors, and close ones mostly belong to close vectors.
"""

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]
Words = NDArray[np.uint64]

_CHUNK = 8192
"""So many sketches stay in the processor's cache while they are compared."""
_SAMPLE = 16
_SHORTLIST = 12
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0).astype(np.float32)


def words_of(vector: Vector, centre: Vector) -> Words:
    return np.packbits(_in_words(vector - centre) > 0).view("<u8")


def stored(record: int, vector: Vector, centre: Vector) -> bytes:
    """The record's number leads, so that the sketches of a space can be read as one string of bytes."""
    return record.to_bytes(8, "little") + words_of(vector, centre).tobytes()


def closest(sketches: Words, query: Vector, centre: Vector, count: int) -> NDArray[np.intp]:
    """About the best `count` columns, best first: many by how few bits differ, then those by the query's own values."""
    columns = _fewest_differences(sketches, words_of(query, centre), count * _SHORTLIST)
    worth = _in_words(query - centre).reshape(-1, 8) @ _BITS
    values = np.ascontiguousarray(sketches[:, columns].T).view(np.uint8)
    scores = worth.ravel().take(values + np.arange(0, worth.size, 256)).sum(axis=1)
    return columns[np.argsort(-scores)[:count]]


def _in_words(vector: Vector) -> Vector:
    return np.concatenate([vector, np.zeros(-len(vector) % 64, np.float32)])


def _fewest_differences(sketches: Words, wanted: Words, count: int) -> NDArray[np.intp]:
    total = sketches.shape[1]
    if total <= count:
        return np.arange(total)
    distances = np.empty(total, np.uint16)
    for start in range(0, total, _CHUNK):
        differing = np.bitwise_count(sketches[:, start : start + _CHUNK] ^ wanted[:, None])
        differing.sum(axis=0, dtype=np.uint16, out=distances[start : start + _CHUNK])
    # A sample shows about where the cut lies, which spares ordering them all.
    sample = distances[::_SAMPLE]
    rank = min(2 * count // _SAMPLE, len(sample) - 1)
    near = np.flatnonzero(distances <= np.partition(sample, rank)[rank])
    near = near if len(near) >= count else np.arange(total)
    return near[np.argpartition(distances[near], count - 1)[:count]]
