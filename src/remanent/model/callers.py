"""Callers: who makes a call, which spaces they may access, and which origins they may write."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from remanent.errors import Forbidden, InvalidArgument
from remanent.model import spaces
from remanent.model.text import printable, quoted

Access = Literal["metrics", "read", "write", "admin"]
Origin = Literal["user", "agent", "tool", "service", "derived"]
Role = Literal["user", "assistant", "tool", "system"]

OWNER = "owner"
CONSOLIDATION = "consolidation"
FOLDER = "folder"
SYNC = "sync"
MAINTENANCE = "maintenance"
SPEECH: tuple[Origin, ...] = ("user", "agent")
"""The only origins that count as speech, for all code that reads a conversation."""
RECALLED: tuple[Origin, ...] = (*SPEECH, "derived")
"""The origins that `recall` and `brief` search by default."""

_RANK: dict[Access, int] = {"metrics": -1, "read": 0, "write": 1, "admin": 2}
_ORIGIN_OF: dict[Role, Origin] = {"user": "user", "assistant": "agent", "tool": "tool", "system": "service"}


def check_name(name: str) -> str:
    """Return a principal's name if it is valid: printable, not blank, not a wildcard and not reserved."""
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
    """The caller may capture a person's messages with the origin `user`, as a chat back end or a hook does."""
    defaults: tuple[str, ...] = (spaces.PERSONAL,)
    """A call that names no space writes to the first of these and reads them all."""
    bound: str = spaces.ROOT
    """The subtree of spaces to which `within` has confined this caller."""
    remote: bool = False
    """The caller connected over HTTP, and so may not use this machine's files."""
    is_hook: bool = False
    """The caller is a hook, which captures and injects memory without anyone asking it to."""
    project: Path | None = None
    """The caller's working folder. It decides which checkout of a bound space they see."""

    @classmethod
    def local(cls, actor: str | None, defaults: Sequence[str], project: Path | None = None) -> "Caller":
        """Return the caller for a process that opens the store itself: the owner, or the agent named by `actor`."""
        default_spaces = tuple(spaces.normalise(space) for space in defaults) or (spaces.PERSONAL,)
        if actor is None:
            return cls(OWNER, person=True, grants=((spaces.ROOT, "admin"),), defaults=default_spaces, project=project)
        if check_name(actor) == OWNER:
            raise InvalidArgument(f"An agent cannot be named {OWNER!r}.", "Name no actor to act as the owner.")
        return cls(actor, person=False, grants=((spaces.ROOT, "write"),), defaults=default_spaces, project=project)

    def within(self, space: str) -> "Caller":
        return replace(self, bound=space, defaults=(space,))

    def as_agent(self) -> "Caller":
        """Return the caller for a model that acts with this one's rights. Its words are not a person's."""
        grants = tuple((space, "write" if access == "admin" else access) for space, access in self.grants)
        return replace(self, person=False, relay=False, grants=grants)

    def preferring(self, defaults: Sequence[str]) -> "Caller":
        """Return a copy with these default spaces.

        If they start with `personal` and the caller may read none of them, the caller's granted spaces are used
        instead.
        """
        if defaults[0] == spaces.PERSONAL and not any(self.may("read", space) for space in defaults):
            defaults = list(dict.fromkeys([*self.reach("write"), *self.reach("read")])) or defaults
        return replace(self, defaults=tuple(defaults))

    def reach(self, access: Access) -> tuple[str, ...]:
        """Return the subtrees in which this caller has at least the given access."""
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
        """Return the space that a write goes to, after checking that the caller may write there."""
        chosen = space or self.defaults[0]
        self.require("write", chosen)
        return chosen

    def scope(self, named: str | Sequence[str] | None, access: Access = "read") -> tuple[str, ...]:
        """Return the subtrees that a call covers: the named or default spaces, narrowed to the caller's grants."""
        asked = [named] if isinstance(named, str) else named
        reach = self.reach(access)
        for space in asked or ():
            if not spaces.overlap([space], reach):
                raise self.refusal(access, space)
        if covered := spaces.overlap(asked or self.defaults, reach):
            return covered
        raise self.refusal(access, self.defaults[0])

    def origin(self, role: Role | None = None) -> Origin:
        """Return the origin of the caller's own text or, given `role`, of a message that the caller captures.

        Only a person or a relay can write the origin `user`.
        """
        if role is None:
            return "user" if self.person else "agent"
        return "agent" if role == "user" and not (self.person or self.relay) else _ORIGIN_OF[role]


MAINTAINER = Caller(MAINTENANCE, person=False, grants=((spaces.ROOT, "admin"),), defaults=(spaces.ROOT,))
