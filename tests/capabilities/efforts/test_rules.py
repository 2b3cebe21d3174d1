from remanent.model.cards import plain
from tests.helpers import note, refused, stale
from tests.projects import add, label


def test_an_effort_is_named_by_id_ref_or_slug_and_ends_for_good(team):
    (effort,) = team.records(kinds="effort", state=["active", "paused"]).records
    found = [add(team, "finding", f"Finding {name}", effort=name) for name in (effort.id, effort.ref, "billing")]
    team.revise(effort.id, "Move all billing to a queue")
    for name in (effort.id, effort.ref, "billing"):
        assert [record.id for record in team.records(effort=name, order="oldest").records] == found
    with refused("not_found", "no effort"):
        add(team, "finding", "Lost", effort="biling")
    with refused("conflict", "slug"):
        team.remember("Another", kind="effort", data={"slug": "billing"})
    with refused("invalid_argument", "abandoned"):
        team.forget(effort.ref, reason="no")
    team.transition(effort.ref, "completed")
    with refused("invalid_transition", "final"):
        team.transition(effort.ref, "active")


def test_accepting_rejects_only_rivals_and_a_question_has_one_answer(team):
    question, other = add(team, "issue", "Which queue?"), add(team, "issue", "Which region?")
    redis, kafka = (add(team, "decision", text, derives_from=[question]) for text in ("Redis", "Kafka"))
    west, loose, named = add(team, "decision", "West", derives_from=[other]), *(add(team, "decision", t) for t in "AB")
    assert team.transition(kafka, "accepted", dry_run=True).rejected == [redis] and label(team, redis) == "proposed"
    assert team.transition(kafka, "accepted", rejects=[named]).rejected == [redis, named]
    assert [label(team, id) for id in (redis, named, west, loose)] == ["rejected"] * 2 + ["proposed"] * 2
    for id in (redis, named):  # one by its question, the other by who rejected it
        with refused("invalid_argument", "reason"):
            team.transition(id, "proposed")
        team.transition(id, "proposed", reason="new numbers")
        with refused("conflict", kafka):
            team.transition(id, "accepted")
    team.link(redis, "supersedes", kafka)
    late = add(team, "decision", "SQS", derives_from=[question])
    assert team.transition(redis, "accepted", keep_rivals=True).rejected == [] and label(team, late) == "proposed"
    with refused("invalid_argument", "proposed"):
        team.transition(west, "accepted", rejects=[redis])
    assert label(team, west) == "proposed"


def test_closing_needs_the_right_evidence_which_cannot_then_be_forgotten(team):
    issue, risk, other = add(team, "issue", "Why slow?"), add(team, "risk", "Loss"), add(team, "risk", "Cost")
    finding, decision = add(team, "finding", "A lock"), add(team, "decision", "Retry")
    for id, to, evidence in ((issue, "resolved", []), (risk, "mitigated", [decision]), (other, "realized", [decision])):
        with refused("evidence_required"):
            team.transition(id, to, evidence=evidence)
    team.transition(decision, "accepted")
    team.transition(issue, "resolved", evidence=[finding, decision])
    team.transition(risk, "mitigated", evidence=[decision])
    team.transition(other, "realized", evidence=[finding, decision])
    assert {node.relation for node in team.why(issue).sources} == {"resolved_by"}
    with refused("invalid_transition"):
        team.transition(issue, "wontfix", evidence=[finding])
    for id, holder in ((finding, other), (decision, risk)):
        with refused("conflict", holder):
            team.forget(id, reason="junk")
    with refused("invalid_argument", "transition"):
        team.unlink(risk, "mitigated_by", decision)


def test_fields_and_links_keep_to_their_kinds_and_their_effort(team):
    team.remember("Another", kind="effort", data={"slug": "search"})
    finding, rule, cited = add(team, "finding", "F"), add(team, "constraint", "C"), add(team, "citation", "https://a.b")
    foreign, gone = add(team, "finding", "Far", effort="search"), add(team, "finding", "Gone")
    with refused("invalid_argument", "reason"):
        team.forget(gone)
    team.forget(gone, reason="junk")
    for kind, arguments in (
        ("risk", {"data": {"likelihood": "low", "severity": "huge"}}),
        ("issue", {"data": {}}),
        ("finding", {"data": {"kind": "compaction"}}),
        ("compaction", {}),
        ("decision", {"supersedes": [finding]}),
        ("finding", {"supersedes": [foreign]}),
        ("finding", {"invalidates": [rule]}),
        ("finding", {"cites": [rule]}),
        ("note", {"invalidates": [finding]}),
        ("citation", {"derives_from": [finding]}),
        ("citation", {"data": {"blob": cited}}),
    ):
        with refused("invalid_argument"):
            add(team, kind, "Refused", **arguments)
    with refused("conflict", "forgotten"):
        add(team, "finding", "Refused", derives_from=[gone])
    later = add(team, "finding", "Later", derives_from=[foreign], cites=[cited], supersedes=[finding])
    with refused("conflict", "already"):
        add(team, "finding", "Refused", supersedes=[finding])
    with refused("conflict", "cycle"):
        team.link(finding, "supersedes", later)
    with refused("conflict", "only reason"):
        team.forget(later, reason="junk")
    assert team.get(finding, head=True).record.id == later and not team.recall("Refused", mode="keyword").hits
    walked = team.graph(later, depth=1, direction="out", relations=["cites", "derives_from"], limit=1)
    rest = team.graph(later, depth=1, direction="out", relations=["cites", "derives_from"], cursor=walked.next_cursor)
    assert {hop.record.id for hop in walked.hops + rest.hops} == {foreign, cited}
    assert "1 of 2 links. The list was cut" in walked.render(plain)


