"""Looking numbers up in short arrays, where NumPy's set routines spend most of their time preparing."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray


def positions(ordered: NDArray[np.int64], wanted: NDArray[np.int64]) -> NDArray[np.intp]:
    """Where each is, or -1."""
    if not len(ordered):
        return np.full(len(wanted), -1)
    found = np.minimum(np.searchsorted(ordered, wanted), len(ordered) - 1)
    return np.where(ordered[found] == wanted, found, -1)


def among(numbers: NDArray[np.int64], others: Iterable[int]) -> NDArray[np.bool_]:
    return positions(np.sort(np.fromiter(others, np.int64)), numbers) >= 0


def firsts(ordered: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Which differ from the one before."""
    differs = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=differs[1:])
    return differs


Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
