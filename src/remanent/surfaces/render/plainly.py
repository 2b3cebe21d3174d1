"""Any result as text, and the pieces that the better forms share."""

from collections.abc import Iterable
from functools import singledispatch
from typing import Any

from remanent.model import results
from remanent.model.cards import Paint, card
from remanent.model.records import Record
from remanent.model.text import counted, one_line

GLIMPSE = 400


@singledispatch
def render(result: results.Result, paint: Paint) -> str:
    """A line for each field, for results that need nothing better."""
    fields = result.model_dump(mode="json", exclude={"degraded"})
    shown = [
        f"{paint(name.replace('_', ' ') + ':', 'quiet')} {spell(v)}"
        for name, v in fields.items()
        if v not in (None, {}, [])
    ]
    return "\n".join(shown) or "Done."


def tally(shown: int, total: int | None, noun: str, cursor: str | None, retracted: int | None = 0) -> str:
    count = counted(shown, noun) if total in (None, shown) else f"{shown:,} of {counted(total or 0, noun)}"
    count += f", {retracted:,} of them retracted" if retracted else ""
    return f"({count}. The list was cut; more follow with cursor {cursor})" if cursor else f"({count})"


def paragraphs(parts: Iterable[str]) -> str:
    return "\n\n".join(parts)


def spell(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{one_line(key)} {spell(item)}" for key, item in value.items() if item is not None)
    if isinstance(value, list):
        return ", ".join(map(spell, value))
    return ("yes" if value else "no") if isinstance(value, bool) else one_line(str(value))


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length] + "…"


def glimpse(record: Record, paint: Paint) -> str:
    return card(record, paint, cut(record.text, GLIMPSE))
