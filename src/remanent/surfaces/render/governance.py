"""The results of governance and exchange as text."""

from remanent.model import governance, results
from remanent.model.cards import Paint
from remanent.model.text import counted, one_line
from remanent.surfaces.render.plainly import cut, render, spell


@render.register
def _(result: governance.Held, paint: Paint) -> str:
    return (
        f"{paint('Not done yet', 'warning')}: it waits as {paint(str(result.pending), 'id')}"
        f" until {result.expires_at:%Y-%m-%d %H:%M} UTC. {one_line(result.why)}\nIt runs after `approve`."
    )


@render.register
def _(result: governance.PolicyRead, paint: Paint) -> str:
    lines = [paint(one_line(result.space), "strong")]
    for name, found in result.fields.items():
        source = f"from {found.source}{', advisory' * found.advisory}" if found.source else "default"
        value = "none" if found.value is None else spell(found.value)
        lines.append(f"  {name}: {value} {paint(f'({one_line(source)})', 'quiet')}")
    for space, level in result.levels.items():
        lines += [
            one_line(f"[{r['id']}] {r['verdict']} {r['action']} {r['pattern']}: {r['reason']} (from {space})")
            for r in level.get("rules", ())
        ]
    return "\n".join(lines)


@render.register(governance.Decided)
@render.register(governance.RequestList)
def _(result: governance.Decided | governance.RequestList, paint: Paint) -> str:
    parts = []
    for request in result.requests if isinstance(result, governance.RequestList) else [result.request]:
        lines = [
            f"{paint(f'[{request.id}]', 'id')} `{request.operation}` by {one_line(request.requester)}: {request.status}"
        ]
        lines += [f"  {name}: {cut(spell(value), 2000)}" for name, value in (request.arguments or {}).items()]
        for need in request.needs if request.status == "pending" else ():
            who = (
                " and ".join(filter(None, (need.approver, f"{need.quorum} principals" if need.quorum else "")))
                or "a person"
            )
            lines.append(
                paint(one_line(f"{need.why} Needs {who}, by {request.expires_at:%Y-%m-%d %H:%M} UTC."), "quiet")
            )
        facts = {
            "options": request.question and request.question.options,
            "approved by": [v.principal for v in request.votes],
        }
        facts |= {"records": request.records, "error": [request.error] if request.error else []}
        parts.append(
            "\n".join(lines + [paint(f"{name}: {spell(value)}", "quiet") for name, value in facts.items() if value])
        )
    return "\n\n".join(parts) or "Nothing waits for approval."


@render.register
def _(result: governance.Checked, paint: Paint) -> str:
    verdict = paint(result.verdict, "good" if result.verdict == "allow" else "warning")
    return "\n".join([verdict, *(one_line(f"[{rule.id}] {rule.verdict}: {rule.reason}") for rule in result.rules)])


@render.register
def _(result: governance.Audited, paint: Paint) -> str:
    lines = []
    for event in result.events:
        lines.append(
            f"{event.at:%Y-%m-%d %H:%M:%S} {paint(event.operation, 'strong')} by {one_line(event.actor)}"
            + paint(f", signed by {event.signer}", "quiet")
        )
        lines += [f"  {name}: {cut(spell(ids), 200)}" for name, ids in event.changes.items()]
        lines += [f"  {cut(one_line(note), 400)}" for note in event.notes[:5]]
    return (
        "\n".join(lines + [f"(More follow with cursor {result.next_cursor})"] * bool(result.next_cursor))
        or "No events match."
    )


@render.register(governance.WebhookList)
@render.register(governance.LetterList)
@render.register(governance.PeerList)
def _(result: governance.WebhookList | governance.LetterList | governance.PeerList, paint: Paint) -> str:
    fields = result.model_dump(mode="json", exclude={"degraded", "pending"})
    name, listed = next(iter(fields.items()))
    lines = [spell(entry) for entry in listed] or [f"There are no {name}."]
    return "\n".join(
        lines + [f"{paint(key.replace('_', ' ') + ':', 'quiet')} {v}" for key, v in fields.items() if v and key != name]
    )


@render.register
def _(result: results.Issued, paint: Paint) -> str:
    return f"{_token(result.token, paint)}\nIts secret, shown this once: {paint(result.secret, 'strong')}"


@render.register
def _(result: results.TokenList, paint: Paint) -> str:
    return "\n".join(_token(token, paint) for token in result.tokens) or "There are no tokens."


@render.register
def _(result: results.PrincipalList, paint: Paint) -> str:
    lines = [
        f"{paint(one_line(found.name), 'id')} ({'person' if found.person else 'agent'}),"
        f" {counted(found.tokens, 'working token')}: {spell(found.grants) or 'no access'}"
        for found in result.principals
    ]
    return "\n".join(lines) or "Nobody has been given a token."


def _token(token: results.Token, paint: Paint) -> str:
    facts = [
        token.principal,
        "person" if token.person else "agent",
        *["relay"] * token.relay,
        *token.grants,
        token.status,
    ]
    facts += [f"until {token.expires_at:%Y-%m-%d %H:%M} UTC"] if token.expires_at else []
    return f"{paint(f'[{token.id}]', 'id')} {spell(facts + ([token.label] if token.label else []))}"
