"""The part of `import` that starts to follow a repository, or some paths within one."""

import json
from dataclasses import replace
from pathlib import Path

from remanent.capabilities.exchange.repository.adoption import Unfollowed
from remanent.capabilities.exchange.repository.capability import checkout_at
from remanent.capabilities.exchange.repository.intake import Intake
from remanent.capabilities.exchange.repository.scan import Scan
from remanent.core.call import Call
from remanent.core.writing.writer import Writer
from remanent.errors import Forbidden
from remanent.files import git, project
from remanent.model import times
from remanent.store import checkouts
from remanent.store.checkouts import Checkout


def place_of(path: Path) -> tuple[Path, str] | None:
    """Return the worktree that holds a path and the path within it, unless there is none or Git ignores the path."""
    path = git.real(path)
    root = git.worktree(path if path.is_dir() else path.parent)
    if root is None or not str(path).isprintable():
        return None
    place = "/".join(path.relative_to(root).parts)
    wanted = [f":(literal){place}"] * bool(place)
    listed = git.run(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *wanted)
    return (root, place) if listed or not place else None


def prepare(call: Call, root: Path, place: str, space: str) -> tuple[Scan, Intake]:
    if project.opted_out(root / place):
        raise Forbidden(f"{root / place} has opted out of Remanent.", f"Remove its {project.OPT_OUT} file.")
    call.caller.require("write", space)
    names = project.own_spaces(root, call.engine.settings.home)
    with call.read() as r:
        same = [one for one in checkouts.known(r.tx, followed=True) if one.space == space and one.project in names]
        places = sorted({place, *(known for one in same for known in json.loads(one.follows or "[]"))})
        first = Checkout(0, space, "", "", same[0].project if same else names[0], None, times.now())
        checkout = checkout_at(r.tx, root, replace(first, follows=json.dumps(places)))
        scan = Scan(r.tx, checkout, again=place)
        return scan, Intake(checkout, Unfollowed(r, checkout, scan.paths, [place]))


def begin(intake: Intake, w: Writer) -> None:
    """Register the checkout, and have the repository's other worktrees follow the same paths."""
    intake.begin(w)
    own = intake.checkout
    w.tx.rows(
        "UPDATE checkouts SET follows = ? WHERE follows IS NOT NULL AND space = ? AND project = ?",
        [own.follows, own.space, own.project],
    )


def finish(intake: Intake, w: Writer) -> None:
    if intake.unfollowed:
        intake.unfollowed.end_the_rest(w)
