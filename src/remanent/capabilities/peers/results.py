"""The results of the operations on peers."""

from remanent.model.records import Shape
from remanent.model.results import ListResult, Result


class Peer(Shape):
    name: str
    spaces: list[str]
    keys: list[str]
    url: str | None
    relay: bool


class PeerList(ListResult):
    peers: list[Peer]
    public_key: str
    """This installation's, for a peer to enrol."""


class BundleResult(Result):
    path: str
    events: int


class SyncResult(Result):
    sent: int = 0
    applied: int = 0
    waiting: int = 0
    """In the dead-letter list."""
    refused: dict[str, int] = {}
    """By reason: replayed, forged, out_of_scope or out_of_order."""
    contradictions: list[str] = []
    """Those that are open between concurrent changes."""
    bundle: str | None = None
    """From `sync_exchange`: the server's answer."""

    @property
    def failed(self) -> bool:
        return bool(self.refused.keys() & {"forged", "out_of_scope"})
