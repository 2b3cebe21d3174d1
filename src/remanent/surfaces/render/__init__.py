"""Results as text, for people at a terminal and for models over MCP."""

from remanent.surfaces.render import governance, learning, memory
from remanent.surfaces.render.plainly import render

__all__ = ["governance", "learning", "memory", "render"]