def test_a_retracted_record_is_hidden_or_marked_and_can_come_back(team):
    wrong = add(team, "finding", "The walrus is slow")
    junk = add(team, "finding", "The walrus test was flawed", invalidates=[wrong])
    resting = add(team, "decision", "Test again", derives_from=[junk])
    team.forget(junk, reason="another project")
    assert label(team, wrong) == "live" and stale(team, resting) == {(junk, "retracted")}
    assert team.records(effort="billing").total == 2 and junk not in [hit.id for hit in team.recall("walrus").hits]
    listed = team.records(effort="billing", retracted="include")
    (only,) = team.records(effort="billing", retracted="only").records
    mark = f"RETRACTED on {only.retraction.at.date()}: another project"
    assert mark in team.get(junk).render(plain) and mark in listed.render(plain)
    assert "(3 records, 1 of them retracted)" in listed.render(plain)
    team.restore(junk)
    assert label(team, wrong) == "invalidated" and not stale(team, resting)


def test_blockers_come_with_the_decisions_that_wait_on_them(team):
    first, second, solved = (add(team, "issue", text, data={"kind": "blocker"}) for text in ("Keys", "Quota", "DNS"))
    waiting, taken = (add(team, "decision", text, derives_from=[first, solved]) for text in ("Ask", "Buy"))
    team.transition(taken, "accepted")
    team.transition(solved, "resolved", evidence=[taken])
    page = team.blockers("billing", limit=1)
    assert (page.total, page.blockers[0].issue.id, [d.id for d in page.blockers[0].decisions]) == (2, first, [waiting])
    assert [blocker.issue.id for blocker in team.blockers(cursor=page.next_cursor).blockers] == [second]
    efforts, blockers = team.brief().text.split("## ")[1:3]
    assert "Move billing" in efforts and first in blockers and solved not in blockers


def test_only_compact_makes_or_replaces_a_compaction(team):
    sources = [add(team, "finding", f"Finding {number}") for number in range(11)]
    with refused("invalid_argument", "at most 10"):
        team.compact("billing", "Too much", derives_from=sources)
    first = team.compact("billing", "So far", derives_from=sources[:10]).record
    for attempt in (
        lambda: team.compact("billing", "Again", derives_from=[first.id]),
        lambda: team.revise(first.id, "Edited"),
        lambda: add(team, "finding", "X", supersedes=[first.id]),
        lambda: add(team, "finding", "X", invalidates=[first.id]),
        lambda: team.link(first.id, "supersedes", sources[0]),
        lambda: team.link(first.id, "derives_from", sources[10]),
        lambda: team.unlink(first.id, "derives_from", sources[0]),
    ):
        with refused("invalid_argument", "compact"):
            attempt()
    second = team.compact("billing", "Further").record
    assert label(team, first.id) == "superseded" and second.data == {}
    assert first.id in team.brief("billing").text.partition("## Lineage")[2]


def test_a_brief_gives_what_changed_since_the_compaction(team):
    issue, finding = add(team, "issue", "Which queue?"), add(team, "finding", "Redis is slow")
    decision = add(team, "decision", "Use Kafka", derives_from=[finding])
    note(team, "The vendor answers on Mondays", effort="billing")
    before = team.brief("billing")
    assert before.counts == {"decision proposed": 1, "finding live": 1, "issue open": 1, "note live": 1}
    assert before.compaction.recompact and {issue, finding, decision} < set(before.ids) and "Mondays" in before.text

    head = team.compact("billing", "We lean to Kafka", derives_from=[issue]).record.id
    fresh = {"head": head, "heads": [head], "stale": False, "changes": 0, "recompact": False}
    assert team.brief("billing").compaction.model_dump() == fresh
    team.transition(decision, "accepted")
    flaw = add(team, "finding", "The test was flawed", invalidates=[finding])
    brief = team.brief("billing")
    assert brief.compaction.model_dump() == fresh | {"changes": 3} and "We lean to Kafka" in brief.text
    for line in (f"added: [{flaw}]", f"changed (was proposed): [{decision}]", f"left (was live): [{finding}]"):
        assert line in brief.text
    assert f"Use Kafka ! STALE: rests on {finding} (invalidated)" in brief.text
    for text in ("One", "Two"):
        add(team, "constraint", text)
    assert team.brief("billing").compaction.model_dump() == fresh | {"changes": 5, "recompact": True}

    head = team.compact("billing", "Kafka, probably", derives_from=[issue]).record.id
    team.transition(issue, "resolved", evidence=[decision])
    brief = team.brief("billing")
    assert (brief.compaction.stale, brief.compaction.recompact, stale(team, head)) == (
        True,
        True,
        {(issue, "resolved")},
    )
    for budget in (0, 60, 150):
        cut = team.brief("billing", budget=budget)
        assert cut.truncated and cut.tokens <= budget
