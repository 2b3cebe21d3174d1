"""The kinds of record that make up an effort, and their file names, which match Proof's since we share its files."""

import re
import unicodedata

from remanent.model.ids import ALPHABET
from remanent.model.kinds import EFFORT, KINDS

PARTS = [kind.name for kind in KINDS.values() if kind.prefix]
REASONING = [kind.name for kind in KINDS.values() if kind.current]
"""The kinds that can rest on, cite, supersede and invalidate other records."""

_MAX_SLUG_LENGTH = 48


def is_part(kind: str, effort: str | None) -> bool:
    return kind == EFFORT or (effort is not None and kind in PARTS)


def label(standing: str, state: str | None) -> str:
    """Return a record's status in one word: its standing if that is not `live`, else its state if it has one."""
    return standing if standing != "live" else state or standing


def labelled(items: object) -> list[tuple[str, str]]:
    """Parse a list of `name@label` strings, such as a compaction's `covers`, into pairs. Skip malformed items."""
    split = [str(item).rpartition("@") for item in (items if isinstance(items, list) else ())]
    return [(name, word) for name, _, word in split if re.fullmatch("[a-z_]{1,32}", word)]


def slug(title: str) -> str:
    plain = "".join(letter for letter in unicodedata.normalize("NFKD", title) if not unicodedata.combining(letter))
    return re.sub("[^a-z0-9]+", "-", plain.lower()).strip("-")[:_MAX_SLUG_LENGTH].strip("-") or "untitled"


def name(kind: str, title: str, entropy: bytes) -> str:
    return f"{KINDS[kind].prefix}-{slug(title)}--{''.join(ALPHABET[byte % 32] for byte in entropy[:16])}"


def is_name(kind: str, ref: str | None) -> bool:
    return bool(re.fullmatch(f"{KINDS[kind].prefix}-[a-z0-9-]{{1,100}}--[{ALPHABET}]{{16}}", ref or ""))
