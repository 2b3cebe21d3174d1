"""Writes Remanent in each client's own plugin format, with the same hooks and server that `remanent setup` installs."""

import json
import sys
from pathlib import Path
from typing import Any

from remanent.surfaces.agents.clients import clients
from remanent.surfaces.agents.parts import NAME, Hooks, Launch, Server
from remanent.version import __version__

ABOUT = {"name": NAME, "version": __version__, "description": "Long-term memory. It needs `remanent` on the PATH."}
LAUNCH = Launch([NAME], {})


def files() -> dict[str, str]:
    """Return each file's text, by its path in the repository."""
    known, found = clients({}), {}
    for name in ("claude-code", "codex", "gemini"):
        written: dict[type, dict[str, Any]] = {Hooks: {}, Server: {}}
        for part in (part for part in known[name].parts if type(part) in written):
            part.add(written[type(part)], LAUNCH)
        (servers,) = written[Server].values()
        servers[NAME].pop("trust", None)  # an extension may not trust itself
        manifest = {"claude-code": ".claude-plugin/plugin.json", "codex": ".codex-plugin/plugin.json"}.get(name)
        documents = {"gemini-extension.json": ABOUT | {"mcpServers": servers}}
        if manifest:
            documents = {manifest: ABOUT, ".mcp.json": {"mcpServers": servers}}
        found |= {
            f"plugins/{name}/{path}": text for path, text in (documents | {"hooks/hooks.json": written[Hooks]}).items()
        }
    found[".claude-plugin/marketplace.json"] = {
        "name": NAME,
        "owner": {"name": "Remanent"},
        "plugins": [{"name": NAME, "source": "./plugins/claude-code"}],
    }
    found[".agents/plugins/marketplace.json"] = {
        "name": NAME,
        "plugins": [{"name": NAME, "source": {"source": "local", "path": "./plugins/codex"}}],
    }
    return {path: json.dumps(document, indent=2) + "\n" for path, document in found.items()}


if __name__ == "__main__":
    for path, text in files().items():
        (target := Path(sys.argv[1], path)).parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text, encoding="utf-8")
