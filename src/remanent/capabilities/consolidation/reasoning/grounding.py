"""The gate that admits claims, whoever made them. It refuses only what can be checked, and does not judge meaning.

So a rewording may misread its quote. It is labelled inferred, and is always shown with the quote.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from remanent.capabilities.consolidation.lasting.picking import PickedClaim, lasting_score
from remanent.capabilities.consolidation.reasoning.answers import Claim, FactClaim, Quote
from remanent.capabilities.consolidation.reasoning.vocabulary import Vocabulary
from remanent.model import times
from remanent.search.text import sentences
from remanent.search.text.duplicates import normalised
from remanent.search.text.terms import words
from remanent.store.rows import RecordRow

_MANY_CLAIMS, _IDLE = 5, 0.25
_WIDENED = 300
"""The most characters by which a quote is widened on each side."""


class Refused(Exception):
    """A claim was not admitted. The message gives the reason, so that the answerer can correct the claim."""


@dataclass(frozen=True)
class Grounds:
    sources: list[RecordRow]
    """Each cited record, once."""
    quotes: list[dict[str, str | int]]
    """Each quote, widened to whole sentences, with its source's id and its span there."""
    stated: bool
    """The claim is its quote, word for word."""
    is_confirmation: bool = False
    """The agent's words beside the user's may be taken to confirm them. For a rule they may not."""

    @property
    def from_user(self) -> bool:
        """Whether each source is the user's own words, or a turn that the user's cited reply answers."""
        replies = {source.slot for source in self.sources if source.origin == "user" and source.slot is not None}
        if self.is_confirmation and any(source.origin == "user" for source in self.sources):
            return True
        return all(s.origin == "user" or (s.slot is not None and s.slot + 1 in replies) for s in self.sources)


def _as_pattern(quote: str) -> str:
    """Return a regex for a quote that allows any spacing but no partial words: "I can" does not match "I can't"."""
    return r"(?<![A-Za-z0-9])" + r"\s+".join(map(re.escape, quote.split())) + r"(?![A-Za-z0-9]|['’]t\b)"


def check_ids(claim: Claim, offered: Mapping[str, RecordRow]) -> None:
    for id in (*(quote.id for quote in claim.evidence), *claim.mentions()):
        if id not in offered:
            raise Refused(f"the id {id!r} is not in the task")


def admit(claim: Claim, offered: Mapping[str, RecordRow], names: Sequence[str] = ()) -> Grounds:
    """`names` are those of what the task is about, which a claim may use though its sources do not."""
    check_ids(claim, offered)
    quotes = [_find(cited, offered[cited.id]) for cited in claim.evidence]
    sources = [offered[id] for id in dict.fromkeys(quote.id for quote in claim.evidence)]
    is_quote = any(normalised(claim.text) == normalised(str(quote["quote"])) for quote in quotes)
    grounds = Grounds(sources, quotes, stated=is_quote or isinstance(claim, PickedClaim))
    if isinstance(claim, FactClaim):
        if not all(source.role for source in sources):
            raise Refused("a fact must quote turns, not other facts")
        grounds = replace(grounds, is_confirmation=claim.kind not in ("preference", "constraint"))
        if claim.kind in ("preference", "constraint") and not grounds.from_user:
            raise Refused("only the user's own words can ground a preference or a constraint, so quote only those")
    if not isinstance(claim, PickedClaim):  # which holds nothing but its quotes
        if isinstance(claim, FactClaim) and claim.text.isascii() and len(words(claim.text)) < 2 and not is_quote:
            raise Refused("its `text` must be a sentence")
        texts = [*names, *(offered[id].text for id in claim.mentions())]
        texts += [part for source in sources for part in (source.speaker, source.title, source.text) if part]
        said = Vocabulary("\n".join(texts), [times.moment(source.at).date() for source in sources])
        for text in (claim.text, *claim.phrases()):
            if invented := said.lacks(text):
                raise Refused(f"it adds {invented}, which its sources lack")
    return grounds


def idle_claims(claims: Sequence[Claim]) -> list[Claim]:
    """Return the claims that neither say nor quote anything lasting, if they are most of a long answer.

    A weak model claims something of every turn. A strong one sometimes finds what the classifier misses.
    """
    if len(claims) < _MANY_CLAIMS:
        return []
    texts = [[claim.text, *(cited.quote for cited in claim.evidence)] for claim in claims]
    scores = [max(lasting_score(text, role) for text in said for role in "ua") for said in texts]
    idle = [claim for claim, score in zip(claims, scores, strict=True) if score < _IDLE]
    return idle if 2 * len(idle) >= len(claims) else []


def _find(cited: Quote, source: RecordRow) -> dict[str, str | int]:
    """A quote is widened to its whole sentences, since a part of one may have been cut out from under a "not"."""
    text = source.text
    place = text.find(cited.quote)
    # Compiling a pattern is slow, and a quote that is a whole sentence needs none.
    place = place if cited.quote.endswith((".", "!", "?")) and not text[max(place - 1, 0) : place].isalnum() else -1
    found = None if place >= 0 else re.search(_as_pattern(cited.quote), text, re.IGNORECASE)
    if not (found or place >= 0) or not words(cited.quote):
        raise Refused(f"its quote does not occur in {cited.id}")
    first, last = start, end = found.span() if found else (place, place + len(cited.quote))
    line = text.rfind("\n", max(start - _WIDENED, 0), start) + 1 or max(start - _WIDENED, 0)
    for sentence in sentences.split(text[line : end + _WIDENED]):
        if line + sentence.start < last and line + sentence.end > first:
            start, end = min(start, line + sentence.start), max(end, line + sentence.end)
    return {"id": cited.id, "quote": text[start:end], "start": start, "end": end}
