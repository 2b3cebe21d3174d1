"""The results of consolidation and learning as text."""

import json

from remanent.model import results
from remanent.model.cards import Paint, card
from remanent.model.text import counted, one_line, printable
from remanent.surfaces.render.plainly import cut, paragraphs, render, spell


@render.register
def _(result: results.Consolidated, paint: Paint) -> str:
    lines = [f"{paint(result.status, 'warning' if result.errors else 'good')}, by {result.answerer}"]
    lines += [f"  {stage}: {spell(counts)}" for stage, counts in result.stages.items() if counts]
    lines += [f"Added: {', '.join(result.added)}"] * bool(result.added)
    if result.waiting:
        lines.append(f"Waiting for an endpoint, or an agent's `consolidate_next`: {', '.join(result.waiting)}.")
    return "\n".join(lines + [f"error: {one_line(error)}" for error in result.errors])


@render.register(results.Handed)
@render.register(results.Compared)
def _(result: results.Handed | results.Compared, paint: Paint) -> str:
    lines = [result.verdict, *map(one_line, result.errors)] if isinstance(result, results.Compared) else []
    return "\n".join(lines + _task(result.task)) or "No task waits."


@render.register(results.Atomised)
@render.register(results.Portrayed)
def _(result: results.Atomised | results.Portrayed, paint: Paint) -> str:
    records = result.atoms if isinstance(result, results.Atomised) else filter(None, [result.record])
    errors = [f"error: {one_line(error)}" for error in result.errors]
    return paragraphs([*(card(record, paint) for record in records), *errors, *_task(result.task)])


@render.register
def _(result: results.EntityFound, paint: Paint) -> str:
    aliases = f"\naliases: {spell(result.record.data.get('aliases') or 'none')}"
    return paragraphs(
        [card(result.record, paint) + paint(aliases, "quiet"), *[card(p, paint) for p in [result.persona] if p]]
    )


@render.register
def _(result: results.Skill, paint: Paint) -> str:
    signed = f"signed by {result.signer}" if result.signer else paint("NOT AS SIGNED", "warning")
    lines = [
        card(result.record, paint, result.content or result.record.text.partition("\n\n")[0]),
        f"version {result.version}, digest {result.digest}, {signed}",
        paint(f"files: {spell(result.files)}", "quiet"),
    ]
    lines += [f"Written to {one_line(result.path)}."] if result.path else []
    return "\n".join(lines + [f"Masked {counted(result.redacted, 'secret')}."] * bool(result.redacted))


@render.register
def _(result: results.SkillList, paint: Paint) -> str:
    return paragraphs(render(skill, paint) for skill in result.skills) or "There are no skills."


@render.register
def _(result: results.Observed, paint: Paint) -> str:
    lines = [f"{result.at:%Y-%m-%d %H:%M} UTC: {counted(result.scored, 'candidate')} scored"]
    for found in result.candidates:
        facts = [
            *found.retrievers,
            *["shown"] * found.shown,
            *(f"cited by {id}" for id in found.cited_by),
            found.feedback,
        ]
        lines.append(
            f"{found.rank:3}. {paint(f'[{found.id}]', 'id')} {found.score:.2f} {', '.join(filter(None, facts))}"
        )
    return "\n".join(lines)


@render.register
def _(result: results.Calibrated, paint: Paint) -> str:
    lines = []
    for one in result.authors:
        score = "" if one.brier is None else f", Brier score {one.brier:.3f}"
        lines.append(
            f"{paint(one_line(one.author), 'id')}: {counted(one.claims, 'claim')}{score}; {one.undecided:,} undecided"
        )
        lines += [f"  said {b.stated:.0%}, held {b.held:.0%}, of {b.claims:,}" for b in one.bands]
    return "\n".join([*lines, f"Ranking {'uses' if result.applied else 'does not use'} calibration here."])


@render.register
def _(result: results.GoalList, paint: Paint) -> str:
    lines = [
        f"{'  ' * goal.level}{paint(f'[{goal.record.id}]', 'id')} {cut(one_line(goal.record.text), 100)}"
        + f": {goal.record.state}"
        + (f", {goal.progress:.0%} ({spell(goal.children)})" if goal.children else "")
        for goal in result.goals
    ]
    return "\n".join(lines) or "There are no goals."


def _task(task: results.Task | None) -> list[str]:
    spelt = printable(json.dumps(task.model_dump(mode="json"), ensure_ascii=False)) if task else ""
    return ["Answer this with `consolidate_submit`, giving its id as `task`:", spelt] if task else []
