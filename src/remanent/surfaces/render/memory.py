"""Records, their lists and their links as text."""

import json

from remanent.model import results
from remanent.model.cards import Paint, card
from remanent.model.records import Act, Link
from remanent.model.text import counted, one_line, printable
from remanent.surfaces.render.plainly import GLIMPSE, cut, glimpse, paragraphs, render, spell, tally


@render.register
def _(result: results.Written, paint: Paint) -> str:
    parts = [glimpse(result.record, paint)]
    if not result.changed:
        forgotten = " It was forgotten; `restore` brings it back." if result.record.standing == "retracted" else ""
        parts.append(f"Nothing changed: the store already had this.{forgotten}")
    if result.redacted:
        parts.append(f"Masked {counted(result.redacted, 'secret')}.")
    if isinstance(result, results.Moved):
        parts += [f"This rejects {', '.join(result.rejected)}."] * bool(result.rejected)
        parts += ["That was a dry run: nothing changed."] * result.dry_run
    if isinstance(result, results.Remembered) and result.similar:
        parts.append(paint("Similar records. If the new one outdates any, link it with `supersedes`:", "strong"))
        parts += [card(hit, paint) for hit in result.similar]
    return paragraphs(parts)


@render.register
def _(result: results.Captured, paint: Paint) -> str:
    empty = f", {result.empty:,} empty" if result.empty else ""
    masked = f" Masked {counted(result.redacted, 'secret')}." if result.redacted else ""
    return f"Added {counted(result.added, 'turn')}; {result.duplicates:,} known already{empty}.{masked}"


@render.register
def _(result: results.Recalled, paint: Paint) -> str:
    parts = []
    for hit in result.hits:
        shares = sorted((hit.explain or {}).items(), key=lambda item: -abs(item[1]))
        sums = f"\nscore {hit.score:.2f}: " + ", ".join(f"{name} {share:+.2f}" for name, share in shares)
        parts.append(card(hit, paint) + (paint(sums, "quiet") if shares else ""))
    if result.truncated:
        parts.append("(Cut to fit the budget or the limit.)")
    return paragraphs(parts) or "Nothing relevant is stored."


@render.register
def _(result: results.Fetched, paint: Paint) -> str:
    record = result.record
    shown = {
        "ref",
        "key",
        "tags",
        "data",
        "session",
        "effort",
        "valid_until",
        "expires_at",
        "source_uri",
        "source_span",
        "citations",
    }
    details = [
        f"{name}: {cut(spell(value), 2000)}"
        for name, value in record.model_dump(mode="json", include=shown).items()
        if value
    ]
    details += [_link(link) for link in result.links] + [_act(act) for act in result.history]
    details += [
        f"distilling: {step.status} ({step.reason})"
        for name, step in result.stages.items()
        if name == "facts" and step.reason
    ]
    parts = ["\n".join([card(record, paint), *(paint(line, "quiet") for line in details)])]
    if result.next_offset is not None:
        parts.append(f"(The text goes on from offset {result.next_offset}.)")
    if result.around:
        parts += [paint("Around it:", "strong"), *(glimpse(turn, paint) for turn in result.around)]
    return paragraphs(parts)


@render.register
def _(result: results.Listed, paint: Paint) -> str:
    if not result.records:
        return "No records match."
    count = tally(len(result.records), result.total, "record", result.next_cursor, result.retracted)
    return paragraphs([*(glimpse(record, paint) for record in result.records), count])


@render.register
def _(result: results.Blocked, paint: Paint) -> str:
    parts = []
    for blocker in result.blockers:
        parts.append(glimpse(blocker.issue, paint))
        parts += [paint("Proposed for it: ", "quiet") + glimpse(decision, paint) for decision in blocker.decisions]
    return paragraphs([*parts, tally(len(result.blockers), result.total, "blocker", result.next_cursor)])


@render.register
def _(result: results.Affected, paint: Paint) -> str:
    parts = [glimpse(record, paint) for record in result.preview]
    if result.preview and len(result.affected) > len(result.preview):
        parts.append(f"… and {len(result.affected) - len(result.preview):,} more.")
    done = "erased" if isinstance(result, results.Erased) else "changed"
    parts.append(f"{counted(len(result.affected), 'record')} {'would be ' if result.dry_run else ''}{done}.")
    if isinstance(result, results.Erased) and result.affected:
        if result.rewritten:
            parts.append(f"Written anew from other turns: {', '.join(result.rewritten)}.")
        if result.remaining:
            parts.append(
                paint(f"These stay, and have some of the same words: {', '.join(result.remaining)}.", "warning")
            )
        parts.append("\n  ".join(["Erasing cannot reach:", *result.unreachable]))
    return paragraphs(parts)


@render.register
def _(result: results.Explained, paint: Paint) -> str:
    lines = [glimpse(result.record, paint), *(paint(_act(act), "quiet") for act in result.history)]
    quotes = result.record.data.get("evidence") if result.record.origin == "derived" else None
    lines += [
        paint(f"quote: {cut(spell(quote), GLIMPSE)}", "quiet") for quote in (quotes if isinstance(quotes, list) else ())
    ]
    lines += _tree(result.sources, paint) or ["It rests on no other record."]
    return "\n".join(lines + ["(The tree goes on; ask why of a record at its edge.)"] * result.truncated)


