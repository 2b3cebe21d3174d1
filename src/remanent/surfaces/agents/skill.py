"""Installing the Agent Skill that tells an agent when to record, supersede and compact."""

from pathlib import Path

from remanent.surfaces.agents.clients import NAME

_MARK = "installed-by: remanent setup"


def path_in(skills: Path) -> Path:
    return skills / NAME / "SKILL.md"


def apply(path: Path, *, remove: bool, dry_run: bool) -> bool:
    """Install or remove the skill, and return whether that changes anything.

    A file without `_MARK` is the user's own, and is left alone.
    """
    wanted = Path(__file__).with_name("SKILL.md").read_text(encoding="utf-8")
    present = path.read_text(encoding="utf-8", errors="replace") if path.exists() else None
    if present == (None if remove else wanted) or (present is not None and _MARK not in present):
        return False
    if dry_run:
        return True
    if remove:
        path.unlink()
        if not any(path.parent.iterdir()):
            path.parent.rmdir()
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(wanted, encoding="utf-8")
    return True
