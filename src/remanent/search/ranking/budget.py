"""Fitting hits into a token budget."""

from remanent.model import cards
from remanent.model.records import Hit


def within_budget(hits: list[Hit], budget: int) -> tuple[list[Hit], bool]:
    """The hits whose cards fit, in order, and whether any were cut or left out. Each text becomes its passage."""
    kept: list[Hit] = []
    for hit in hits:
        hit.text = hit.passage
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
