"""The results of binding a folder."""

from remanent.model.results import Result


class BindResult(Result):
    path: str
    space: str
    records: int
    written: int = 0
    """The number of files written for effort records that were in the space before it was bound."""
