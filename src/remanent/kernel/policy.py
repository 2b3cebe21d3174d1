"""The policy that holds in a space."""

from dataclasses import dataclass

from remanent.model import spaces
from remanent.model.policy import Policy
from remanent.store.database import Transaction
from remanent.store.rows import PolicyRow

GOVERNED = "governed"


@dataclass(frozen=True)
class Effective:
    max_depth: int = 3


def of(tx: Transaction, space: str) -> Effective:
    rows = PolicyRow.select(tx, "r.space IN ? AND r.ended_at IS NULL", [[spaces.ROOT, *spaces.lineage(space)]])
    depths = [depth for row in rows if (depth := Policy.model_validate_json(row.fields).max_depth) is not None]
    return Effective(min(depths)) if depths else Effective()
