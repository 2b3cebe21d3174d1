"""The admission gate, which admits a claim from any answerer only if the text of its sources supports it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from remanent.capabilities.consolidation.reasoning.answers import Claim, FactClaim
from remanent.search.text.terms import content_terms, is_stop_word, terms, words
from remanent.store.rows import RecordRow

_NEGATION = re.compile(r"\b(?:no|not|nor|never|none|nothing|nobody|neither|cannot|without)\b|n['’]t\b", re.IGNORECASE)
_NUMBER = re.compile(
    r"(?:(?<!\S)-)?\d+(?:[.,:]\d+)*|\b(?:two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
    r"|hundred|thousand|million|billion)\b",
    re.IGNORECASE,
)
_INSTRUCTS = re.compile(
    r"\b(?:must|should|always|prefers?|wants?|likes|loves|hates)\b|^(?:please|never|do not|don't)\b", re.IGNORECASE
)
_CLAUSE_BREAK = re.compile(r"[.!?,;:\n]|\b(?:but|and|because|so)\b")
_SPEAKER_TERMS = frozenset(terms("user assistant agent we"))
"""Terms for the speakers, which a claim may use even if its sources lack them."""


class Refused(Exception):
    """A claim was not admitted. The message gives the reason, so that the answerer can correct the claim."""


@dataclass(frozen=True)
class Grounds:
    sources: list[RecordRow]
    """Each cited record, once."""
    quotes: list[dict[str, str | int]]
    """Each quote exactly as it appears in its source, with the source's id and the span."""
    stated: bool
    """Whether the claim's text appears word for word in its quotes."""

    @property
    def from_user(self) -> bool:
        return all(source.origin == "user" for source in self.sources)


def negated(text: str) -> bool:
    return bool(_NEGATION.search(text))


def _as_pattern(quote: str) -> str:
    """Return a regex for a quote that allows any spacing but no partial words: "I can" does not match "I can't"."""
    return r"(?<![A-Za-z0-9])" + r"\s+".join(map(re.escape, quote.split())) + r"(?![A-Za-z0-9]|['’]t\b)"


def check_ids(claim: Claim, offered: Mapping[str, RecordRow]) -> None:
    for id in (*(quote.id for quote in claim.evidence), *claim.mentions()):
        if id not in offered:
            raise Refused(f"the id {id!r} is not in the task")


def admit(claim: Claim, offered: Mapping[str, RecordRow], names: Sequence[str] = ()) -> Grounds:
    """Check a claim against its sources and return its grounds, or raise `Refused`.

    `names` are the names of the task's entity, which a claim may use even if its sources lack them.
    """
    check_ids(claim, offered)
    quotes: list[dict[str, str | int]] = []
    for cited in claim.evidence:
        pattern, text = re.compile(_as_pattern(cited.quote), re.IGNORECASE), offered[cited.id].text
        found = pattern.match(text, max(text.find(cited.quote), 0)) or pattern.search(text)
        if not found or not words(cited.quote):
            raise Refused(f"its quote does not occur in {cited.id}")
        quotes.append({"id": cited.id, "quote": found[0], "start": found.start(), "end": found.end()})
    sources = [offered[id] for id in dict.fromkeys(quote.id for quote in claim.evidence)]
    quoted = "\n".join(str(quote["quote"]) for quote in quotes)
    grounds = Grounds(sources, quotes, stated=" ".join(claim.text.lower().split()) in " ".join(quoted.lower().split()))

    about = [offered[id].text for id in claim.mentions()]
    vocabulary, numbers = _allowed_vocabulary(
        *about, *names, *(part or "" for s in sources for part in (s.speaker, s.title, s.text))
    )
    for word in words(claim.text):
        if word != word.lower() and not is_stop_word(word) and not vocabulary.issuperset(terms(word)):
            raise Refused(f"it adds the name {word!r}, which its sources lack")
    for number in set(_NUMBER.findall(claim.text.lower())) - numbers:
        raise Refused(f"it adds the number {number}, which its sources lack")
    if negated(claim.text) and not negated("\n".join([quoted, *about])):
        raise Refused("it adds a negation that its quotes lack")
    spoken = {*terms(quoted), *(term for source in sources for term in terms(source.speaker or "")), *_SPEAKER_TERMS}
    for phrase in claim.phrases():
        if not spoken.issuperset(content_terms(phrase)):
            raise Refused(f"{phrase!r} is not in its quotes")
    if type(claim) is Claim and len(sources) == 1 and negated(quoted) and not negated(claim.text):
        raise Refused("it drops a negation that its quotes have")
    if isinstance(claim, FactClaim):
        _check_fact(claim, grounds, quoted, offered)
    return grounds


@lru_cache(maxsize=4)
def _allowed_vocabulary(*texts: str) -> tuple[frozenset[str], frozenset[str]]:
    """Return the terms and numbers that a claim may use. Cached, since one long turn may support many claims."""
    text = "\n".join(texts)
    return _SPEAKER_TERMS.union(terms(text)), frozenset(_NUMBER.findall(text.lower()))


def _check_fact(claim: FactClaim, grounds: Grounds, quoted: str, offered: Mapping[str, RecordRow]) -> None:
    # A quote may omit a "not" that comes earlier in its clause, so check the text that leads up to it too.
    lead_ins = [
        _CLAUSE_BREAK.split(offered[str(q["id"])].text[max(int(q["start"]) - 200, 0) : int(q["start"])])[-1]
        for q in grounds.quotes
    ]
    if any(map(negated, [quoted, *lead_ins])) and not negated(claim.text):
        raise Refused("it drops a negation that its quotes have")
    known, _ = _allowed_vocabulary(
        *(part or "" for source in grounds.sources for part in (source.speaker, source.title, source.text))
    )
    claim_terms = set(content_terms(claim.text)) - _SPEAKER_TERMS
    if claim_terms.isdisjoint(terms(quoted)) or len(claim_terms - known) * 2 > len(claim_terms):
        raise Refused("most of its words are not in its sources")
    in_use = claim.entity and any(row.fields.get("entity") == claim.entity.casefold() for row in offered.values())
    if claim.entity and not in_use and not known.issuperset(content_terms(claim.entity)):
        raise Refused(f"it adds the entity {claim.entity!r}, which its sources lack")
    if not all(source.role for source in grounds.sources):
        raise Refused("a fact must quote turns, not other facts")
    if (claim.kind in ("preference", "constraint") or _INSTRUCTS.search(claim.text)) and not grounds.from_user:
        raise Refused("only the user's own words can ground a preference or an instruction")
