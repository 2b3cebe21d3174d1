"""Fast look-ups in short sorted arrays, for which NumPy's set routines spend most of their time on set-up."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray


def positions(ordered: NDArray[np.int64], wanted: NDArray[np.int64]) -> NDArray[np.intp]:
    """Return the index in `ordered` of each wanted number, or -1 if it is absent."""
    if not len(ordered):
        return np.full(len(wanted), -1)
    found = np.minimum(np.searchsorted(ordered, wanted), len(ordered) - 1)
    return np.where(ordered[found] == wanted, found, -1)


def among(numbers: NDArray[np.int64], others: Iterable[int]) -> NDArray[np.bool_]:
    return positions(np.sort(np.fromiter(others, np.int64)), numbers) >= 0


def firsts(ordered: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Return a mask that selects the first of each run of equal values."""
    differs = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=differs[1:])
    return differs


def distinct(numbers: NDArray[np.int64]) -> NDArray[np.int64]:
    ordered = np.sort(numbers)
    return ordered[firsts(ordered)]


Vector = NDArray[np.float32]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
