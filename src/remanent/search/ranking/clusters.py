"""Telling apart the many notes that are all about the thing that a query names.

They hold the same keywords, and for the same reason their vectors lie together, close to the query's. So they are
compared by how each differs from their mean.
"""

import numpy as np
from numpy.typing import NDArray

from remanent.search.index.matches import Matches
from remanent.store.arrays import Floats
from remanent.store.database import Transaction

_LEAST = 50
_MOST = 300


def crowd_of(matches: Matches) -> dict[int, int]:
    """The number and place of each note that holds the most telling set of the query's terms that many notes do.

    Notes that are far behind the best turns crowd nothing out, and are left alone.
    """
    turns = np.sort(matches.bm25[:-1][matches.places[:-1] >= 0])
    floor = turns[-_MOST] if len(turns) >= _MOST else 0
    notes = np.flatnonzero((matches.places[:-1] < 0) & (matches.bm25[:-1] >= floor))
    if len(notes) < _LEAST:
        return {}
    notes = notes[np.argsort(-matches.bm25[notes], kind="stable")]
    held = matches.counts[notes] > 0
    sets = np.unique(held[:_MOST], axis=0)
    holders = (~held).astype(np.float32) @ sets.T.astype(np.float32) == 0
    merit = (sets @ matches.rarity) * (holders.sum(axis=0) >= _LEAST)
    rows = notes[holders[:, merit.argmax()]][:_MOST] if merit.any() else notes[:0]
    return dict(zip(matches.records[rows].tolist(), matches.places[rows].tolist(), strict=True))


def contrasts(tx: Transaction, model: int, query: NDArray[np.float32], crowd: list[int]) -> dict[int, float]:
    """For each that has a vector: how far it differs from the crowd in the way that the query does."""
    rows = (
        tx.rows("SELECT record, vector FROM vectors WHERE record IN ? AND model = ?", [crowd, model]) if crowd else []
    )
    if not rows:
        return {}
    vectors = np.frombuffer(b"".join(tx.unpack(vector) for _, vector in rows), "<f2").reshape(len(rows), -1)
    mean = vectors.mean(axis=0, dtype=np.float32)
    scores = (vectors - mean) @ (query - mean) / np.maximum(np.linalg.norm(vectors - mean, axis=1), 1e-6)
    return {rows[i][0]: float(scores[i]) for i in np.argsort(scores)}  # a record's best passage comes last


def reordering(scores: Floats, contrast: Floats) -> Floats:
    """What to add to each score so that the crowd keeps its places among the others, and fills them by contrast."""
    crowd = np.flatnonzero(~np.isnan(contrast))
    ranked = crowd[np.argsort(contrast[crowd], kind="stable")]
    change = np.zeros(len(scores))
    change[ranked] = np.sort(scores[crowd]) - scores[ranked]
    return change
