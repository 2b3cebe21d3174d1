"""A LangGraph store that keeps its items in a `Memory`."""

try:
    from remanent.langgraph.store import RemanentStore
except ModuleNotFoundError as error:
    if (error.name or "").partition(".")[0] != "langgraph":
        raise
    raise ModuleNotFoundError(
        "remanent.langgraph needs LangGraph. Install Remanent with its `langgraph` extra.", name=error.name
    ) from error

from remanent.langgraph.reports import Held, StoreWarning

__all__ = ["Held", "RemanentStore", "StoreWarning"]
