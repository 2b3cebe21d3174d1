"""Small, capped adjustments to a search score, from a record's ratings and its author's calibration."""

import numpy as np

from remanent.store.arrays import Floats, Ints
from remanent.store.database import Transaction

CALIBRATED = "calibrated"
"""The key that is set in `meta` once `calibrate_apply` has run."""
BANDS = 5
"""The number of equal ranges into which confidence values are grouped."""

_MAX_FEEDBACK = 0.75
"""The most that ratings can add to a score, or take from it. For scale, a full keyword match is worth about 3.5."""
_VOTE_SCALE = 3
"""This many net votes give about three quarters of `_MAX_FEEDBACK`."""
_MAX_CALIBRATION_PENALTY = 1.5


def band_of(confidence: float) -> int:
    return min(int(confidence * BANDS + 1e-9), BANDS - 1)


def for_records(tx: Transaction, records: Ints, feedback: Ints) -> dict[str, Floats]:
    """Return the amounts to add to these records' scores, by the name of the adjustment."""
    found = {"feedback": _MAX_FEEDBACK * np.tanh(feedback / _VOTE_SCALE)}
    if CALIBRATED in tx.meta:
        rows = tx.rows(
            f"SELECT n, chain, author, confidence FROM {tx.records} r WHERE n IN ? AND role IS NULL", [records.tolist()]
        )
        table = tx.rows(
            "SELECT chain, author, band, held FROM calibrations WHERE chain IN ?", [list({r[1] for r in rows})]
        )
        held = {row[:3]: row[3] for row in table}
        failure_rate = {
            n: 1 - held.get((chain, tx.keyed_hash("actor", author).hex(), band_of(confidence)), 1)
            for n, chain, author, confidence in rows
        }
        found["calibration"] = -_MAX_CALIBRATION_PENALTY * np.array(
            [failure_rate.get(n, 0.0) for n in records.tolist()]
        )
    return found
