"""Turning the links around a record into hops and shortest paths."""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

from remanent.store.rows import LinkRow

_MOST_STEPS = 100_000
"""The most links that one search for paths examines."""


class Step(NamedTuple):
    link: LinkRow
    path: list[str]


Adjacency = dict[str, list[tuple[LinkRow, str]]]


def adjacency(links: Sequence[LinkRow], ends: Sequence[str]) -> Adjacency:
    """Map each record's id to the links that can be followed from it, each with the id at its other end."""
    found: Adjacency = defaultdict(list)
    for link in links:
        for end in ends:
            found[getattr(link, end)].append((link, link.target if end == "source" else link.source))
    return found


def outwards(start: str, leaving: Adjacency, depth: int) -> list[Step]:
    """Walk breadth-first from `start`, and return each link once, with a shortest path that ends with that link."""
    paths, steps = {start: [start]}, {}
    waiting = deque([start])
    while waiting and len(paths[here := waiting.popleft()]) <= depth:
        for link, there in leaving[here]:
            if link.id not in steps:
                steps[link.id] = Step(link, [*paths[here], there])
            if there not in paths:
                paths[there] = [*paths[here], there]
                waiting.append(there)
    return list(steps.values())


def between(start: str, goal: str, leaving: Adjacency, depth: int, most: int) -> tuple[list[list[Step]], bool]:
    """Return up to `most` shortest paths that repeat no record, and whether those are all the paths within `depth`."""
    entering: Adjacency = defaultdict(list)
    for here, options in list(leaving.items()):
        for link, there in options:
            entering[there].append((link, here))
    distance = {goal: 0}
    for step in outwards(goal, entering, depth):
        distance.setdefault(step.path[-1], len(step.path) - 1)
    found: list[list[Step]] = []
    budget = _MOST_STEPS
    for length in range(distance.get(start, depth + 1), depth + 1):
        stack: list[tuple[list[str], list[Step]]] = [([start], [])]
        while stack:
            path, steps = stack.pop()
            if path[-1] == goal:
                found += [steps] * (len(steps) == length > 0)
                continue
            if len(found) > most or (budget := budget - len(leaving[path[-1]])) < 0:
                return found[:most], False
            for there, link in {there: link for link, there in reversed(leaving[path[-1]])}.items():
                if there not in path and len(path) + distance.get(there, depth + 1) <= length:
                    stack.append(([*path, there], [*steps, Step(link, [*path, there])]))
    return found[:most], len(found) <= most