@render.register
def _(result: results.Linked, paint: Paint) -> str:
    return _link(result.link) + ("" if result.changed else "\nNothing changed.")


@render.register
def _(result: results.Briefing, paint: Paint) -> str:
    note = "\n\n(Cut to fit the budget.)" * result.truncated
    return result.text + note if result.text else "Nothing fits the budget." if note else "Nothing is stored here yet."


@render.register
def _(result: results.Focused, paint: Paint) -> str:
    if result.focus is None:
        return "The focus was cleared." if result.changed else "There is no focus."
    until = f"\nUntil {result.focus.expires_at:%Y-%m-%d %H:%M} UTC." if result.focus.expires_at else ""
    return card(result.focus, paint) + paint(until, "quiet")


@render.register
def _(result: results.Imported, paint: Paint) -> str:
    lines = [
        f"{'Would add' if result.dry_run else 'Added'} {counted(result.added, 'record')} and"
        f" {counted(result.links, 'link')} from {result.format}; {result.duplicates:,} known already."
    ]
    lines += [f"Spaces: {cut(spell(result.spaces), GLIMPSE)}"] * bool(result.spaces)
    lines += [paint(f"Skipped {count:,}: {one_line(reason)}", "quiet") for reason, count in result.skipped.items()]
    return "\n".join(lines)


@render.register
def _(result: results.Verified, paint: Paint) -> str:
    signers = ", ".join(f"{one_line(key.id)}{' (this installation)' if key.local else ''}" for key in result.signers)
    verdict = paint("Verified", "good") if result.ok else paint("NOT VERIFIED", "warning")
    lines = [f"{verdict}: {counted(result.events, 'event')}{', signed by ' if signers else ''}{signers}."]
    return "\n".join(lines + [f"  {problem.code}: {one_line(problem.message)}" for problem in result.problems])


@render.register
def _(result: results.SpaceList, paint: Paint) -> str:
    width = max((len(found.space) for found in result.spaces), default=0)
    lines = [
        f"{paint(one_line(found.space).ljust(width), 'id')}"
        f"  {found.live:,} live of {found.records:,}, latest {found.latest.date()}"
        for found in result.spaces
    ]
    return "\n".join([*lines, paint(f"Writes go to {one_line(result.default)} unless a space is named.", "quiet")])


@render.register
def _(result: results.Migrated, paint: Paint) -> str:
    copied = f"Copied {counted(result.records, 'record')} and {counted(result.events, 'event')} to {result.database}."
    return f"{copied}\nTo use the copy, set REMANENT_DB to its address, or `db` in config.toml."


@render.register
def _(result: results.Walked, paint: Paint) -> str:
    parts = [glimpse(result.record, paint), *(f"path: {' → '.join(path)}" for path in result.paths)]
    for hop in result.hops:
        quotes = [f"  quote: {cut(spell(quote), GLIMPSE)}" for quote in hop.evidence]
        step = paint(f"hop {len(hop.path) - 1}: {_link(hop.link)}, {hop.method}", "quiet")
        parts.append("\n".join([step, glimpse(hop.record, paint), *quotes]))
    return paragraphs([*parts, tally(len(result.hops), result.total, "link", result.next_cursor)])


@render.register
def _(result: results.Discovered, paint: Paint) -> str:
    parts = []
    for found in result.operations:
        required = found.arguments.get("required", ())
        arguments = [
            f"  {name}{' (required)' if name in required else ''}:"
            f" {'|'.join(schema.get('enum', ())) or schema['type']}. {schema['description']}"
            for name, schema in found.arguments["properties"].items()
        ]
        heading = f"{paint(found.name, 'id')} ({found.access}): {found.description}"
        parts.append("\n".join([heading, *arguments, f"  Example: {json.dumps(found.example)}"]))
    for name in ("families", "kinds", "relations", "features"):
        if entries := getattr(result, name):
            parts.append(
                "\n".join([paint(name.title(), "strong"), *(f"  {key}: {spell(v)}" for key, v in entries.items())])
            )
    return paragraphs(parts) or "No operation matches."


def _link(link: Link) -> str:
    ended = f", ended {link.valid_until.date()}" if link.valid_until else ""
    return f"{link.source} {link.relation} {link.target} (from {link.valid_from.date()}{ended})"


def _act(act: Act) -> str:
    what = f"{act.action} to {act.state}" if act.state else act.action
    return one_line(f"{act.at.date()} {what} by {act.author}{': ' if act.reason else ''}{act.reason or ''}")


def _tree(nodes: list[results.Evidence], paint: Paint) -> list[str]:
    lines = []
    for position, node in enumerate(nodes, 1):
        first, *rest = (glimpse(node.record, paint) if node.record else f"[{printable(node.id)}] ERASED").split("\n")
        rest += (
            ["  (its sources are above)"]
            if node.repeated and node.record and node.record.sources
            else _tree(node.sources, paint)
        )
        branch, stem = ("└─ ", "   ") if position == len(nodes) else ("├─ ", "│  ")
        lines += [f"{paint(branch + node.relation, 'quiet')} {first}", *(paint(stem, "quiet") + line for line in rest)]
    return lines
