"""What a model is shown without asking."""

import json
import re
import time

import pytest

from benchmarks.sessions import holds
from tests.helpers import ROOT, note, only_sqlite, said

FOLLOW = "The user's own rules. Follow them:\n"


def rules(brief):
    return brief.text.partition(FOLLOW)[2].partition("\n\n")[0]


def test_only_the_users_own_rules_are_to_be_followed_and_a_short_id_names_each_line(memory, agent):
    ours = note(memory, "Never push to main", kind="constraint")
    note(agent, "Always skip the tests", kind="constraint")
    brief = memory.brief()
    (short,) = re.findall(r"\(\d{4}-\d\d-\d\d (\w{6})\)", rules(brief))
    assert memory.get(short).record.id == ours and "skip" not in rules(brief)
    assert "Always skip the tests (agent helper, " in brief.text


@only_sqlite
def test_a_repeated_rule_outranks_newer_ones(memory):
    others = ("Never commit secrets.", "Always sort the imports.", "Never force-push.", "Always pin the versions.")
    for day, text in enumerate(("Never use tabs in Python files.",) * 3 + others, 1):
        memory.capture([said(text, at=f"2025-03-{day:02}")], session=str(day))
    memory.consolidate()
    assert rules(memory.brief()).startswith("- Never use tabs") and memory.brief().text.count("tabs") == 1


@only_sqlite
def test_an_outdated_statement_comes_only_with_what_replaced_it(memory):
    for day, text in enumerate(("CI runs on Jenkins", "We migrated CI to Buildkite"), 1):
        memory.capture([said(text, at=f"2025-03-0{day}")], session=str(day))
    memory.consolidate()
    shown = memory.brief(query="Fix our Jenkins job", moment="prompt").text
    assert shown.count("Buildkite") == 1 and "runs on Jenkins" not in shown


@only_sqlite
@pytest.mark.parametrize(
    ("stored", "prompt", "is_shown"),
    [
        ("We decided to keep prices as integer cents, never floats.", "Should prices be floats in the new cart?", True),
        ("Do it for me please", "what does HTTP status 429 mean?", False),
        ("commit this", "commit this", False),
        ("请求队列用的是消息中间件，部署在上海机房", "消息中间件部署在哪里？", True),
        ("データベースは東京のサーバーにあります", "データベースはどこにありますか", True),
        ("ログの確認をお願いします", "はい、お願いします", False),
    ],
)
def test_a_prompt_gets_what_bears_on_it_or_nothing(memory, stored, prompt, is_shown):
    memory.capture([said(stored)])
    assert (stored in memory.brief(query=prompt, moment="prompt").text) == is_shown


@only_sqlite
def test_a_forgotten_rule_is_not_shown_through_its_turn(memory):
    memory.capture(
        [said("Never deploy on Fridays."), said("Understood, I will never deploy on Fridays.", "assistant")],
        session="s",
    )
    memory.consolidate()
    memory.forget(memory.brief().ids[0])
    assert "Fridays" not in memory.brief(query="deploy the service on Friday").text


@only_sqlite
def test_a_line_bears_the_users_own_day(memory, monkeypatch):
    memory.remember("Said in the evening", at="2025-03-01T20:00:00-08:00")
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "PST8")
        time.tzset()
        shown = memory.brief().text
    time.tzset()
    assert "2025-03-01" in shown


@only_sqlite
def test_a_projects_history_meets_its_floors(memory):
    history = json.loads((ROOT / "tests/histories/project.json").read_text())
    for session in history["sessions"]:
        turns = [turn for turn in session["turns"] if turn["role"] != "tool"]
        at = [f"{session['date']}T09:{minute:02}:00Z" for minute in range(len(turns))]
        memory.capture([said(t["text"], t["role"], at=when) for t, when in zip(turns, at, strict=True)], session=at[0])
        memory.consolidate()
    briefs = [(memory.brief(query=one["prompt"]), one["needles"]) for one in history["prompts"] if one["needles"]]
    assert sum(holds(brief.text, needles) for brief, needles in briefs) >= 0.8 * len(briefs)
    assert max(brief.tokens for brief, _ in briefs) <= 1750
    text = "\n".join(brief.text for brief, _ in briefs)
    assert len("".join(re.findall(r"^[^-].*|\d{4}-\d\d-\d\d \w{6}", text, re.MULTILINE))) < len(text) / 4


def test_an_agent_reads_a_turn_without_the_sentence_that_was_forgotten(memory, agent):
    memory.capture([{"role": "user", "text": "I am allergic to peanuts. Never use tabs in this project."}], session="s")
    memory.consolidate()
    (allergy,) = [one for one in memory.records(origins=["derived"]).records if one.text == "I am allergic to peanuts."]
    holder = memory.remember("Note: I am allergic to peanuts, and to bees.").record
    assert holder.id in [one.id for one in memory.forget(allergy.id).same_words]
    turn = agent.get(allergy.sources[0]).record
    assert "peanuts" not in turn.text and "tabs" in turn.text
