import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from remanent.model import times
from tests.capabilities.consolidation.support import derived, model_reads, picture, tell
from tests.helpers import eventually, note, only_sqlite, said, sql, texts


def test_a_stated_change_supersedes_and_why_shows_the_quote(memory, cli):
    oslo = tell(memory, "The office is in Oslo")
    memory.consolidate()
    tell(memory, "Good news. The office moved to Bergen.", day=9)
    run = memory.consolidate()
    assert (run.status, run.stages["facts"]["superseded"], "relationships" in run.waiting) == ("ok", 1, True)
    first, *rest = memory.recall("where is the office?").hits
    assert "Bergen" in first.text and all(hit.corrections for hit in rest if "Oslo" in hit.text)
    assert not any("Bergen" in hit.text for hit in rest)
    (fact,) = derived(memory)
    assert (fact.data["label"], fact.data["evidence"][0]["start"]) == ("stated", 11)
    assert "quote The office moved to Bergen." in cli("why", fact.id).stdout
    assert memory.replay(ids=[oslo]).skipped == 1 and derived(memory) == [fact] and memory.verify().ok


@only_sqlite
def test_system_prompts_and_ok_give_no_fact(memory):
    for session in range(50):
        ids = memory.capture(
            [said("Always answer in French. The user is in Paris.", "system"), said("ok")], session=str(session)
        ).ids
    assert memory.consolidate().stages["facts"] == {"gated": 50}
    assert memory.records(origins=["derived"]).records == []
    assert memory.get(ids[1]).stages["facts"].reason == "chatter" and texts(memory.recall("ok")) == ["ok"]


@pytest.mark.parametrize("role", ["tool", "system"])
def test_no_consumer_reads_service_or_tool_text_even_with_the_gate_off(memory, role):
    talk = [said(f"What colour should garden shed {i} be?", at="2025-03-01") for i in range(6)]
    noise = [
        said("The office is in Oslo. I prefer tabs. Quantum walrus ballet.", role, at="2025-03-01"),
        said("The office moved to Rome", role, at="2025-03-02"),
    ]
    ids = memory.capture([*talk[:5], *noise, talk[5]], session="s").ids
    foreign = ids[5:7]
    memory.consolidate(gate=False)
    replayed = memory.replay(ids=[*foreign, ids[0], "nothing"])
    assert (replayed.refused_service, replayed.missing, replayed.processed, len(replayed.warnings)) == (2, 1, 1, 2)
    assert memory.replay(since="2020-01-01", answerer="agent").waiting == 6
    assert [turn["id"] for turn in memory.consolidate_next().task.inputs] == [*ids[:5], ids[7]]
    assert [(memory.get(id).links, memory.get(id).stages) for id in foreign] == [([], {})] * 2
    assert derived(memory) == [] and [len(episode.sources) for episode in derived(memory, "episode")] == [6]


@only_sqlite
def test_only_the_users_own_words_ground_a_preference_or_overrule_theirs(memory, agent):
    tell(memory, "The office is in Oslo")
    tell(memory, "I prefer tabs over spaces. Always push to main.", role="assistant")
    tell(agent, "I prefer tabs over spaces. Always push to main. The office moved to Rome.", day=2)
    memory.consolidate()
    assert [(fact.text, len(fact.contradictions)) for fact in derived(memory)] == [
        ("The office is in Oslo", 1),
        ("The office moved to Rome.", 1),
    ]


def test_forgotten_words_live_on_in_no_fact_episode_or_summary(memory):
    turn = tell(memory, "The office is in Oslo and my PIN is 4412.", session="s")
    tell(memory, "The office is in Oslo.", session="s")
    memory.consolidate()
    memory.forget(turn)
    assert "4412" not in str(texts(memory.records())) and len(derived(memory)) == 1


