"""The results of binding a folder."""

from remanent.model.results import Result


class BindResult(Result):
    path: str
    space: str
    records: int
    written: int = 0
    """Files made for effort records that the space held already."""
