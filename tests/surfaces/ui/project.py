"""A small made-up software project, with something for every view to show."""

from types import SimpleNamespace

from tests.helpers import note, said


def furnish(memory, agent):
    def distil(session, at, *messages):
        turns = memory.capture([message | {"at": at} for message in messages], session=session).ids
        memory.consolidate(answerer="rules")
        return turns

    def fact(word):
        return next(r.id for r in memory.records(kinds=["fact"], history=True).records if word in r.text)

    made = SimpleNamespace()
    made.turns = distil(
        "planning",
        "2026-03-02T09:30:00Z",
        said("What should invoices be queued on?", "assistant"),
        said("Nothing new, please. Our job queue runs on Redis. The on-call rota knows it well."),
        said("Then I will plan the retries around that.", "assistant"),
    )
    made.redis = fact("Redis")
    made.effort = note(memory, "Move billing to a queue", kind="effort", data={"slug": "billing"}, at="2026-03-02")
    part = {"effort": "billing", "at": "2026-03-04"}
    log = said("Replay of March: 41 of 12,000 invoices failed once, and none failed three times.", "tool")
    output = memory.capture([log | {"at": "2026-03-03"}], session="replay").ids[0]
    finding = note(agent, "41 of 12,000 invoices failed once", kind="finding", derives_from=[output], **part)
    made.decision = note(
        agent,
        "Retry failed invoices from a Redis sorted set, three times at most",
        kind="decision",
        derives_from=[made.redis, finding],
        tags=["retries"],
        **part,
    )
    memory.transition(made.decision, "accepted", reason="agreed at design review")
    note(memory, "An invoice must never be charged twice", kind="constraint", **part)
    note(agent, "The payment sandbox rejects our keys", kind="issue", data={"kind": "blocker"}, **part)
    made.runbook = note(agent, "Drain the sorted set before a deploy", derives_from=[made.decision], at="2026-03-05")
    made.postgres = memory.revise(made.redis, text="Our job queue runs on Postgres.", at="2026-04-14").record.id

    distil(
        "habits",
        "2026-04-20T14:00:00Z",
        said("Always run the tests before you commit."),
        said("no, use pnpm instead of npm"),
        said("Never commit straight to main."),
        said("We keep prices as integer cents, never floats."),
        said("The flaky test was caused by a shared port; giving each test its own port fixed it.", "assistant"),
        said("Let's put a pin in the CSV export for now."),
    )
    made.old, made.new = (
        note(memory, f"Staging is in {region}", kind="fact", at=at, data=_region(region))
        for region, at in (("eu-west-1", "2026-03-10"), ("us-east-2", "2026-04-01"))
    )
    assert memory.compare(made.old, made.new).verdict == "contradiction"
    memory.policy_set(space="releases", write="approval")
    made.request = agent.remember("Releases may go out on Fridays", space="releases").pending
    return made


def _region(value):
    return {"entity": "staging", "property": "region", "value": value}
