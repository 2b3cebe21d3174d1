"""Helpers for rendering results as text, for people at a terminal and for models."""

from collections.abc import Iterable
from typing import Any

from remanent.model.cards import Paint, card
from remanent.model.records import Act, Link, Record
from remanent.model.text import counted, one_line

SHORT_TEXT = 400


def page_summary(shown: int, total: int | None, noun: str, cursor: str | None, retracted: int | None = 0) -> str:
    count = counted(shown, noun) if total in (None, shown) else f"{shown:,} of {counted(total or 0, noun)}"
    count += f", {retracted:,} of them retracted" if retracted else ""
    return f"({count}. The list was cut; more follow with cursor {cursor})" if cursor else f"({count})"


def paragraphs(parts: Iterable[str]) -> str:
    return "\n\n".join(parts)


def inline(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{one_line(key)} {inline(item)}" for key, item in value.items() if item is not None)
    if isinstance(value, list):
        return ", ".join(map(inline, value))
    return ("yes" if value else "no") if isinstance(value, bool) else one_line(str(value))


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length] + "…"


def short_card(record: Record, paint: Paint) -> str:
    return card(record, paint, cut(record.text, SHORT_TEXT))


def link_line(link: Link) -> str:
    ended = f", ended {link.valid_until.date()}" if link.valid_until else ""
    return f"{link.source} {link.relation} {link.target} (from {link.valid_from.date()}{ended})"


def act_line(act: Act) -> str:
    what = f"{act.action} to {act.state}" if act.state else act.action
    return one_line(f"{act.at.date()} {what} by {act.author}{': ' if act.reason else ''}{act.reason or ''}")