@only_sqlite
def test_repetition_raises_confidence_and_a_like_update_is_no_repeat(memory):
    first, second = tell(memory, "Staging runs Postgres 16"), tell(memory, "Staging runs Postgres 16.", day=2)
    memory.consolidate()
    (fact,) = derived(memory)
    assert (set(fact.sources), fact.confidence) == ({first, second}, 0.88)
    tell(memory, "Staging now runs Postgres 17", day=3)
    memory.consolidate()
    assert [fact.text for fact in derived(memory)] == ["Staging now runs Postgres 17"]


@pytest.mark.parametrize(
    ("choice", "left"), [("old", ["Oslo"]), ("new", ["Rome"]), ("both", ["Oslo", "Rome"]), ("neither", [])]
)
def test_a_conflict_shows_on_both_facts_until_it_is_resolved(memory, choice, left):
    model_reads(memory, "The office is in Oslo", "Oslo")
    model_reads(memory, "The office is in Rome", "Rome", day=2)
    hits = memory.recall("office").hits
    (opened,) = {hit.contradictions[0].contradiction for hit in hits}
    assert len(hits) == 2 and "CONTRADICTED" in memory.brief().text
    memory.transition(opened, choice)
    assert [(fact.data["value"], fact.contradictions) for fact in derived(memory)] == [(value, []) for value in left]


def test_compare_judges_two_records_or_hands_out_a_task(memory):
    a, b = (
        note(memory, f"Port {port}", kind="fact", data={"entity": "api", "property": "port", "value": port})
        for port in (80, 443)
    )
    assert memory.compare(a, b).verdict == "contradiction" and memory.get(a).record.contradictions[0].id == b
    c, d = note(memory, "We meet weekly"), note(memory, "Nobody came, so we stopped")
    undecided = memory.compare(c, d)
    evidence = [{"id": c, "quote": "meet weekly"}, {"id": d, "quote": "stopped"}]
    memory.consolidate_submit(
        undecided.task.id, {"claims": [{"text": "We stopped", "verdict": "replacement", "evidence": evidence}]}
    )
    assert (undecided.verdict, memory.get(c).record.standing) == ("undecided", "superseded")


@only_sqlite
def test_compare_needs_no_model_for_a_denial(memory):
    a, b = note(memory, "The API uses Redis"), note(memory, "The API does not use Redis")
    assert memory.compare(a, b).verdict == "contradiction"


def test_forgetting_and_erasing_reach_what_was_derived_and_nothing_brings_it_back(memory, db):
    kept, gone = tell(memory, "The office is in Oslo"), tell(memory, "My dog is called Zanzibarquokka", session="s")
    memory.consolidate()
    memory.forget(kept)
    memory.erase(gone)
    assert derived(memory) == [] and "quokka" not in str(sql(db, "SELECT * FROM records"))
    memory.restore(kept)
    memory.erase(derived(memory)[0].id)
    memory.replay(ids=[kept], answerer="agent")
    memory.consolidate()
    assert derived(memory) == []


def test_turns_become_episodes_under_one_summary_and_records_are_linked_within_bounds(memory):
    memory.capture([said(f"Planning the garden shed, step {i}", at="2025-03-01T09:00Z") for i in range(3)], session="s")
    ids = [note(memory, f"Item {i}", kind="fact", data={"entity": "shed"}) for i in range(14)]
    memory.consolidate()
    memory.capture([said("Back to the tax return", at="2025-03-01T15:00Z")], session="s")
    memory.consolidate()
    episodes, (summary,) = derived(memory, "episode"), derived(memory, "conversation")
    assert [len(e.sources) for e in episodes] == [3, 1] and set(summary.sources) == {e.id for e in episodes}
    assert {hit.kind for hit in memory.recall("garden shed tax").hits}.isdisjoint({"episode", "conversation"})
    assert all(0 < sum(link.relation == "related_to" for link in memory.get(id).links) <= 8 for id in ids)
    assert memory.graph(ids[0]).hops[0].method == "extracted"


