"""Ranking a *crowd*: a large group of notes that are all about the thing that a query names.

The notes contain the same keywords, and for the same reason their vectors lie together, close to the query's. So they
are compared by how each differs from their mean.
"""

import numpy as np
from numpy.typing import NDArray

from remanent.search.index.matches import Matches
from remanent.store.arrays import Floats
from remanent.store.database import Transaction

_MIN_CROWD = 50
"""The fewest notes that make a crowd."""
_MAX_CROWD = 300
"""The most notes kept in a crowd."""


def crowd_of(matches: Matches) -> dict[int, int]:
    """Find the rarest set of query terms that enough notes share to make a crowd, and return those notes.

    The result maps each note's number to its place. Notes that score far below the best turns are ignored, since they
    displace nothing.
    """
    turns = np.sort(matches.bm25[:-1][matches.places[:-1] >= 0])
    floor = turns[-_MAX_CROWD] if len(turns) >= _MAX_CROWD else 0
    notes = np.flatnonzero((matches.places[:-1] < 0) & (matches.bm25[:-1] >= floor))
    if len(notes) < _MIN_CROWD:
        return {}
    notes = notes[np.argsort(-matches.bm25[notes], kind="stable")]
    has_term = matches.counts[notes] > 0
    term_sets = np.unique(has_term[:_MAX_CROWD], axis=0)
    has_set = (~has_term).astype(np.float32) @ term_sets.T.astype(np.float32) == 0
    set_rarity = (term_sets @ matches.rarity) * (has_set.sum(axis=0) >= _MIN_CROWD)
    rows = notes[has_set[:, set_rarity.argmax()]][:_MAX_CROWD] if set_rarity.any() else notes[:0]
    return dict(zip(matches.records[rows].tolist(), matches.places[rows].tolist(), strict=True))


def contrasts(tx: Transaction, model: int, query: NDArray[np.float32], crowd: list[int]) -> dict[int, float]:
    """Score each embedded note by how well its difference from the crowd's mean aligns with the query's."""
    rows = (
        tx.rows("SELECT record, vector FROM vectors WHERE record IN ? AND model = ?", [crowd, model]) if crowd else []
    )
    if not rows:
        return {}
    vectors = np.frombuffer(b"".join(tx.unpack(vector) for _, vector in rows), "<f2").reshape(len(rows), -1)
    mean = vectors.mean(axis=0, dtype=np.float32)
    scores = (vectors - mean) @ (query - mean) / np.maximum(np.linalg.norm(vectors - mean, axis=1), 1e-6)
    return {rows[i][0]: float(scores[i]) for i in np.argsort(scores)}  # the best passage comes last, and wins


def reordering(scores: Floats, contrast: Floats) -> Floats:
    """Return what to add to each score to sort the crowd by contrast, within the ranks that it already occupies."""
    crowd = np.flatnonzero(~np.isnan(contrast))
    ranked = crowd[np.argsort(contrast[crowd], kind="stable")]
    change = np.zeros(len(scores))
    change[ranked] = np.sort(scores[crowd]) - scores[ranked]
    return change
