"""A worker's side of the talk with the driver: one JSON request on a line, and one reply.

Workers run as scripts in their system's environment, and import only this file, that system and the standard library.
"""

import json
import os
import sys
import time
from abc import ABC, abstractmethod
from typing import NotRequired, TypedDict


class Turn(TypedDict):
    ref: str
    role: str
    name: NotRequired[str]
    text: str
    at: str


Hits = list[tuple[str, str]]
"""Each hit's ref and text, best first."""


class Store(ABC):
    @abstractmethod
    def write(self, space: str, session: str, turns: list[Turn]) -> None:
        """Store one session, and return when its vectors can be searched."""

    @abstractmethod
    def ask(self, space: str, mode: str, question: str, limit: int) -> Hits: ...

    def select(self, space: str, mode: str) -> None:  # noqa: B027 - few systems need it
        """Called before a run of questions, outside their time."""

    def processes(self) -> list[int]:
        """Those that hold the system. With their descendants, they count towards its memory."""
        return [os.getpid()]


def spoken(turn: Turn) -> str:
    """A turn with its speaker, for the systems that search text alone."""
    return f"{turn.get('name', turn['role'])}: {turn['text']}"


def serve(store: Store) -> None:
    """Answer until the input ends. Replies have a descriptor of their own, since libraries print."""
    with os.fdopen(int(sys.argv[1]), "w") as replies:
        for line in sys.stdin:
            action, arguments = json.loads(line)
            start = time.perf_counter()
            result = getattr(store, action)(*arguments)
            seconds = time.perf_counter() - start
            print(json.dumps([result, seconds]), file=replies, flush=True)
