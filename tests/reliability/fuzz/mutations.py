"""Mutations that keep a file well formed. Flipping bytes alone seldom gets past a JSON or YAML parser."""

import json

ODD = [
    *(None, True, 0, -1, 0.5, 2**31, 2**63, 10**400, 1e308, float("inf"), float("nan")),
    *([], {}, [[]], [{}], [None], [1, "a"], {"a": {}}, {"type": []}, [{"type": "text", "text": 1}]),
    *("", " ", "/", ".", "..", "a/../b", "\0", "\ud800", "\n", "²", "İ", "x" * 300, "é" * 3000, "a/" * 20_000),
    *("0001-01-01T00:00:00+23:59", "0001-01-01", "9999-12-31T23:59:59.999999Z", "<private>", "password=hunter2hunter2"),
    *("user", "effort", "decision", "skill", "entity", "goal", "citation", "compaction", "supersedes", "derived"),
]


def mutate(data, pick):
    """A changed copy: a piece repeated, to expose quadratic work, or one value replaced."""
    if pick.random() < 0.01 and data:
        start = pick.randrange(len(data))
        piece = data[start : start + pick.choice([1, 2, 3, 8, 30])]
        return data[:start] + piece * (pick.choice([100, 5000, 50_000]) // len(piece)) + data[start:]
    lines = data.split(b"\n")
    place = pick.randrange(len(lines))
    try:
        lines[place] = json.dumps(_changed(json.loads(lines[place]), pick)).encode()
    except (ValueError, RecursionError):  # not JSON, so take it for a line of YAML
        key = pick.choice([lines[place], pick.choice(lines)]).partition(b":")[0]
        lines[place : place + pick.randrange(2)] = [key + b": " + json.dumps(pick.choice(ODD)).encode()]
    return b"\n".join(lines)


def _changed(value, pick):
    slots = list(_slots(root := [value]))
    (holder, key), (donor, name) = pick.choice(slots), pick.choice(slots)
    if (chance := pick.random()) < 0.1 and holder is not root:
        del holder[key]
    else:
        holder[key] = json.loads(json.dumps(donor[name] if chance < 0.3 else pick.choice(ODD)))
    return root[0]


def _slots(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _slots(holder[key])
