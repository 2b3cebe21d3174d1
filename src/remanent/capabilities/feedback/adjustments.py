"""Small, capped changes to a score, for how a record and its author have fared."""

import numpy as np

from remanent.store.arrays import Floats, Ints
from remanent.store.database import Transaction

CALIBRATED = "calibrated"
BANDS = 5

_FEEDBACK = 0.75
"""For scale: a full keyword match is worth about 3.5."""
_VOTES = 3
_CALIBRATION = 1.5


def band_of(confidence: float) -> int:
    return min(int(confidence * BANDS + 1e-9), BANDS - 1)


def of(tx: Transaction, records: Ints, feedback: Ints) -> dict[str, Floats]:
    found = {"feedback": _FEEDBACK * np.tanh(feedback / _VOTES)}
    if CALIBRATED in tx.meta:
        rows = tx.rows(
            f"SELECT n, chain, author, confidence FROM {tx.records} r WHERE n IN ? AND role IS NULL", [records.tolist()]
        )
        table = tx.rows(
            "SELECT chain, author, band, held FROM calibrations WHERE chain IN ?", [list({r[1] for r in rows})]
        )
        held = {row[:3]: row[3] for row in table}
        doubt = {
            n: 1 - held.get((chain, tx.keyed("actor", author).hex(), band_of(sure)), 1)
            for n, chain, author, sure in rows
        }
        found["calibration"] = -_CALIBRATION * np.array([doubt.get(n, 0.0) for n in records.tolist()])
    return found
