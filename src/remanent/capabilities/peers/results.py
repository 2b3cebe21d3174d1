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
    """This installation's public key, which a peer passes to its own `peer_add`."""


class BundleResult(Result):
    path: str
    events: int


class SyncResult(Result):
    sent: int = 0
    applied: int = 0
    waiting: int = 0
    """The number of the peer's events that are in the dead-letter list."""
    refused: dict[str, int] = {}
    """The number of refusals for each reason: replayed, forged, out_of_scope or out_of_order."""
    contradictions: list[str] = []
    """The ids of the open contradictions that concurrent changes have caused."""
    bundle: str | None = None
    """From `sync_exchange`: the signed bundle that the server sends back."""

    @property
    def failed(self) -> bool:
        return bool(self.refused.keys() & {"forged", "out_of_scope"})
