"""Rendering a record as a card: the compact text that people and models read, and that token budgets count."""

from collections.abc import Callable
from urllib.parse import unquote

from remanent.model import times
from remanent.model.kinds import KINDS
from remanent.model.records import Hit, Record
from remanent.model.text import count_tokens, cut_to_tokens, one_line, printable

Paint = Callable[[str, str], str]
"""Takes a piece of text and a style (id, quiet, strong, good or warning), and returns the styled text."""

_MAX_WARNINGS = 3
_MIN_TOKENS = 8
"""Text cut to fewer tokens than this is not worth showing."""


_QUOTE_CHARACTERS = 300


def plain(text: str, part: str) -> str:
    """The `Paint` that applies no styling."""
    return text


def card(record: Record, paint: Paint = plain, text: str | None = None) -> str:
    """Return a record's heading, text and warnings. The text is indented, so that it cannot pose as another card."""
    lines = [heading(record, paint)]
    if record.title and not (_shown_text(record) if text is None else text).lstrip().startswith(record.title):
        lines.append("  " + paint(one_line(record.title), "strong"))
    lines += [
        "  " + line for line in printable(_shown_text(record) if text is None else text).split("\n") if line.strip()
    ]
    lines += ["  " + one_line(line) for line in KINDS[record.kind].searched_lines(record.data)]
    lines += [f"  from: “{one_line(quote)}”" for quote in quotes_of(record)]
    lines += [paint("! " + warning, "warning") for warning in warnings(record)]
    return "\n".join(lines)


def quotes_of(record: Record) -> list[str]:
    """Return the words from which a model reworded a record, so that a reader can catch a misreading."""
    evidence = record.data.get("evidence") if record.data.get("label") == "inferred" else None
    quotes = (
        [str(item.get("quote")) for item in evidence if isinstance(item, dict)] if isinstance(evidence, list) else []
    )
    return [quote[:_QUOTE_CHARACTERS] + "…" * (len(quote) > _QUOTE_CHARACTERS) for quote in quotes[:2]]


def heading(record: Record, paint: Paint = plain) -> str:
    marks = [str(mark)[:60] for mark in (*map(record.data.get, KINDS[record.kind].shown), record.state) if mark]
    kind = f"{record.kind} ({', '.join(marks)})" if marks else record.kind
    facts = [str(times.day(record.at)), kind, attribution(record), record.space]
    facts += filter(None, [place(record)])
    facts += [
        mark for mark, on in (("edited", record.edited), ("pinned", record.pinned), ("private", record.private)) if on
    ]
    facts += [f"as peer {record.peer} says"] if record.peer else []
    if record.valid_from > max(record.at, record.created_at):
        facts.append(f"true from {times.day(record.valid_from)}")
    if record.confidence_tier != "confirmed":
        facts.append(record.confidence_tier)
    standing = paint("live", "quiet") if record.standing == "live" else paint(record.standing.upper(), "warning")
    if why := record.retraction:
        standing += paint(f" on {times.day(why.at)}: {one_line(why.reason or 'no reason given')[:300]}", "warning")
    return f"{paint(f'[{record.id}]', 'id')} {paint(one_line(', '.join(facts)) + ',', 'quiet')} {standing}"


def place(record: Record) -> str | None:
    """Return a passage's path and line, or a commit's hash."""
    uri = record.source_uri or ""
    if uri.startswith("git:"):
        return f"commit {uri[4:50]}"
    path = unquote(uri.removeprefix("file://")) if uri.startswith("file://") else uri
    if not (path and record.source_line):
        return None
    below = record.text.count("\n", 0, record.offset) if isinstance(record, Hit) and record.kind == "note" else 0
    return f"{path[-200:]}:{record.source_line + below}"


def warnings(record: Record) -> list[str]:
    lines = [f"STALE: rests on {cause.id or 'a record you cannot read'}, since {cause.why}" for cause in record.stale]
    for fix in record.corrections:
        instead = f" by {fix.successor}: {one_line(fix.text or '')}" if fix.successor else ""
        quote = record.text[slice(*fix.span)] if fix.span and not getattr(record, "partial", False) else record.text
        words = f"“{one_line(quote)[:80]}”" if 0 < len(quote) < len(record.text) and fix.why != "retracted" else "this"
        lines.append(f"CORRECTED: {fix.id}, drawn from {words}, was {fix.why}{instead}")
    disputing = {other.id for other in record.contradictions}
    lines += [
        f"LATER, on {times.day(one.at)}, {one.id}: {one_line(one.text)}"
        for one in record.later
        if one.id not in disputing
    ][:1]
    for other in record.contradictions:
        lines.append(
            f"CONTRADICTED by {other.id}: {one_line(other.text)}"
            + f" (resolve {other.contradiction})" * bool(other.contradiction)
        )
    if len(lines) > _MAX_WARNINGS:
        lines[_MAX_WARNINGS:] = [f"and {len(lines) - _MAX_WARNINGS} more"]
    if isinstance(record, Hit) and record.via:
        lines.append(f"replaces {record.via}, which matched")
    if isinstance(record, Hit) and record.duplicates:
        lines.append(f"also said in {', '.join(record.duplicates[:2])}{' and others' * (len(record.duplicates) > 2)}")
    return lines


def cost(record: Record, text: str | None = None) -> int:
    """Return the tokens in a record's card and the blank line after it."""
    return count_tokens(card(record, text=text) + "\n\n")


def fit(record: Record, text: str, tokens: int) -> str | None:
    """Cut `text` so that the card fits in `tokens`. Return None if too little text would be left to be useful."""
    if cost(record, text) <= tokens:
        return text
    room = tokens - cost(record, "…")
    while room >= _MIN_TOKENS:
        shorter = cut_to_tokens(text, room)
        excess = cost(record, shorter + "…") - tokens
        if excess <= 0:
            return shorter
        room -= max(1, min(excess, room // 2))
    return None


def attribution(record: Record) -> str:
    if record.origin == "derived":
        said = f" by {record.speaker}" if record.speaker else ""
        if record.data.get("grounds") == "agent" and record.speaker not in (None, "assistant"):
            said += ", as an agent reports"
        return f"derived ({record.data['label']}{said})" if "label" in record.data else "derived"
    name = record.speaker if record.speaker != record.role else None
    if record.role == "user" and record.origin != "user":
        return f"{record.speaker} as reported by {record.origin} {record.author}"
    name = name or (None if record.role else record.author)
    return f"{record.origin} {name}" if name and name not in (record.origin, "owner") else record.origin


def _shown_text(record: Record) -> str:
    if not isinstance(record, Hit):
        return record.text
    return record.passage + ("…" if record.partial else "")
