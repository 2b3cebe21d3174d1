"""The keys of `Transaction.lock` that are not chains. A chain's key is its number, which is always positive."""

from enum import IntEnum


class Lock(IntEnum):
    STORE = 0
    """Every writer takes this lock in shared mode, so a writer that must run alone can take it exclusively."""
    EMBEDDING_QUEUE = -1
    CYCLE_CHECK = -2
    APPROVALS = -3
    WEBHOOKS = -4
