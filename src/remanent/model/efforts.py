"""What an effort is made of, and how its records are named. Names are those of Proof, whose files we share."""

import re
import unicodedata

from remanent.model.ids import ALPHABET
from remanent.model.kinds import EFFORT, KINDS

PARTS = [kind.name for kind in KINDS.values() if kind.prefix]
REASONING = [kind.name for kind in KINDS.values() if kind.current]
"""The kinds that rest on, cite, supersede and invalidate other records."""

_SLUG = 48
_TITLE = 100


def is_part(kind: str, effort: str | None) -> bool:
    return kind == EFFORT or (effort is not None and kind in PARTS)


def label(standing: str, state: str | None) -> str:
    """One word for how a record stands: its standing if it has ended, else its state."""
    return standing if standing != "live" else state or standing


def labelled(items: object) -> list[tuple[str, str]]:
    """From a list of name@label, as a compaction's `covers` is."""
    split = [str(item).rpartition("@") for item in (items if isinstance(items, list) else ())]
    return [(name, word) for name, _, word in split if re.fullmatch("[a-z_]{1,32}", word)]


def slug(title: str) -> str:
    plain = "".join(letter for letter in unicodedata.normalize("NFKD", title) if not unicodedata.combining(letter))
    return re.sub("[^a-z0-9]+", "-", plain.lower()).strip("-")[:_SLUG].strip("-") or "untitled"


def title_of(title: str | None, text: str) -> str:
    """A file must have a title, and a record need not."""
    first = text.strip().partition("\n")[0].strip()
    return (title or "").strip() or (first if len(first) <= _TITLE else first[:_TITLE].rsplit(" ", 1)[0])


def name(kind: str, title: str, entropy: bytes) -> str:
    return f"{KINDS[kind].prefix}-{slug(title)}--{''.join(ALPHABET[byte % 32] for byte in entropy[:16])}"


def is_name(kind: str, ref: str | None) -> bool:
    return bool(re.fullmatch(f"{KINDS[kind].prefix}-[a-z0-9-]{{1,100}}--[{ALPHABET}]{{16}}", ref or ""))
