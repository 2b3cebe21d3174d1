"""Who is asking, what they may touch, and whose words they can write."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from remanent.errors import Forbidden, InvalidArgument
from remanent.model import spaces
from remanent.model.text import printable, quoted

Access = Literal["read", "write", "admin"]
Origin = Literal["user", "agent", "tool", "service", "derived"]
Role = Literal["user", "assistant", "tool", "system"]

OWNER = "owner"
CONSOLIDATION = "consolidation"
FOLDER = "folder"
SYNC = "sync"
MAINTENANCE = "maintenance"
SPEECH: tuple[Origin, ...] = ("user", "agent")
"""The one allow-list for whatever reads a conversation as speech."""
RECALLED: tuple[Origin, ...] = (*SPEECH, "derived")
"""What `recall` and `brief` draw on unless other origins are named."""

_RANK: dict[Access, int] = {"read": 0, "write": 1, "admin": 2}
_ORIGIN_OF: dict[Role, Origin] = {"user": "user", "assistant": "agent", "tool": "tool", "system": "service"}


def check_name(name: str) -> str:
    """A principal's name is one particular name: never blank, never a wildcard."""
    if (
        not 0 < len(name) <= 128
        or name != name.strip()
        or "*" in name
        or printable(name) != name
        or not name.isprintable()
    ):
        raise InvalidArgument(
            f"{quoted(name)} cannot name a principal.", "Use 1 to 128 printable characters, without '*'."
        )
    if name.partition(":")[0] in (CONSOLIDATION, FOLDER, SYNC, MAINTENANCE):
        raise InvalidArgument(f"{quoted(name)} is the name under which Remanent itself writes.", "Choose another.")
    return name


@dataclass(frozen=True)
class Caller:
    name: str
    person: bool
    grants: tuple[tuple[str, Access], ...]
    relay: bool = False
    """May pass on a person's words as theirs, as a chat back end or a hook does."""
    defaults: tuple[str, ...] = (spaces.PERSONAL,)
    """A call that names no space writes to the first of these and reads them all."""
    bound: str = spaces.ROOT
    """The subtree that `within` has confined this caller to."""
    remote: bool = False
    """Reached us over HTTP, and so has no business with this machine's disk."""
    unasked: bool = False
    """A hook, which captures and injects without anyone asking."""
    project: Path | None = None
    """The folder that they work in. It decides which checkout of a bound space they see."""

    @classmethod
    def local(cls, actor: str | None, defaults: Sequence[str], project: Path | None = None) -> "Caller":
        """Whoever can open the store is its owner, unless they choose to act as an agent."""
        homes = tuple(spaces.normalise(space) for space in defaults) or (spaces.PERSONAL,)
        if actor is None:
            return cls(OWNER, person=True, grants=((spaces.ROOT, "admin"),), defaults=homes, project=project)
        if check_name(actor) == OWNER:
            raise InvalidArgument(f"An agent cannot be named {OWNER!r}.", "Name no actor to act as the owner.")
        return cls(actor, person=False, grants=((spaces.ROOT, "write"),), defaults=homes, project=project)

    def within(self, space: str) -> "Caller":
        return replace(self, bound=space, defaults=(space,))

    def preferring(self, defaults: Sequence[str]) -> "Caller":
        """With these default spaces. Where `personal` is not theirs, a caller is at home in what was granted."""
        if defaults[0] == spaces.PERSONAL and not any(self.may("read", space) for space in defaults):
            defaults = list(dict.fromkeys([*self.reach("write"), *self.reach("read")])) or defaults
        return replace(self, defaults=tuple(defaults))

    def reach(self, access: Access) -> tuple[str, ...]:
        """The subtrees in which this caller has that access."""
        return spaces.overlap((space for space, held in self.grants if _RANK[held] >= _RANK[access]), [self.bound])

    def may(self, access: Access, space: str) -> bool:
        return spaces.contains(self.bound, space) and any(
            _RANK[held] >= _RANK[access] and spaces.contains(granted, space) for granted, held in self.grants
        )

    def sees(self, space: str, private: int, author: str) -> bool:
        return self.may("read", space) and (not private or author == self.name)

    def require(self, access: Access, space: str) -> None:
        if not self.may(access, space):
            raise self.refusal(access, space)

    def refusal(self, access: Access, space: str) -> Forbidden:
        if not spaces.contains(self.bound, space):
            return Forbidden(f"This handle is confined to {self.bound!r}.", "Use the Memory that it came from.")
        held = ", ".join(f"{level} on {granted}" for granted, level in self.grants[:10])
        return Forbidden(
            f"{self.name!r} has no {access} access to {space!r}.",
            f"You have: {held}. Name such a space, or ask an admin.",
        )

    def target(self, space: str | None) -> str:
        """The space that a write lands in."""
        chosen = space or self.defaults[0]
        self.require("write", chosen)
        return chosen

    def scope(self, named: str | Sequence[str] | None, access: Access = "read") -> tuple[str, ...]:
        """The subtrees that a call covers: those named, cut down to what the caller may reach."""
        asked = [named] if isinstance(named, str) else named
        reach = self.reach(access)
        for space in asked or ():
            if not spaces.overlap([space], reach):
                raise self.refusal(access, space)
        if covered := spaces.overlap(asked or self.defaults, reach):
            return covered
        raise self.refusal(access, self.defaults[0])

    def origin(self, role: Role | None = None) -> Origin:
        """Whose words this channel can vouch for: the caller's own, or those of a role in a conversation."""
        if role is None:
            return "user" if self.person else "agent"
        return "agent" if role == "user" and not (self.person or self.relay) else _ORIGIN_OF[role]


MAINTAINER = Caller(MAINTENANCE, person=False, grants=((spaces.ROOT, "admin"),), defaults=(spaces.ROOT,))
