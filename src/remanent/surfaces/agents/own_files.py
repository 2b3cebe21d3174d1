"""The files that are wholly Remanent's in a client's folder: the Agent Skills, and opencode's plugin."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from remanent.surfaces.agents.parts import NAME, Launch

_MARK = "installed-by: remanent setup"
_COMMAND = json.dumps([NAME, "hook", "--client", "opencode", "--check", "no"])


@dataclass(frozen=True)
class OwnFile:
    what: str
    path: Path
    source: str

    @classmethod
    def skills(cls, folder: Path) -> list["OwnFile"]:
        sources = {NAME: "SKILL.md", f"{NAME}-consolidate": "CONSOLIDATE.md"}
        return [cls("skill", folder / "skills" / name / "SKILL.md", source) for name, source in sources.items()]

    def text(self, launch: Launch) -> str:
        text = Path(__file__).with_name(self.source).read_text(encoding="utf-8")
        return text.replace(_COMMAND, json.dumps([*launch.hook("opencode"), "--check", "no"]))

    def apply(self, launch: Launch | None, *, dry_run: bool) -> bool:
        """Install the file, or remove it if `launch` is None, and return whether that changes anything.

        A file without `_MARK` is the user's own, and is left alone.
        """
        wanted = launch and self.text(launch)
        present = self.path.read_text(encoding="utf-8", errors="replace") if self.path.exists() else None
        if present == wanted or (present is not None and _MARK not in present):
            return False
        if dry_run:
            return True
        if wanted:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.write_text(wanted, encoding="utf-8")
        else:
            self.path.unlink()
            with suppress(OSError):  # a folder that holds anything else stays
                for folder in self.path.parents[: 2 if self.what == "skill" else 1]:
                    folder.rmdir()
        return True