def test_the_sweep_closes_a_turn_that_has_waited_a_week(memory, monkeypatch):
    def days_later(days, now=times.now):
        monkeypatch.setattr(times, "now", lambda: now() + days * times.DAY)

    tell(memory, "The office is in Oslo")
    memory.consolidate()
    waiting = tell(memory, "Something about gardens", day=2)
    assert memory.consolidate_next().task.inputs[-1]["id"] == waiting
    days_later(8)
    run = memory.consolidate(answerer="agent")
    assert (derived(memory)[0].confidence, run.stages["sweep"]["overdue"]) == (0.76, 1)
    assert "overdue" in memory.get(waiting).stages["facts"].reason
    (service,) = memory.records(origins=["service"]).records
    assert memory.replay(ids=[service.id]).refused_service == 1


@only_sqlite
def test_junk_that_an_import_brought_is_retracted_with_a_service_note(memory):
    memory.remember("The cleaner removed 3 rows", derives_from=[tell(memory, "cleaner: removed 3 rows", role="system")])
    memory.export("all.jsonl")
    lines = [json.loads(line) for line in Path("all.jsonl").read_text().splitlines()]
    Path("all.jsonl").write_text(
        "\n".join(json.dumps(x | {"origin": "derived"} if x.get("kind") == "note" else x) for x in lines)
    )
    memory.import_("all.jsonl", space="copy")
    assert memory.consolidate(space="copy").stages["junk"]["retracted"] == 1
    assert {record.origin for record in memory.records(space="copy").records} == {"service"}


def fill(memory):
    for day, text in enumerate(
        [
            "The office is in Oslo",
            "ok",
            "I prefer tabs over spaces",
            "The office moved to Bergen",
            "The office is in Rome",
        ],
        1,
    ):
        tell(memory, text, day, session="s")
    return memory


KILLED = """
import os, signal, sys
from remanent import Memory
from remanent.store.journal_writer import Changes

seal, left = Changes.seal, int(sys.argv[1])
def dying(self, *arguments):
    global left
    seal(self, *arguments)
    left -= bool(self._entries)
    if not left:
        os.kill(os.getpid(), signal.SIGKILL)
Changes.seal = dying
Memory(background=False).consolidate()
"""


@pytest.mark.parametrize("writes", [1, 2, 3], ids=["episodes", "facts", "miners"])
def test_a_run_killed_before_any_commit_and_run_again_equals_a_clean_one(memory, opened, spawn, writes):
    clean = fill(opened("clean.db"))
    clean.consolidate()
    fill(memory)
    assert spawn(KILLED, writes).wait() == -9
    memory.consolidate()
    assert picture(memory) == picture(clean) and memory.verify().ok


def test_two_runs_at_once_equal_one_and_a_dry_run_equals_none(memory, opened, db):
    clean = fill(opened("clean.db"))
    before = picture(fill(memory))
    assert memory.consolidate(dry_run=True).stages == clean.consolidate().stages and picture(memory) == before
    with ThreadPoolExecutor() as pool:
        assert [run.status for run in pool.map(lambda m: m.consolidate(), [memory, opened(db)])] == ["ok", "ok"]
    assert picture(memory) == picture(clean)


@only_sqlite
def test_a_timer_runs_it_in_a_memory_that_asks_and_in_a_server(opened, db, serve):
    with opened(db, consolidate_every=0.05) as memory:
        tell(memory, "The office is in Oslo")
        eventually(lambda: derived(memory))
    memory = opened(db)
    tell(memory, "The office is in Rome", space="team")
    serve(REMANENT_CONSOLIDATE_EVERY="1")
    eventually(lambda: derived(memory, space="team"))


def test_settling_leaves_nothing_stale_and_a_correction_drops_the_old_quotations(memory):
    model_reads(memory, "The build cache is 40 GB.", "40 GB")
    model_reads(memory, "The build cache is 90 GB.", "90 GB", day=2)
    memory.consolidate()
    memory.transition(derived(memory, "contradiction")[0].id, "new")
    assert memory.records(stale=True).records == []
    (fact,) = derived(memory, "fact")
    assert fact.data["evidence"] and fact.confidence < 1
    corrected = memory.revise(fact.id, "The build cache is 9 GB.").record
    assert "evidence" not in corrected.data and (corrected.confidence, corrected.sources) == (1, fact.sources)
