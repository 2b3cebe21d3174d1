"""Reading the status of a decision record, which people write as a word, a sentence or a history."""

import re

from remanent.patterns import regex

_STATES = {
    "proposed": "proposed|draft|pending|in review|under review|open|not yet \\w+",
    "rejected": "rejected|declined|withdrawn|abandoned|not (?:accepted|approved|adopted)",
    "accepted": "accepted|approved|adopted|decided|active|implemented|done|final|amended",
    "deprecated": "deprecated|obsolete|retired|reverted|no longer \\w+",
    "superseded": "super[sc]eded|replaced(?= by|\\W*$)",
}
_STATE = regex("|".join(rf"\b(?P<{state}>{words})\b" for state, words in _STATES.items()), re.IGNORECASE)
_CLAUSE_END = regex(r"→|->|=>|[,;(|]|\.\s|\bthen\b")
_LEAD_IN = regex(r"(?:[\W\d_]|\b(?:now|later|since|but|and)\b)*", re.IGNORECASE)
_DOUBT = regex(r"(?:\b(?:not|never|may|might|could|will|would|should|if|to be)\b|n['’]t)[^.;,()]*$", re.IGNORECASE)
_DAY = regex(r"\d{4}-\d\d-\d\d")


def state_in(status: str) -> str | None:
    """Return the latest state with which a clause begins, or else the first that is named."""
    plain = re.sub(r"~~.*?~~|\[[^\]]*\]\([^)]*\)", "", status)
    history = [
        (day[0] if (day := _DAY.search(line)) else "", found)
        for line in plain.split("\n")
        for clause in _CLAUSE_END.split(line)
        if (found := _STATE.match(_LEAD_IN.sub("", clause, count=1))) and _may_follow(found, clause, plain)
    ]
    if all(day for day, _ in history):
        history.sort(key=lambda entry: entry[0])
    named = (one for one in _STATE.finditer(plain) if not is_doubted(plain[: one.start()]))
    latest = history[-1][1] if history else next(named, None)
    return latest.lastgroup if latest else None


def is_doubted(before: str) -> bool:
    """Return whether the words before a verb deny it, or put it in the future."""
    return bool(_DOUBT.search(before[-80:].rpartition("\n")[2]))


def _may_follow(found: re.Match[str], clause: str, status: str) -> bool:
    """In "Accepted (proposed by the team; open questions remain)", only the first word is a state."""
    rest = found.string[found.end() :]
    is_first = not _STATE.search(status.partition(clause)[0])
    is_bare = not re.match(r"\s+(?!on\b|by\b|in\b|as\b|since\b|at\b)[a-z]", rest)
    return is_first or (is_bare and found.lastgroup != "proposed" and "amended" not in found[0].lower())
