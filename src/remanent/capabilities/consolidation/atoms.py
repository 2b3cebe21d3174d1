"""Splitting a long record into atoms: self-contained claims, each with its span in the source text."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from remanent.capabilities.consolidation.derived_records import derive
from remanent.capabilities.consolidation.reasoning.answers import Claim
from remanent.capabilities.consolidation.reasoning.grounding import Grounds
from remanent.core.reader import Reader
from remanent.core.writing.writer import Writer
from remanent.model.ids import derived_id
from remanent.patterns import regex
from remanent.search.text.cues import ATOM
from remanent.search.text.sentences import SENTENCE
from remanent.store.rows import RecordRow, pack

SMALLEST_SOURCE = 400
"""The minimum length, in characters, of a record that can be split."""

_SOFT_MAX_CHARACTERS = 900
"""Once an atom has more characters than this, the next sentence starts a new one even if it refers back."""
_BLOCK = regex(
    r"^[ \t]*(?P<fence>`{3,}|~{3,}).*?(?:^[ \t]*(?P=fence)[^\n]*|\Z)"
    r"|^(?P<level>#{1,6})[ \t]+(?P<heading>[^\n]*)"
    r"|^[ \t]*(?:(?P<item>[-*+]|\d+[.)])[ \t]+)?"
    r"(?P<body>\S[^\n]*(?:\n(?![ \t]*(?:\n|\Z|[-*+] |\d+[.)] |#|```|~~~))[^\n]*)*)",
    re.DOTALL | re.MULTILINE,
)
_REFERS_BACK = regex(
    r"(?:it|its|this|that|these|those|they|their|he|his|she|her|such|so|but|and|then|there|also|however|therefore"
    r"|otherwise|instead|because|both|each|neither|the (?:former|latter))\b",
    re.IGNORECASE,
)


class Atom(NamedTuple):
    start: int
    stop: int
    text: str
    under: str | None = None
    """The Markdown headings above the atom, joined with " › "."""


def of(r: Reader, source: RecordRow) -> list[RecordRow]:
    """Return the atoms that were made from `source` and that the reader may see."""
    rows = r.dependants([source.id])
    return [row for row in rows if row.cues & ATOM and r.sees(row)]


def split(text: str) -> list[Atom]:
    """Split text at headings, paragraphs, list items and sentences.

    A sentence that refers back to the previous one ("It…", "However…") stays in the same atom.
    """
    atoms: list[Atom] = []
    headings: dict[int, str] = {}
    lead_in = ""
    for block in _BLOCK.finditer(text):
        if block["level"]:
            level, lead_in = len(block["level"]), ""
            headings = {depth: name for depth, name in headings.items() if depth < level} | {
                level: block["heading"].strip("# ")
            }
            continue
        under = " › ".join(headings.values()) or None
        if block["item"] and not lead_in and atoms and atoms[-1].text.endswith(":") and atoms[-1].under == under:
            lead_in = atoms.pop().text + " "  # an item may need its lead-in, such as "Never do these:"
        lead_in = lead_in if block["item"] else ""
        if block["fence"] and atoms and atoms[-1].under == under:  # keep a code block with the text that introduces it
            atoms[-1] = atoms[-1]._replace(stop=block.end(), text=atoms[-1].text + text[atoms[-1].stop : block.end()])
        elif block["fence"] or block["body"].startswith("|"):
            atoms.append(Atom(*block.span(), block[0], under))
        else:
            atoms += [Atom(a, b, lead_in + text[a:b], under) for a, b in _sentences(text, *block.span("body"))]
    return [atom for atom in atoms if any(map(str.isalnum, atom.text))]


def store(w: Writer, source: RecordRow, atoms: Sequence[Atom], method: str) -> None:
    for start, stop, text, under in atoms:
        derive(
            w,
            "claim",
            text,
            [source],
            {"label": "stated" if method == "rules" or text in source.text else "inferred", "method": method},
            id=derived_id("atom", source.id, str(start), text),
            title=" › ".join(filter(None, (source.title, under)))[:500] or None,
            source_span=pack({"start": start, "end": stop}),
            **{name: getattr(source, name) for name in ("source_uri", "tags", "effort", "confidence", "valid_until")},
        )


def store_claims(w: Writer, claims: Sequence[tuple[Claim, Grounds]], context: Sequence[RecordRow], method: str) -> None:
    source = claims[0][1].sources[0]
    spans = [[int(quote[edge]) for quote in grounds.quotes for edge in ("start", "end")] for _, grounds in claims]
    if not of(w, source):
        store(
            w, source, [Atom(min(s), max(s), claim.text) for s, (claim, _) in zip(spans, claims, strict=True)], method
        )


def _sentences(text: str, start: int, stop: int) -> Iterator[tuple[int, int]]:
    block = text[start:stop].replace("\n", " ")  # a paragraph may be wrapped
    atom_start = 0
    for sentence in SENTENCE.finditer(block):
        so_far = sentence.start() - atom_start
        if so_far > 20 and (
            so_far > _SOFT_MAX_CHARACTERS or not (sentence[0][0].islower() or _REFERS_BACK.match(sentence[0]))
        ):
            yield start + atom_start, start + len(block[: sentence.start()].rstrip())
            atom_start = sentence.start()
    yield start + atom_start, start + len(block.rstrip())
