"""Results as text, for people at a terminal and for models over MCP."""

from remanent.surfaces.render import governance
from remanent.surfaces.render.memory import render

__all__ = ["governance", "render"]
