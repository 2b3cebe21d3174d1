"""Finding card numbers, IBANs and national id numbers: by their shape, and then by their checksum."""

import re
from collections.abc import Collection, Iterator
from importlib import import_module

from remanent.model.policy import PersonalNumber
from remanent.patterns import regex

Span = tuple[int, int]

_PLAIN = str.maketrans("０１２３４５６７８９－\u3000", "0123456789- ")
_ESCAPE = regex(r"\\[nrt]")
_GAP = r"[ \r\n\u00a0\u202f\u2011\u2013.-]"
_DIGITS = regex(rf"(?<![^\W_])(?<!\d[.,])\d+(?:{_GAP}{{1,2}}\d+)*(?![^\W_])")
_CARD = regex(r"4\d{12}(?:\d{3}){0,2}|3[47]\d{13}|3[0689]\d{12,14}|(?:5\d|2[2-7])\d{14}|(?:6\d|35|81)\d{14,17}")
_IBAN = regex(r"\b(?=([A-Z]{2} ?\d{2}(?:[ \u00a0\u202f-]?[A-Z0-9]){11,30}))", re.IGNORECASE)
_LABEL = r"(?:\bid (?:card|number|no)|identity|national|passport)"
_NATIONAL: tuple[tuple[str | None, str, str | None], ...] = (
    # The module of `stdnum` that checks it, its shape, and the words that must come before a shape that is common.
    ("us.ssn", r"\d{3}[-\u2011\u2013]\d\d[-\u2011\u2013]\d{4}", None),
    ("us.ssn", r"\d{3}[ .]?\d\d[ .]?\d{4}", "ssn|social.?security"),
    (None, r"(?![DFIQUV])[A-Z](?![DFIOQUV])[A-Z] ?\d\d ?\d\d ?\d\d ?[A-D]", None),  # the UK's has no checksum
    (None, r"[a-z]{2} ?\d\d ?\d\d ?\d\d ?[a-d]", "nino|insurance"),
    ("gb.nhs", r"\d{3}[ -]?\d{3}[ -]?\d{4}", "nhs"),
    ("ca.sin", r"\d{3}[ -]?\d{3}[ -]?\d{3}", r"\bsin\b|social insurance|assurance sociale"),
    ("nl.bsn", r"\d{4}\.?\d\d\.?\d{3}", "bsn|burgerservice"),
    ("de.idnr", r"\d\d ?\d{3} ?\d{3} ?\d{3}", "steuer|idnr|tax"),
    ("es.dni", r"\d\d\.?\d{3}\.?\d{3}-?[A-Z]", None),
    ("es.nie", r"[XYZ]-?\d{7}-?[A-Z]", None),
    ("fr.nir", r"[12] ?\d\d ?\d\d ?\d[\dAB] ?\d{3} ?\d{3} ?\d\d", None),
    ("it.codicefiscale", r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]", None),
    ("se.personnummer", r"(?:19|20)?\d{6}[-+]\d{4}", None),
    ("no.fodselsnummer", r"\d{6} ?\d{5}", "dselsnummer|personnummer"),
    ("pl.pesel", r"\d{11}", "pesel"),
    ("br.cpf", r"\d{3}\.\d{3}\.\d{3}-\d\d", None),
    ("br.cpf", r"\d{11}", "cpf"),
    ("cn.ric", r"\d{17}[\dX]", None),
    ("in_.aadhaar", r"\d{4}[ -]?\d{4}[ -]?\d{4}", "aadhaa?r"),
)
_SHAPES = [
    (
        module,
        regex(rf"(?<![A-Za-z0-9-])(?:{shape})(?![A-Za-z0-9]|-\w)"),
        label and regex(f"{label}|{_LABEL}", re.I),
    )
    for module, shape, label in _NATIONAL
]


def spans(text: str, sorts: Collection[PersonalNumber], name: str = "") -> list[Span]:
    """Return where these sorts of number are. `name` is the key under which the text is stored, if there is one."""
    text = _ESCAPE.sub("\n\n", text.translate(_PLAIN))  # neither moves a character
    found = {"card": _cards(text), "iban": _ibans(text), "national_id": _national_ids(text, name)}
    return sorted((span for sort in sorts for span in found[sort]), key=lambda span: (span[0], -span[1]))


def _cards(text: str) -> Iterator[Span]:
    """Try each run of a number's groups, since an expiry date or another card may follow with only a space between."""
    for run in _DIGITS.finditer(re.sub(r"[\u3040-\u9fff]", ";", text)):
        groups = list(re.finditer(r"\d+", re.sub(r"\d\.\d{6,}", lambda fraction: " " * len(fraction[0]), run[0])))
        for first in range(len(groups)):
            digits = ""
            for group in groups[first : first + 5]:
                if len(group[0]) < 3 or len(digits := digits + group[0]) > 19:
                    break
                if _CARD.fullmatch(digits) and _is_valid("luhn", digits):
                    yield run.start() + groups[first].start(), run.start() + group.end()


def _ibans(text: str) -> Iterator[Span]:
    """The pattern may run on into the next words, so try each length that ends at a word's end."""
    for match in _IBAN.finditer(text):
        start = match.start()
        ends = (end for end in range(match.end(1), start + 14, -1) if not text[end : end + 1].isalnum())
        for end in (end for end in ends if text[end - 1].isalnum()):
            if import_module("stdnum.iban").is_valid(re.sub(_GAP, "", text[start:end]), check_country=False):
                yield start, end
                break


def _national_ids(text: str, name: str) -> Iterator[Span]:
    for module, shape, label in _SHAPES:
        for match in shape.finditer(text):
            before = f"{name.replace('_', ' ')} {text[max(match.start() - 40, 0) : match.start()]}"
            if (not label or label.search(before)) and (not module or _is_valid(module, match[0])):
                yield match.span()


def _is_valid(module: str, number: str) -> bool:
    return bool(import_module(f"stdnum.{module}").is_valid(re.sub(_GAP, "", number)))
