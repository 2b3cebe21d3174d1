"""A parsed query: its terms, its dates, and what its wording shows that it asks for."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from remanent.patterns import regex
from remanent.search.embedding.models import Model, Reranker
from remanent.search.index.lookup import Synonyms
from remanent.search.text.cues import FIRST_PERSON, cues_of
from remanent.search.text.periods import Period, date_words, periods_in
from remanent.search.text.terms import content_terms, is_grammar

_MAX_TERMS = 48
_WORD = regex(r"(\w+)(['’]s\b)?")
_ASKS_WHEN = regex(
    r"\b(?:when|how long|(?:what|which) (?:day|date|month|year|time)|how many (?:day|week|month|year)s)\b"
)
_ASKS_AMOUNT = regex(r"\bhow (?:many|much|old|often|long)\b")
_ASKS_NAME = regex(r"\b(?:who|where|which|names?)\b")


@dataclass(frozen=True)
class Query:
    text: str
    terms: list[str]
    periods: list[Period]
    date_share: float
    """The share of its terms that name those periods. A record from one of them counts as having these terms."""
    asks_when: bool
    asks_amount: bool
    asks_name: bool
    first_person: bool
    model: Model | None
    reranker: Reranker | None = None
    synonyms: tuple[Synonyms, ...] = ()
    depth: int = 40
    """How many candidates to take from each index at first."""

    @classmethod
    def read(cls, text: str, now: int, model: Model | None) -> "Query":
        terms = list(dict.fromkeys(content_terms(text)))
        terms = [term for term in terms if not is_grammar(term)] or terms
        if len(terms) > _MAX_TERMS:  # length approximates rarity, which would cost a look-up for each term
            terms = sorted(terms, key=len, reverse=True)[:_MAX_TERMS]
        lowered, periods = text.lower(), periods_in(text, now)
        return cls(
            text=text,
            terms=terms,
            periods=periods,
            asks_when=bool(_ASKS_WHEN.search(lowered)),
            asks_amount=bool(_ASKS_AMOUNT.search(lowered)),
            asks_name=bool(_ASKS_NAME.search(lowered)),
            date_share=len(set(terms) & set(content_terms(" ".join(date_words(text))))) / len(terms)
            if periods and terms
            else 0,
            first_person=bool(cues_of(text) & FIRST_PERSON),
            model=model if model and model.reads(text) else None,
        )

    @property
    def is_mostly_a_date(self) -> bool:
        """As in "what did I work on yesterday?". The sets that the ranker is fitted on have no such query."""
        return self.date_share >= 0.5

    def in_first_person(self, names: Collection[str]) -> str:
        """Return the query with speakers' names replaced by "I" or "my".

        Left in, a name would pull the query's vector towards every greeting that uses the name.
        """

        def reword(match: re.Match[str]) -> str:
            is_name = any(term in names for term in content_terms(match[1]))
            return ("my" if match[2] else "I") if is_name else match[0]

        return _WORD.sub(reword, self.text) if names and len(names) < len(self.terms) else self.text
