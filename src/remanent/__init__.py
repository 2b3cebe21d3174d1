"""Long-term memory for AI agents that can show why it believes each thing."""

from remanent.version import __version__

# The names below load on first use, and `typing` is not imported at all, so that the command line starts quickly.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from remanent.errors import RemanentError
    from remanent.memory import Memory
    from remanent.model.arguments import Message
    from remanent.model.guards import Guard
    from remanent.model.records import Hit, Link, Record
    from remanent.search.embedding.embedder import Embedder
else:
    _HOMES = {
        "Embedder": "search.embedding.embedder",
        "Guard": "model.guards",
        "Hit": "model.records",
        "Link": "model.records",
        "Memory": "memory",
        "Message": "model.arguments",
        "Record": "model.records",
        "RemanentError": "errors",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'remanent' has no attribute {name!r}")
        import gc
        from importlib import import_module

        was_collecting = gc.isenabled()
        gc.disable()  # importing makes no garbage, and collections would take a twentieth of its time
        try:
            return getattr(import_module(f"remanent.{_HOMES[name]}"), name)
        finally:
            if was_collecting:
                gc.enable()

    def __dir__() -> list[str]:
        return __all__


__all__ = ["Embedder", "Guard", "Hit", "Link", "Memory", "Message", "Record", "RemanentError", "__version__"]
