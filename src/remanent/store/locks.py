"""The keys of `Transaction.lock` that are not chains. A chain's key is its number, which is always positive."""

from enum import IntEnum


class Lock(IntEnum):
    STORE = 0
    """Every writer shares it, so that one that must be alone can take it whole."""
    EMBEDDING_QUEUE = -1
    CYCLE_CHECK = -2
    APPROVALS = -3
    WEBHOOKS = -4
