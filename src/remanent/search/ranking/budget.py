"""Fitting hits into a token budget."""

from remanent.model import cards
from remanent.model.records import Hit


def within_budget(hits: list[Hit], budget: int) -> tuple[list[Hit], bool]:
    """Return the leading hits whose cards fit in the budget, and whether any hit was cut or left out.

    Each hit's `text` is replaced by its passage.
    """
    kept: list[Hit] = []
    for hit in hits:
        hit.text, start, end = hit.passage, hit.offset, hit.offset + len(hit.passage)
        hit.corrections = [
            fix for fix in hit.corrections if not fix.span or (fix.span[0] < end and start < fix.span[1])
        ]
        cost = cards.cost(hit)
        if cost > budget:
            if shorter := cards.fit(hit, hit.passage + "…", budget):
                hit.text = hit.passage = shorter
                hit.partial = True
                kept.append(hit)
            return kept, True
        kept.append(hit)
        budget -= cost
    return kept, False
